"""What the run options that ask several judges, or one judge several times, have in common."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean

from judge.calls.caller import Caller
from judge.errors import UsageError
from judge.runs.options.base import Planning
from judge.runs.task import scorer_task
from judge.scorers.base import JUDGE, Method, ScorerSpec
from judge.stats.intervals import span_of
from judge.types import Failure, Measure, Sample, Score

DISAGREEMENT = "disagreement"


class Member:
    """A scorer with one of several judges, whose name it puts on its judgments and failures."""

    def __init__(self, spec: ScorerSpec, method: Method) -> None:
        self.name = method.pins[JUDGE].spec
        self._scorer = scorer_task(replace(spec, method=method)).make_scorer()

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        outcome = await self._scorer.score(sample, caller)
        if isinstance(outcome, Failure):
            outcome = replace(outcome, message=f"{self.name}: {outcome.message}")
        judgments = tuple(replace(judgment, judge=self.name) for judgment in outcome.judgments)
        return replace(outcome, judgments=judgments)


async def other_judges(spec: ScorerSpec, names: Sequence[str], planning: Planning) -> list[Method]:
    """Pin the judges that a scorer is to ask beside its own."""
    if JUDGE not in spec.method.pins:
        raise UsageError(f"{spec.kind} asks no judge, so it takes no --panel or --cascade")
    others = [await planning.method_with(spec, name) for name in names]
    judges = [method.pins[JUDGE].spec for method in (spec.method, *others)]
    if len(set(judges)) < len(judges):
        raise UsageError(f"a judge is named twice in {', '.join(judges)}. --repeats asks one again")
    return others


def vote_column(headline: str, judge: str) -> str:
    """The name under which a row of a panel's run keeps one judge's own value."""
    return f"{headline} by {judge}"


def mean_gap(votes: Sequence[float]) -> float:
    return fmean(abs(a - b) for a, b in combinations(votes, 2))


def disagreement_measure(of: Measure) -> Measure:
    span = span_of(of)
    return Measure(0, span if math.isfinite(span) else None, of.rate, lower_is_better=True)
