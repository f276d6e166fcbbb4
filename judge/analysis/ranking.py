"""Ranks models in three ways, with intervals and the cost of each model."""

import math
from array import array
from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from judge.analysis.leaderboard import Board, BoardTask, Runs, board_of
from judge.errors import UsageError, some, unknown
from judge.inputs.columns import look_up
from judge.jsontext import Json, rounded
from judge.runs.run import Run
from judge.stats import ranking, stability
from judge.stats.confidence_sequence import any_time_difference
from judge.stats.differences import Difference, despite_missing, paired_difference
from judge.stats.intervals import Floats, Integers, mean_metric, span_of
from judge.stats.t_distribution import Z95, t95
from judge.types import RATE, Measure

RANKING_FORMAT = 1
METHODS = ("mean", "mean_win_rate", "bradley_terry")
DRAWS = 1000

_FEWEST_QUESTIONS = 6
_CELLS_AT_ONCE = 2_000_000
_COUNTS_AT_ONCE = 32_000_000


def rank_runs(
    runs: Runs,
    *,
    metric: str | None = None,
    by: str = "mean",
    costs: Mapping[str, float] | None = None,
    force: bool = False,
) -> Json:
    """What `judge rank --json` prints. The models come best first, in the order of `by`.

    `costs` are by model. Without them, a `cost_usd` or `cost` column of the rows is averaged.
    """
    if by not in METHODS:
        raise UsageError(unknown("ranking", by, METHODS))
    board = board_of(runs, metric, force)
    tasks, notes = board.tasks, list(board.notes)
    per_task = np.column_stack([task.values.mean(axis=0) for task in tasks])
    standings = standings_of(tasks)
    models: list[Json] = [
        {
            "name": name,
            "runs": [str(run.run.folder) for run in board.runs[name]],
            **{method: standings[method][index] for method in METHODS},
            "tasks": {task.name: rounded(per_task[index, n]) for n, task in enumerate(tasks)},
        }
        for index, name in enumerate(board.runs)
    ]
    _add_costs(models, _costs(board, costs or {}), by, notes)
    mixed = len({task.measure for task in tasks}) > 1
    if mixed:
        notes.append("the scales differ, so the mean is of each score's place in its own range")
    return {
        "format": RANKING_FORMAT,
        "by": by,
        "rate": mixed or tasks[0].measure.rate,
        "tasks": [
            {"name": t.name, "metric": t.metric, "rate": t.measure.rate, "n": len(t.values)}
            for t in tasks
        ],
        "models": sorted(models, key=lambda model: (model[by]["rank"], model["name"])),
        "stability": stability_of(_sign(tasks, "mean") * _on_one_scale(per_task, tasks)),
        "notes": notes,
    }


def standings_of(tasks: Sequence[BoardTask], draws: int = DRAWS) -> dict[str, list[Json]]:
    """For each method, each model's value and rank with their intervals."""
    random = np.random.default_rng(0)
    resampled = [_resample(task, random, draws) for task in tasks]
    per_task = np.stack([means for means, _ in resampled], axis=-1)
    row_wins = sum(wins for _, wins in resampled) / np.float64(len(tasks))
    task_wins = sum(
        ranking.beats(task.sign * means[:, :, None], task.sign * means[:, None])
        for task, (means, _) in zip(tasks, resampled, strict=True)
    ) / np.float64(len(tasks))
    scores = {
        "mean": _on_one_scale(per_task, tasks).mean(axis=-1),
        "mean_win_rate": ranking.mean_win_rate(np.asarray(task_wins if tasks[1:] else row_wins)),
        "bradley_terry": ranking.bradley_terry(
            np.asarray(row_wins), sum(len(task.values) for task in tasks)
        ),
    }
    questions = min(int(task.clusters.max()) + 1 for task in tasks)
    models = tasks[0].values.shape[1]
    by_mean, by_wins = (
        ranking.leads_in_tests(models, partial(_paired_test, tasks, wins)) for wins in (False, True)
    )
    standings = {
        method: _standing(
            found,
            questions,
            _sign(tasks, method),
            by_mean if method == "mean" else by_wins,
            tests_decide=method == "mean" and len(tasks) == 1,
        )
        for method, found in scores.items()
    }
    if len(tasks) == 1 and tasks[0].values.shape == tasks[0].outcomes.shape:
        (task,) = tasks
        for model, values, outcomes in zip(
            standings["mean"], task.values.T, task.outcomes.T, strict=True
        ):
            if np.array_equal(values, outcomes):  # the interval that `judge score` gave
                model["ci95"] = mean_metric(values, task.measure, task.clusters).to_json()["ci95"]
    return standings


