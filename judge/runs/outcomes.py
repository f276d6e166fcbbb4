"""How each check of a finished run went on one row, in words."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from judge.runs.display import describe_detail
from judge.runs.manifest import Manifest
from judge.runs.task import scorer_task
from judge.scorers.base import ScorerSpec
from judge.scorers.check import YES, Check
from judge.scorers.registry import find_scorer
from judge.types import Failure, Result

_RIGHT_OR_WRONG = ("accuracy", "exact_match")


class Outcome(NamedTuple):
    name: str
    state: Literal["passed", "failed", "no verdict", "measured", "skipped"]
    """`measured` is for a check without a pass mark, and `skipped` for one that does not apply."""
    why: str = ""


class Outcomes:
    """A run of one rubric or benchmark counts as one check, named after its headline."""

    def __init__(self, manifest: Manifest) -> None:
        self._named = manifest.has_named_scorers
        if self._named:
            self.checks = {spec.name: spec.check or _own_check(spec) for spec in manifest.scorers}
        else:
            (spec,) = manifest.scorers
            self.checks = {scorer_task(spec).headline[0]: _own_check(spec)}

    def of(self, result: Result) -> Iterator[Outcome]:
        for name, check in self.checks.items():
            own = result_of(name, result) if self._named else result
            if own.failure:
                yield Outcome(name, "no verdict", f"{own.failure.cause}: {own.failure.message}")
            elif (value := result.scores.get(name)) is None:
                yield Outcome(name, "skipped")
            elif not check.has_pass_mark:
                yield Outcome(name, "measured", f"{value:g}")
            elif check.passes(value):
                yield Outcome(name, "passed")
            else:
                yield Outcome(name, "failed", _why(check, value, own))

    def failed(self, result: Result) -> dict[str, str]:
        """By name, each with its reason."""
        return {each.name: each.why for each in self.of(result) if each.state == "failed"}


def _own_check(spec: ScorerSpec) -> Check:
    if scorer := find_scorer(spec.kind):
        return Check(**scorer.pass_mark_for(spec.setup)._asdict())
    name, _ = scorer_task(spec).headline
    return Check(above=YES.above) if name in _RIGHT_OR_WRONG else Check()


def result_of(name: str, result: Result, headline: str = "") -> Result:
    """One scorer's part of a result, as a run of it alone would have it.

    `headline` is the scorer's own name for the measure that the run calls `name`.
    """
    detail = dict(result.detail.get(name, {}))
    scores = {
        key.partition("/")[2] or headline or name: value
        for key, value in result.scores.items()
        if key.partition("/")[0] == name
    }
    failure = Failure(**detail.pop("failure")) if "failure" in detail else None
    judgments = tuple(judgment for judgment in result.judgments if judgment.scorer == name)
    return replace(result, scores=scores, failure=failure, detail=detail, judgments=judgments)


def _why(check: Check, value: float, own: Result) -> str:
    lines = []
    if check.at_least is not None and value < check.at_least:
        lines.append(f"{value:g} is under {check.at_least:g}")
    if check.at_most is not None and value > check.at_most:
        lines.append(f"{value:g} is over {check.at_most:g}")
    lines += describe_detail(own.detail) or [judgment.reasoning for judgment in own.judgments]
    return "\n".join(filter(None, lines)) or f"its value is {value:g}"
