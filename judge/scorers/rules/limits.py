"""Limits on the length of the last answer, and on a row's cost and latency."""

from collections.abc import Callable
from typing import ClassVar

from pydantic import NonNegativeFloat, NonNegativeInt

from judge.errors import CallFailed, InputError
from judge.inputs.columns import look_up
from judge.inputs.numbers import Kind, number_in
from judge.scorers.base import Setup
from judge.scorers.rules.base import Rule
from judge.scorers.text_match import count_words
from judge.settings import Strict
from judge.types import Sample

LATENCY = "latency"
"""The column of seconds that `max_latency` reads, and that `--app` writes."""


class _Count(Strict):
    value: NonNegativeInt


class _Length(Rule):
    Options = _Count
    unit: ClassVar[str] = "characters"
    is_minimum: ClassVar[bool] = False

    def problem(self, sample: Sample) -> str | None:
        answer, limit = sample.answer, self.options.value
        length = count_words(answer) if self.unit == "words" else len(answer)
        if self.is_minimum:
            return f"{length:,} {self.unit}, under {limit:,}" if length < limit else None
        return f"{length:,} {self.unit}, over {limit:,}" if length > limit else None


class MaxChars(_Length):
    pass


class MinChars(_Length):
    is_minimum = True


class MaxWords(_Length):
    unit = "words"


class MinWords(MaxWords):
    is_minimum = True


class _CostOptions(Strict):
    value: NonNegativeFloat
    column: str = "cost"


class _LatencyOptions(_CostOptions):
    column: str = LATENCY


class _ColumnLimit(Rule):
    """A number in one of the row's columns is at most the limit. An empty cell has no verdict."""

    number_kind: ClassVar[Kind] = "plain"

    @classmethod
    def validator_for(cls, setup: Setup) -> Callable[[Sample], None]:
        column, seen = setup.options["column"], False

        def validate(sample: Sample) -> None:
            nonlocal seen
            cell = look_up(sample.metadata, column, _ABSENT)
            seen = seen or cell is not _ABSENT
            if not seen:
                raise InputError(
                    f'{sample.origin}: no column {column!r}. Name it with column = "NAME"'
                )
            if cell not in (_ABSENT, None, "") and number_in(cell, cls.number_kind) is None:
                raise InputError(f"{sample.origin}: the {column} {cell!r:.40} is not a number")

        return validate

    def problem(self, sample: Sample) -> str | None:
        column, limit = self.options.column, self.options.value
        if (amount := number_in(look_up(sample.metadata, column), self.number_kind)) is None:
            raise CallFailed("missing_value", f"the row has no {column}")
        return f"{column} {amount:g}, over {limit:g}" if amount > limit else None


class MaxCost(_ColumnLimit):
    Options = _CostOptions
    number_kind = "dollars"


class MaxLatency(_ColumnLimit):
    Options = _LatencyOptions


_ABSENT = object()
