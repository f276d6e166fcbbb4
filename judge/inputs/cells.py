"""Parses lists printed in a spreadsheet's cells, and detects cells that it damaged."""

import ast
import json
import logging
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from judge.errors import counted
from judge.inputs.formats.csv import column_key
from judge.inputs.message_forms import is_chat
from judge.jsontext import Json

log = logging.getLogger(__name__)

_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+["]""")
_STRING_OR_GAP = re.compile(rf"({_STRING.pattern}|[\]}}])(\s+(?=['\"\[{{]))?")
# Under `input` or `reference`, a printed list may be the very text that is meant.
_LISTS = {"references", "turns", "context", "contexts", "passages"}
_LISTS |= {"retrieval_context", "retrieved_contexts"}
_CHATS = {"messages", "conversation", "conversations", "input", "prompt"}
_EXCEL_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#N/A", "#DIV/0!", "#NUM!", "#SPILL!", "#ERROR!"}
_LONGEST_EXCEL_CELL = 32_767


def parsed(cell: Any) -> Any:
    """The value that a cell holds as JSON, or as Python or NumPy prints one. Else the cell."""
    for parse in (json.loads, _printed) if isinstance(cell, str) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return json.loads(json.dumps(parse(cell)))
    return cell


def _printed(cell: str) -> Any:
    # NumPy prints no commas, and Python would read `['a' 'b']` as `['ab']`.
    with_commas = _STRING_OR_GAP.sub(lambda found: found[1] + ("," if found[2] else ""), cell)
    with warnings.catch_warnings(action="ignore"):  # about escapes
        return ast.literal_eval(with_commas)


def sheet_rows(
    rows: Iterable[tuple[str, Json]], expected: Collection[str]
) -> Iterator[tuple[str, Json]]:
    """A sheet's rows with their lists read, and a warning where Excel has spoilt a known column."""
    keys: dict[str, str] = {}
    spoilt: dict[str, list[str]] = {}
    for origin, cells in rows:
        for name, cell in cells.items():
            key = keys.get(name) or keys.setdefault(name, column_key(name))
            if cell.startswith("[") and (key in _LISTS or key in _CHATS):
                cells[name] = _list_in(cell, chat_only=key in _CHATS)
            elif key in expected and cell in _EXCEL_ERRORS:
                spoilt.setdefault(f"{name!r} holds Excel's error {cell}", []).append(origin)
            elif key in expected and len(cell) == _LONGEST_EXCEL_CELL:
                cause = f"{name!r} has {len(cell):,} characters, where Excel cuts a cell off"
                spoilt.setdefault(cause, []).append(origin)
        yield origin, cells
    for cause, origins in spoilt.items():
        log.warning("%s: %s (%s in all)", origins[0], cause, counted(len(origins), "row"))


def _list_in(cell: str, *, chat_only: bool) -> Any:
    value = parsed(cell)
    texts = isinstance(value, list) and all(isinstance(item, str | dict) for item in value)
    return value if is_chat(value) or (texts and not chat_only) else cell
