"""Ranks the models of a published table: a row for each model, and a column for each task."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from judge.analysis.ranking import METHODS, RANKING_FORMAT, stability_of
from judge.errors import InputError, UsageError, counted, some, unknown
from judge.inputs.columns import label
from judge.inputs.formats.csv import column_key
from judge.inputs.numbers import number_in
from judge.inputs.rows import Source, read_rows, source_name
from judge.jsontext import Json, rounded
from judge.stats import ranking

MOST_MODELS = 1000

_MODEL_COLUMNS = ("model", "models", "model_name", "model/adapter", "system", "name")
_NOT_A_TASK = re.compile(
    r"(?i)\W*(|rank|#|id|score|overall|total|win|year|release|size|throughput|cost|price"
    r"|(avg|average|mean|unnamed|column|param)(?![a-z]).*|#? ?param.*)\W*"
)
_NOT_A_MODEL = re.compile(r"(?i)\W*((grand )?total|sum|avg|average|mean|median)\W*")
_GAPS = {"", "-", "\u2013", "\u2014", "n/a", "na", "nan"}


def rank_table(table: Source, *, tasks: Sequence[str] = (), by: str = "mean") -> Json:
    """As `rank_runs`, without intervals: a table has no rows to draw again."""
    if by not in METHODS:
        raise UsageError(unknown("ranking", by, METHODS))
    names, tasks, scores, notes = _read(table, tasks)
    wins = ranking.beats(scores[:, None], scores[None]).mean(axis=2)
    found = (
        scores.mean(axis=1),
        ranking.mean_win_rate(wins),
        ranking.bradley_terry(wins, len(tasks)),
    )
    models: list[Json] = [
        {
            "name": name,
            **{
                method: {
                    "value": rounded(values[index]),
                    "rank": 1 + int(np.sum(values - values[index] > ranking.TIE)),
                    "ci95": None,
                    "rank_ci95": None,
                }
                for method, values in zip(METHODS, found, strict=True)
            },
            "tasks": dict(zip(tasks, map(rounded, scores[index]), strict=True)),
            "cost": None,
            "pareto": None,
        }
        for index, name in enumerate(names)
    ]
    return {
        "format": RANKING_FORMAT,
        "by": by,
        "rate": False,
        "tasks": [{"name": task, "metric": None, "rate": False, "n": None} for task in tasks],
        "models": sorted(models, key=lambda model: (model[by]["rank"], model["name"])),
        "stability": stability_of(scores),
        "notes": ["published scores, taken as they stand and with higher as better", *notes],
    }


def _read(table: Source, chosen: Sequence[str]) -> tuple[list[str], list[str], Any, list[str]]:
    rows, name = list(read_rows(table, _MODEL_COLUMNS)), source_name(table)
    columns = list(dict.fromkeys(column for row in rows for column in row.cells))
    by_key = {column_key(column): column for column in columns}
    model = next((by_key[key] for key in map(column_key, _MODEL_COLUMNS) if key in by_key), None)
    if model is None:
        raise InputError(f"{name}: not a run's folder, nor a table with a `model` column")
    if len(rows) > MOST_MODELS:
        raise InputError(f"{name}: {len(rows):,} models are over the limit of {MOST_MODELS:,}")
    if strays := [task for task in chosen if task not in columns]:
        raise UsageError(f"--task: {unknown('column', strays[0], columns)}")
    numeric = [
        column
        for column in columns
        if column != model
        and 2 * sum(_score(row.cells.get(column)) is not None for row in rows)
        > sum(label(row.cells.get(column)).lower() not in _GAPS for row in rows)
    ]
    tasks = list(dict.fromkeys(chosen)) or [c for c in numeric if not _NOT_A_TASK.fullmatch(c)]
    tasks = tasks or [column for column in numeric if column_key(column) == "score"]
    notes = []
    if not chosen and (others := [column for column in numeric if column not in tasks]):
        notes.append(f"not taken for tasks: {some(others)}. --task COLUMN names each one")

    scores: dict[str, list[float | None]] = {}
    for row in rows:
        own = [_score(row.cells.get(task)) for task in tasks]
        for task, score in zip(tasks, own, strict=True):
            if score is None and (text := label(row.cells.get(task))).lower() not in _GAPS:
                raise row.error(f"{task} is {text[:40]!r}, which is not a score")
        title = label(row.cells.get(model))
        if _NOT_A_MODEL.fullmatch(title):
            notes.append(f"not taken for a model: {title}")
            continue
        if not title or title in scores:
            title = f"{title} ({row.origin.rpartition(', ')[2]})".strip()
        scores[title] = own
    whole = {title: own for title, own in scores.items() if None not in own}
    if not tasks or len(whole) < 2:
        raise InputError(
            f"{name}: a ranking needs two models with a score for every task. "
            f"Choose the tasks with --task COLUMN"
        )
    if gaps := [title for title in scores if title not in whole]:
        notes.append(f"left out, for a missing score: {counted(len(gaps), 'model')} ({some(gaps)})")
    return list(whole), tasks, np.array(list(whole.values()), dtype=float), notes


def _score(cell: Any) -> float | None:
    """A number, with or without a percent sign. Two, as in `94.2/92.3`, are averaged."""
    parts = [number_in(part.strip().removesuffix("%")) for part in label(cell).split("/")]
    # Without a bound, a sum or a square of the scores could overflow.
    scores = [part for part in parts if part is not None and abs(part) < 1e100]
    return sum(scores) / len(scores) if len(scores) == len(parts) <= 2 else None
