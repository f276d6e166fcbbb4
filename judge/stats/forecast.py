"""Forecasts the verdict of a full run from questions that are judged in random order.

A regression on the judged questions predicts the others, from whatever is known of all of them.
Each judged question then gives an unbiased estimate of the full run's mean difference, however bad
the predictions are, and bets on those estimates prove its sign (Ville's inequality). Whether that
mean also clears the full run's margin is decided by a normal approximation, which is not proved.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from judge.stats.confidence_sequence import pooled
from judge.stats.differences import ALPHA, Difference, p_value_of
from judge.stats.intervals import Floats, unseen_share
from judge.stats.t_distribution import t95

_STAKES = np.array([0.1, 0.25, 0.45, 0.7, 0.95])
_SURE = 2.8
"""Standard errors by which the forecast must clear the margin: many, as there are many looks."""
_PRIOR_QUESTIONS = 8
_HALVINGS = 30


class Questions(NamedTuple):
    """What is known of every question before it is judged, in the order of judging."""

    rows: Floats
    rival: Floats
    """What is subtracted from the sum of its rows' scores."""
    predictors: Floats
    """Questions by predictors."""
    slopes: Floats
    """What each predictor is expected to be worth, until the scores show better."""


class Forecast:
    """A row's score lies from `low` to `high`. `others` are rows outside the questions, as the
    sum of their differences and their number."""

    def __init__(
        self, questions: Questions, low: float, high: float, others: tuple[float, int] = (0.0, 0)
    ) -> None:
        self._rows, self._rival, predictors, slopes = questions
        self._low, self._high = low, high
        self._size = self._rows.sum() + others[1]
        self._start = others[0] - self._rival.sum()
        spread = predictors.std(axis=0)
        self._features = (predictors - predictors.mean(axis=0)) / np.maximum(spread, 1e-9)
        self._prior = slopes * spread
        middle = (low + high) / 2
        self._predicted = np.clip(middle + (predictors - middle) @ slopes, low, high) * self._rows
        self._totals = np.empty(0)
        self._bets = np.empty((3, 0))
        """For each judged question: its estimate, and the least and the most it could have been."""

    def add(self, totals: Floats) -> None:
        """The sums of the scores of the next questions."""
        done, count = len(self._totals), len(totals)
        rest, rows = self._predicted[done:], self._rows[done:]

        def from_each_on(fold: np.ufunc, values: Floats) -> Floats:
            folded: Floats = fold.accumulate(values[::-1])[::-1][:count]
            return folded

        known = self._start + self._totals.sum() + totals.cumsum() - totals
        errors = np.array(
            [
                totals - rest[:count],
                from_each_on(np.minimum, self._low * rows - rest),
                from_each_on(np.maximum, self._high * rows - rest),
            ]
        )
        bets = known + from_each_on(np.add, rest) + (len(rest) - np.arange(count)) * errors
        self._bets = np.hstack([self._bets, bets / self._size])
        self._totals = np.append(self._totals, totals)
        self._refit()

    def _refit(self) -> None:
        n = len(self._totals)
        means = self._totals / self._rows[:n]
        features = self._features - self._features[:n].mean(axis=0)
        seen = features[:n]
        ridge = seen.T @ seen + _PRIOR_QUESTIONS * np.eye(len(self._prior))
        slopes = self._prior + np.linalg.solve(ridge, seen.T @ (means - seen @ self._prior))
        fitted = np.clip(means.mean() + features @ slopes, self._low, self._high)
        self._predicted = fitted * self._rows

    @property
    def estimate(self) -> float:
        """Of the full run's mean difference."""
        n = len(self._totals)
        errors = (self._totals - self._predicted[:n]).mean() * (len(self._rows) - n)
        total = self._start + self._totals.sum() + self._predicted[n:].sum() + errors
        return float(total / self._size)

    def settled(self) -> int | None:
        """1, -1 or 0 once the full run is expected to find a gain, a loss or no difference."""
        estimate, margin = self.estimate, self._margin()
        side = 1 if estimate > 0 else -1
        if abs(estimate) > margin + self._error():
            return side if self._p_beyond(0.0, side) < ALPHA else None
        inside = abs(estimate) < margin and all(
            self._p_beyond(-each * margin, each) < ALPHA for each in (1, -1)
        )
        return 0 if inside else None

    def difference(self) -> Difference:
        """Its interval is meant to hold the one that the full run would give."""
        estimate, reach = self.estimate, self._margin() + self._error()
        side, span = 1 if estimate > 0 else -1, self._high - self._low
        low = _edge(lambda claim: self._p_beyond(claim, 1), -span, estimate)
        high = _edge(lambda claim: self._p_beyond(claim, -1), span, estimate)
        return Difference(
            value=estimate,
            ci95=(min(low, estimate - reach), max(high, estimate + reach)),
            p_value=max(self._p_beyond(0.0, side), p_value_of(estimate, reach)),
            n=int(self._rows[: len(self._totals)].sum()),
        )

    def _p_beyond(self, claim: float, side: int) -> float:
        """The two-sided p-value for a full run's mean above (1) or below (-1) the claim."""
        estimates, furthest = self._bets[0], self._bets[1 if side > 0 else 2]
        gains = side * (estimates - claim) / np.maximum(side * (claim - furthest), 1e-12)
        wealth = pooled(np.log1p(np.maximum(gains, -1)[:, None] * _STAKES).sum(axis=0))
        return math.exp(min(0.0, math.log(2) - float(wealth)))

    def _margin(self) -> float:
        """How far from zero the full run's mean must lie for a verdict."""
        n, questions = len(self._totals), len(self._rows)
        rows, gaps = self._rows[:n], self._totals - self._rival[:n]
        spread = math.sqrt(np.sum((gaps - gaps.sum() / rows.sum() * rows) ** 2) / max(1, n - 1))
        largest = max(float(np.abs(gaps / rows).max()), (self._high - self._low) / 2)
        by_spread = t95(max(1, questions - 1)) * spread * math.sqrt(questions) / self._size
        return float(max(by_spread, unseen_share(questions) * largest))

    def _error(self) -> float:
        """How far the full run's mean may lie from the estimate."""
        n, questions = len(self._totals), len(self._rows)
        # One error of half the scale is added, since a few predictions can all be right by chance.
        unseen = (self._high - self._low) / 2 * self._rows.mean()
        squares = np.sum((self._totals - self._predicted[:n]) ** 2) + unseen**2
        variance = squares / max(1, n - 1 - len(self._prior))
        return float(_SURE * math.sqrt(variance * questions * (questions - n) / n) / self._size)


def _edge(p_value: Callable[[float], float], outside: float, inside: float) -> float:
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        outside, inside = (middle, inside) if p_value(middle) < ALPHA else (outside, middle)
    return outside
