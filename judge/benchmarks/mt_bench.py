"""MT-Bench: two-turn questions, each turn rated alone or against another model."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Literal

from judge.benchmarks import mt_bench_prompts as prompts
from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.answer_files import (
    ANSWER_ROLES,
    AnswerColumns,
    AnswerReader,
    questions_in,
)
from judge.benchmarks.common.data_files import BenchmarkFiles
from judge.benchmarks.common.official import Official, OfficialOption, statement
from judge.benchmarks.common.prompt_format import PromptFormat, Sampling, question_of
from judge.calls.caller import Caller
from judge.errors import InputError, UsageError
from judge.inputs.records import Record, read_records
from judge.inputs.rows import Source, source_stem
from judge.inputs.samples import each_turn
from judge.jsontext import Json
from judge.rubrics.loading import load_rubric
from judge.scorers import llm_judge
from judge.scorers.base import JUDGE, Method, Scorer
from judge.stats.table import ScoreTable
from judge.types import Failure, Measure, Sample, Score

NAME = "mt-bench"

ANSWER_MAX_TOKENS = 1024
ANSWER_TEMPERATURES = {"writing": 0.7, "roleplay": 0.7, "stem": 0.1, "humanities": 0.1}
"""By category; the others are answered at 0."""

_QUESTIONS = tuple(
    f"{folder}question.jsonl"
    for folder in ("", "mt_bench/", "data/mt_bench/", "fastchat/llm_judge/data/mt_bench/")
)
_NEED_REFERENCES = ("math", "reasoning", "coding", "arena-hard-200")
_OFFICIAL = Official(
    judges=("gpt-4", "gpt-4-0613", "gpt-4-0314"),
    prompts=("786109d7ab1641ef", "b4efae4103c4f2cd"),
    digests={"data": "a3668e079b5b3a9b"},
    max_tokens=prompts.MAX_TOKENS,
)


class Options(OfficialOption):
    mode: Literal["single", "pairwise-baseline", "pairwise-all"] | None = None
    references: str | None = None


def read_questions(data: Source | None) -> list[Record]:
    return questions_in(BenchmarkFiles(NAME, data, _QUESTIONS).questions)


class Questions(PromptFormat):
    stratify_by = "category"

    def questions(self) -> Iterator[Sample]:
        return map(question_of, read_questions(self.data))

    def sampling(self, question: Sample) -> Sampling:
        temperature = ANSWER_TEMPERATURES.get(question.metadata.get("category", ""), 0.0)
        return Sampling(max_tokens=ANSWER_MAX_TOKENS, temperature=temperature)


class MTBench(Benchmark):
    name = NAME
    prompt_format = Questions
    takes = frozenset({"data", "prompts", "baseline"})
    counts = llm_judge.OUTCOME_COUNTS

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        options = parse_options(Options, job.options)
        files = BenchmarkFiles(NAME, job.data, _QUESTIONS)
        mode = _mode(job, options)
        kind = "single" if mode == "single" else "pairwise"
        official = files.prompts(job.prompts, *prompts.FILES)
        rubrics = (
            prompts.read_prompts(official, kind)
            if official
            else {JUDGE: load_rubric(f"{NAME}/{kind}")}
        )

        questions = questions_in(files.questions)
        join = AnswerReader(questions=questions, first_turns=True)
        if references := options.references or files.find("reference_answer/gpt-4.jsonl"):
            _add_references(questions, references)
        elif any(map(_needs_reference, questions)):
            lack = "reference_answer/gpt-4.jsonl is not beside the questions"
            if official:
                raise UsageError(f"{lack}. Name it with --option references=FILE")
            join.notes.append(f"{lack}, so math, reasoning and coding are judged without it")

        rows = sum(len(question.input) for question in questions)
        if mode == "pairwise-all":
            models = _answer_files(job.predictions)
            samples = _all_pairs(join, job, models)
            rows *= len(models) * (len(models) - 1)
        else:
            default = "model_answer/gpt-3.5-turbo.jsonl"
            baseline = None if mode == "single" else files.baseline(job.baseline, default)
            samples = _turns(join.samples(job.predictions, job.fields, baseline))
        for sample in samples:
            add(sample)
        return Setup(
            options={"mode": mode}
            | options.model_dump(include={"official"}, exclude_defaults=True),
            rubrics=rubrics,
            constants={"rows": rows},
            digests=join.digests,
            notes=list(dict.fromkeys(join.notes)),
        )

    @property
    def _mode(self) -> str:
        return str(self.setup.options["mode"])

    @property
    def measures(self) -> dict[str, Measure]:
        return (
            {"score": Measure(1, 10)} if self._mode == "single" else llm_judge.pairwise_measures()
        )

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("model", "pair") if self._mode == "pairwise-all" else ("turn", "category")

    def scorer(self, method: Method) -> Scorer:
        single = self._mode == "single"
        keeps_bugs = self.setup.options.get("official") and not (method.weighted or method.direct)
        read = (prompts.first_number if single else prompts.first_letter) if keeps_bugs else None
        kind = llm_judge.SingleScorer if single else llm_judge.PairwiseScorer
        rubrics = self.setup.rubrics
        return _ByPrompt({role: kind(r, method, read=read) for role, r in rubrics.items()})

    def describe(self, method: Method, table: ScoreTable) -> Json:
        differences = _OFFICIAL.differences(self.setup, method)
        return statement(differences, table, self.setup.constants["rows"])


class _ByPrompt:
    def __init__(self, scorers: dict[str, Scorer]) -> None:
        self._scorers = scorers

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        role = JUDGE if JUDGE in self._scorers else prompts.name_for(sample)
        return await self._scorers[role].score(sample, caller)


def _mode(job: Job, options: Options) -> str:
    folder = isinstance(job.predictions, str | os.PathLike) and os.path.isdir(job.predictions)
    mode = options.mode or ("single" if job.baseline is None else "pairwise-baseline")
    if folder != (mode == "pairwise-all"):
        raise UsageError("a folder of answer files and --option mode=pairwise-all go together")
    if job.baseline is not None and mode != "pairwise-baseline":
        raise UsageError(f"--baseline has no use with --option mode={mode}")
    return mode


def _needs_reference(question: Record) -> bool:
    return question.metadata.get("category") in _NEED_REFERENCES


def _add_references(questions: list[Record], source: Source) -> None:
    records = read_records(source, AnswerColumns(roles=ANSWER_ROLES), joined=True)
    answers = {record.id: record.output for record in records}
    for question in filter(_needs_reference, questions):
        question.references = answers.get(question.id, [])
        if len(question.references) != len(question.input):
            raise InputError(f"{source}: question {question.id} needs a reference for each turn")


def _turns(wholes: Iterator[Sample]) -> Iterator[Sample]:
    for whole in wholes:
        if len(whole.input) > 2:
            raise InputError(f"{whole.origin}: an MT-Bench question has at most two turns")
        for sample in each_turn(whole):
            yield replace(sample, references=whole.references[: len(sample.input)])


def _answer_files(folder: Source) -> dict[str, Path]:
    paths = sorted(Path(str(folder)).glob("*.jsonl")) + sorted(Path(str(folder)).glob("*.jsonl.gz"))
    models = {source_stem(path): path for path in paths}
    if len(models) < max(2, len(paths)):
        raise InputError(f"{folder}: expected one .jsonl file each for two models or more")
    return models


def _all_pairs(join: AnswerReader, job: Job, models: dict[str, Path]) -> Iterator[Sample]:
    """Each pair from both sides, so that a model's rows give its win rate. They share calls."""
    answers = {
        name: {sample.id: sample for sample in _turns(join.samples(path, job.fields))}
        for name, path in models.items()
    }
    for model, rival in permutations(models, 2):
        names = {"model": model, "baseline_model": rival, "pair": f"{model} vs {rival}"}
        for id_, sample in answers[model].items():
            if other := answers[rival].get(id_):
                yield replace(
                    sample,
                    id=f"{model}|{rival}|{id_}",
                    baseline=other.output,
                    metadata=sample.metadata | names,
                )
