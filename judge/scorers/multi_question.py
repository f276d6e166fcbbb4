"""Scorers that ask several questions about one row: its steps, claims or passages."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from judge.calls.caller import Caller
from judge.errors import CallFailed
from judge.scorers.base import together
from judge.scorers.llm_judge import RubricJudge
from judge.scorers.parse_retry import Answer, failure_among
from judge.types import Failure, Sample, Score


class Question(NamedTuple):
    judge: RubricJudge
    about: str
    shown: Sample
    """What the rubric sees. Its output is the part being judged."""


class Finding(NamedTuple):
    value: float
    """The mean over the repeats."""
    verdicts: tuple[str, ...]

    def share(self, *verdicts: str) -> float:
        return fmean(verdict in verdicts for verdict in self.verdicts)

    @property
    def verdict(self) -> str:
        """The commonest, and the earliest on a tie."""
        return Counter(self.verdicts).most_common(1)[0][0]


class QuestionAsker:
    """One row's questions, a round at a time.

    A round ends before a failure in it is raised, so what is recorded never depends on timing.
    """

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self.answers: list[Answer] = []

    async def ask(self, questions: Iterable[Question]) -> list[Finding]:
        asked = list(questions)
        replies = await together(judge.ask(shown, self.caller) for judge, _, shown in asked)
        findings = self.record([(q.about, r) for q, r in zip(asked, replies, strict=True)])
        # A rubric with `each` rescales the row's value, and not those of its parts.
        return [
            finding if rubric.each else finding._replace(value=rubric.rescale(finding.value))
            for rubric, finding in zip((q.judge.rubric for q in asked), findings, strict=True)
        ]

    def forget(self, prefix: str) -> None:
        """Drop the answers whose `about` starts so, before their questions are asked again."""
        self.answers = [a for a in self.answers if not (a.judgment.about or "").startswith(prefix)]

    def record(self, replies: list[tuple[str, list[Answer]]]) -> list[Finding]:
        """For each question, what it was about and the answer of each repeat."""
        answers = [
            answer._replace(judgment=replace(answer.judgment, about=about))
            for about, repeats in replies
            for answer in repeats
        ]
        self.answers += answers
        if failure := failure_among(answers):
            raise CallFailed(failure.cause, failure.message)
        return [
            Finding(
                fmean(a.judgment.value for a in repeats if a.judgment.value is not None),
                tuple(str(a.judgment.verdict) for a in repeats),
            )
            for _, repeats in replies
        ]


class MultiQuestionScorer(ABC):
    """A row is scored on all of its questions or not at all."""

    @abstractmethod
    async def score_parts(self, sample: Sample, asker: QuestionAsker) -> Score: ...

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        asker = QuestionAsker(caller)
        outcome: Score | Failure
        try:
            outcome = await self.score_parts(sample, asker)
        except CallFailed as lost:
            outcome = Failure(lost.cause, lost.message)
        return replace(outcome, judgments=tuple(answer.judgment for answer in asker.answers))


def showing(sample: Sample, part: str, context: Iterable[str] = (), **metadata: object) -> Sample:
    """The row with `part` as its last answer. References are withheld: they hold the answer."""
    return replace(
        sample,
        output=[*sample.output[: len(sample.input) - 1], part],
        references=[],
        context=list(context),
        metadata=sample.metadata | metadata,
    )
