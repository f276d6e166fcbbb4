"""Humanity's Last Exam: whether a final answer matches the key, and how sure the model was."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from judge.benchmarks.base import Job
from judge.benchmarks.common import judged
from judge.benchmarks.common.answer_files import AnswerReader
from judge.benchmarks.common.data_files import BenchmarkFiles
from judge.benchmarks.common.official import (
    Official,
    OfficialOption,
    object_schema,
    upstream_rubric,
)
from judge.benchmarks.common.source_constants import read_constant
from judge.benchmarks.common.typed_rows import RowModel, parse_row, recorded_sample
from judge.calls.caller import Caller
from judge.inputs.rows import Row, read_rows, source_name, source_stem
from judge.jsontext import Json
from judge.metrics.base import Aggregator
from judge.metrics.calibration_error import CalibrationError
from judge.rubrics.schema import Rubric
from judge.scorers.base import JUDGE, Method, Scorer
from judge.scorers.llm_judge import SingleScorer
from judge.types import RATE, Failure, Measure, Sample, Score

_SCHEMA = object_schema(
    extracted_final_answer="string", reasoning="string", correct=["yes", "no"], confidence="integer"
)
_EXTRACTED = re.compile(r'"confidence"\s*:\s*"?(\d+(?:\.\d+)?)')
_STATED = re.compile(r"(?i)confidence\W{0,6}(\d+(?:\.\d+)?)\s*\\?%")
_FORM = (
    "Reply in three parts, each under its label. Explanation: your reasoning. "
    "Answer: your final answer alone. Confidence: from 0% to 100%, how likely it is to be right."
)


class _Row(judged.QuestionRow):
    id: str
    text: str = Field(alias="question")
    answer: str
    image: Any = None
    category: str = ""

    def question(self) -> Json:
        metadata = {"category": self.category, "has_image": bool(self.image)}
        texts = {"input": [self.text], "references": [self.answer]}
        return {"id": self.id, "system": _FORM, "metadata": metadata} | texts


class _Verdict(RowModel):
    correct: Literal["yes", "no"]
    confidence: Annotated[float, Field(ge=0, le=100)]


class _Judged(RowModel):
    id: str
    model: str = ""
    response: str = ""
    judge_response: _Verdict | None


class Questions(judged.JudgedQuestions):
    Options = OfficialOption
    download = "hle"
    files = ("*.parquet", "data/*.parquet", "*.jsonl")
    row = _Row
    max_tokens = 8192
    stratify_by = "category"

    def asks(self, question: Sample) -> bool:
        return not question.metadata["has_image"]


class HLE(judged.JudgedBenchmark):
    name = "hle"
    prompt_format = Questions
    rubric = "hle/match"
    prompt_files = ("run_judge_results.py", "hle_eval/run_judge_results.py")
    size = 2500
    weighted = False
    official = Official(judges=("o3-mini-2025-01-31",), prompts=(), max_tokens=4096)

    @classmethod
    def read_prompt(cls, path: Path, options: Any) -> Rubric:
        choices = {"yes": 1, "no": 0}
        return upstream_rubric(
            cls.name,
            read_constant(path, "JUDGE_PROMPT"),
            {"question": "input", "response": "output", "correct_answer": "reference"},
            str(path),
            verdict={
                "form": "json",
                "field": "correct",
                "choices": choices,
                "json_schema": _SCHEMA,
            },
            judge={"max_tokens": 4096},
        )

    @classmethod
    def samples(cls, job: Job, join: AnswerReader, files: BenchmarkFiles) -> Iterator[Sample]:
        source = job.predictions
        if source_name(source).endswith(".json"):
            model = {"model": source_stem(source)}
            source = [model | row.cells for row in _by_id(read_rows(source))]
        return join.matched(judged.answers_in(source, job), job.predictions)

    @classmethod
    def recorded_scores(cls, rows: Iterable[Row]) -> Iterator[tuple[Sample, dict[str, float]]]:
        for row in _by_id(rows):
            found = parse_row(row, _Judged)
            sample = recorded_sample(found.id, row.origin, answer=found.response, model=found.model)
            verdict = found.judge_response
            yield sample, _values(verdict.correct == "yes", verdict.confidence) if verdict else {}

    @property
    def measures(self) -> dict[str, Measure]:
        return {"accuracy": RATE, **CalibrationError.measures, "stated_confidence": RATE}

    @property
    def aggregators(self) -> list[Aggregator]:
        official = self.setup.options.get("official", False)
        return [CalibrationError("stated_confidence", "accuracy", official=official)]

    def scorer(self, method: Method) -> Scorer:
        self._judge = SingleScorer(self.setup.rubrics[JUDGE], method)
        return self

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        outcome = await self._judge.score(sample, caller)
        if isinstance(outcome, Failure):
            return outcome
        # The judge's reading of the confidence, else the answer's own line, else certainty.
        said = _EXTRACTED.findall(outcome.judgments[0].reasoning)[-1:]
        said += _STATED.findall(sample.output[-1])[-1:]
        confidence = next((value for value in map(float, said) if value <= 100), 100)
        return replace(outcome, values=_values(outcome.values["score"], confidence))


def _values(right: float, confidence: float) -> dict[str, float]:
    return {"accuracy": float(right), "stated_confidence": confidence / 100}


def _by_id(rows: Iterable[Row]) -> Iterator[Row]:
    """Upstream saves one object, with each question's id as a key."""

    def opened(row: Row) -> list[Row]:
        if not all(isinstance(cell, dict) for cell in row.cells.values()):
            return [row]
        return [Row(f"{row.origin}, id {id_}", {"id": id_} | c) for id_, c in row.cells.items()]

    return chain.from_iterable(map(opened, rows))
