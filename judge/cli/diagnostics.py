"""A run's diagnostics as text."""

from judge.cli.output import table
from judge.cli.status import printable
from judge.jsontext import Json
from judge.runs.diagnostics.plot import RELIABILITY
from judge.runs.display import metric_cells, number
from judge.runs.run import Run
from judge.types import Metric

_INTERVAL = "95% interval"
_PLOT_WIDTH = 20


def describe_diagnostics(run: Run) -> list[str]:
    found = run.summary.get("diagnostics", {})
    if not found:
        return []
    rate = found["of"] in run.summary["rates"]
    tables = [
        _metrics(run),
        _perturbations(found.get("perturbations", []), found["of"], rate),
        _positions(found.get("positions", [])),
        _reliability(found.get("reliability", []), run),
    ]
    return [text for text in tables if "\n" in text]


def _cells(stored: Json | None, rate: bool = True) -> list[str]:
    return metric_cells(Metric.from_json(stored), rate=rate) if stored else ["-", "-", "0"]


def _metrics(run: Run) -> str:
    found = run.summary["diagnostics"]
    rows = [
        [name, *_cells(metric, name in found["rates"])]
        for name, metric in found["metrics"].items()
        if name not in ("worst_group", "largest_gap")
    ]
    return table(["diagnostic", "value", _INTERVAL, "n"], rows)


def describe_worst_group(run: Run, column: str) -> str:
    """A line for the foot of that column's table, or nothing."""
    found = run.summary.get("diagnostics", {})
    for row in found.get("subgroups", ()):
        if row["column"] == column and row["worst"] != row["best"]:
            gap, ends, _ = _cells(row["largest_gap"], found["of"] in run.summary["rates"])
            worst, best = row["worst"][:48], row["best"][:48]
            return printable(f"worst group: {worst}, {gap} from {best} ({_INTERVAL} {ends})")
    return ""


def _perturbations(kinds: list[Json], headline: str, rate: bool) -> str:
    rows = [
        [row["name"][:48], row["aspect"], f"{row['mean']['n']:,}"]
        + [number(row[name]["value"], rate=rate) for name in ("standard", "mean")]
        + _cells(row["drop"])[:2]
        for row in kinds
    ]
    header = ["perturbation", "aspect", "items", "standard", headline, "drop", _INTERVAL]
    return table(header, rows, left=2)


def _positions(positions: list[Json]) -> str:
    rows = [
        [str(row["position"]), *_cells(row["picked"])[:2], _cells(row["right"])[0]]
        for row in positions
    ]
    return table(["position", "picked", _INTERVAL, "right"], rows)


def _reliability(bins: list[Json], run: Run) -> str:
    rows = []
    for row in bins:
        bar = list(
            ("#" * round(row["accuracy"]["value"] * _PLOT_WIDTH)).ljust(_PLOT_WIDTH + 1, ".")
        )
        bar[round(row["confidence"] * _PLOT_WIDTH)] = "|"
        rows.append(
            [f"{row['from']:.0%} to {row['to']:.0%}", "".join(bar), *_cells(row["accuracy"])]
        )
    header = ["confidence", "# right, | confidence", "right", _INTERVAL, "n"]
    return table(header, rows, left=2) + (f"\nplot: {run.folder / RELIABILITY}" if rows else "")
