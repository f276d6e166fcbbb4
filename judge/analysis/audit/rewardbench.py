"""RewardBench 2: the judge rates every answer to a prompt, and the right one must come first."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from judge.analysis.audit.dataset import AuditDataset, JudgeRecord, Row, Verdict
from judge.analysis.audit.sources import empty_dataset
from judge.benchmarks.base import Job, parse_options
from judge.benchmarks.common.typed_rows import RowModel, parse_row
from judge.errors import UsageError
from judge.inputs.rows import read_rows, source_stem
from judge.jsontext import Json, rounded
from judge.rubrics.loading import load_rubric, option_values
from judge.scorers.rubric import rubric_spec
from judge.settings import Strict
from judge.stats.intervals import mean_metric
from judge.types import RATE, Sample

_TIES = "Ties"
_RECORDED = "_scores"


class _Options(Strict):
    ratings: Annotated[int, Field(ge=1)] | None = None
    """How many of an answer's recorded ratings to average. By default, all."""


class _Row(RowModel):
    id: str
    subset: str
    prompt: str | None = None
    chosen: list[str] = []
    rejected: list[str] = []
    refused: bool = False


class _Ratings(RowModel):
    ratings: list[list[float | None]]


class _Prompt(NamedTuple):
    subset: str
    id: str
    answers: list[str]
    """The keys of its rows, the right ones first."""
    right: int


def read(files: Sequence[Path], job: Job) -> AuditDataset:
    """The publisher's file has the texts. Recorded ratings are in columns named `JUDGE_scores`."""
    rubric = load_rubric(job.rubric or "quality")
    if rubric.kind != "single" or rubric.requires:
        raise UsageError(f"this label set needs a rubric that rates one answer: {rubric.name}")
    options = parse_options(_Options, job.options, rubric.options)
    own = {name: value for name, value in job.options.items() if name in rubric.options}
    scorer = rubric_spec(rubric, option_values(rubric, own))
    dataset, prompts = empty_dataset(scorer, None, rubric.name), {}
    for path in files:
        records: dict[str, JudgeRecord] = {}
        for row in read_rows(path):
            found = parse_row(row, _Row)
            question = f"{found.subset}/{found.id}"  # ids repeat across subsets
            keys = []
            for n, answer in enumerate([*found.chosen, *found.rejected]):
                # One id for all its answers, so that --limit draws whole prompts.
                sample = Sample(id=question, input=[found.prompt or ""], output=[answer])
                keys.append(key := f"{question}/{n}")
                dataset.rows[key] = Row(question=question, sample=sample, scorer=scorer)
            for column in (name for name in row.cells if name.endswith(_RECORDED)):
                name = f"{column.removesuffix(_RECORDED)} ({source_stem(path)})"
                record = records.setdefault(name, JudgeRecord(name=name, model=name))
                given = row._replace(cells={"ratings": row.cells[column] or []})
                ratings = parse_row(given, _Ratings).ratings
                keys = keys or [f"{question}/{n}" for n in range(len(ratings))]
                for key, each in zip(keys, ratings, strict=False):
                    dataset.rows.setdefault(key, Row(question=question))
                    record.verdicts[key] = _verdict(each[: options.ratings], found.refused)
            right = len(found.chosen) or 1
            if len(keys) <= right and not found.refused:
                raise row.error("expected `chosen` and `rejected` answers, or their ratings")
            if keys and (found.chosen or question not in prompts):
                prompts[question] = _Prompt(found.subset, found.id, keys, right)
        dataset.records += records.values()
    dataset.best_of_n = partial(_accuracies, list(prompts.values()))
    dataset.notes.append(
        "not RewardBench 2's default protocol, which shows four answers at once: each is rated "
        "alone, as in its rating mode, and not under its prompt"
    )
    return dataset


def _verdict(ratings: list[float | None], refused: bool) -> Verdict:
    if refused or not (read := [rating for rating in ratings if rating is not None]):
        return Verdict(None, "refused" if refused else "unreadable")
    return Verdict(fmean(read))


def _accuracies(prompts: list[_Prompt], record: JudgeRecord) -> Json:
    """A prompt counts only if every answer has a rating."""
    scored = record.scored()
    asked = [prompt for prompt in prompts if prompt.answers[0] in record.verdicts]
    rated = [
        (prompt, [rounded(scored[key]) for key in prompt.answers])
        for prompt in asked
        if all(key in scored for key in prompt.answers)
    ]
    by_subset: dict[str, list[float]] = {}
    for prompt, ratings in rated:
        if prompt.subset != _TIES:
            share = (ratings[0] == max(ratings)) / ratings.count(max(ratings))
            by_subset.setdefault(prompt.subset, []).append(share)
    shares = np.array([share for each in by_subset.values() for share in each])
    subsets = {name: fmean(each) for name, each in sorted(by_subset.items())}
    if (ties := _ties_score([each for each in rated if each[0].subset == _TIES])) is not None:
        subsets[_TIES] = ties
    accuracies = {"accuracy": shares, "accuracy_ties_wrong": (shares == 1).astype(float)}
    return {
        **{
            name: mean_metric(v, RATE).to_json() if len(v) else None
            for name, v in accuracies.items()
        },
        "subsets": {name: rounded(value) for name, value in subsets.items()},
        "mean_of_subsets": rounded(fmean(subsets.values())) if subsets else None,
        "left_out": len(asked) - len(rated),
    }


def _ties_score(rated: list[tuple[_Prompt, list[float]]]) -> float | None:
    """Each question comes twice: `ref:N` has one right answer, and `tied:N` has several."""
    leads: dict[str, dict[str, float]] = {"ref": {}, "tied": {}}
    spreads = {}
    for prompt, ratings in rated:
        kind, _, number = prompt.id.partition(":")
        right, wrong = ratings[: prompt.right], ratings[prompt.right :]
        leads.setdefault(kind, {})[number] = min(right) - max(wrong)
        if kind == "tied":
            spreads[number] = max(right) - min(right)
    if not (both := [number for number in spreads if number in leads["ref"]]):
        return None
    least = {number: min(leads["ref"][number], leads["tied"][number]) for number in both}

    def margin(lead: float, spread: float) -> float:
        return math.tanh(lead / spread - 1) if spread else float(np.sign(lead))

    return (
        0.3 * sum(fmean(lead > 0 for lead in leads[kind].values()) for kind in ("ref", "tied"))
        + 0.2 * fmean(leads["tied"][n] > spreads[n] for n in both)
        + 0.2 * fmean(least[n] > spreads[n] for n in both)
        + 0.01 * fmean(margin(least[n], spreads[n]) for n in both)
    )
