"""Confidence sequences: tests and intervals that are valid at any stopping time.

A gambler stakes a fixed share of their wealth on each question's value lying above, or below, a
claimed mean. If the claim is true the game is fair, and by Ville's inequality the wealth of a pool
of such gamblers ever grows twentyfold with a chance of at most 5%.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from judge.stats.differences import ALPHA, Difference, paired_difference
from judge.stats.intervals import Floats, Integers, cluster_sums, span_of
from judge.types import Measure

STAKES = np.array([0.02, 0.04, 0.08, 0.14, 0.22, 0.32, 0.45, 0.6, 0.78, 0.95])

_HALVINGS = 30


def log_gains(excess: Floats, room_below: float, room_above: float) -> Floats:
    """Each gambler's gain on each excess, which lies from `-room_below` to `room_above`."""
    bets = np.concatenate([STAKES / room_below, -STAKES / room_above])
    gains: Floats = np.log1p(excess[..., None] * bets)
    return gains


def pooled(log_wealth: Floats) -> Floats:
    """The logarithm of the gamblers' mean wealth."""
    top = log_wealth.max(axis=-1)
    mean: Floats = top + np.log(np.exp(log_wealth - top[..., None]).mean(axis=-1))
    return mean


class Bets:
    """Values from `low` to `high`, in clusters of which none could weigh over `largest`."""

    def __init__(
        self,
        values: Floats,
        clusters: Integers,
        low: float,
        high: float,
        largest: int,
        weights: Floats | None = None,
    ) -> None:
        weights = np.ones(len(values)) if weights is None else weights
        self._totals = cluster_sums(values * weights, clusters) / largest
        self._sizes = cluster_sums(weights, clusters) / largest
        self._low, self._high = low, high
        self._n = len(values)
        self.mean = math.fsum(values * weights) / math.fsum(weights)

    def p_value(self, claim: float) -> float:
        excess = self._totals - claim * self._sizes
        gains = log_gains(excess, claim - self._low, self._high - claim)
        return math.exp(-max(0.0, float(pooled(gains.sum(axis=0)))))

    def interval(self) -> tuple[float, float]:
        return self._edge(self._low), self._edge(self._high)

    def against(self, claim: float) -> Difference:
        low, high = self.interval()
        return Difference(
            value=self.mean - claim,
            ci95=(low - claim, high - claim),
            p_value=self.p_value(claim),
            n=self._n,
        )

    def _edge(self, outside: float) -> float:
        inside = self.mean
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            if not self._low < middle < self._high:
                break
            if self.p_value(middle) < ALPHA:
                outside = middle
            else:
                inside = middle
        return outside


def any_time_difference(differences: Floats, measure: Measure, clusters: Integers) -> Difference:
    """`paired_difference` for rows that a rule chose by their results. The range must be finite."""
    span, largest = span_of(measure), int(np.bincount(clusters).max())
    found = Bets(differences, clusters, -span, span, largest).against(0.0)
    return replace(found, stderr=paired_difference(differences, measure, clusters).stderr)


FEWEST_FOR_A_WIDTH = 30

_SMALLEST_STEP = 10


def looks(questions: int) -> Iterator[int]:
    """The questions judged at each look. Concurrency has no say, so every machine stops alike."""
    done = 0
    while done < questions:
        done = min(questions, done + max(_SMALLEST_STEP, done // 10))
        yield done


def narrow_enough(ends: tuple[float, float] | None, questions: int, width: float) -> bool:
    """A few questions can look alike by chance, so their interval is not believed."""
    return questions >= FEWEST_FOR_A_WIDTH and ends is not None and ends[1] - ends[0] <= width
