"""Rubrics with `each`: a verdict on each claim or passage of a row, summed up as one value."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from statistics import fmean

from judge.errors import CallFailed
from judge.scorers.citations import claims_of
from judge.scorers.llm_judge import RubricJudge
from judge.scorers.multi_question import MultiQuestionScorer, Question, QuestionAsker, showing
from judge.types import Sample, Score

MOST_PARTS = 200


class EachPartScorer(MultiQuestionScorer):
    """Claims give the share that pass, and passages their average precision."""

    def __init__(self, judge: RubricJudge) -> None:
        self._judge = judge

    async def score_parts(self, sample: Sample, asker: QuestionAsker) -> Score:
        rubric = self._judge.rubric
        if rubric.each == "passage":
            noun, shown = "passage", _passages(sample)
        else:
            text = sample.answer if rubric.each == "claim" else sample.references[0]
            noun, shown = "claim", _claims(sample, text)
        if len(shown) > MOST_PARTS:
            raise CallFailed("too_long", f"{len(shown):,} {noun}s, over the limit of {MOST_PARTS}")
        findings = await asker.ask(
            Question(self._judge, f"{noun} {number}", part) for number, part in enumerate(shown, 1)
        )
        passes = [finding.value > 0.5 for finding in findings]
        if rubric.each == "passage":
            unused = [number for number, passed in enumerate(passes, 1) if not passed]
            detail = {"irrelevant_passages": unused} if unused else {}
            return Score({rubric.metric: rubric.rescale(average_precision(passes))}, detail=detail)
        failed = [part.output[-1] for part, passed in zip(shown, passes, strict=True) if not passed]
        # A text with no claim in it claims nothing that the context lacks.
        share = rubric.rescale(fmean(passes) if passes else 1.0)
        return Score({rubric.metric: share}, detail={"unsupported": failed} if failed else {})


def _claims(sample: Sample, text: str) -> list[Sample]:
    return [
        showing(sample, claim.text, sample.context, said_before=claim.said_before)
        for claim in claims_of(text)
    ]


def _passages(sample: Sample) -> list[Sample]:
    references = sample.references
    return [replace(showing(sample, text), references=references) for text in sample.context]


def average_precision(relevant: Sequence[bool]) -> float:
    """The mean of the precision at the rank of each relevant passage, or 0 if there is none."""
    found = accumulate(map(int, relevant))
    precisions = [count / rank for rank, count in enumerate(found, 1) if relevant[rank - 1]]
    return fmean(precisions) if precisions else 0.0
