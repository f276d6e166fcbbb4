"""The base class of checks that pass or fail a row without a call."""

import asyncio
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from judge.calls.caller import Caller
from judge.scorers.base import Method, RowScorer, Setup
from judge.scorers.check import YES, PassMark
from judge.scorers.rules import patterns
from judge.types import RATE, Sample, Score


def _as_texts(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if type(item) is int else item for item in items]


Texts = Annotated[list[str], BeforeValidator(_as_texts), Field(min_length=1)]
"""The type of an option that is one text or a list of them."""

PASS = Score({"pass": 1.0})


class Rule(RowScorer):
    """A subclass has `problem`, and `Options` with a field `value` for its key's value."""

    measures = {"pass": RATE}

    def __init__(self, setup: Setup, method: Method) -> None:
        super().__init__(setup, method)
        self.options: Any = self.Options(**setup.options)

    @classmethod
    def pass_mark_for(cls, setup: Setup) -> PassMark:
        return YES

    def problem(self, sample: Sample) -> str | None:
        """Why the row fails, or `None` if it passes. Raises CallFailed if there is no telling."""
        raise NotImplementedError

    async def score(self, sample: Sample, caller: Caller) -> Score:
        try:
            problem = self.problem(sample)
        except patterns.Slow:
            problem = await asyncio.to_thread(self._problem_in_thread, sample)
        if problem is None:
            return PASS
        return Score({"pass": 0.0}, detail={"reason": problem})

    def _problem_in_thread(self, sample: Sample) -> str | None:
        patterns.in_thread.set(True)
        return self.problem(sample)
