"""The charts of a run's diagnostics."""

from collections.abc import Iterable, Iterator, Sequence

from judge.jsontext import Json
from judge.report.charts import Axis, Chart, Intervals, Line, extent
from judge.report.run_view import RunView
from judge.runs.display import metric_cells
from judge.types import RATE, Measure, Metric

_MOST_LINES = 80
_WORST = "worst group"
_PICKING = (
    "The worst of several groups looks bad partly by luck. The gap's interval allows for that."
)

Entry = tuple[RunView, str, Json, bool]
"""A run, a label, a stored metric, and whether that is a rate."""


def diagnostics(runs: Sequence[RunView]) -> Iterator[Chart]:
    found = [(shown, shown.run.summary.get("diagnostics", {})) for shown in runs]

    def chart(title: str, what: str, entries: Iterable[Entry], scale: Measure | None) -> Intervals:
        lines = []
        for shown, label, stored, rate in entries:
            metric = Metric.from_json(stored)
            text = label if len(runs) == 1 else f"{label} · {shown.name}"
            cells = metric_cells(metric, rate=rate)
            lines.append(Line(text, metric.value, metric.ci95, cells, shown.index))
        notes = []
        if (more := len(lines) - _MOST_LINES) > 0:
            notes.append(f"{more:,} more lines are in summary.json.")
        if any(line.label.startswith(_WORST) for line in lines):
            notes.append(_PICKING)
        return Intervals(
            title=title,
            header=[what, "value", "95% interval", "n"],
            lines=lines[:_MOST_LINES],
            axis=Axis.of(scale, extent(lines)) if scale else None,
            note=" ".join(notes),
        )

    metrics = (entry for shown, own in found for entry in _metrics(shown, own))
    drops = (
        (shown, row["name"], row["drop"], True)
        for shown, own in found
        for row in own.get("perturbations", ())
        if row["drop"]
    )
    bins = (
        (shown, f"{row['from']:.0%} to {row['to']:.0%}", row["accuracy"], True)
        for shown, own in found
        for row in own.get("reliability", ())
    )
    charts = (
        chart("diagnostics", "diagnostic", metrics, None),
        chart("relative drop by perturbation", "perturbation", drops, Measure(rate=True)),
        chart("accuracy by confidence", "confidence", bins, RATE),
    )
    return (each for each in charts if each.lines)


def _metrics(shown: RunView, own: Json) -> Iterator[Entry]:
    """A worst group is named, and has the interval that it has in the chart of its column."""
    for row in own.get("subgroups", ()):
        if row["worst"] == row["best"]:  # every group has the same score
            continue
        column, worst, rate = row["column"], row["worst"], shown.is_rate(own["of"])
        metric = shown.run.groups[column][worst][own["of"]]
        yield shown, f"{_WORST} by {column}: {worst}", metric.to_json(), rate
        yield shown, f"gap from {worst} to the best, {row['best']}", row["largest_gap"], rate
    for name, stored in own.get("metrics", {}).items():
        if name not in ("worst_group", "largest_gap"):
            yield shown, name, stored, name in own["rates"]
