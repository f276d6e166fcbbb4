"""Turns a fault in a scorer into a failed row, so that it is neither a score nor a crash."""

import math
import traceback
from collections.abc import Collection, Mapping
from numbers import Real
from pathlib import Path

import numpy as np

from judge.calls.caller import NOT_TRIED, Caller
from judge.errors import CallFailed, JudgeError, unknown
from judge.scorers.base import Scorer
from judge.types import Failure, Measure, Sample, Score

SCORER_ERROR = "scorer_error"
APP_ERROR = "app_error"
APP_TIMEOUT = "app_timeout"

_NUMBERS = (float, Real, np.bool_)
_ROUNDING = 1e-9
_LONGEST_MESSAGE = 300


class Guarded:
    """Its `score` returns a failure where the scorer raises, or returns what it did not declare.

    `others` are the values that it may return beside its measures. `None` allows any.
    """

    def __init__(
        self, scorer: Scorer, measures: Mapping[str, Measure], others: Collection[str] | None
    ) -> None:
        self.scorer = scorer
        self._measures = measures
        self._others = others

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        if why := sample.why_unanswered:
            cause, _, message = why.partition(": ")
            if cause in (APP_ERROR, APP_TIMEOUT):
                return Failure(cause, message)
            return Failure(cause if cause in NOT_TRIED else "not_generated", why)
        try:
            outcome = await self.scorer.score(sample, caller)
        except CallFailed as failure:
            return Failure(failure.cause, failure.message)
        except JudgeError:
            raise
        except Exception as error:
            return Failure(SCORER_ERROR, f"the scorer raised {describe_exception(error)}")
        if isinstance(outcome, Failure):
            return outcome
        if not isinstance(outcome, Score) or not isinstance(outcome.values, (dict, Mapping)):
            kind = type(outcome).__name__
            return Failure(SCORER_ERROR, f"the scorer returned {kind}, not Score({{NAME: VALUE}})")
        for name, value in outcome.values.items():
            if problem := self._problem(name, value):
                return Failure(SCORER_ERROR, f"the scorer returned {problem}", outcome.judgments)
        return outcome

    def _problem(self, name: str, value: object) -> str | None:
        if not isinstance(value, _NUMBERS) or not math.isfinite(value):
            return f"{value!r:.40} for {name}, which is not a finite number"
        if self._others is None or name in self._others:
            return None
        if (measure := self._measures.get(name)) is None:
            return f"an {unknown('measure', str(name), self._measures)}"
        low = -math.inf if measure.low is None else measure.low
        high = math.inf if measure.high is None else measure.high
        if not low - _ROUNDING <= float(value) <= high + _ROUNDING:
            return f"{float(value):g} for {name}, which runs from {low:g} to {high:g}"
        return None


def describe_exception(error: BaseException) -> str:
    """Its type, text and function. It has no folder or line number, since a run stores it."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    text = f"{type(error).__name__}: {error}"[:_LONGEST_MESSAGE]
    return f"{text} (in {frame.name}, {Path(frame.filename).name})"
