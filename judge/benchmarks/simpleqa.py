"""SimpleQA and SimpleQA Verified: a short factual answer is right, wrong or not attempted."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

from pydantic import AliasChoices, Field

from judge.benchmarks.common.judged import JudgedBenchmark, JudgedQuestions, QuestionRow
from judge.benchmarks.common.official import Official, OfficialOption, is_upstream, upstream_rubric
from judge.benchmarks.common.source_constants import read_constant
from judge.benchmarks.common.typed_rows import RowModel, parse_row, recorded_sample
from judge.errors import CallFailed
from judge.inputs.rows import Row
from judge.jsontext import Json
from judge.rubrics.schema import Rubric
from judge.rubrics.verdicts import Reading, visible_text
from judge.scorers.base import JUDGE, Method, Scorer
from judge.scorers.llm_judge import RubricJudge
from judge.scorers.multi_question import Finding, MultiQuestionScorer, Question, QuestionAsker
from judge.stats.intervals import mean_metric
from judge.stats.table import ScoreTable
from judge.types import FAULT_RATE, RATE, Measure, Metric, Reply, Sample, Score

SIMPLE_EVALS_JUDGE: Json = {
    "system": "You are a helpful assistant.",
    "judge": {"temperature": 0.5, "max_tokens": 2048},
}
"""How OpenAI's simple-evals asks its judge."""

_WORTH = {"A": 1.0, "B": 0.0, "C": 0.0}
_LETTERS = {"CORRECT": "A", "INCORRECT": "B", "NOT ATTEMPTED": "C"}
_GRADE = re.compile(
    r"(?:(?:FINAL )?(?:GRADE|ANSWER|VERDICT) )?([ABC]\b)? ?(CORRECT|INCORRECT|NOT ATTEMPTED)?"
)


class _Row(QuestionRow):
    problem: str
    answer: str
    original_index: str | None = None
    topic: str = ""
    metadata: Any = ""
    """In the first edition: a Python literal that holds the topic."""

    def question(self) -> Json:
        named = re.search(r"'topic': '([^']*)'", str(self.metadata))
        topic = {"topic": named[1] if named else self.topic}
        id_ = {} if self.original_index is None else {"id": self.original_index}
        return id_ | {"input": [self.problem], "references": [self.answer], "metadata": topic}


class _Graded(RowModel):
    id: str | None = None
    model: str = ""
    problem: str = Field("", validation_alias=AliasChoices("problem", "question", "input"))
    answer: str | None = Field("", validation_alias=AliasChoices("predicted_answer", "output"))
    grade: str | None


class Questions(JudgedQuestions):
    Options = OfficialOption
    download = "simpleqa"
    files: ClassVar[tuple[str, ...]] = ("simple_qa_test_set.csv",)
    row = _Row
    max_tokens = 2048


class SimpleQA(JudgedBenchmark):
    name = "simpleqa"
    prompt_format = Questions
    rubric = "simpleqa/grade"
    prompt_files: ClassVar[tuple[str, ...]] = ("simpleqa_eval.py", "grader_template.txt")
    size = 4326
    weighted = False
    official = Official(
        judges=("gpt-4.1-2025-04-14",),
        prompts=("7b2b1d15690d89dd",),
        digests={"data": "9d1f412d6ef1831c"},
        **SIMPLE_EVALS_JUDGE["judge"],
    )
    counts = {"accuracy": "correct", "incorrect": "incorrect", "not_attempted": "not_attempted"}
    headlines = ("accuracy", "f_score")

    @classmethod
    def read_prompt(cls, path: Path, options: Any) -> Rubric:
        return upstream_rubric(
            cls.name,
            read_constant(path, "GRADER_TEMPLATE"),
            {"question": "input", "target": "reference", "predicted_answer": "output"},
            str(path),
            verdict={"form": "label", "choices": _WORTH},
            **SIMPLE_EVALS_JUDGE,
        )

    @classmethod
    def recorded_scores(cls, rows: Iterable[Row]) -> Iterator[tuple[Sample, dict[str, float]]]:
        """Rows with a `grade`: its letter or its word."""
        for number, row in enumerate(rows, 1):
            graded = parse_row(row, _Graded)
            texts = graded.problem, graded.answer or ""
            sample = recorded_sample(
                graded.id or str(number), row.origin, *texts, model=graded.model
            )
            letter = _letter(graded.grade or "")
            yield sample, _values(Finding(0, (letter,))) if letter else {}

    @property
    def measures(self) -> dict[str, Measure]:
        rates = dict.fromkeys(("accuracy", "f_score", "correct_given_attempted"), RATE)
        return rates | {"incorrect": FAULT_RATE, "not_attempted": RATE}

    def scorer(self, method: Method) -> Scorer:
        rubric = self.setup.rubrics[JUDGE]
        read = _first_letter if self.setup.options.get("official") else _read_grade
        written = is_upstream(rubric) and not (method.direct or method.weighted)
        return _Grader(RubricJudge(rubric, method, read=read if written else None))

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        """The harmonic mean of the two accuracies counts an unattempted question as half a row."""
        weights = 1 - table.columns["not_attempted"] / 2
        f_score = mean_metric(table.columns["accuracy"] / weights, RATE, table.clusters, weights)
        found = super().metrics(table) | {"f_score": f_score}
        return {name: found[name] for name in self.measures if name in found}


class VerifiedQuestions(Questions):
    download = "simpleqa-verified"
    files = ("simpleqa_verified.csv",)


class SimpleQAVerified(SimpleQA):
    name = "simpleqa-verified"
    prompt_format = VerifiedQuestions
    rubric = "simpleqa/verified"
    prompt_files = ("verified_grader_template.txt",)
    size = 1000
    official = Official(judges=SimpleQA.official.judges, prompts=(), **SIMPLE_EVALS_JUDGE["judge"])
    row_metric = "accuracy"

    @property
    def measures(self) -> dict[str, Measure]:
        return {"f_score": RATE} | super().measures


class _Grader(MultiQuestionScorer):
    def __init__(self, judge: RubricJudge) -> None:
        self._judge = judge

    async def score_parts(self, sample: Sample, asker: QuestionAsker) -> Score:
        (finding,) = await asker.ask([Question(self._judge, "grade", sample)])
        return Score(_values(finding))


def _values(finding: Finding) -> dict[str, float]:
    right, wrong, unattempted = map(finding.share, "ABC")
    attempted = {"correct_given_attempted": right / (right + wrong)} if right + wrong else {}
    return {"accuracy": right, "incorrect": wrong, "not_attempted": unattempted} | attempted


def _letter(line: str) -> str | None:
    """The grade of a line that holds nothing else: its letter, its word, or both if they agree."""
    said = _GRADE.fullmatch(" ".join(re.findall(r"[^\W_]+", line.upper())))
    letters = {said[1], _LETTERS.get(said[2])} - {None} if said else set()
    return letters.pop() if len(letters) == 1 else None


def _read_grade(reply: Reply) -> Reading:
    lines = [line for line in visible_text(reply).splitlines() if line.strip("` \t")]
    letters = set(filter(None, map(_letter, lines[:1] + lines[-1:])))
    if len(letters) != 1:
        raise CallFailed("unreadable", "the reply does not begin or end with one grade")
    return Reading(letter := letters.pop(), _WORTH[letter])


def _first_letter(reply: Reply) -> Reading:
    """The official parser, to which the word CORRECT means not attempted."""
    letter = next(iter(re.findall("[ABC]", reply.text)), "C")
    return Reading(letter, _WORTH[letter])