def _paired_test(tasks: Sequence[BoardTask], by_wins: bool, first: int, second: int) -> Difference:
    """The test of `judge compare`, on scores or on wins, with every task weighing the same."""
    parts, start = [], 0
    for task in tasks:
        values = task.outcomes if by_wins else task.values
        scored = task.sign * (values[:, first] - values[:, second])
        lowest, highest, clusters = task.gaps_with_failed(scored, first, second)
        gaps = np.array([lowest, highest])
        if by_wins:
            gaps = 2 * ranking.beats(gaps, np.zeros_like(gaps)) - 1
        elif len({each.measure for each in tasks}) > 1:
            gaps = gaps / span_of(task.measure)
        is_scored = np.arange(len(clusters)) < len(scored)
        parts.append(np.vstack([gaps / len(clusters), clusters + start, is_scored]))
        start += int(clusters.max()) + 1
    lowest, highest, places, is_scored = np.hstack(parts)
    lowest, highest = (gaps * len(places) / len(tasks) for gaps in (lowest, highest))
    clusters, scored_rows = places.astype(np.int64), is_scored > 0
    if any(task.mixes_judges for task in tasks):
        return Difference(value=0.0, ci95=None, p_value=1.0, n=len(places))
    (task, *others), measure = tasks, Measure()
    if not others and (by_wins or not task.is_fitted):
        measure = RATE if by_wins else task.measure
    any_time = task.stopped and math.isfinite(span_of(measure))
    test = any_time_difference if any_time else paired_difference
    found = test(lowest[scored_rows], measure, clusters[scored_rows])
    if scored_rows.all():
        return found
    return despite_missing(found, lowest, highest, lambda gaps: test(gaps, measure, clusters))


