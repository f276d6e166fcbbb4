"""Rows from CSV or TSV as spreadsheets save it."""

import csv
import logging
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from judge.errors import InputError
from judge.inputs.text import MAX_ROW_CHARS, TextFile
from judge.jsontext import Json

log = logging.getLogger(__name__)

_DELIMITERS = ",\t;|"
_NOT_ROWS = ("#", "```", "\x1a")
_RULER = re.compile(r"[-:]{3,}|")
HEADER_WITHIN = 30


def column_key(name: str) -> str:
    """`Model Output`, `model-output` and `modelOutput` are all `model_output`."""
    bare = name.replace("\ufeff", "").replace("\u200b", "").strip().removesuffix(":").rstrip()
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare)
    return re.sub(r"[\s_-]+", "_", spaced).casefold()


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header_line: int
    header_end: int
    """A name may hold a line break."""
    names: list[str]
    rank: tuple[int, int, int]
    widest_above: int


def csv_rows(file: TextFile, expected: Collection[str]) -> Iterator[tuple[int, Json]]:
    """The header is the early row that holds most of the `expected` column keys."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    file.allow_windows_encoding()
    layout = _find_layout(file, expected)
    names = distinct(layout.names, expected, f"{file.name}, line {layout.header_line}")
    if layout.widest_above >= max(2, sum(map(bool, names))):
        log.warning(
            "%s: line %d was taken for the header, and the rows above it were left out",
            file.name,
            layout.header_line,
        )
    markdown = layout.delimiter == "|" and not names[0]
    # Programs that write TSV often quote nothing, so a cell may simply begin with a quote.
    quoted = layout.delimiter != "\t" or _quotes_are_sound(file, layout)
    width = max(index for index, name in enumerate(names) if name) + 1
    for line, cells in _records(file, layout, quoted):
        filled = [cell.strip() for cell in cells]
        if not any(filled) or [cell.lstrip("\ufeff") for cell in filled] == layout.names:
            continue
        if markdown and all(map(_RULER.fullmatch, cells := filled)):
            continue
        if any(filled[len(names) :]):
            raise InputError(
                f"{file.name}, line {line}: {len(cells)} cells under a header of {len(names)}. "
                f"A cell that holds {layout.delimiter!r} must be in double quotes"
            )
        if len(cells) == 1 < width and filled[0].startswith(_NOT_ROWS):
            continue
        yield line, {name: cell for name, cell in zip(names, cells, strict=False) if name}


def distinct(names: list[str], expected: Collection[str], origin: str) -> list[str]:
    """A second `Notes` becomes `Notes 2`. A second column that has a role is an error."""
    taken: dict[str, int] = {}
    result = []
    for name in names:
        taken[name] = count = taken.get(name, 0) + 1
        if name and count > 1:
            if not expected or column_key(name) in expected or f"{name} {count}" in names:
                raise InputError(f"{origin}: two columns are {name!r}. Rename one")
            log.warning("%s: another column is %r, so it is '%s %d'", origin, name, name, count)
        result.append(f"{name} {count}" if name and count > 1 else name)
    return result


def header_rank(number: int, names: list[str], expected: Collection[str]) -> tuple[int, int, int]:
    """One known word may be chance (a title, a cell), so then the first wide row ranks highest."""
    known = sum(len(name) < 80 and column_key(name) in expected for name in names)
    filled = sum(map(bool, names))
    return known * (known > 1), (filled > 1) * (HEADER_WITHIN + 1 - number), filled


def _find_layout(file: TextFile, expected: Collection[str]) -> _Layout:
    lines = list(islice(file.lines(), HEADER_WITHIN))
    best = [
        max(layouts, key=lambda layout: layout.rank)
        for delimiter in _DELIMITERS
        if (layouts := _layouts(lines, delimiter, expected))
    ]
    if not best:
        raise InputError(f"{file.name}: no header in the first {HEADER_WITHIN} lines")

    def fit(layout: _Layout) -> tuple[int, ...]:
        known, early, filled = layout.rank
        # Further down, another delimiter may fit a table that stands inside an answer. On one
        # line, a single known name counts for more than many pieces, as in `harness|arc|25`.
        has_known = any(column_key(name) in expected for name in layout.names)
        return known > 0, early, known, has_known, filled

    return max(best, key=fit)


def _layouts(lines: list[str], delimiter: str, expected: Collection[str]) -> list[_Layout]:
    """Each early row as the header."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    layouts, line, widest = [], 1, 0
    with suppress(csv.Error):
        for cells in reader:
            if any(names := [cell.strip() for cell in cells]):
                rank = header_rank(line, names, expected)
                layouts.append(_Layout(delimiter, line, reader.line_num, names, rank, widest))
                widest = max(widest, rank[2])
            line = reader.line_num + 1
    return layouts


def _records(file: TextFile, layout: _Layout, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    header = next(islice(file.lines(), layout.header_line - 1, None))
    reader = csv.reader(
        islice(file.lines(), layout.header_end, None),
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=f"{layout.delimiter} " in header,
        strict=True,
    )
    line = layout.header_end + 1
    try:
        for cells in reader:
            yield line, cells
            line = layout.header_end + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise file.too_large(line) from None
        raise _BadQuotes(
            f"{file.name}, line {line}: a quoted cell is not closed properly ({error}). "
            f'Inside quotes, write " as ""'
        ) from None


class _BadQuotes(InputError):
    pass


def _quotes_are_sound(file: TextFile, layout: _Layout) -> bool:
    try:
        spans = [
            line for line, cells in _records(file, layout, quoted=True) if _swallows_rows(cells)
        ]
    except _BadQuotes:
        return False
    if spans and all(line.count("\t") == len(layout.names) - 1 for line in file.lines()):
        log.warning(
            "%s, line %d: a cell opens with a quote, and the next lines were read as part of it. "
            "If they are rows, save the file as CSV or JSON Lines",
            file.name,
            spans[0],
        )
    return True


def _swallows_rows(cells: list[str]) -> bool:
    return any("\n" in cell and "\t" in cell for cell in cells)
