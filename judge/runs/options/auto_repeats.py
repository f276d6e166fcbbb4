"""`--repeats auto`: the judge votes again only while the winner is in doubt."""

import json
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from typing import IO

from judge import jsontext
from judge.benchmarks.registry import benchmark_for
from judge.calls.caller import Caller
from judge.errors import UsageError
from judge.files import SpillStore
from judge.inputs.sample_lines import read_samples
from judge.metrics.mean import Mean
from judge.runs.diagnostics.detector import PREFIXES
from judge.runs.manifest import Manifest
from judge.runs.options.base import Planning, RunOption
from judge.runs.row_scores import input_key
from judge.runs.schedule import Keep, Schedule, ScoreRows
from judge.runs.task import Task, scorer_task
from judge.scorers.base import Scorer, ScorerSpec
from judge.scorers.registry import RUBRIC
from judge.stats.intervals import span_of
from judge.stats.voting import RATING_SPREAD, VERDICT_SPREAD, in_doubt
from judge.types import Failure, Measure, Result, Sample, Score

VOTES = "votes"

ScorerWith = Callable[[int], Scorer]
"""Gives the scorer that casts this many votes. The earlier ones come from the cache."""


class AutoRepeats(RunOption):
    async def plan(self, manifest: Manifest, planning: Planning) -> Manifest:
        if not any(spec.method.auto_repeats for spec in manifest.scorers):
            return manifest
        spec, task = manifest.only_scorer("--repeats auto"), planning.task_of(manifest)
        if planning.given.keys() & {"panel", "cascade"} or task.parts:
            raise UsageError("--repeats auto takes one judge, and no checks. Give a number")
        if _ranks_answers(spec) or task.is_preference(task.headline[0]):
            return manifest
        contests = [_contest_of(sample) for sample in planning.samples()]
        has_variants = PREFIXES.keys() & manifest.diagnostics
        if spec.kind != RUBRIC or has_variants or len(set(contests)) == len(contests):
            raise UsageError(
                "--repeats auto needs answers that compete: a baseline, --bench best-of-n, or "
                "a rubric on several answers to one prompt. Give a number"
            )
        return manifest.with_notes(
            "only the answers that could be their prompt's best got further votes, so the others' "
            "scores are rougher, and the mean may differ a little from that of equal votes"
        )

    def for_scorer(self, task: Task, spec: ScorerSpec) -> Task:
        if not spec.method.auto_repeats or _ranks_answers(spec):
            return task

        @cache
        def scorer_with(votes: int) -> Scorer:
            method = replace(spec.method, repeats=votes, auto_repeats=False)
            return _Counted(scorer_task(replace(spec, method=method)).make_scorer(), votes)

        name, count = task.headline[0], Mean({VOTES: Measure(1, spec.method.repeats)})
        if task.is_preference(name):
            return task.extended(lambda: _PairVoter(scorer_with, name), count)
        schedule = partial(_ContestSchedule, scorer_with=scorer_with, headline=task.headline)
        return replace(task.extended(lambda: scorer_with(1), count), schedule=schedule)


def _ranks_answers(spec: ScorerSpec) -> bool:
    benchmark = benchmark_for(spec.kind) if spec.kind != RUBRIC else None
    return bool(benchmark and benchmark.ranks_answers)


def _contest_of(sample: Sample) -> tuple[object, int]:
    """A conversation's turns share a cluster, and do not compete with each other."""
    prompt = input_key(sample), jsontext.digest([sample.system, sample.context])
    return sample.cluster or prompt, len(sample.input)


class _Counted:
    def __init__(self, scorer: Scorer, votes: int) -> None:
        self._scorer, self._votes = scorer, votes

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        outcome = await self._scorer.score(sample, caller)
        if isinstance(outcome, Failure):
            return outcome
        return replace(outcome, values=outcome.values | {VOTES: self._votes})


class _PairVoter:
    """An answer against its baseline."""

    def __init__(self, scorer_with: ScorerWith, headline: str) -> None:
        self._scorer_with, self._headline = scorer_with, headline

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        votes = 1
        while True:
            outcome = await self._scorer_with(votes).score(sample, caller)
            share = outcome.values.get(self._headline) if isinstance(outcome, Score) else None
            if share is None or sample.output == sample.baseline:
                return outcome
            if not in_doubt([share, 1 - share], [votes, votes], VERDICT_SPREAD):
                return outcome
            votes += 1


class _ContestSchedule(Schedule):
    """Rows that answer one prompt. Each gets a vote, and then those in doubt get one a round."""

    caveat = "this is for one vote an answer, and --repeats auto adds more where they are close"

    def __init__(
        self,
        manifest: Manifest,
        samples: IO[bytes],
        *,
        scorer_with: ScorerWith,
        headline: tuple[str, Measure],
    ) -> None:
        super().__init__(manifest, samples)
        self._scorer_with, (self._name, measure) = scorer_with, headline
        self._spread = VERDICT_SPREAD if measure.rate else RATING_SPREAD * span_of(measure)
        self._sign = -1 if measure.lower_is_better else 1

    async def score(self, score_rows: ScoreRows, in_order: Keep) -> Manifest:
        starts: dict[str, int] = {}
        contests: dict[object, list[str]] = {}
        for at, sample in self._located():
            starts[sample.id] = at
            contests.setdefault(_contest_of(sample), []).append(sample.id)
        means: dict[str, float] = {}
        votes = dict.fromkeys(starts, 1)
        with closing(SpillStore()) as spill:

            def keep(result: Result) -> None:
                spill.put(f"{votes[result.id]} {result.id}", jsontext.line(result.to_json()))
                means[result.id] = self._sign * result.scores.get(self._name, math.nan)

            await score_rows(read_samples(self._samples), keep, None)
            while due := [i for ids in contests.values() for i in self._due(ids, means, votes)]:
                votes.update({id_: votes[id_] + 1 for id_ in due})
                for count in sorted({votes[id_] for id_ in due}):
                    rows = [starts[id_] for id_ in due if votes[id_] == count]
                    await score_rows(map(self._sample_at, rows), keep, self._scorer_with(count))
            for id_, count in votes.items():
                in_order(Result.from_json(json.loads(spill.get(f"{count} {id_}") or b"")))
        return self._manifest

    def _due(self, ids: list[str], means: dict[str, float], votes: dict[str, int]) -> list[str]:
        if not (scored := [id_ for id_ in ids if not math.isnan(means[id_])]):
            return []
        found = in_doubt([means[i] for i in scored], [votes[i] for i in scored], self._spread)
        return [scored[index] for index in found]
