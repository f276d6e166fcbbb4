"""Reads any supported table as rows, each with its file and line."""

import glob
import json
import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from judge.errors import InputError
from judge.files import check_format
from judge.inputs.cells import sheet_rows
from judge.inputs.formats.csv import csv_rows
from judge.inputs.formats.excel import workbook_rows
from judge.inputs.formats.json import json_rows
from judge.inputs.formats.json_tables import table_in
from judge.inputs.formats.parquet import parquet_rows
from judge.inputs.logs.base import ZIP, Log, Records
from judge.inputs.logs.rows import RawRow, rows_of
from judge.inputs.text import MAX_ROW_CHARS, STDIN, TextFile, open_binary
from judge.jsontext import Json, valid_unicode

MAX_DEPTH = 64
ROWS_FORMAT = 1
"""Of generated answers and variants. A row without the column is of format 1."""
_FORMAT_COLUMN = "judge_format"

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Iterable[Mapping[str, Any]]
"""A path, a pattern or a list of paths, `-` for standard input, or the rows themselves."""

_JSON_START = re.compile(r"\{|\[\s*([\[{\]]|$)")
_JSON_ENDINGS = {".json", ".jsonl", ".ndjson"}
_WRAPPERS = {"data", "rows", "items", "records", "results", "examples", "samples", "predictions"}


class Row(NamedTuple):
    origin: str
    """Such as `preds.jsonl, line 7`."""
    cells: Json
    folder: Path | None = None
    """Where its file lies, and so the images that it names."""
    logged: Json | None = None
    """If a log's reader made the cells: the record as the log has it."""

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.origin}: {cause}")


def source_name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "stdin" if os.fspath(source) == STDIN else os.fspath(source)
    return _paths_in(source)[0] if _paths_in(source) else "rows"


def _paths_in(source: Source) -> list[str]:
    """The files that a source names, in order. Empty if it holds the rows themselves."""
    named = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(named, list | tuple) or not isinstance(
        next(iter(named), 0), str | os.PathLike
    ):
        return []
    paths = []
    for path in map(os.fspath, named):
        is_pattern = glob.has_magic(path) and not os.path.exists(path)
        paths += (is_pattern and sorted(glob.glob(path, recursive=True))) or [path]
    return paths


def source_stem(source: Source) -> str:
    """`phi-3.5` for `answers/phi-3.5.jsonl.gz`."""
    path = Path(source_name(source))
    # alpaca_eval gives every model's file this one name, in a folder named after the model.
    generic = path.name.startswith("model_outputs.json") and path.absolute().parent.name
    name = generic or path.name
    return re.sub(
        r"(\.(jsonl?|ndjson|csv|tsv|txt|xlsx|parquet))?(\.gz)?$", "", name, flags=re.IGNORECASE
    )


def read_rows(
    source: Source,
    expected: Collection[str] = (),
    *,
    as_log: Callable[[Json], bool] | None = None,
) -> Iterator[Row]:
    """The format is told from the content. `expected` column keys help to find a CSV's header.

    A file that is some tool's log goes through that tool's reader, if `as_log` accepts its first
    record.
    """
    empty = True
    for folder, (origin, cells, logged) in _raw_rows(source, expected, as_log):
        if not isinstance(cells, (dict, Mapping)):
            raise InputError(f"{origin}: a row must be an object, not {type(cells).__name__}")
        empty = False
        if _FORMAT_COLUMN in cells:
            cells = _checked(cells, origin)
        yield Row(origin, _plain(cells, origin, 0), folder, logged)
    if empty:
        raise InputError(f"{source_name(source)}: there are no rows")


def refuse_newer_rows(path: Path) -> None:
    """For a command that is about to write over a JSON Lines file."""
    with path.open("rb") as file, suppress(ValueError, RecursionError):
        if isinstance(first := json.loads(file.readline(MAX_ROW_CHARS)), dict):
            _checked(first, f"{path}, line 1")


