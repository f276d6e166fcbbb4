"""`--repeats`: reports how far a judge's repeated verdicts on one row lie apart."""

from dataclasses import replace
from statistics import fmean

from judge.calls.caller import Caller
from judge.metrics.mean import Mean
from judge.runs.options.base import RunOption
from judge.runs.options.judges import DISAGREEMENT, disagreement_measure, mean_gap
from judge.runs.task import Task
from judge.scorers.base import Scorer, ScorerSpec
from judge.types import Failure, Sample, Score


class Repeats(RunOption):
    """It has no flag of its own: the number of repeats is one of the judge's settings."""

    def for_scorer(self, task: Task, spec: ScorerSpec) -> Task:
        method, (_, measure) = spec.method, task.headline
        on_one_scale = {r.verdict.bounds for r in task.rubrics} == {(measure.low, measure.high)}
        fixed = method.repeats > 1 and not method.auto_repeats
        if not fixed or method.panel or method.cascade or not on_one_scale:
            return task
        return task.extended(
            lambda: _WithDisagreement(task.make_scorer()),
            Mean({DISAGREEMENT: disagreement_measure(measure)}),
        )


class _WithDisagreement:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        outcome = await self._scorer.score(sample, caller)
        if isinstance(outcome, Failure):
            return outcome
        repeats: dict[int, list[float]] = {}
        for judgment in outcome.judgments:
            if judgment.value is not None:
                repeats.setdefault(judgment.repeat, []).append(judgment.value)
        if len(repeats) < 2 or len(set(map(len, repeats.values()))) > 1:
            return outcome
        gap = fmean(mean_gap(votes) for votes in zip(*repeats.values(), strict=True))
        return replace(outcome, values=outcome.values | {DISAGREEMENT: gap})
