"""The report as a summary for a pull request."""

import re
from collections.abc import Iterable, Sequence

from judge.errors import counted
from judge.jsontext import valid_unicode
from judge.report.charts import Chart, Intervals
from judge.report.run_view import RunView

MOST_CHARS = 60_000
"""GitHub refuses a comment of over 65,536 characters."""

_PLAIN = re.compile(r"[A-Za-z0-9 ,;%+=·–-]*|[-+$0-9.,% to]+")
_LONGEST_TEXT = 200


def as_markdown(runs: Sequence[RunView], charts: Sequence[Chart]) -> str:
    """Tables that would make it too long for a comment are left out, and counted."""
    verdicts = [c.verdict for c in charts if isinstance(c, Intervals) and c.verdict and c.lines]
    said = [f"**{text(each.words, 1000)}** {text(each.evidence, 1000)}" for each in verdicts]
    parts = ["## judge report", *said, _headlines(runs), *_caveats(runs)]
    sections = [_chart(chart) for chart in charts if isinstance(chart, Intervals)]
    sections += [_details(shown) for shown in runs]
    room, left_out = MOST_CHARS - sum(map(len, parts)), 0
    for section in sections:
        if len(section) < room:
            parts.append(section)
            room -= len(section) + 2
        else:
            left_out += 1
    parts += [f"Left out for length: {counted(left_out, 'table')}."] if left_out else []
    return valid_unicode("\n\n".join(parts)) + "\n"


def _headlines(runs: Sequence[RunView]) -> str:
    rows = []
    for shown in runs:
        run = shown.run
        for name in shown.key_metrics or ["-"]:
            figures = shown.cells(name, run.metrics[name]) if run.metrics else ["-", "-", "0"]
            rows.append([shown.name, name, *figures, f"{run.failed:,}"])
    return _table(["run", "metric", "value", "95% interval", "n", "failed"], rows, left=2)


def _caveats(runs: Sequence[RunView]) -> list[str]:
    lines = []
    for shown in runs:
        for cause, failed in shown.run.summary["failures"].items():
            ids = ", ".join(map(text, failed["ids"][:8])) + (", ..." if failed["count"] > 8 else "")
            count = counted(failed["count"], "row")
            lines.append(f"- **{count} failed** in {text(shown.name)} ({text(cause)}): {ids}")
        lines += [f"- Note on {text(shown.name)}: {text(n, 1000)}" for n in shown.notes]
    return ["\n".join(lines)] if lines else []


def _chart(chart: Intervals) -> str:
    rows = ([line.label, *line.cells] for line in chart.lines)
    note = text(chart.note, longest=1000) if chart.note else ""
    table = _table(chart.header, rows) if chart.lines else ""
    return "\n\n".join(filter(None, [f"### {text(chart.title)}", table, note]))


def _details(shown: RunView) -> str:
    metrics = ([name, *shown.cells(name, metric)] for name, metric in shown.run.metrics.items())
    return "\n\n".join(
        [
            "<details><summary>All metrics and the protocol</summary>",
            _table([shown.name, "value", "95% interval", "n"], metrics),
            _table(["protocol", ""], shown.protocol.items(), left=2),
            "</details>",
        ]
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def escaped(cells: Sequence[str]) -> str:
        return line(text(cell).replace("|", "\\|") for cell in cells)

    rule = line("---" if index < left else "---:" for index in range(len(header)))
    return "\n".join([escaped(header), rule, *map(escaped, rows)])


def text(words: str, longest: int = _LONGEST_TEXT) -> str:
    """Anything but plain words goes in a code span, where it cannot link, mention or be markup."""
    words = " ".join("".join(c if c.isprintable() else " " for c in words).split())
    words = words if len(words) <= longest else f"{words[:longest]}..."
    if _PLAIN.fullmatch(re.sub(r"(?<=\w)_(?=\w)|\.(?= |$|\d)|: |[()']", "", words)):
        return words
    fence = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    return f"{fence} {words} {fence}" if "`" in words else f"`{words}`"
