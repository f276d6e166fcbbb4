"""The schedule of `--until`: questions in a seeded random order, with looks at the results."""

import hashlib
import json
import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from statistics import fmean
from typing import IO

from judge import jsontext
from judge.calls.caller import NOT_TRIED
from judge.errors import UsageError
from judge.files import SpillStore
from judge.jsontext import Json, rounded
from judge.runs.diagnostics.detector import PREFIXES, question_of
from judge.runs.manifest import Manifest, method_from
from judge.runs.options.judges import Member
from judge.runs.options.stopping_rules import Stopper, StoppingRule, stopper_for
from judge.runs.run import Summary
from judge.runs.schedule import Keep, Schedule, ScoreRows
from judge.runs.task import Task
from judge.scorers.base import Scorer
from judge.stats.confidence_sequence import looks
from judge.stats.table import ScoreTable
from judge.types import Result, Sample


class SequentialSchedule(Schedule):
    """The folder keeps only the rows that were judged, in input order.

    A question's place depends on the seed and its id alone. So a replay, given just those rows,
    meets them in the same order. What was known of the other rows is kept in the manifest.
    """

    caveat = "this is for every row, and --until may stop sooner"

    def __init__(
        self, manifest: Manifest, samples: IO[bytes], *, task: Task, rule: StoppingRule
    ) -> None:
        if PREFIXES.keys() & manifest.diagnostics:
            raise UsageError("--until would part variants from their originals. Use --limit")
        super().__init__(manifest, samples)
        self._task, self._rule = task, rule
        self._name = task.headline[0]
        self._rivals = rule["against"]["scores"] if "against" in rule else None
        self._met = False
        self._stopper: Stopper

    def other_scorers(self) -> list[Scorer]:
        cheap = self._rule.get("cheap")
        return [Member(self._manifest.scorers[0], method_from(cheap))] if cheap else []

    async def score(self, score_rows: ScoreRows, in_order: Keep) -> Manifest:
        """Gives the manifest of the rows that were judged."""
        judged = await self._judge(score_rows, in_order)
        return self._cut_to(judged) if self._samples.writable() else self._manifest

    async def rehearse(self, score_rows: ScoreRows) -> None:
        await self._judge(score_rows, lambda _: None)

    async def _judge(self, score_rows: ScoreRows, in_order: Keep) -> list[int]:
        """Gives where the rows that were judged start in the file."""
        # A stored run's file is read-only: a replay judges all the rows that it holds.
        questions, live = self._shuffled(), self._samples.writable()
        if live and self._rule.get("forecast"):
            self._rule = {**self._rule, "questions": await self._predictors(questions, score_rows)}
            self._manifest = self._manifest.with_option("until", self._rule)
        self._stopper = stopper_for(self._task, self._rule, self._manifest.method.repeats)
        done, whole = 0, True
        judged: dict[int, str] = {}
        with closing(SpillStore()) as spill:
            for look in looks(len(questions)):
                batch = [(at, place) for place in range(done, look) for at in questions[place]]
                results: list[Result] = []
                await score_rows((self._sample_at(at) for at, _ in batch), results.append, None)
                for (at, _), result in zip(batch, results, strict=True):
                    judged[at] = result.id
                    spill.put(result.id, jsontext.line(result.to_json()))
                    whole &= not (result.failure and result.failure.cause in NOT_TRIED)
                first_scores = self._stopper.mean() is None
                self._stopper.add([(p, row) for (_, p), row in zip(batch, results, strict=True)])
                if first_scores and not self._task.is_corrected:
                    self._check_mean(results)
                done, self._met = look, whole and self._stopper.enough()
                if self._met and live:
                    break
            for at in sorted(judged):
                in_order(Result.from_json(json.loads(spill.get(judged[at]) or b"")))
        return sorted(judged)

    def _shuffled(self) -> list[list[int]]:
        """For each question, where its rows start in the file."""
        starts: dict[str, list[int]] = {}
        for at, sample in self._located():
            if self._rivals is None or sample.id in self._rivals:
                starts.setdefault(question_of(sample), []).append(at)
        order = sorted(starts, key=lambda name: jsontext.digest([self._rule["seed"], name]))
        return [starts[name] for name in order]

    async def _predictors(
        self, questions: list[list[int]], score_rows: ScoreRows
    ) -> dict[str, list[float]]:
        ids, lengths, cheap = {}, {}, {}
        for at, sample in self._located():
            ids[at], lengths[sample.id] = sample.id, _relative_length(sample)

        def keep(result: Result) -> None:
            if self._name in result.scores:
                cheap[result.id] = result.scores[self._name]

        for scorer in self.other_scorers():
            await score_rows(
                (self._sample_at(at) for rows in questions for at in rows), keep, scorer
            )

        def by_question(values: Mapping[str, float]) -> list[float]:
            usual = fmean(values.values())
            return [rounded(fmean(values.get(ids[at], usual) for at in rows)) for rows in questions]

        earlier = self._rule.get("earlier")
        known = {"length": lengths, "cheap": cheap, "earlier": earlier, "rival": self._rivals}
        found = {name: by_question(values) for name, values in known.items() if values}
        return {"rows": [len(rows) for rows in questions], **found}

    def _cut_to(self, starts: list[int]) -> Manifest:
        file, end, content = self._samples, 0, hashlib.sha256()
        for at in starts:
            file.seek(at)
            line = file.readline()
            file.seek(end)
            end += file.write(line)
            content.update(line)
        file.truncate(end)
        return replace(self._manifest, rows=len(starts), samples_sha256=content.hexdigest())

    def _check_mean(self, results: list[Result]) -> None:
        table, mean = ScoreTable.of(results), self._stopper.mean()
        metric = self._task.metrics(table).get(self._name) if len(table) else None
        if metric and not (mean and math.isclose(mean.value, metric.value, abs_tol=1e-9)):
            raise UsageError(f"--until needs a mean over rows, and {self._name} is not one")

    def describe(self, summary: Summary) -> None:
        """Say in the summary where the run stopped, and why."""
        offered = len(self._rivals) if self._rivals else self._rule["rows"]
        early = summary["rows"] < offered
        about: Json = {
            "rule": "width" if "width" in self._rule else "decided",
            "seed": self._rule["seed"],
            "met": self._met,
            "stopped_early": early,
            "rows_judged": summary["rows"],
            "rows_offered": offered,
        }
        outcome = self._stopper.describe(summary, about)
        where = "stopped early, on" if early else "ran to the end, on"
        summary["notes"].append(f"{where} {summary['rows']:,} of {offered:,} rows: {outcome}")
        if "cheap" in self._rule and "cheap" not in self._rule["questions"]:
            summary["notes"].append("the judge of --cascade scored no row, so it saved no call")
        summary["until"] = about


def _relative_length(sample: Sample) -> float:
    own = len("".join(sample.output))
    if sample.baseline is None:
        return round(math.log1p(own), 4)
    other = len("".join(sample.baseline))
    return round((own - other) / (own + other + 1), 4)
