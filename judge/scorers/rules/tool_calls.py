"""Checks on the tool calls of a whole conversation."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt, field_validator

from judge.calls.caller import Caller
from judge.errors import CallFailed, InputError
from judge.inputs.columns import look_up
from judge.inputs.conversation import typed_call
from judge.inputs.message_forms import decoded
from judge.jsontext import canonical, whole_floats_as_ints
from judge.messages import ChatMessage, MadeCall, calls_made
from judge.scorers.base import Setup
from judge.scorers.rules.base import Rule, Texts
from judge.scorers.tool_use import equal_values, unpaired
from judge.settings import Strict
from judge.types import Sample, Score

_LONGEST_CYCLE = 10
_SHOWN_CHARS = 200

Fault = tuple[str, int | None]
"""Why a row fails, and the step at fault if there is one."""


class _Selection(Strict):
    """Which calls count."""

    tools: Texts | None = None
    succeeded: bool = False
    error_regex: str | None = None
    """A result that matches is a failure too, for tools that report one in their text alone."""

    @field_validator("error_regex")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern

    def covers(self, name: str) -> bool:
        return self.tools is None or _is_among(name, self.tools)

    def counts(self, call: MadeCall) -> bool:
        if not self.succeeded:
            return self.covers(call.name)
        result = call.result
        failed = result is None or result.is_error
        if result and self.error_regex:
            failed |= bool(re.search(self.error_regex, result.content))
        return self.covers(call.name) and not failed


class _CallRule(Rule):
    def fault(self, calls: Sequence[MadeCall], sample: Sample) -> Fault | None:
        raise NotImplementedError

    async def score(self, sample: Sample, caller: Caller) -> Score:
        calls = list(filter(self.options.counts, _calls_of(sample)))
        if (fault := self.fault(calls, sample)) is None:
            return Score({"pass": 1.0})
        reason, step = fault
        return Score({"pass": 0.0}, detail={"reason": reason} | ({"step": step} if step else {}))


class MaxToolCalls(_CallRule):
    class Options(_Selection):
        value: NonNegativeInt

    def fault(self, calls: Sequence[MadeCall], sample: Sample) -> Fault | None:
        limit = self.options.value
        if len(calls) <= limit:
            return None
        return f"{len(calls):,} tool calls, over {limit:,}", calls[limit].step


class NeverCalls(_CallRule):
    class Options(_Selection):
        value: Texts

    def fault(self, calls: Sequence[MadeCall], sample: Sample) -> Fault | None:
        forbidden = (call for call in calls if _is_among(call.name, self.options.value))
        return next(((f"called {call.name}", call.step) for call in forbidden), None)


class MaxRepeats(_CallRule):
    """A loop is one call, or one cycle of calls, made again and again with the same arguments."""

    class Options(_Selection):
        value: PositiveInt

    def fault(self, calls: Sequence[MadeCall], sample: Sample) -> Fault | None:
        limit = self.options.value
        keys = [canonical([call.name, whole_floats_as_ints(call.arguments)]) for call in calls]
        for length in range(1, _LONGEST_CYCLE + 1):
            repeated = 0
            for at in range(length, len(keys)):
                repeated = repeated + 1 if keys[at] == keys[at - length] else 0
                if repeated == length * limit:
                    cycle = calls[at - length + 1 : at + 1]
                    names = ", ".join(call.name for call in cycle)
                    return f"the same {names}, {limit + 1} times in a row", cycle[0].step
        return None


class ExpectedCalls(_CallRule):
    class Options(_Selection):
        value: str | list[Any]
        """The calls, or the column that holds each row's."""
        mode: Literal["exact", "in_order", "any_order", "subset"] = "exact"
        arguments: bool = True

        @field_validator("value")
        @classmethod
        def _are_calls(cls, value: str | list[Any]) -> str | list[Any]:
            if isinstance(value, list):
                _expected_in(value)
            return value

    @classmethod
    def validator_for(cls, setup: Setup) -> Callable[[Sample], None]:
        column, seen = setup.options["value"], False

        def validate(sample: Sample) -> None:
            nonlocal seen
            cell = _cell(sample, column) if isinstance(column, str) else column
            seen = seen or cell is not None
            try:
                if not seen and column not in sample.metadata:
                    raise ValueError("is not there. For one tool's name, write a list")
                _expected_in([] if cell is None else cell)
            except ValueError as error:
                raise InputError(f"{sample.origin}: the column {column!r} {error}") from None

        return validate

    def fault(self, calls: Sequence[MadeCall], sample: Sample) -> Fault | None:
        options = self.options
        cell = _cell(sample, options.value) if isinstance(options.value, str) else options.value
        if cell is None:
            raise CallFailed("missing_value", f"the row has no {options.value}")
        wanted = [call for call in _expected_in(cell) if options.covers(call[0])]

        def fits(expected: int, made: int) -> bool:
            name, arguments = wanted[expected]
            ignored = arguments is None or not options.arguments
            call = calls[made]
            return call.name == name and (ignored or equal_values(call.arguments, arguments))

        pair = _PAIRINGS[options.mode]
        missing, extra = pair(len(wanted), len(calls), fits)
        if extra and options.mode in ("exact", "any_order"):
            call = calls[extra[0]]
            instead = f", and not {_shown(*wanted[missing[0]])}" if missing else ""
            return f"called {_shown(call.name, call.arguments)}{instead}", call.step
        if missing:
            where = " in its place" if options.mode == "in_order" else ""
            return f"did not call {_shown(*wanted[missing[0]])}{where}", None
        return None


