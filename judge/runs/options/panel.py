"""`--panel`: several judges score each row, and its score is their mean."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from judge.calls.caller import Caller, first_failure
from judge.errors import UsageError
from judge.jsontext import rounded
from judge.metrics.base import SummaryPart
from judge.metrics.mean import Mean
from judge.runs.display import in_words
from judge.runs.manifest import Manifest
from judge.runs.options.base import Flag, Planning, RunOption
from judge.runs.options.judges import (
    DISAGREEMENT,
    Member,
    disagreement_measure,
    mean_gap,
    other_judges,
    vote_column,
)
from judge.runs.task import Task
from judge.scorers.base import JUDGE, ScorerSpec, together
from judge.stats.cascade_threshold import side
from judge.stats.table import ScoreTable
from judge.types import Failure, Measure, Sample, Score


class Panel(RunOption):
    flags = (Flag("panel", "SPEC", "add a judge; a row's score is their mean", repeatable=True),)

    async def plan(self, manifest: Manifest, planning: Planning) -> Manifest:
        if not (given := planning.given.get("panel")):
            return manifest
        if "cascade" in planning.given:
            raise UsageError("give either --panel or --cascade")
        names, scorers = [given] if isinstance(given, str) else list(given), []
        any_judged = any(JUDGE in spec.method.pins for spec in manifest.scorers)
        for spec in manifest.scorers:
            if JUDGE in spec.method.pins or not any_judged:
                others = await other_judges(spec, names, planning)
                others.sort(key=lambda method: method.pins[JUDGE].spec)
                spec = replace(spec, method=replace(spec.method, panel=tuple(others)))
            scorers.append(spec)
        return replace(manifest, scorers=tuple(scorers))

    def for_scorer(self, task: Task, spec: ScorerSpec) -> Task:
        if not spec.method.panel:
            return task
        methods, (headline, measure) = (spec.method, *spec.method.panel), task.headline
        return task.extended(
            lambda: _PanelScorer([Member(spec, method) for method in methods], headline),
            _EachJudge([method.pins[JUDGE].spec for method in methods], headline, measure),
        )


class _PanelScorer:
    """A row that one of the judges fails has no score."""

    def __init__(self, members: Sequence[Member], headline: str) -> None:
        self._members = members
        self._headline = headline

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        outcomes = await together(member.score(sample, caller) for member in self._members)
        judgments = tuple(judgment for outcome in outcomes for judgment in outcome.judgments)
        if failures := [outcome for outcome in outcomes if isinstance(outcome, Failure)]:
            return replace(first_failure(failures), judgments=judgments)
        scores = [outcome for outcome in outcomes if isinstance(outcome, Score)]
        shared = [name for name in scores[0].values if all(name in s.values for s in scores)]
        values = {name: fmean(score.values[name] for score in scores) for name in shared}
        if values.keys() >= {"win_rate", "win", "loss", "tie"}:
            lead = side(np.array(values["win_rate"]))
            values |= {"win": float(lead > 0), "loss": float(lead < 0), "tie": float(lead == 0)}
        if self._headline in values:
            votes = {
                vote_column(self._headline, member.name): rounded(score.values[self._headline])
                for member, score in zip(self._members, scores, strict=True)
            }
            values |= {DISAGREEMENT: mean_gap(list(votes.values())), **votes}
        return Score(values, judgments, groups=scores[0].groups)


class _EachJudge(Mean):
    """The judges' mean disagreement, and each judge's own mean."""

    def __init__(self, judges: Sequence[str], headline: str, measure: Measure) -> None:
        super().__init__({DISAGREEMENT: disagreement_measure(measure)})
        self._judges, self._headline, self._measure = judges, headline, measure

    def summarize(self, table: ScoreTable) -> SummaryPart:
        means = {
            judge: mean
            for judge in self._judges
            if (mean := table.mean(vote_column(self._headline, judge), self._measure))
        }
        each = ", ".join(f"{j} {in_words(mean.value, self._measure)}" for j, mean in means.items())
        return SummaryPart(
            [f"the mean of a panel of {len(means)} judges: {each}"] if means else [],
            {"panel": {judge: mean.to_json() for judge, mean in means.items()}},
        )
