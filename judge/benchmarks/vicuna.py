"""Vicuna-Bench: one review scores both answers; the metric is the ratio of their scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Literal

import numpy as np

from judge.benchmarks import vicuna_prompts as prompts
from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.answer_files import AnswerReader, questions_in
from judge.benchmarks.common.data_files import BenchmarkFiles
from judge.benchmarks.common.official import Official, OfficialOption, is_upstream, statement
from judge.benchmarks.common.prompt_format import PromptFormat, Sampling, question_of
from judge.calls.caller import Caller
from judge.errors import UsageError
from judge.inputs.records import Record
from judge.inputs.rows import Source
from judge.jsontext import Json
from judge.rubrics.loading import load_rubric
from judge.rubrics.schema import Rubric
from judge.scorers import llm_judge
from judge.scorers.base import Method, Scorer, together
from judge.scorers.parse_retry import ask, failure_among
from judge.stats.intervals import mean_metric
from judge.stats.table import ScoreTable
from judge.types import Failure, Judgment, Measure, Metric, Order, Request, Sample, Score

NAME = "vicuna"
QUESTIONS = ("question.jsonl", "table/question.jsonl", "eval/table/question.jsonl")

_ALONE = "alone"
_RELATIVE = Measure(0, rate=True)
_OFFICIAL = Official(
    judges=("gpt-4", "gpt-4-0314"),
    prompts=("1615a3fa2f4cc73e",),
    digests={"data": "65866c9a27345912"},
    temperature=prompts.TEMPERATURE,
    max_tokens=prompts.MAX_TOKENS,
)


class Options(OfficialOption):
    orders: Literal["both", "one"] | None = None
    """Officially one, with the model second. The built-in rubric takes both."""


def read_questions(data: Source | None) -> list[Record]:
    return questions_in(BenchmarkFiles(NAME, data, QUESTIONS).questions)


def with_single_rating(rubrics: dict[str, Rubric]) -> dict[str, Rubric]:
    """A local judge gives one verdict a call, so it needs a rubric for one answer alone."""
    return rubrics | {_ALONE: load_rubric(f"{NAME}/{_ALONE}")}


class Questions(PromptFormat):
    stratify_by = "category"

    def questions(self) -> Iterator[Sample]:
        return map(question_of, read_questions(self.data))

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(temperature=0.7)


class Vicuna(Benchmark):
    name = NAME
    prompt_format = Questions
    takes = frozenset({"data", "prompts", "baseline"})
    counts = {**llm_judge.OUTCOME_COUNTS, "score": "total", "baseline_score": "baseline_total"}
    row_metric = "win_rate"

    @classmethod
    def usual_baseline(cls, setup: Setup) -> str:
        return "gpt35"

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        options = parse_options(Options, job.options)
        files = BenchmarkFiles(NAME, job.data, QUESTIONS)
        official = files.prompts(job.prompts, *prompts.FILES)
        rubrics = (
            prompts.read_prompts(official)
            if official
            else {prompts.GENERAL: load_rubric(f"{NAME}/review")}
        )
        join = AnswerReader(questions=questions_in(files.questions))
        baseline = files.baseline(job.baseline, "answer/answer_gpt35.jsonl")
        for sample in join.samples(job.predictions, job.fields, baseline):
            add(sample)
        return Setup(
            options=options.model_dump(exclude_defaults=True)
            | {"orders": options.orders or ("one" if official else "both")},
            rubrics=with_single_rating(rubrics),
            one_pin=True,  # the official temperature holds for the single ratings too
            constants={"rows": len(join.questions)},
            digests=join.digests,
            notes=join.notes,
        )

    @property
    def _both_orders(self) -> bool:
        return self.setup.options.get("orders") == "both"

    @property
    def measures(self) -> dict[str, Measure]:
        review = self.setup.rubrics.get(prompts.GENERAL)
        from_zero = self.setup.parser > 1 and review is not None and is_upstream(review)
        scores = dict.fromkeys(("score", "baseline_score"), Measure(0 if from_zero else 1, 10))
        pairwise = llm_judge.pairwise_measures(both_orders=self._both_orders)
        return {"relative_score": _RELATIVE} | scores | pairwise

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("category",)

    def scorer(self, method: Method) -> Scorer:
        if method.direct:
            return _EachAlone(self.setup.rubrics[_ALONE], method)
        if method.weighted:
            raise UsageError("a review's two scores cannot be weighted. Leave out --weighted")
        orders = llm_judge.BOTH_ORDERS if self._both_orders else llm_judge.BOTH_ORDERS[1:]
        strict = bool(self.setup.options.get("official"))
        return Review(self.setup.rubrics, method, orders, strict=strict)

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        # A ratio of sums is the mean of the rows' ratios, weighted by their denominators.
        ours, theirs = table.columns["score"], np.maximum(table.columns["baseline_score"], 1e-9)
        relative = mean_metric(ours / theirs, _RELATIVE, table.clusters, theirs)
        return {"relative_score": relative} | super().metrics(table)

    def describe(self, method: Method, table: ScoreTable) -> Json:
        differences = _OFFICIAL.differences(self.setup, method)
        if method.direct:
            differences.append("a local judge rates each answer alone, under a built-in prompt")
        elif self._both_orders:
            differences.append("both orders, where the official protocol shows the model second")
        return statement(differences, table, self.setup.constants["rows"])


class Review:
    def __init__(
        self,
        rubrics: dict[str, Rubric],
        method: Method,
        orders: Sequence[Order] = ("baseline_first",),
        *,
        strict: bool = False,
    ) -> None:
        self._judges = {role: llm_judge.RubricJudge(r, method) for role, r in rubrics.items()}
        self._games = [(order, repeat) for repeat in range(method.repeats) for order in orders]
        self._marked = not is_upstream(rubrics[prompts.GENERAL])
        self._strict = strict and not self._marked

    def request(self, sample: Sample, order: Order, repeat: int = 0) -> Request:
        category = str(sample.metadata.get("category"))
        role = category if category in self._judges and category != _ALONE else prompts.GENERAL
        return self._judges[role].request(sample, order, repeat)

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        texts = [*sample.input, *sample.output, *(sample.baseline or ())]
        lenient = partial(prompts.read_scores, judged=texts, marked=self._marked)
        read = prompts.read_first_line if self._strict else lenient
        answers = await together(
            ask(caller, self.request(sample, order, repeat), read, order=order)
            for order, repeat in self._games
        )
        return failure_among(answers) or reviewed(sample, [answer.judgment for answer in answers])


def reviewed(sample: Sample, judgments: list[Judgment]) -> Score:
    pairs = [
        prompts.scores_in(j.verdict or "")[:: -1 if j.order == "baseline_first" else 1]
        for j in judgments
    ]
    ours, theirs = map(fmean, zip(*pairs, strict=True))
    outcome = llm_judge.pairwise_values(sample, judgments, weighted=False)
    return Score({"score": ours, "baseline_score": theirs} | outcome, tuple(judgments))


class _EachAlone(llm_judge.RubricJudge):
    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        sides = (sample, replace(sample, output=sample.baseline or []))
        asked = await together(self.ask(side, caller) for side in sides)
        if failure := failure_among(answers := [*asked[0], *asked[1]]):
            return failure
        ours, theirs = (fmean(answer.judgment.value or 0 for answer in side) for side in asked)
        better = Judgment(key="", value=0.5 if ours == theirs else float(ours > theirs))
        return Score(
            {"score": ours, "baseline_score": theirs}
            | llm_judge.pairwise_values(sample, [better], weighted=False),
            tuple(answer.judgment for answer in answers),
        )