def _resample(task: BoardTask, random: np.random.Generator, draws: int) -> tuple[Floats, Floats]:
    """Means and win shares: first of the rows as they are, then of each draw of the questions."""
    models, questions = task.values.shape[1], int(task.clusters.max()) + 1
    at_once, parts = max(1, _COUNTS_AT_ONCE // questions), []
    for first in range(0, draws + 1, at_once):
        counts = np.ones((min(at_once, draws + 1 - first), questions), dtype=np.uint8)
        for draw in counts if first else counts[1:]:
            draw[:] = np.bincount(random.integers(questions, size=questions), minlength=questions)
        parts.append(_weighted_means(task, counts))
    means = np.vstack(parts)
    return means[:, :models], means[:, models:].reshape(-1, models, models)


def _weighted_means(task: BoardTask, counts: NDArray[np.uint8]) -> Floats:
    """For each draw, which counts each question: the models' means, then their win shares."""
    (rows, models), draws = task.values.shape, len(counts)
    sizes, sums = np.zeros((draws, 1)), np.zeros((draws, models + models**2))
    step = max(1, _CELLS_AT_ONCE // max(models**2, draws - 1))
    for start in range(0, rows, step):
        part = slice(start, start + step)
        weights, outcomes = counts[:, task.clusters[part]].astype(float), task.outcomes[part]
        outcomes = task.sign * outcomes
        wins = ranking.beats(outcomes[:, :, None], outcomes[:, None]).reshape(len(outcomes), -1)
        sizes += weights.sum(axis=1, keepdims=True)
        sums += weights @ np.hstack([task.values[part], wins])
    return sums / sizes


def _sign(tasks: Sequence[BoardTask], method: str) -> int:
    """-1 if a lower value is the better one."""
    return tasks[0].sign if method == "mean" and len({t.measure for t in tasks}) == 1 else 1


def _standing(
    scores: Floats, questions: int, sign: int, leads: Integers, *, tests_decide: bool
) -> list[Json]:
    """`leads` are from the paired tests. Unless those decide, the bootstrap must agree."""
    values, draws = scores[0], scores[1:]
    enough = questions >= _FEWEST_QUESTIONS
    # A bootstrap of few questions is too sure of itself, by as much as z falls short of t.
    stretch = t95(questions - 1) / Z95 * math.sqrt(questions / (questions - 1)) if enough else 1.0
    if not tests_decide:
        leads = leads * (leads == ranking.leads_in_draws(sign * values, sign * draws, stretch))
    places = ranking.rank_intervals(leads)
    ends = np.quantile(draws, [0.025, 0.975], axis=0)
    ends = np.clip(values + stretch * (ends - values), draws.min(axis=0), draws.max(axis=0)).T
    return [
        {
            "value": rounded(value),
            "ci95": [rounded(end) for end in ends[index]] if enough else None,
            "rank": 1 + int(np.sum(sign * (values - value) > ranking.TIE)),
            "rank_ci95": places[index].tolist() if enough else [1, len(values)],
        }
        for index, value in enumerate(values)
    ]


def _on_one_scale(per_task: Floats, tasks: Sequence[BoardTask]) -> Floats:
    if len({task.measure for task in tasks}) == 1:
        return per_task
    # A rate that may pass 0% or 100%, such as Vicuna's relative score, is taken as it stands.
    scales = [
        RATE if t.measure.rate and math.isinf(span_of(t.measure)) else t.measure for t in tasks
    ]
    for task, scale in zip(tasks, scales, strict=True):
        if math.isinf(span_of(scale)):
            raise UsageError(f"{task.name}: {task.metric} has no range to be averaged with others")
    lows = np.array([scale.low for scale in scales], dtype=float)
    places = (per_task - lows) / np.array([span_of(scale) for scale in scales])
    higher_is_better: Floats = np.where([task.sign < 0 for task in tasks], 1 - places, places)
    return higher_is_better


def stability_of(scores: Floats) -> Json | None:
    """Of a table of models by tasks. `None` with one task."""
    if scores.shape[1] < 2:
        return None

    def moves(movement: stability.Movement) -> Json:
        return {name: rounded(value) for name, value in movement._asdict().items()}

    weak = stability.under_weak_models(scores)
    return {
        "kendalls_w": rounded(stability.kendalls_w(scores)),
        "rescaling": moves(stability.under_rescaling(scores)),
        "weak_models": weak and {"leaders": weak[0], **moves(weak[1])},
    }


def _costs(board: Board, given: Mapping[str, float]) -> dict[str, float]:
    for name, cost in given.items():
        if name not in board.runs:
            raise UsageError(f"--cost: {unknown('model', name, board.runs)}")
        if not 0 <= cost < math.inf:
            raise UsageError(f"--cost {name}: a cost is a number from 0 up")
    if given:  # in the user's own unit, which the rows' column may not share
        return dict(given)
    found = {name: [mean_cost(r.run) for r in runs] for name, runs in board.runs.items()}
    return {name: fmean(costs) for name, costs in found.items() if not np.isnan(costs).any()}


def mean_cost(run: Run) -> float:
    """NaN unless every row states its cost."""
    costs = array("d")
    for sample in run.samples():
        try:
            costs.append(
                float(look_up(sample.metadata, "cost_usd", look_up(sample.metadata, "cost")))
            )
        except (TypeError, ValueError):
            return math.nan
    return fmean(costs)


def _add_costs(models: list[Json], costs: Mapping[str, float], by: str, notes: list[str]) -> None:
    priced = [model for model in models if model["name"] in costs]
    front = ranking.pareto_front(
        np.array([-model[by]["rank"] for model in priced]),
        np.array([costs[model["name"]] for model in priced]),
    )
    for model in models:
        model |= {"cost": None, "pareto": None}
    for model, on_front in zip(priced, front, strict=True):
        model |= {"cost": rounded(costs[model["name"]]), "pareto": bool(on_front)}
    if priced and (others := [model["name"] for model in models if model["cost"] is None]):
        notes.append(f"the cost front leaves out {some(others)}, whose cost is unknown")