def _checked(cells: Mapping[str, Any], origin: str) -> Json:
    rest = dict(cells)
    stated = rest.pop(_FORMAT_COLUMN, None) or ROWS_FORMAT
    check_format(int(stated) if str(stated).isdecimal() else stated, ROWS_FORMAT, origin)
    return rest


def _raw_rows(
    source: Source, expected: Collection[str], as_log: Callable[[Json], bool] | None
) -> Iterator[tuple[Path | None, RawRow]]:
    if not (paths := _paths_in(source)):
        rows: Any = _frame_rows(source) if hasattr(source, "to_dict") else source
        numbered = ((f"row {number}", cells) for number, cells in enumerate(rows, 1))
        yield from ((None, row) for row in rows_of(Log("rows", numbered), as_log))
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise InputError(f"{source_name(source)}: one of the files is named twice")
    for path in paths:
        with open_binary(path) as (name, binary):
            where = None if path == STDIN else Path(path).expanduser()
            log = Log(name, _file_rows(name, binary, expected), path=where, binary=binary)
            folder = where and where.parent
            yield from ((folder, row) for row in rows_of(log, as_log))


def _file_rows(name: str, binary: IO[bytes], expected: Collection[str]) -> Records:
    binary.seek(0)
    magic = binary.read(4)
    binary.seek(0)
    if magic == b"PAR1":
        numbered = enumerate(parquet_rows(name, binary), 1)
        yield from ((f"{name}, line {number}", cells) for number, cells in numbered)
    elif magic == ZIP:
        yield from sheet_rows(workbook_rows(name, binary, expected), expected)
    else:
        yield from _text_rows(TextFile(name, binary), expected)


def _frame_rows(frame: Any) -> Any:
    """A pandas index that has a name is a column, as after `set_index("id")`."""
    index = getattr(getattr(frame, "index", None), "names", ())
    named = [name for name in index if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).to_dict("records")


def _text_rows(file: TextFile, expected: Collection[str]) -> Iterator[tuple[str, Any]]:
    head = file.head()
    if _JSON_START.match(head) or _JSON_ENDINGS & set(Path(file.name.lower()).suffixes[-2:]):
        values = json_rows(file)
        first = list(islice(values, 2))
        alone = len(first) == 1 and head.startswith("{") and expected
        if alone and (table := table_in(first[0][1], expected, file.name)):
            yield from ((f"{file.name}, row {n}", cells) for n, cells in enumerate(table, 1))
            return
        for line, value in chain(first, values):
            origin = f"{file.name}, line {line}"
            if expected and isinstance(value, dict) and not _WRAPPERS.isdisjoint(value):
                yield from _unwrapped(origin, value, expected)
            else:
                yield origin, value
    elif head:
        rows = ((f"{file.name}, line {line}", cells) for line, cells in csv_rows(file, expected))
        yield from sheet_rows(rows, expected)


def _unwrapped(origin: str, value: Json, expected: Collection[str]) -> Iterator[tuple[str, Any]]:
    """A row itself, or the rows in a wrapper such as `{"data": [...]}`."""
    wrappers = _WRAPPERS.intersection(value)
    if len(wrappers) == 1 and not any(name.lower() in expected for name in value.keys() - wrappers):
        rows = value[name := wrappers.pop()]
        if isinstance(rows, list) and rows and isinstance(rows[0], dict):
            yield from ((f"{origin}, {name}[{n}]", row) for n, row in enumerate(rows))
            return
    yield origin, value


def _plain(value: Any, origin: str, depth: int) -> Any:
    """The value as plain JSON data, so that it can be stored and read back the same."""
    if isinstance(value, str):
        return value if value.isascii() else valid_unicode(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if depth > MAX_DEPTH:
        raise InputError(f"{origin}: the row is nested deeper than the limit of {MAX_DEPTH}")
    if isinstance(value, (dict, Mapping)):
        return {str(name): _plain(item, origin, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, origin, depth + 1) for item in value]
    if isinstance(value, bytes):  # some Parquet writers do not mark their text as text
        with suppress(UnicodeDecodeError):
            return value.decode()
    return _plain(value.tolist(), origin, depth + 1) if hasattr(value, "tolist") else str(value)
