"""The charts of what `judge audit --json` printed."""

from collections.abc import Iterator
from pathlib import Path

from judge.analysis.audit.report import AUDIT_FORMAT
from judge.errors import InputError
from judge.files import check_format
from judge.inputs.rows import read_rows
from judge.jsontext import Json
from judge.report.charts import Axis, Intervals, Line, around_zero, footnote
from judge.runs.display import interval, number, p_text, signed
from judge.types import RATE


def audit_charts(path: Path) -> list[Intervals]:
    found = next(read_rows(path)).cells
    try:
        check_format(found["format"], AUDIT_FORMAT, path)
        judges = found["judges"]
        charts = [_biases(card, found, series) for series, card in enumerate(judges)]
        return [*charts, *_agreement(judges), *_shifts(found)]
    except (LookupError, TypeError, AttributeError, ValueError):
        raise InputError(f"{path}: not what `judge audit --json` prints") from None


def _biases(card: Json, found: Json, series: int) -> Intervals:
    """Each check as its distance from what a fair judge would give."""
    rate, lines, notes = found["rate"], [], [f"{card['rows']:,} rows, {card['failed']:,} failed"]
    for name, check in card["checks"].items():
        if check["biased"] is None:
            continue
        gap = check["value"] - check["fair"]
        ends = check["ci95"] and [end - check["fair"] for end in check["ci95"]]
        cells = [signed(gap, rate=rate), interval(ends, rate=rate, sign=True)]
        cells += [p_text(check["p_adjusted"]), "FOUND" if check["biased"] else "not found"]
        lines.append(Line(name, gap, ends, cells, series))
        notes += [f"{name}: {check['about']}"] * check["biased"]
    if unmeasured := [name for name, check in card["checks"].items() if check["biased"] is None]:
        notes.append(f"Not measured: {', '.join(unmeasured)}")
    return Intervals(
        title=f"Audit of {card['name']}",
        header=["check", "from fair", "95% interval", "adjusted p", "bias"],
        lines=lines,
        axis=around_zero(lines, rate=rate),
        mark=0,
        note=footnote([*notes, *found["notes"]]),
    )


def _agreement(judges: list[Json]) -> Iterator[Intervals]:
    def line(label: str, share: Json, kappa: float | None, series: int) -> Line:
        cells = [number(share["value"], rate=True), interval(share["ci95"], rate=True)]
        cells += ["-" if kappa is None else f"{kappa:.2f}", f"{share['n']:,}"]
        return Line(label, share["value"], share["ci95"], cells, series)

    lines = []
    for series, card in enumerate(judges):
        if labels := card["labels"]:
            lines.append(line(card["name"], labels["accuracy"], labels["kappa"], series))
            if longer := (labels["longer_wins"] or {}).get("accuracy"):
                lines.append(line("the longer answer, on those rows", longer, None, series))
    if lines:
        yield Intervals(
            title="Agreement with people",
            header=["judge", "agrees", "95% interval", "kappa", "n"],
            lines=lines,
            axis=Axis.of(RATE, []),
        )


def _shifts(found: Json) -> Iterator[Intervals]:
    rate, lines = found["rate"], []
    for change in found["shifts"]:
        value, ends = change["shift"]["difference"], change["shift"]["ci95"]
        cells = [signed(value, rate=rate), interval(ends, rate=rate, sign=True)]
        cells += [number(change["agreement"]["value"], rate=True), f"{change['shift']['n']:,}"]
        lines.append(Line(f"from {change['from']} to {change['to']}", value, ends, cells))
    if lines:
        yield Intervals(
            title=f"How {found['metric']} moves with the judge",
            header=["change", "shift", "95% interval", "same verdict", "n"],
            lines=lines,
            axis=around_zero(lines, rate=rate),
            mark=0,
        )
