"""A run as CSV, in which no cell is a formula."""

import codecs
import csv
import logging
import re
from typing import IO

from judge.errors import counted
from judge.inputs.columns import label
from judge.interop.exporters import rows_of
from judge.runs.run import Run
from judge.types import Result, Sample

log = logging.getLogger(__name__)

LONGEST_CELL = 32_767
"""Excel's limit, in UTF-16 units. What is over it spills into new rows, unguarded."""

_CUT = " [cut]"
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f]*[-=+@\uff0d\uff1d\uff0b\uff20]")


def inert(text: str) -> str:
    """With a leading apostrophe where a spreadsheet would run it."""
    return f"'{text}" if _FORMULA.match(text) else text


def write_csv(run: Run, file: IO[bytes]) -> None:
    header: dict[tuple[int, str], None] = {}
    for sample, result in rows_of(run):
        header |= dict.fromkeys(_cells(sample, result))
    columns = sorted(header, key=lambda column: column[0])
    names = [name for _, name in columns]
    cut = 0

    def shown(cell: str | float) -> str | float:
        nonlocal cut
        if not isinstance(cell, str):
            return cell
        units = inert(cell.replace("\0", "\ufffd")).encode("utf-16-le", "replace")
        if len(units) <= 2 * LONGEST_CELL:
            return units.decode("utf-16-le")
        cut += 1
        return units[: 2 * (LONGEST_CELL - len(_CUT))].decode("utf-16-le", "ignore") + _CUT

    # The byte-order mark is how Excel knows that a file is UTF-8.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(
        shown(f"metadata.{name}" if part == _METADATA and names.count(name) > 1 else name)
        for part, name in columns
    )
    for sample, result in rows_of(run):
        cells = _cells(sample, result)
        writer.writerow(shown(cells.get(column, "")) for column in columns)
    if cut:
        log.warning("cut %s to a spreadsheet's %d characters", counted(cut, "cell"), LONGEST_CELL)


_ID, _SCORES, _OUTCOME, _TEXTS, _METADATA = range(5)


def _cells(sample: Sample, result: Result) -> dict[tuple[int, str], str | float]:
    """By the part of the sheet that each belongs to, and its name."""
    failure, judgments = result.failure, result.judgments
    texts = {
        "input": sample.input[-1:],
        "output": sample.output[-1:],
        "baseline": (sample.baseline or [])[-1:],
        "reference": sample.references,
        "context": sample.context,
        "reasoning": [judgment.reasoning for judgment in judgments],
    }
    return {
        (_ID, "id"): result.id,
        **{(_SCORES, name): value for name, value in result.scores.items()},
        (_OUTCOME, "failure"): f"{failure.cause}: {failure.message}" if failure else "",
        (_OUTCOME, "verdicts"): " | ".join(judgment.verdict or "none" for judgment in judgments),
        **{(_TEXTS, name): "\n\n".join(parts) for name, parts in texts.items() if parts},
        **{
            (_METADATA, name): value if type(value) in (int, float) else label(value)
            for name, value in sample.metadata.items()
        },
    }
