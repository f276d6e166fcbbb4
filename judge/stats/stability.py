"""The stability and diversity of a leaderboard of models by tasks (Zhang and Hardt, 2024)."""

from typing import NamedTuple

import numpy as np

from judge.stats.intervals import Floats
from judge.stats.ranking import TIE, beats, kendall_tau, mean_win_rate, ranks

_LEAST_WEIGHT = 1 / 99
_STEPS = 1000
_RESTARTS = 20


class Movement(NamedTuple):
    pairs_reversed: float
    """The share of pairs of models that change places: (1 - tau) / 2."""
    largest_rank_change: float


def kendalls_w(scores: Floats) -> float:
    """1 if every task ranks the models alike, 0 if they cancel out. Ties are corrected for."""
    centred = np.column_stack([ranks(task) for task in scores.T]) - (len(scores) + 1) / 2
    most = scores.shape[1] * (centred**2).sum()
    return float((centred.sum(axis=1) ** 2).sum() / most) if most else 1.0


def movement(before: Floats, after: Floats) -> Movement:
    change = float(np.abs(ranks(before) - ranks(after)).max())
    tau = kendall_tau(before, after)
    return Movement((1 - (tau or 0.0)) / 2 if change else 0.0, change)


def under_rescaling(scores: Floats) -> Movement:
    """The most that a search moves the ranking by mean, by changing only the tasks' units."""
    spread = scores.std(axis=0, ddof=1)
    varied = scores[:, spread > TIE]
    if varied.shape[1] < 2:
        return Movement(0.0, 0.0)
    standard = (varied - varied.mean(axis=0)) / spread[spread > TIE]
    before = varied.mean(axis=1)
    lead = np.maximum(ranks(before)[None] - ranks(before)[:, None], 0)
    searched = [_upsetting_weights(standard, pairs) for pairs in (lead, np.sign(lead))]
    return max(movement(before, standard @ weights) for weights in searched)


def _upsetting_weights(standard: Floats, pairs: Floats) -> Floats:
    """Gradient descent on the leads that the better model of each pair still holds."""
    tasks = standard.shape[1]
    logits, last = np.zeros(tasks), np.inf
    total = 1 + tasks * _LEAST_WEIGHT
    for _ in range(_STEPS):
        shares = _softmax(logits)
        score = standard @ (shares + _LEAST_WEIGHT) / total / tasks
        held = pairs * (score[:, None] > score[None])
        pull = held.sum(axis=1) - held.sum(axis=0)
        if (loss := pull @ score) <= TIE:
            break
        slope = pull @ standard / total / tasks
        logits -= shares * (slope - shares @ slope)
        if abs(loss - last) < 1e-5:
            break
        last = loss
    return _softmax(logits) + _LEAST_WEIGHT


def _softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max())
    shares: Floats = powers / powers.sum()
    return shares


def under_weak_models(scores: Floats) -> tuple[int, Movement] | None:
    """The most that a search moves the leaders' order by mean win rate, by adding weaker models.

    The leaders are the top fifth, and at least two. Their number comes back with the movement.
    """
    wins = beats(scores[:, None], scores[None]).mean(axis=2)
    order = np.argsort(-mean_win_rate(wins), kind="stable")
    top, weak = np.split(order, [max(2, len(order) // 5)])
    if not len(weak):
        return None
    before = wins[np.ix_(top, top)].sum(axis=1)
    gains = wins[np.ix_(top, weak)].T
    ahead = 2 * beats(before[:, None], before[None]) - 1

    def upset(after: Floats) -> Floats:
        kept: Floats = (beats(after[..., :, None], after[..., None, :]) * ahead).sum(axis=(-1, -2))
        return -kept

    random, found = np.random.default_rng(0), []
    for _ in range(_RESTARTS):
        added = random.random(len(weak)) < random.random()
        while True:  # add or take away the one model that upsets most, while any does
            after = before + added @ gains
            options = upset(after + np.where(added, -1, 1)[:, None] * gains)
            if options.max() <= upset(after):
                break
            added[options.argmax()] ^= True
        found.append(movement(before, after))
    return len(top), max(found)
