"""Judging a solution step by step, and by its outcome."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from judge.rubrics.schema import Rubric
from judge.scorers.base import Method
from judge.scorers.llm_judge import RubricJudge
from judge.scorers.multi_question import Question, QuestionAsker, showing
from judge.scorers.segmentation import Split
from judge.settings import Strict
from judge.types import Sample

STEP, OUTCOME = "step", "outcome"


class StepOptions(Strict):
    split: Split = "auto"
    aggregate: Literal["product", "min"] = "product"


class FirstErrorOptions(StepOptions):
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.5
    outcome: bool = True


class Solution(NamedTuple):
    text: str
    steps: Sequence[str]
    name: str = ""
    """What its judgments are called after, where a row has several solutions."""


class Verified(NamedTuple):
    steps: list[float]
    outcome: float | None

    def process_score(self, aggregate: str) -> float:
        """A solution without steps has solved nothing."""
        if not self.steps:
            return 0.0
        return min(self.steps) if aggregate == "min" else math.prod(self.steps)

    def first_wrong(self, threshold: float) -> int | None:
        """Counted from 0."""
        return next((n for n, value in enumerate(self.steps) if value < threshold), None)


class Verifier:
    """It asks about steps, outcomes or both, as it is given their rubrics."""

    def __init__(self, rubrics: Mapping[str, Rubric], method: Method) -> None:
        self._judges = {role: RubricJudge(rubric, method) for role, rubric in rubrics.items()}

    async def verify(
        self, sample: Sample, solutions: Sequence[Solution], asker: QuestionAsker
    ) -> list[Verified]:
        questions = [self._questions(sample, solution) for solution in solutions]
        findings = iter(await asker.ask(q for asked in questions for q in asked))
        verified = []
        for asked in questions:
            values = [next(findings).value for _ in asked]
            outcome = values.pop() if OUTCOME in self._judges else None
            verified.append(Verified(values, outcome))
        return verified

    def _questions(self, sample: Sample, solution: Solution) -> list[Question]:
        text, steps, name = solution
        questions = []
        for n, step in enumerate(steps if STEP in self._judges else ()):
            shown = showing(sample, step, sample.context, earlier_steps=steps[:n])
            questions.append(Question(self._judges[STEP], f"{name} step {n + 1}".strip(), shown))
        if OUTCOME in self._judges:
            shown = showing(sample, text, sample.context)
            questions.append(Question(self._judges[OUTCOME], f"{name} outcome".strip(), shown))
        return questions
