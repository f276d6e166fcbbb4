"""A run's numbers as people read them: the same in a terminal, a report and a notebook."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from judge.errors import counted
from judge.jsontext import Json, valid_unicode
from judge.types import Measure, Metric

_GROUPS_SHOWN = 30


def number(value: float, *, rate: bool) -> str:
    if rate:
        return f"{value:.1%}"
    if 1e-9 < abs(value) < 0.001:  # such as the cost of one row
        return f"{value:.{1 - math.floor(math.log10(abs(value)))}f}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{2 if abs(value) >= 1 else 3}f}"


def in_words(value: float, measure: Measure) -> str:
    """A value inside one of a summary's notes. Stored runs hold this form, so it is fixed."""
    return f"{value:.1%}" if measure.rate else f"{value:.2f}"


def signed(value: float, *, rate: bool) -> str:
    return ("+" if value > 0 else "") + number(value, rate=rate)


def interval(ends: Sequence[float] | None, *, rate: bool, sign: bool = False) -> str:
    return " to ".join((signed if sign else number)(end, rate=rate) for end in ends or ()) or "-"


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def metric_cells(metric: Metric, *, rate: bool) -> list[str]:
    return [number(metric.value, rate=rate), interval(metric.ci95, rate=rate), f"{metric.n:,}"]


def notebook_table(name: str, summary: Mapping[str, Any]) -> str:
    """The metrics, then the headline of each group. Failed rows are named in the caption."""

    def row(label: str, metric: str, stored: Json) -> str:
        cells = metric_cells(Metric.from_json(stored), rate=metric in summary["rates"])
        return _row("td", [label, *cells])

    rows = [row(metric, metric, stored) for metric, stored in summary["metrics"].items()]
    headline = next(iter(summary["metrics"]), "")
    groups = [
        row(f"{headline}, {column} = {label}", headline, metrics[headline])
        for column, labels in summary["groups"].items()
        for label, metrics in labels.items()
        if headline in metrics
    ]
    facts = [
        name,
        summary.get("judge"),
        f"{counted(summary['rows'], 'row')}: {summary['scored']:,} scored, "
        f"{summary['failed']:,} failed",
    ]
    notes = list(summary["notes"])
    if len(groups) > _GROUPS_SHOWN:
        notes.append(f"{len(groups) - _GROUPS_SHOWN:,} more groups are in run.groups")
    # The classes keep a notebook from reading dollar signs in labels as formulas.
    return valid_unicode(
        '<div class="tex2jax_ignore mathjax_ignore"><table>'
        f"<caption>{escape(' · '.join(filter(None, facts)))}</caption>"
        f"<thead>{_row('th', ['metric', 'value', '95% interval', 'n'])}</thead>"
        f"<tbody>{''.join(rows + groups[:_GROUPS_SHOWN])}</tbody></table>{_notes(notes)}</div>"
    )


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _notes(notes: Iterable[str]) -> str:
    return "".join(f"<p>note: {escape(note)}</p>" for note in notes)


def describe_detail(detail: Mapping[str, Any]) -> list[str]:
    """A line for a check's reason, and for each item of its lists."""
    lines = []
    for name, value in detail.items():
        prefix = "" if name == "reason" else f"{name.replace('_', ' ')}: "
        lines += [f"{prefix}{item}" for item in (value if isinstance(value, list) else [value])]
    return lines
