"""Reading rows that come with retrieved passages."""

from collections.abc import Iterator
from typing import Any

from judge.benchmarks.base import Job, Setup
from judge.benchmarks.common.columns import Reshape, also, list_in, read_parts
from judge.errors import InputError, counted, some
from judge.inputs.columns import Roles
from judge.inputs.conversation import text_of
from judge.jsontext import Json
from judge.scorers.self_rag import CANDIDATES
from judge.types import Sample

_ROLES = also("context", "docs documents ctxs")
_TEXT_KEYS = ("text", "page_content", "content", "passage")


def passages_of(value: Any) -> list[str]:
    """In their order, since citations count them. A null keeps its place, as an empty one."""
    listed = list_in(value)
    return [_passage(item) for item in ([value] if listed is None else listed)]


def _passage(item: Any) -> str:
    if isinstance(item, dict) and (key := next((k for k in _TEXT_KEYS if k in item), None)):
        title = f"Title: {text_of(item['title'])}\n" if item.get("title") else ""
        return title + _passage(item[key])
    return "" if item is None else text_of(item)


def read_grounded(
    job: Job, setup: Setup, roles: Roles | None = None, reshape: Reshape | None = None
) -> Iterator[Sample]:
    """Retrieval may have found nothing for some rows. For all of them, a column is missing."""

    def read_passages(values: Json) -> None:
        if "context" in values:
            values["context"] = passages_of(values["context"])
        if reshape:
            reshape(values)

    bare: list[str] = []
    first: Sample | None = None
    found = False
    for sample in read_parts(job, setup, {**_ROLES, **(roles or {})}, read_passages):
        first = first or sample
        candidates = sample.metadata.get(CANDIDATES, ()) if roles else ()
        if sample.context or any(candidate.get("context") for candidate in candidates):
            found = True
        else:
            bare.append(sample.id)
        yield sample
    if first and not found:
        raise InputError(
            f"{first.origin}: no row has passages. Name their column with --field context=COLUMN"
        )
    if bare:
        setup.notes.append(f"{counted(len(bare), 'row')} without passages: {some(bare)}")
