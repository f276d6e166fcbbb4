"""A check that is a plain function. It is run when the run is planned, and its result is stored."""

import math
from collections.abc import Mapping
from copy import deepcopy
from numbers import Real
from typing import Any

import numpy as np

from judge.calls.caller import Caller
from judge.jsontext import Json, valid_unicode
from judge.scorers.base import RowScorer, Setup
from judge.scorers.guard import SCORER_ERROR
from judge.settings import Strict
from judge.types import RATE, Failure, Measure, Sample, Score
from judge.user_code.calling import Arguments

PYTHON = "python"

ARGUMENTS: Arguments = {
    "input": lambda sample: sample.input[-1],
    "output": lambda sample: sample.answer,
    "reference": lambda sample: sample.references[0] if sample.references else None,
    "references": lambda sample: list(sample.references),
    "context": lambda sample: list(sample.context),
    "messages": lambda sample: list(sample.conversation),
    "metadata": lambda sample: deepcopy(sample.metadata),
}

_LONGEST_REASON = 2000
_VALUE_NAMES = ("score", "value", "pass", "passed")


class FunctionOptions(Strict):
    scale: tuple[float, float] | None = None
    """The range of a function that returns numbers. With it, the intervals hold in small runs."""


class FunctionScorer(RowScorer):
    """The option `name` is the key of its result in `Sample.computed`."""

    @classmethod
    def measures_for(cls, setup: Setup) -> Mapping[str, Measure]:
        if scale := setup.options.get("scale"):
            return {"value": Measure(scale[0], scale[1], rate=list(scale) == [0, 1])}
        return {"value": RATE if setup.constants.get("returns") == "bool" else Measure()}

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        stored = sample.computed.get(self.setup.options["name"], {"error": "it was not run"})
        if "error" in stored:
            return Failure(SCORER_ERROR, stored["error"])
        detail = {"reason": stored["reason"]} if "reason" in stored else {}
        return Score({"value": float(stored["value"])}, detail=detail)


def stored_result(returned: Any) -> Json:
    """From a bool or a number, `(score, reason)`, or a dict or object with those two names."""
    value, reason = returned, None
    if isinstance(returned, tuple) and len(returned) == 2:
        value, reason = returned
    elif not isinstance(returned, int | float):
        parts = returned if isinstance(returned, Mapping) else getattr(returned, "__dict__", {})
        value = next((parts[name] for name in _VALUE_NAMES if name in parts), returned)
        reason = parts.get("reason")
    if isinstance(value, bool | np.bool_):
        value = bool(value)
    elif isinstance(value, Real) and math.isfinite(value):
        value = float(value)
    else:
        shown = repr(value)[:60] if isinstance(value, str | float | None) else type(value).__name__
        return {"error": f"the function returned {shown}, not a bool, a number or (score, reason)"}
    if reason in (None, ""):
        return {"value": value}
    return {"value": value, "reason": valid_unicode(str(reason)[:_LONGEST_REASON])}
