"""Decides whether a run passes. A metric that is missing never passes."""

import operator
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from judge.calls.caller import NOT_TRIED
from judge.errors import UsageError, counted, unknown
from judge.jsontext import rounded
from judge.runs.diagnostics.detector import measures_of
from judge.runs.missing import extremes_of
from judge.runs.run import Run
from judge.types import Measure, Metric

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_REQUIREMENT = re.compile(
    r"\s*([\w@^/-]+?)(?:\.(low|high))?\s*(>=|<=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*(%?)\s*"
)


@dataclass(frozen=True)
class Requirement:
    """Such as `score>=7`, `win_rate>50%`, or `score.low>=7` for the interval's lower end."""

    text: str
    metric: str
    end: str | None
    comparison: str
    threshold: float

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (parts := _REQUIREMENT.fullmatch(text)):
            raise UsageError(f"--require {text!r}: expected a form such as 'score>=7.5', in quotes")
        metric, end, comparison, number, percent = parts.groups()
        return cls(
            text.strip(), metric, end, comparison, float(number + ("e-2" if percent else ""))
        )

    def check_against(
        self, measures: Mapping[str, Measure], diagnostics: Collection[str] = ()
    ) -> None:
        measures = {**measures_of(diagnostics, next(iter(measures.values()))), **measures}
        if self.metric not in measures:
            raise UsageError(f"--require: {unknown('metric', self.metric, measures)}")
        if measures[self.metric].rate and self.threshold > 1:
            raise UsageError(f"--require {self.text}: a rate is a fraction, such as 0.55 or 55%")
        if self.text.endswith("%") and not measures[self.metric].rate:
            raise UsageError(f"--require {self.text}: {self.metric} is not a rate")

    def unmet(self, run: Run) -> str | None:
        """Why the run does not meet it, or `None` if it does, whatever its failed rows hide."""
        metric = run.metrics.get(self.metric) or run.diagnostics.get(self.metric)
        if metric is None or (self.end and metric.ci95 is None):
            return f"{self.text} is not met: it could not be measured"
        if undecided := self.undecided(run):
            return undecided
        if self._holds_for(metric):
            return None
        interval = metric.ci95 and f" (95% interval {metric.ci95[0]:.4g} to {metric.ci95[1]:.4g})"
        return f"{self.text} is not met: {self.metric} is {metric.value:.6g}{interval or ''}"

    def undecided(self, run: Run) -> str | None:
        """Why it cannot be told, if that depends on what the failed rows would have scored."""
        if (found := extremes_of(run, self.metric)) is None:
            return None
        scored = run.metrics.get(self.metric) or run.diagnostics[self.metric]
        if len({self._holds_for(each) for each in (found.lowest, scored, found.highest)}) == 1:
            return None
        return (
            f"{self.text} could not be measured: with the {counted(found.missing, 'failed row')} "
            f"it lies from {self._value(found.lowest):.4g} to {self._value(found.highest):.4g}"
        )

    def _value(self, metric: Metric) -> float:
        return metric.ci95[self.end == "high"] if self.end and metric.ci95 else metric.value

    def _holds_for(self, metric: Metric) -> bool:
        return bool(_OPERATORS[self.comparison](rounded(self._value(metric)), self.threshold))


@dataclass(frozen=True)
class Allowance:
    """How many rows may fail in a run that still counts as complete."""

    amount: float = 0
    percent: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = re.fullmatch(r"(\d+)|(\d+\.?\d*)%", text.strip())
        if not parts or float(parts[2] or 0) > 100:
            raise UsageError(
                f"--allow-failed {text}: expected a count such as 3, or a share such as 2%"
            )
        return cls(float(parts[1] or parts[2]), percent=bool(parts[2]))

    def exceeded(self, run: Run) -> str | None:
        """Why the run is incomplete, or `None` if it is not."""
        if self.covers(run):
            return None
        return (
            f"incomplete: {run.failed:,} of {run.rows:,} rows have no score. "
            f"`judge show {run.folder} --failed` says why"
        )

    def covers(self, run: Run) -> bool:
        if not run.scored or any(cause in run.summary["failures"] for cause in NOT_TRIED):
            return False
        return (
            run.failed * 100 <= self.amount * run.rows
            if self.percent
            else run.failed <= self.amount
        )
