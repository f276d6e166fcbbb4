"""The charts that a run's own folder gives: its groups, and how its scores are spread."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from judge.report.charts import Axis, Chart, Histogram, Intervals, Line, extent
from judge.report.diagnostics import diagnostics
from judge.report.run_view import RunView

MOST_GROUPS = 40

_BINS = 10
_MOST_ODD_VALUES = 5
_SHORTEST_RATING_SCALE = 4


def by_scale(runs: Sequence[RunView]) -> list[list[RunView]]:
    sets: dict[object, list[RunView]] = {}
    for shown in runs:
        if shown.headline:
            sets.setdefault(shown.scale, []).append(shown)
    return list(sets.values())


def breakdowns(runs: Sequence[RunView]) -> Iterator[Chart]:
    sets = by_scale(runs)
    for alike in sets:
        prefix = f"{alike[0].task}: " if len(sets) > 1 else ""
        for column in dict.fromkeys(column for shown in alike for column in shown.run.groups):
            groups = [shown.run.groups.get(column, {}) for shown in alike]
            found = {name for labels in groups for metrics in labels.values() for name in metrics}
            names = [name for name in alike[0].figures if name in found]
            for name in names or [name for name in alike[0].run.metrics if name in found][:1]:
                yield _groups(alike, column, name, prefix)
        if alike[0].row_metric:
            yield _spread(alike, prefix)
    yield from diagnostics(runs)


def _groups(runs: Sequence[RunView], column: str, name: str, prefix: str) -> Intervals:
    groups = [shown.run.groups.get(column, {}) for shown in runs]
    labels = list(dict.fromkeys(label for g in groups for label in g if name in g[label]))
    lines = []
    for label in labels[:MOST_GROUPS]:
        for shown, metrics in zip(runs, groups, strict=True):
            if metric := metrics.get(label, {}).get(name):
                text = label if len(runs) == 1 else f"{label} · {shown.name}"
                cells = shown.cells(name, metric)
                lines.append(Line(text, metric.value, metric.ci95, cells, shown.index))
    left_out = len(labels) - MOST_GROUPS
    return Intervals(
        title=f"{prefix}{name} by {column}",
        header=[column, name, "95% interval", "n"],
        lines=lines,
        axis=Axis.of(runs[0].measure(name), extent(lines)),
        note=f"{left_out:,} more groups are in summary.json." if left_out > 0 else "",
    )


def _spread(runs: Sequence[RunView], prefix: str) -> Histogram:
    """A bar for each value where there are few, such as ratings; else ten equal ranges."""
    name = runs[0].row_metric
    values = {
        shown.index: np.fromiter(
            (
                v
                for result in shown.run.results()
                if not result.is_variant and (v := shown.value_of(result)) is not None
            ),
            float,
        )
        for shown in runs
    }
    distinct = np.unique(np.concatenate(list(values.values())))
    axis = Axis.of(runs[0].measure(name), distinct.tolist())
    notes = []
    if centres := _exact_values(axis, distinct.tolist()):
        halfway = [(a + b) / 2 for a, b in pairwise(centres)]
        edges = np.array([-np.inf, *halfway, np.inf])
        bins = [axis.label(centre) for centre in centres]
        if not set(distinct.tolist()) <= set(centres):
            notes.append("Each score is in the bar of the nearest rating.")
    else:
        edges = np.linspace(axis.low, axis.high, _BINS + 1).round(9)
        bins = [f"{axis.label(a).rstrip('%')}–{axis.label(b)}" for a, b in pairwise(edges)]
    if failed := sum(shown.run.failed for shown in runs):
        notes.append(f"Failed rows ({failed:,}) have no score and are not drawn.")
    return Histogram(
        title=f"{prefix}rows by {name}",
        bins=bins,
        counts={index: np.histogram(v, edges)[0].tolist() for index, v in values.items()},
        note=" ".join(notes),
    )


def _exact_values(axis: Axis, values: Sequence[float]) -> list[float]:
    """The whole numbers of a short scale, and the other values that rows have if they are few."""
    span = float(axis.high - axis.low)
    if not span.is_integer() or span > _BINS:
        return []
    whole = [axis.low + step for step in range(int(span) + 1)]
    if len(set(values) - set(whole)) <= _MOST_ODD_VALUES:
        return sorted({*whole, *values})
    return whole if span >= _SHORTEST_RATING_SCALE else []
