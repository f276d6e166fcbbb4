"""Judges one row without a run folder: the path of `rate` and `compare`, in the API and HTTP."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypedDict

from judge.calls.budget import Cap
from judge.calls.caller import Caller
from judge.errors import CallFailed, UsageError
from judge.images import ImageStore
from judge.inputs.columns import Columns
from judge.inputs.reading import Reading, keeps_thinking, reading_with
from judge.inputs.records import read_records
from judge.inputs.samples import last_turn, to_sample
from judge.jsontext import Json
from judge.rubrics.loading import load_rubric
from judge.rubrics.presets import preset_of
from judge.rubrics.schema import Rubric
from judge.runs.pins import choose_method, for_judge
from judge.runs.pipeline import score_sample
from judge.runs.task import scorer_task
from judge.scorers.base import JUDGE, Scorer
from judge.scorers.rubric import RubricScorer, rubric_spec
from judge.settings import Settings
from judge.types import Judgment, PathLike, Result, Sample

Turns = str | Sequence[str] | Sequence[Mapping[str, Any]]

_SCORERS_KEPT = 256


@dataclass(frozen=True, kw_only=True)
class Rating:
    score: float
    reasoning: str
    judgments: tuple[Judgment, ...]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    winner: Literal["output", "baseline", "tie"]
    win_rate: float
    """The output's share of the win: 1, 0.5 or 0, or between them if weighted or repeated."""
    flipped: bool
    """The verdict changed with the order of the answers."""
    reasoning: str
    judgments: tuple[Judgment, ...]


class RowArguments(TypedDict, total=False):
    reference: str | Sequence[str] | None
    context: str | Sequence[str] | None
    metadata: Mapping[str, Any] | None
    rubric: PathLike | None
    options: Mapping[str, Any] | None
    thinking: str | None
    budget: Cap | None


class _Prepared(NamedTuple):
    rubric: Rubric
    validate: Callable[[Sample], None]
    scorer: Scorer


class SingleRows:
    """It keeps each rubric's scorer: reading and pinning one costs more than a cached call."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._columns = Columns()
        self._prepared: dict[object, _Prepared] = {}

    async def judge(self, texts: Json, row: RowArguments, caller: Caller) -> Result:
        """`texts` are the input, the output and any baseline. Raises CallFailed for a failure."""
        cells = texts | {name: row.get(name) for name in ("reference", "context")}
        cells["metadata"] = dict(row.get("metadata") or {})
        images = ImageStore()
        with (
            closing(images),
            reading_with(Reading(keeps_thinking(row.get("thinking")), (), images)),
        ):
            (record,) = read_records([cells], self._columns, logs=False)
            sample = images.attached(last_turn(to_sample(record)))
        rubric, validate, scorer = await self._prepare(row, caller, bool(sample.baseline))
        validate(sample)
        by_turn = (row.get("options") or {}).get("turns") == "each" and len(sample.input) > 1
        if by_turn or ("baseline" in texts) != (rubric.kind == "pairwise"):
            raise UsageError(
                "`rate` takes a single rubric and `compare` a pairwise one, on one turn"
            )
        caller.images = images
        result = await score_sample(sample, scorer, caller)
        if result.failure:
            raise CallFailed(result.failure.cause, result.failure.message)
        return result

    async def _prepare(self, row: RowArguments, caller: Caller, has_baseline: bool) -> _Prepared:
        name = row.get("rubric") or preset_of(self._settings.judge).default(
            has_baseline=has_baseline
        )
        options = row.get("options") or {}
        key = os.fspath(name), _version_of(name), repr(options)
        if key not in self._prepared:
            spec = for_judge(rubric_spec(load_rubric(name), options), self._settings.judge)
            spec = replace(spec, method=await choose_method(spec.setup, self._settings, caller))
            if len(self._prepared) >= _SCORERS_KEPT:
                del self._prepared[next(iter(self._prepared))]
            self._prepared[key] = _Prepared(
                spec.setup.rubrics[JUDGE],
                RubricScorer.validator_for(spec.setup),
                scorer_task(spec).make_scorer(),
            )
        return self._prepared[key]


def _version_of(rubric: PathLike) -> object:
    """A rubric's file may be edited between two calls, as in a notebook."""
    try:
        status = os.stat(os.path.expanduser(rubric))
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def rating_of(result: Result) -> Rating:
    (score,) = result.scores.values()
    return Rating(score=score, reasoning=_reasoning(result), judgments=result.judgments)


def comparison_of(result: Result) -> Comparison:
    scores = result.scores
    return Comparison(
        winner="output" if scores["win"] else "baseline" if scores["loss"] else "tie",
        win_rate=scores["win_rate"],
        flipped=bool(scores.get("flip_rate")),
        reasoning=_reasoning(result),
        judgments=result.judgments,
    )


def _reasoning(result: Result) -> str:
    return "\n\n".join(judgment.reasoning for judgment in result.judgments)
