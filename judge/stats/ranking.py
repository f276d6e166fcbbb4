"""Ranks, their intervals, Bradley-Terry strengths and the cost front."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from judge.stats.differences import ALPHA, Difference, holm
from judge.stats.intervals import Floats, Integers

TIE = 1e-8

_PRIOR_GAMES = 0.5
_NEWTON_STEPS = 50


def ranks(scores: Floats) -> Floats:
    """1 for the highest. Scores within `TIE` of each other share the mean of their ranks."""
    ordered = np.sort(-scores)
    above = np.searchsorted(ordered, -scores - TIE, side="left")
    through = np.searchsorted(ordered, -scores + TIE, side="right")
    return (above + through + 1) / 2


def beats(first: Floats, second: Floats) -> Floats:
    """1, 0.5 or 0, element by element."""
    gap = first - second
    shares: Floats = 0.5 + 0.5 * np.sign(gap) * (np.abs(gap) > TIE)
    return shares


def mean_win_rate(wins: Floats) -> Floats:
    """From matrices of the share of games that the row's model wins against the column's."""
    rates: Floats = (wins.sum(axis=-1) - 0.5) / (wins.shape[-1] - 1)
    return rates


def bradley_terry(wins: Floats, games: float) -> Floats:
    """Ratings on the Elo scale, with a mean of 1000, from matrices of win shares.

    Each pair is given half a drawn game, so that an unbeaten model has a finite rating.
    """
    size = wins.shape[-1]
    won = ((wins * games + _PRIOR_GAMES / 2) / (games + _PRIOR_GAMES)).sum(axis=-1)
    strength = np.zeros(won.shape)
    for _ in range(_NEWTON_STEPS):
        chance = 1 / (1 + np.exp(strength[..., None, :] - strength[..., :, None]))
        slope = chance * (1 - chance)
        curvature = np.eye(size) * slope.sum(axis=-1)[..., None] - slope + 1 / size
        step = np.linalg.solve(curvature, (won - chance.sum(axis=-1))[..., None])[..., 0]
        strength += step / np.maximum(1, np.abs(step).max(axis=-1, keepdims=True) / 2)
        if np.abs(step).max() < 1e-7:  # Newton's next step would be its square
            break
    centred: Floats = strength - strength.mean(axis=-1, keepdims=True)
    return 1000 + centred * (400 / math.log(10))


def leads_in_draws(scores: Floats, draws: Floats, stretch: float = 1.0) -> Integers:
    """For each model, 1 for those it is shown to be ahead of, and -1 for those it is behind.

    A model's comparisons hold together at 95%, by bootstrap `draws` of the scores. Percentiles of
    resampled ranks would not do: they fail when models are close.
    """
    leads = np.empty((len(scores), len(scores)), dtype=np.int64)
    for model, score in enumerate(scores):
        gaps = scores - score
        errors = draws - draws[:, [model]] - gaps
        spread = np.maximum(errors.std(axis=0), TIE)
        margin = np.quantile(np.abs(errors / spread).max(axis=1), 0.95) * spread * stretch + TIE
        leads[model] = np.where(np.abs(gaps) > margin, -np.sign(gaps), 0)
    return leads


def leads_in_tests(models: int, test: Callable[[int, int], Difference]) -> Integers:
    """The same from a test of each pair, corrected by Holm's method for a model's comparisons."""
    signs, p_values = np.zeros((models, models), dtype=np.int64), np.ones((models, models))
    for first, second in combinations(range(models), 2):
        found = test(first, second)
        signs[first, second], signs[second, first] = np.sign(found.value), -np.sign(found.value)
        p_values[first, second] = p_values[second, first] = found.cautious_p
    for model in range(models):
        others = np.flatnonzero(np.arange(models) != model)
        signs[model, others] *= np.array(holm(p_values[model, others].tolist())) < ALPHA
    return signs


def rank_intervals(leads: Integers) -> Integers:
    """Each model's best and worst plausible rank."""
    return np.column_stack([1 + (leads < 0).sum(axis=1), len(leads) - (leads > 0).sum(axis=1)])


def pareto_front(scores: Floats, costs: Floats) -> NDArray[np.bool_]:
    """Those that nothing matches for less, or beats for the same."""
    as_good = (scores[None] >= scores[:, None]) & (costs[None] <= costs[:, None])
    better = (scores[None] > scores[:, None]) | (costs[None] < costs[:, None])
    return np.asarray(~(as_good & better).any(axis=1))


def kendall_tau(first: Floats, second: Floats) -> float | None:
    """Tau-b between two lists of scores; `None` if either is all ties."""
    a, b = (2 * beats(scores[:, None], scores[None]) - 1 for scores in (first, second))
    scale = math.sqrt(np.abs(a).sum() * np.abs(b).sum())
    return float((a * b).sum() / scale) if scale else None
