"""Checklists: each row has its own criteria, with points and tags. HealthBench's rule."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from judge.errors import InputError
from judge.files import explain
from judge.inputs.cells import parsed
from judge.inputs.columns import labels_of, look_up
from judge.rubrics.loading import load_rubric
from judge.scorers.base import JUDGE, Method, RowScorer, Setup, parse_options
from judge.scorers.check import PassMark
from judge.scorers.llm_judge import RubricJudge
from judge.scorers.multi_question import MultiQuestionScorer, Question, QuestionAsker
from judge.settings import Strict
from judge.types import Measure, Sample, Score

CHECKLIST = "checklist"
SCORE = "score"
MOST_CRITERIA = 200


class Criterion(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    criterion: str
    points: float = 1.0
    """Negative for a fault: an answer that meets the criterion loses them."""
    tags: list[str] = []

    _tags_as_list = field_validator("tags", mode="before")(labels_of)


class Verdict(NamedTuple):
    criterion: Criterion
    met: float
    """1 or 0, or between them if the judge is weighted or repeated."""


def checklist_of(cell: Any) -> list[Criterion]:
    """From a list, a list written in a cell, or a text with one criterion a line.

    Raises ValueError with the cause.
    """
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            cell = parsed(cell.strip())
        if isinstance(cell, str) and cell.lstrip()[1:].lstrip().startswith(("{", '"', "'")):
            raise ValueError("the checklist looks like a list, and is not valid JSON")
    if isinstance(cell, str):
        cell = [line for line in cell.splitlines() if line.strip()]
    items = [cell] if isinstance(cell, dict) else cell
    if not items or not isinstance(items, list):
        raise ValueError("the row has no checklist. Name its column `checklist` or `rubrics`")
    if len(items) > MOST_CRITERIA:
        raise ValueError(f"{len(items):,} criteria are over the limit of {MOST_CRITERIA}")
    criteria = [_criterion(number, item) for number, item in enumerate(items, 1)]
    if not any(each.points > 0 for each in criteria):
        raise ValueError("no criterion has positive points, so there is nothing to score out of")
    return criteria


def _criterion(number: int, item: Any) -> Criterion:
    keys = item if isinstance(item, dict) else {"criterion": item}
    if "points" not in keys and (other := keys.keys() & {"weight", "point", "score"}):
        raise ValueError(f"criterion {number}: call {min(other)!r} `points`")
    try:
        # A Parquet file gives null for a key that one item lacks.
        criterion = Criterion(**{key: value for key, value in keys.items() if value is not None})
    except ValidationError as error:
        raise ValueError(
            f"criterion {number} is not a text or {{criterion, points, tags}} ({explain(error)})"
        ) from None
    if not criterion.criterion:
        raise ValueError(f"criterion {number} is empty")
    return criterion


def share_of_points(verdicts: Iterable[Verdict]) -> float | None:
    """The points won over the positive points. It is below 0 if the faults outweigh the rest."""
    listed = list(verdicts)
    possible = sum(criterion.points for criterion, _ in listed if criterion.points > 0)
    return sum(c.points * met for c, met in listed) / possible if possible else None


def row_scores(verdicts: list[Verdict], tags: Iterable[str]) -> dict[str, float]:
    """The share of the points, and again for each tag that has a positive criterion."""
    shares = {SCORE: share_of_points(verdicts)} | {
        tag_metric(tag): share_of_points(v for v in verdicts if tag in v.criterion.tags)
        for tag in tags
    }
    return {name: share for name, share in shares.items() if share is not None}


def tag_metric(tag: str) -> str:
    return f"tag:{tag}" if tag == SCORE else tag


class _Options(Strict):
    value: str = CHECKLIST
    """The column that holds the criteria."""


class ChecklistScorer(MultiQuestionScorer, RowScorer):
    """One call a criterion. The row is one observation, however many it has.

    Each tag in `Setup.constants["tags"]` scores the row again, on that tag's criteria alone.
    """

    measures = {SCORE: Measure(None, 1, rate=True)}

    def __init__(self, setup: Setup, method: Method) -> None:
        super().__init__(setup, method)
        self._column = setup.options.get("value", CHECKLIST)
        self._tags = setup.constants.get("tags", ())

    @classmethod
    def setup_for(cls, options: Mapping[str, Any]) -> Setup:
        values = parse_options(_Options, options).model_dump(exclude_defaults=True)
        return Setup(options=values, rubrics={JUDGE: load_rubric(CHECKLIST)}, weighted=False)

    @classmethod
    def pass_mark_for(cls, setup: Setup) -> PassMark:
        return PassMark(at_least=1)

    @classmethod
    def validator_for(cls, setup: Setup) -> Callable[[Sample], None]:
        def validate(sample: Sample) -> None:
            read_checklist(sample, setup.options.get("value", CHECKLIST))

        return validate

    def judge_for(self, criterion: Criterion) -> RubricJudge:
        """A benchmark with a prompt or a parser of its own overrides this."""
        options = {
            "criterion": criterion.criterion,
            "penalty": criterion.points < 0,
            "points": criterion.points,
        }
        return RubricJudge(self.setup.rubrics[JUDGE], self.method, options)

    async def score_parts(self, sample: Sample, asker: QuestionAsker) -> Score:
        criteria = read_checklist(sample, self._column)
        findings = await asker.ask(
            Question(self.judge_for(criterion), f"criterion {number}", sample)
            for number, criterion in enumerate(criteria, 1)
        )
        verdicts = [Verdict(c, found.value) for c, found in zip(criteria, findings, strict=True)]
        detail = {
            "unmet": [c.criterion for c, met in verdicts if c.points > 0 and met <= 0.5],
            "faults": [c.criterion for c, met in verdicts if c.points < 0 and met > 0.5],
        }
        return Score(
            row_scores(verdicts, self._tags),
            detail={name: texts for name, texts in detail.items() if texts},
        )


def read_checklist(sample: Sample, column: str = CHECKLIST) -> list[Criterion]:
    try:
        return checklist_of(look_up(sample.metadata, column))
    except ValueError as error:
        raise InputError(f"{sample.origin}: {error}") from None
