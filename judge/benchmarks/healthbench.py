"""HealthBench, with its Hard and Consensus sets: checklists that physicians wrote."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AliasChoices, Field

from judge.benchmarks.base import AddSample, Job, Setup
from judge.benchmarks.checklist import Checklist, with_checklists
from judge.benchmarks.common import judged
from judge.benchmarks.common.official import Official, is_upstream, upstream_rubric
from judge.benchmarks.common.source_constants import read_constant
from judge.benchmarks.common.typed_rows import RowModel, parse_row, recorded_sample
from judge.benchmarks.simpleqa import SIMPLE_EVALS_JUDGE
from judge.inputs.rows import Row
from judge.jsontext import Json
from judge.rubrics.schema import Rubric
from judge.scorers import checklist
from judge.scorers.base import JUDGE, Method, Scorer
from judge.scorers.checklist import CHECKLIST, ChecklistScorer, Criterion, Verdict
from judge.scorers.multi_question import QuestionAsker
from judge.types import Sample, Score

_AXES = "accuracy communication_quality completeness context_awareness instruction_following"
_TAGS = [*(f"axis:{axis}" for axis in _AXES.split()), "level:cluster", "level:example"]


class _Row(judged.QuestionRow):
    prompt_id: str
    prompt: Annotated[list[judged.Turn], Field(min_length=1)]
    rubrics: list[Json]
    example_tags: list[str] = []

    def question(self) -> Json:
        columns = {CHECKLIST: self.rubrics, "example_tags": self.example_tags}
        return judged.conversation(self.prompt_id, self.prompt, **columns)


class _Met(Criterion):
    criterion: str = ""
    criteria_met: bool | None


class _Graded(RowModel):
    prompt_id: str
    example_tags: list[str] = []
    rubrics: list[_Met] = Field(validation_alias=AliasChoices("rubrics", "rubric_items"))


class Questions(judged.JudgedQuestions):
    download = "healthbench"
    files: ClassVar[tuple[str, ...]] = ("*oss_eval.jsonl",)
    row = _Row
    max_tokens = 2048
    private = frozenset({judged.HISTORY, CHECKLIST})


class HealthBench(judged.JudgedBenchmark, Checklist):
    name = "healthbench"
    prompt_format = Questions
    rubric = CHECKLIST
    prompt_files = ("healthbench_eval.py",)
    size = 5000
    weighted = False
    official = Official(judges=("gpt-4.1-2025-04-14",), prompts=(), **SIMPLE_EVALS_JUDGE["judge"])

    def __init__(self, setup: Setup) -> None:
        usual = {"tags": _TAGS, "row_tags": ["example_tags"], "penalties": True}
        super().__init__(setup if setup.rubrics else replace(setup, constants=usual))

    @classmethod
    def read_prompt(cls, path: Path, options: Any) -> Rubric:
        chat = "context ~ '\\n\\nassistant: ' ~ output"
        item = "'[%g] %s' % (points, criterion)"
        return upstream_rubric(
            "healthbench",
            read_constant(path, "GRADER_TEMPLATE"),
            {"conversation": chat, "rubric_item": item},
            str(path),
            marks=("<<", ">>"),
            verdict={"form": "json", "field": "criteria_met", "choices": {"true": 1, "false": 0}},
            options={"criterion": {}, "points": {"default": 1}},
            **SIMPLE_EVALS_JUDGE,
        )

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        samples: list[Sample] = []
        return with_checklists(super().load(job, samples.append), samples, add)

    @classmethod
    def recorded_scores(cls, rows: Iterable[Row]) -> Iterator[tuple[Sample, dict[str, float]]]:
        """Rows whose criteria each have `criteria_met`."""
        for row in rows:
            case = parse_row(row, _Graded)
            sample = recorded_sample(case.prompt_id, row.origin, example_tags=case.example_tags)
            verdicts = [
                Verdict(c, c.criteria_met) for c in case.rubrics if c.criteria_met is not None
            ]
            whole = len(verdicts) == len(case.rubrics)
            yield sample, checklist.row_scores(verdicts, _TAGS) if whole else {}

    def scorer(self, method: Method) -> Scorer:
        return _Grader(self.setup, method)


class _Grader(ChecklistScorer):
    async def score_parts(self, sample: Sample, asker: QuestionAsker) -> Score:
        """The context is the earlier turns, and for the official prompt the request as well."""
        turns = [(turn["role"], turn["content"]) for turn in sample.metadata[judged.HISTORY]]
        if is_upstream(self.setup.rubrics[JUDGE]):
            turns.append(("user", sample.input[-1]))
        transcript = [f"{role}: {content}" for role, content in turns]
        return await super().score_parts(replace(sample, context=transcript), asker)


class HardQuestions(Questions):
    download = "healthbench-hard"
    files = ("hard_*.jsonl",)


class HealthBenchHard(HealthBench):
    name = "healthbench-hard"
    prompt_format = HardQuestions
    size = 1000


class ConsensusQuestions(Questions):
    download = "healthbench-consensus"
    files = ("consensus_*.jsonl",)


class HealthBenchConsensus(HealthBench):
    name = "healthbench-consensus"
    prompt_format = ConsensusQuestions
    size = 3671
