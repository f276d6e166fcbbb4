"""Checks that the last answer is JSON, and that it fits a JSON Schema."""

import json
import re
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any, ClassVar, NoReturn
from urllib.parse import unquote

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from pydantic import field_validator

from judge.errors import CallFailed
from judge.jsontext import Json
from judge.scorers.base import Method, Setup
from judge.scorers.rules.base import Rule
from judge.scorers.rules.patterns import Pattern, Slow, in_thread
from judge.settings import Strict
from judge.types import Sample

_FENCE = re.compile(r"```(?:json)?\s*?\n(.*)```", re.DOTALL | re.IGNORECASE)
_LONGEST_REASON = 300
_STEPS_AT_ONCE = 2_000
_MOST_STEPS, _STEPS_A_CHARACTER = 20_000, 20
_HOLD_DATA = ("const", "enum")
_HOLD_NAMES = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")

_steps_left: ContextVar[int] = ContextVar("steps_left")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


class _JsonOptions(Strict):
    value: bool
    fenced: bool = False
    """The JSON may stand in a Markdown code block."""


class ValidJson(Rule):
    Options: ClassVar[type[Strict]] = _JsonOptions

    def parsed(self, sample: Sample) -> Any:
        text = sample.answer.strip()
        fence = _FENCE.fullmatch(text) if self.options.fenced else None
        return _DECODER.decode(fence[1] if fence else text)

    def problem(self, sample: Sample) -> str | None:
        try:
            self.parsed(sample)
        except (ValueError, RecursionError) as error:
            return f"is not JSON: {error}" if self.options.value else None
        return None if self.options.value else "is JSON"


class _SchemaOptions(Strict):
    value: Json
    fenced: bool = False

    @field_validator("value")
    @classmethod
    def _is_a_schema(cls, schema: Json) -> Json:
        try:
            _draft_of(schema).check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"not a JSON Schema: {error.message}") from None
        parts = list(_objects(schema))
        if all(any(k in p for p in parts) for k in ("unevaluatedProperties", "patternProperties")):
            # The library then matches the patterns by itself, with no time limit.
            raise ValueError("unevaluatedProperties cannot go with patternProperties")
        for reference in (p.get(k) for p in parts for k in ("$ref", "$dynamicRef")):
            if not isinstance(reference, str):
                continue
            if not reference.startswith("#"):  # the library would fetch it
                raise ValueError(f"a schema may refer only to its own parts, not to {reference}")
            if reference.startswith("#/") and not _has_part(schema, reference):
                raise ValueError(f"the schema has no part {reference}")
        return schema


class JsonSchema(ValidJson):
    Options = _SchemaOptions

    def __init__(self, setup: Setup, method: Method) -> None:
        super().__init__(setup, method)
        draft = _with_step_limit(_with_time_limits(_draft_of(self.options.value)))
        self._validator = draft(_without_drafts(self.options.value))

    def problem(self, sample: Sample) -> str | None:
        try:
            document = self.parsed(sample)
        except (ValueError, RecursionError) as error:
            return f"is not JSON: {error}"
        patient = _MOST_STEPS + _STEPS_A_CHARACTER * len(sample.answer)
        _steps_left.set(patient if in_thread.get() else _STEPS_AT_ONCE)
        mismatch = best_match(self._validator.iter_errors(document))
        return mismatch and f"{mismatch.json_path}: {mismatch.message}"[:_LONGEST_REASON]


def _draft_of(schema: Json) -> Any:
    named = isinstance(schema.get("$schema"), str)
    return validators.validator_for(schema if named else {}, default=Draft202012Validator)


def _without_drafts(part: Any, *, of_names: bool = False) -> Any:
    """At each `$schema`, jsonschema would switch back to a validator without our limits."""
    if isinstance(part, list):
        return list(map(_without_drafts, part))
    if not isinstance(part, dict):
        return part
    if of_names:
        return {name: _without_drafts(each) for name, each in part.items()}
    return {
        key: each if key in _HOLD_DATA else _without_drafts(each, of_names=key in _HOLD_NAMES)
        for key, each in part.items()
        if key != "$schema"
    }


def _objects(part: Any) -> Iterator[Json]:
    if isinstance(part, dict):
        yield part
        part = list(part.values())
    if isinstance(part, list):
        for item in part:
            yield from _objects(item)


def _has_part(schema: Any, pointer: str) -> bool:
    try:
        for step in unquote(pointer).split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            schema = schema[int(name) if isinstance(schema, list) else name]
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _with_step_limit(draft: Any) -> Any:
    """A short schema whose parts each refer twice to the next would take years."""

    def counted(name: str, keyword: Any) -> Any:
        def step(validator: Any, value: Any, instance: Any, schema: Json) -> Any:
            in_pairs = name == "uniqueItems" and value and isinstance(instance, list)
            # Items that cannot be sorted are compared pair by pair.
            unsorted = len(instance) if in_pairs and not _is_sortable(instance) else 0
            _steps_left.set(left := _steps_left.get() - 1 - unsorted**2 // 20)
            if left < 0 and in_thread.get():
                raise CallFailed("undecided", "the schema took too many steps to check")
            if left < 0:
                raise Slow
            return keyword(validator, value, instance, schema)

        return step

    keywords = {name: counted(name, keyword) for name, keyword in draft.VALIDATORS.items()}
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


def _is_sortable(items: list[Any]) -> bool:
    return (kinds := set(map(type, items))) <= {str} or kinds <= {int, float}


def _with_time_limits(draft: Any) -> Any:
    """jsonschema matches patterns with `re`, which cannot be stopped."""
    compiled = cache(Pattern)

    def matching(source: str, instance: Any) -> list[str]:
        names = instance if isinstance(instance, dict) else ()
        return [name for name in names if compiled(source).matches(name)]

    def pattern(validator: Any, source: str, instance: Any, schema: Json) -> Iterator[Any]:
        if isinstance(instance, str) and not compiled(source).matches(instance):
            yield ValidationError(f"{instance!r} does not match {source!r}")

    def by_pattern(validator: Any, parts: Json, instance: Any, schema: Json) -> Iterator[Any]:
        for source, part in parts.items():
            for name in matching(source, instance):
                yield from validator.descend(instance[name], part, path=name)

    def additional(validator: Any, part: Any, instance: Any, schema: Json) -> Any:
        sources = schema.get("patternProperties", ())
        matched = {name: True for source in sources for name in matching(source, instance)}
        known = {"properties": schema.get("properties", {}) | matched}
        return draft.VALIDATORS["additionalProperties"](validator, part, instance, known)

    keywords = {
        "pattern": pattern,
        "patternProperties": by_pattern,
        "additionalProperties": additional,
    }
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
