"""MultiChallenge: whether the last answer of a long conversation meets one requirement."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from judge.benchmarks.base import Job
from judge.benchmarks.common import judged
from judge.benchmarks.common.answer_files import AnswerReader
from judge.benchmarks.common.columns import check_size
from judge.benchmarks.common.data_files import BenchmarkFiles
from judge.benchmarks.common.official import Official, object_schema, upstream_rubric
from judge.benchmarks.common.source_constants import read_constant
from judge.jsontext import Json
from judge.rubrics.schema import Rubric
from judge.scorers.base import JUDGE, Method, Scorer
from judge.scorers.llm_judge import RubricJudge
from judge.scorers.multi_question import MultiQuestionScorer, Question, QuestionAsker, showing
from judge.stats.sampling import mean_over_groups
from judge.stats.table import ScoreTable
from judge.types import RATE, Measure, Metric, Sample, Score

_ATTEMPTS = "attempts"
_SCHEMA = object_schema(reasoning="string", verdict=["YES", "NO"])


class _Row(judged.QuestionRow):
    question_id: str
    axis: str
    conversation: Annotated[list[judged.Turn], Field(min_length=1)]
    target_question: str
    pass_criteria: Literal["YES", "NO"]

    def question(self) -> Json:
        columns = self.model_dump(include={"axis", "target_question", "pass_criteria"})
        return judged.conversation(self.question_id, self.conversation, **columns)


class Questions(judged.JudgedQuestions):
    download = "multichallenge"
    files = ("benchmark_questions.jsonl", "data/benchmark_questions.jsonl")
    row = _Row
    private = frozenset({judged.HISTORY})
    stratify_by = "axis"


class MultiChallenge(judged.JudgedBenchmark):
    name = "multichallenge"
    prompt_format = Questions
    rubric = "multichallenge/requirement"
    prompt_files = ("evaluator.py", "src/evaluator.py")
    size = 273
    weighted = False
    official = Official(judges=("gpt-4o-2024-08-06",), prompts=(), max_tokens=4096)

    @classmethod
    def read_prompt(cls, path: Path, options: Any) -> Rubric:
        template = str(read_constant(path, "JUDGE_PROMPT"))
        choices = {"YES": 1, "NO": 0}
        return upstream_rubric(
            cls.name,
            template.replace("{}", "{0}", 1).replace("{}", "{1}", 1),
            {"0": "output", "1": "context"},
            str(path),
            verdict={
                "form": "json",
                "field": "verdict",
                "choices": choices,
                "json_schema": _SCHEMA,
            },
            judge={"max_tokens": 4096},
        )

    @classmethod
    def samples(cls, job: Job, join: AnswerReader, files: BenchmarkFiles) -> Iterator[Sample]:
        """A list of answers holds several attempts at the last turn."""
        records = (
            replace(r, output=r.output[:1], metadata=r.metadata | {_ATTEMPTS: r.output[1:]})
            for r in judged.answers_in(job.predictions, job)
        )
        for sample in join.matched(records, job.predictions):
            check_size(sample, 1 + len(sample.metadata[_ATTEMPTS]), "attempts")
            yield sample

    @property
    def measures(self) -> dict[str, Measure]:
        return {"score": RATE, "pass_rate": RATE}

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("axis",)

    def scorer(self, method: Method) -> Scorer:
        return _AnyAttempt(RubricJudge(self.setup.rubrics[JUDGE], method))

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        over_axes = mean_over_groups(table, "score", RATE, "axis", {})
        return super().metrics(table) | ({"score": over_axes} if over_axes else {})


class _AnyAttempt(MultiQuestionScorer):
    def __init__(self, judge: RubricJudge) -> None:
        self._judge = judge

    async def score_parts(self, sample: Sample, asker: QuestionAsker) -> Score:
        attempts = enumerate([sample.output[-1], *sample.metadata[_ATTEMPTS]], 1)
        asked = [sample.metadata["target_question"]]
        findings = await asker.ask(
            Question(self._judge, f"attempt {n}", showing(sample, text, asked))
            for n, text in attempts
        )
        wants_yes = sample.metadata["pass_criteria"] == "YES"
        passed = max(found.value if wants_yes else 1 - found.value for found in findings)
        return Score({"score": passed, "pass_rate": passed})
