"""A JSON file that is one object and holds a whole table, as pandas and others write it."""

import logging
from collections.abc import Collection
from typing import Any

from judge.inputs.formats.csv import column_key
from judge.jsontext import Json

log = logging.getLogger(__name__)


def table_in(whole: Json, expected: Collection[str], name: str) -> list[Json] | None:
    """Its rows, or None if the object is itself one row."""
    parts = list(whole.values())
    known = sum(column_key(key) in expected for key in whole)
    if parts and all(isinstance(part, list) for part in parts):
        if whole.keys() - {"index"} == {"columns", "data"}:
            return _split(whole)
        if known > 1 and len({len(part) for part in parts}) == 1:
            return _lists(whole, name)
    if len(parts) > 1 and all(isinstance(p, dict) and p.keys() == parts[0].keys() for p in parts):
        inner = list(parts[0])
        if known and inner and (all(map(str.isdecimal, inner)) or _are_ids(inner)):
            return _with_ids(inner, [{c: whole[c][key] for c in whole} for key in inner])
        reached = {path.partition(".")[0] for path in expected}  # by --field
        if not reached & set(map(column_key, whole)) and reached & set(map(column_key, inner)):
            return _with_ids(list(whole), parts)
    return None


def _are_ids(keys: list[str]) -> bool:
    """As against the keys of a message."""
    return len(keys) > 1 and not {"content", "text", "value"} & set(keys)


def _split(whole: Json) -> list[Json] | None:
    names, rows = list(map(str, whole["columns"])), whole["data"]
    if len(set(names)) == len(names) and all(
        isinstance(row, list) and len(row) == len(names) for row in rows
    ):
        return [dict(zip(names, row, strict=True)) for row in rows]
    return None


def _lists(whole: Json, name: str) -> list[Json] | None:
    """A list for each column. Without ids, that is also how one conversation is written."""
    if _has_id(whole):
        return [dict(zip(whole, row, strict=True)) for row in zip(*whole.values(), strict=True)]
    if len(next(iter(whole.values()))) > 1:
        log.warning(
            "%s was read as one row, with a turn for each item of its lists. "
            "If they are columns, add a list of ids",
            name,
        )
    return None


def _with_ids(keys: list[str], rows: list[Json]) -> list[Json]:
    """The keys are the ids, unless the rows have their own or the keys only count them."""
    if _has_id(rows[0]) or keys == list(map(str, range(len(keys)))):
        return rows
    return [{"id": key, **row} for key, row in zip(keys, rows, strict=True)]


def _has_id(row: dict[str, Any]) -> bool:
    return any(column_key(name).rpartition("_")[2] in ("id", "uid") for name in row)
