"""Which column plays which role."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from judge.characters import without_invisible
from judge.errors import UsageError, unknown
from judge.inputs.formats.csv import column_key
from judge.inputs.rows import Row
from judge.jsontext import Json

Roles = Mapping[str, Sequence[str]]
"""For each role, tiers of space-separated names. A later tier counts only if no earlier one is
there, and two different columns in one tier are ambiguous."""

ROLES: Roles = {
    "id": ("id", "question_id uid sample_id example_id task_id row_id item_id"),
    "input": ("input prompt question instruction query turns", "user_input user_message text"),
    "output": (
        "output response completion prediction model_output model_response model_answer "
        "generation generated_text actual_output choices",
        "answer",
    ),
    "messages": ("messages conversation conversations",),
    "baseline": ("baseline baseline_output baseline_response",),
    "reference": (
        "reference references reference_answer expected expected_output expected_answer "
        "ground_truth gold gold_answer ideal",
        "target",
    ),
    "context": ("context contexts retrieval_context retrieved_contexts passages",),
    "system": ("system system_prompt",),
    "image": (),
}

CLUSTER = "cluster"
"""A role of `--field` whose column stays in the metadata, and may play another role as well."""

_ABSENT: Any = object()


class Columns:
    def __init__(self, fields: Mapping[str, str] | None = None, roles: Roles = ROLES) -> None:
        """`fields` are the user's own choices, role to column; `a.b.0` reaches into a cell."""
        self._fields = {role.lower(): column for role, column in (fields or {}).items()}
        self._cluster = self._fields.pop(CLUSTER, None)
        self._roles = {role: [tier.split() for tier in tiers] for role, tiers in roles.items()}
        if strays := sorted(self._fields.keys() - roles.keys()):
            raise UsageError(f"--field: {unknown('role', strays[0], [*roles, CLUSTER])}")
        known = {name for tiers in self._roles.values() for tier in tiers for name in tier}
        self.expected = known | set(map(column_key, self._fields.values()))
        """The column keys by which a header is recognised."""
        self._plan = lru_cache(maxsize=256)(self._make_plan)

    def split(self, row: Row, *, need_fields: bool = True) -> tuple[Json, Json]:
        """A row's values by role, and its other columns."""
        cells = row.cells
        chosen, others = self._plan(tuple(cells))
        values: Json = {}
        for role, names in chosen:
            values[role] = cells[names[0]] if len(names) == 1 else _one_of(row, role, names)
        for role, path in self._fields.items():
            if (value := _named(row, path)) is not _ABSENT:
                values[role] = value
            elif need_fields and role in ("id", "input", "output"):
                raise row.error(f"--field {role}={path}: no such column among {list(cells)}")
        metadata = {name: cells[name] for name in others}
        column = self._cluster
        if column and look_up(metadata, column) is None and look_up(cells, column) is not None:
            metadata[column] = look_up(cells, column)
        return values, metadata

    def leave_to_reader(self, first: Json) -> bool:
        """A user who points at the answers inside a log's records is reading it as a table."""
        paths = (self._fields[role] for role in self._fields.keys() & {"output", "messages"})
        return all(look_up(first, path, _ABSENT) is _ABSENT for path in paths)

    def unused_fields(self, seen_roles: set[str]) -> list[str]:
        return [f"{role}={path}" for role, path in self._fields.items() if role not in seen_roles]

    def _make_plan(self, names: tuple[str, ...]) -> tuple[list[tuple[str, list[str]]], list[str]]:
        taken = set(map(column_key, self._fields.values()))
        free = [name for name in names if column_key(name) not in taken]
        chosen = []
        for role, tiers in self._roles.items():
            matches = ([name for name in free if column_key(name) in tier] for tier in tiers)
            if role not in self._fields and (match := next(filter(None, matches), None)):
                chosen.append((role, match))
        if (key := column_key(self._cluster or "id")) != "id":  # it repeats, so it is no row's id
            chosen = [(r, m) for r, m in chosen if r != "id" or key not in map(column_key, m)]
        used = {name for _, match in chosen for name in match}
        return chosen, [name for name in free if name not in used]


def _named(row: Row, path: str) -> Any:
    if row.logged is None:
        return look_up(row.cells, path, _ABSENT)
    places = (row.logged, row.cells, row.cells.get("metadata") or {})
    found = (look_up(place, path, _ABSENT) for place in places)
    return next((value for value in found if value is not _ABSENT), _ABSENT)


def _one_of(row: Row, role: str, names: list[str]) -> Any:
    filled = {name: row.cells[name] for name in names if row.cells[name] not in (None, "")}
    # A list of plain strings under `choices` is a multiple-choice question's, not an answer.
    filled = {name: v for name, v in filled.items() if name != "choices" or _is_reply_list(v)}
    values = list(filled.values()) or [row.cells[names[0]]]
    if all(value == values[0] for value in values):
        return values[0]
    by_key = {column_key(name): value for name, value in filled.items()}
    if by_key.keys() == {"instruction", "input"} and all(isinstance(v, str) for v in values):
        return f"{by_key['instruction']}\n\n{by_key['input']}"  # the Alpaca format
    if by_key.keys() == {"context", "retrieval_context"}:
        return by_key["retrieval_context"]  # DeepEval's `context` is what should have been found
    raise row.error(
        f"ambiguous columns: {' and '.join(map(repr, filled))} could each be the {role}. "
        f"Choose with --field {role}={next(iter(filled))}"
    )


def _is_reply_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def look_up(cells: Json, path: str, default: Any = None) -> Any:
    """A column by name in any letter case, or a value inside one by a dotted path."""
    if path in cells:
        return cells[path]
    for name, value in cells.items():
        if column_key(name) == column_key(path):
            return value
    found: Any = cells
    for step in path.replace("[", ".").replace("]", "").split("."):
        if isinstance(found, list) and step.isdecimal() and int(step) < len(found):
            found = found[int(step)]
        elif isinstance(found, dict) and step in found:
            found = found[step]
        else:
            return default
    return found


def folded(name: str) -> str:
    """A group's name without its letter case, spacing, Unicode form or final full stop."""
    plain = unicodedata.normalize("NFKC", without_invisible(name)).casefold()
    return " ".join(plain.split()).rstrip(".\u3002")


def labels_of(value: Any) -> list[str]:
    """A cell as the names of the groups that it puts its row in: a list gives one an item."""
    if isinstance(value, str) and value.startswith("["):  # a list in a CSV file, or in a label
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    items = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(filter(None, map(label, items))))


def label(value: Any) -> str:
    """An id or a group's name as text, so that `7`, `7.0` and `"7"` are one."""
    if isinstance(value, str):
        text = value.strip()
        return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return "" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)
