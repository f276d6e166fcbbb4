"""A score that a row already holds, such as an environment's reward or another tool's verdict."""

from collections.abc import Callable
from typing import Any

from judge.calls.caller import Caller
from judge.errors import CallFailed, InputError
from judge.inputs.columns import label, look_up
from judge.inputs.numbers import number_in
from judge.scorers.base import Setup
from judge.scorers.rules.base import Rule
from judge.settings import Strict
from judge.types import RATE, Sample, Score

# C, I, P and N are Inspect's: correct, incorrect, partial, and no answer.
_WORDS = {
    **dict.fromkeys(("true", "yes", "pass", "c"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "i", "n"), 0.0),
    "p": 0.5,
}


class ScoreColumn(Rule):
    measures = {"score": RATE}

    class Options(Strict):
        value: str

    @classmethod
    def validator_for(cls, setup: Setup) -> Callable[[Sample], None]:
        column, seen = setup.options["value"], False

        def validate(sample: Sample) -> None:
            nonlocal seen
            cell = look_up(sample.metadata, column)
            seen = seen or cell is not None or column in sample.metadata
            if not seen:
                others = ", ".join(sample.metadata) or "none"
                raise InputError(f"{sample.origin}: no column {column!r}. Other columns: {others}")
            if label(cell) and _score(cell) is None:
                raise InputError(
                    f"{sample.origin}: the {column} {cell!r:.40} is not a score from 0 to 1"
                )

        return validate

    async def score(self, sample: Sample, caller: Caller) -> Score:
        if (score := _score(look_up(sample.metadata, self.options.value))) is None:
            raise CallFailed("missing_value", f"the row has no {self.options.value}")
        return Score({"score": score})


def _score(cell: Any) -> float | None:
    text = label(cell).lower()
    if (number := number_in(text, "share")) is None:
        return _WORDS.get(text)
    return number if 0 <= number <= 1 else None