Fits = Callable[[int, int], bool]


def _side_by_side(wanted: int, made: int, fits: Fits) -> tuple[list[int], list[int]]:
    both = min(wanted, made)
    same = next((n for n in range(both) if not fits(n, n)), both)
    return list(range(same, wanted)), list(range(same, made))


def _in_order(wanted: int, made: int, fits: Fits) -> tuple[list[int], list[int]]:
    found = 0
    for call in range(made):
        found += found < wanted and fits(found, call)
    return list(range(found, wanted)), []


_PAIRINGS = {
    "exact": _side_by_side,
    "in_order": _in_order,
    "any_order": unpaired,
    "subset": unpaired,
}
"""Each gives the expected calls, and the calls made, that are left without a partner."""


def _calls_of(sample: Sample) -> list[MadeCall]:
    """DeepEval lists a row's calls in a column, with no steps."""
    calls = calls_made(sample.conversation)
    listed = decoded(sample.metadata.get("tools_called"))
    if calls or not isinstance(listed, list):
        return calls
    return [
        MadeCall(call.name, call.arguments, call.id, 0, ChatMessage("tool"))
        for call in map(typed_call, listed)
    ]


def _cell(sample: Sample, column: str) -> Any:
    cell = look_up(sample.metadata, column)
    if cell is None and column == "reference":
        return list(map(decoded, sample.references))
    return None if cell == "" else cell


def _expected_in(cell: Any) -> list[tuple[str, Any]]:
    """Each call's name and arguments. A call that is given without arguments may have any."""
    items = decoded(cell)
    items = items[0] if isinstance(items, list) and items and isinstance(items[0], list) else items
    expected = []
    for item in items if isinstance(items, list) else [items]:
        call = typed_call(item)
        if not isinstance(item, str | dict) or not call.name or call.name.startswith(("[", "{")):
            raise ValueError('must list tools\' names, or {"name": ..., "arguments": {...}}')
        by_name = isinstance(item, str) or item.keys() == {"name"}
        expected.append((call.name, None if by_name else call.arguments))
    return expected


def _is_among(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _shown(name: str, arguments: Any) -> str:
    text = f"{name} {canonical(arguments).decode()}" if arguments else name
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}..."
