"""WildBench v2's reward: by how much an answer beats those of one or more baselines."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

from pydantic import Field

from judge import jsontext
from judge.benchmarks import wildbench
from judge.benchmarks.base import Job
from judge.benchmarks.common import judged
from judge.benchmarks.common.answer_files import AnswerReader
from judge.benchmarks.common.data_files import BenchmarkFiles
from judge.benchmarks.common.official import Official, OfficialOption
from judge.benchmarks.reference.rows import files_in
from judge.calls.caller import Caller
from judge.errors import InputError, UsageError
from judge.inputs.rows import source_name, source_stem
from judge.jsontext import Json
from judge.metrics.base import Aggregator
from judge.rubrics.schema import Rubric
from judge.rubrics.verdicts import Reading, read_verdict
from judge.scorers.base import JUDGE, Method, Scorer
from judge.scorers.llm_judge import OneOrderScorer, output_share
from judge.stats.table import ScoreTable
from judge.types import Failure, Measure, Reply, Sample, Score

_SHARES = {"A++": 1.0, "A+": 0.75, "A=B": 0.5, "B+": 0.25, "B++": 0.0}
_REWARD = Measure(-100, 100)
_BASELINES = {"gpt-4-turbo-2024-04-09", "claude-3-haiku-20240307", "Llama-2-70b-chat-hf"}
_MOST_WORDS = 1000


class Options(OfficialOption):
    margin: Annotated[int, Field(ge=0)] | None = None
    """A slight win by an answer that is longer by more characters than this is a tie."""


class Questions(wildbench.Questions):
    Options = Options


class WildBenchReward(judged.JudgedBenchmark):
    name = "wildbench-reward"
    prompt_format = Questions
    takes = frozenset({"data", "prompts", "baseline"})
    rubric = "wildbench/reward"
    prompt_files = ("eval_template.pairwise.v2.md", "evaluation/eval_template.pairwise.v2.md")
    size = 1024 * len(_BASELINES)
    official = Official(
        judges=("gpt-4-turbo-2024-04-09",), prompts=("ff5bc1c65faa02fe",), max_tokens=1024
    )

    @classmethod
    def read_prompt(cls, path: Path, options: Any) -> Rubric:
        answers = {"candidate_A": "output_a", "candidate_B": "output_b"}
        verdict = {"form": "json", "field": "choice", "choices": _SHARES}
        return wildbench.read_template(path, cls.name, answers, kind="pairwise", verdict=verdict)

    @classmethod
    def samples(cls, job: Job, join: AnswerReader, files: BenchmarkFiles) -> Iterator[Sample]:
        """One for each task and baseline. `--baseline` is a file, or a folder of them."""
        if job.baseline is None:
            raise UsageError(f"--bench {cls.name} needs --baseline: a file, or a folder of several")
        rivals, plain = {}, replace(job, fields={})
        for file in files_in(job.baseline, "*.json*", "*.parquet"):
            reader = AnswerReader(questions=join.questions)
            answers = reader.matched(judged.answers_in(file, plain), file)
            rivals[source_stem(file)] = {answer.id: answer.output for answer in answers}
        join.digests["baseline"] = jsontext.digest(rivals)
        for sample in super().samples(job, join, files):
            for name, answers_of in rivals.items():
                if sample.id not in answers_of:
                    where = f"{name} of {source_name(job.baseline)}"
                    raise InputError(f"{sample.origin}: the baseline {where} has no such task")
                yield replace(
                    sample,
                    id=f"{sample.id}:{name}",
                    cluster=sample.id,
                    baseline=answers_of[sample.id],
                    metadata=sample.metadata | {"baseline_model": name},
                )

    @property
    def measures(self) -> dict[str, Measure]:
        return dict.fromkeys(("wb_reward", "wb_reward_unweighted", *wildbench.CATEGORIES), _REWARD)

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("baseline_model",)

    @property
    def aggregators(self) -> list[Aggregator]:
        return [wildbench.CategoryMean("wb_reward", _REWARD)]

    def describe(self, method: Method, table: ScoreTable) -> Json:
        found = super().describe(method, table)
        if {name for name, _ in table.split("baseline_model")} != _BASELINES:
            found["differences"].append(f"other baselines than {', '.join(sorted(_BASELINES))}")
        return found | {"official": not found["differences"]}

    def scorer(self, method: Method) -> Scorer:
        self._method = method
        self._options = Options(**self.setup.options)
        return self

    def _judge(self, *answers: str) -> OneOrderScorer:
        rubric, weighted = self.setup.rubrics[JUDGE], self._method.weighted

        def read(reply: Reply) -> Reading:
            """The official template's example has a trailing comma, which judges copy."""
            mended = replace(reply, text=re.sub(r'(?<="),(?=\s*\})', " ", reply.text))
            return read_verdict(mended, rubric.verdict, judged=answers, weighted=weighted)

        return OneOrderScorer(rubric, self._method, read=read)

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        ours, theirs = sample.output[-1], (sample.baseline or [""])[-1]
        empty = not (ours.strip() and theirs.strip())
        skipped = empty or _cut(ours) != ours or _cut(theirs) != theirs
        if skipped and self._options.official:  # it adds nothing, and stays in the denominator
            return Score({"wb_reward_unweighted": 0.0}, detail={"unjudged": "cut or empty"})
        outcome = Score({}, detail={"unjudged": "an answer is empty"})
        rewards = [100.0 * (bool(ours.strip()) - bool(theirs.strip()))]
        if not empty:
            shown = wildbench.with_texts(sample)
            shown.metadata["history_text"] = _cut(shown.metadata["history_text"])
            shown.input, shown.output = [_cut(sample.input[-1])], [_cut(ours)]
            shown.baseline = [_cut(theirs)]
            if isinstance(
                verdicts := await self._judge(ours, theirs).score(shown, caller), Failure
            ):
                return verdicts
            outcome = verdicts
            shares, longer_by = map(output_share, outcome.judgments), len(ours) - len(theirs)
            rewards = [reward_of(share, longer_by, self._options.margin) for share in shares]
        values = dict.fromkeys(("wb_reward", "wb_reward_unweighted"), reward := fmean(rewards))
        values |= wildbench.by_category(sample, reward) | {judged.DEPARTS: skipped}
        return replace(outcome, values=values)


def reward_of(share: float, longer_by: int, margin: int | None) -> float:
    reward = 200 * share - 100
    winner_longer_by = longer_by if reward > 0 else -longer_by
    is_bought = margin is not None and abs(reward) <= 50 and winner_longer_by > margin
    return 0.0 if is_bought else reward


def _cut(text: str) -> str:
    words = text.split(" ")
    return " ".join(words[:_MOST_WORDS]) + "... (truncated)" if words[_MOST_WORDS:] else text
