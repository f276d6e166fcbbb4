"""Reading rows whose answers are judged in parts: steps, claims, candidates, labels."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from judge.benchmarks.base import Job, Setup
from judge.benchmarks.plain import joined_samples
from judge.errors import InputError
from judge.inputs.cells import parsed
from judge.inputs.columns import ROLES, Columns, Roles
from judge.inputs.rows import Row
from judge.jsontext import Json, valid_unicode
from judge.rubrics.loading import option_values
from judge.rubrics.prompts import render_all
from judge.types import Sample

MOST_PARTS = 200

_LIST_START = re.compile(r"""\s*\[\s*(["'{\[\]]|-?\d|true|false|null)""", re.IGNORECASE)

Reshape = Callable[[Json], None]
"""Edits a row's values by role, in place. A ValueError gives the cause of a bad row."""


def also(role: str, names: str) -> Roles:
    """A core role with further column names, which count if none of its own is there."""
    return {role: (*ROLES[role], names)}


def without_request(job: Job, values: Json) -> None:
    """A `Reshape` for texts that can be judged with no question."""
    if job.data is None and not values.keys() & {"input", "messages"}:
        values["input"] = ""


class PartColumns(Columns):
    """A role that the core does not know lands in the metadata, under the role's name."""

    def __init__(
        self, job: Job, roles: Roles, reshape: Reshape | None, ignored: Collection[str] = ()
    ) -> None:
        super().__init__(job.fields, {**ROLES, **roles})
        self._own = [role for role in roles if role not in ROLES]
        self._reshape = reshape
        self._ignored = ignored

    def split(self, row: Row, *, need_fields: bool = True) -> tuple[Json, Json]:
        values, others = super().split(row, need_fields=need_fields)
        if isinstance(nested := others.get("metadata"), dict):
            others = nested | {name: v for name, v in others.items() if name != "metadata"}
        for role in self._own:
            if role in others:
                values.setdefault(role, others.pop(role))
            if role in self._ignored:
                values.pop(role, None)
        if self._reshape:
            try:
                self._reshape(values)
            except ValueError as error:
                raise row.error(str(error)) from None
        own = {role: values[role] for role in self._own if values.get(role) not in (None, "")}
        return values, others | own


def read_parts(
    job: Job, setup: Setup, roles: Roles, reshape: Reshape | None = None
) -> Iterator[Sample]:
    """The samples, joined with `--data`. It fills in the setup's digests and notes."""
    columns = PartColumns(job, roles, reshape)
    # A data file's steps are its own solution's, not those of the answer that is scored.
    data_columns = PartColumns(job, roles, reshape, ignored=("steps", "candidates"))
    own = [rubric for rubric in setup.rubrics.values() if job.rubric and "/" not in rubric.name]
    for sample in joined_samples(job, columns, setup.digests, setup.notes, data_columns):
        for rubric in own:
            try:
                render_all(rubric, sample, option_values(rubric, {}), f"rubric {rubric.name}")
            except InputError as error:
                raise InputError(f"{sample.origin}: {error}") from None
        yield sample


def check_size(sample: Sample, count: int, noun: str, most: int = MOST_PARTS) -> None:
    if count > most:
        raise InputError(f"{sample.origin}: {count:,} {noun} are over the limit of {most}")


def truth_of(value: Any, role: str, true: str = "", false: str = "") -> bool:
    """A flag as files write it. `true` and `false` are further words for each side."""
    word = str(value).strip().lower().removesuffix(".0")
    for truth, words in ((True, f"{true} true yes 1"), (False, f"{false} false no 0")):
        if word in words.split():
            return truth
    expected = f"{true.split()[0]} or {false.split()[0]}" if true else "true or false"
    raise ValueError(f"the {role} column holds {str(value)[:40]!r}; expected {expected}")


def list_in(value: Any) -> list[Any] | None:
    """A list, also as a spreadsheet's cell holds one: in JSON, or as pandas writes it."""
    if isinstance(value, str) and _LIST_START.match(value) and value.rstrip().endswith("]"):
        with suppress(ValueError):
            plain = json.dumps(parsed(value.strip()), ensure_ascii=False, allow_nan=False)
            value = json.loads(valid_unicode(plain))
    return value if isinstance(value, list) else None
