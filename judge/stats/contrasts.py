"""Differences, ratios and sums of sizes, each with its interval."""

import math

import numpy as np

from judge.stats.intervals import Floats, mean_metric, unseen_share
from judge.stats.t_distribution import Z95, t95
from judge.types import Measure, Metric


def difference(first: Metric, second: Metric, *, scale: float = 1.0) -> Metric:
    """Of two independent means, with an interval built from their own (Newcombe's method)."""
    value, n = scale * (first.value - second.value), first.n + second.n
    if not first.ci95 or not second.ci95:
        return Metric(value=value, stderr=None, ci95=None, n=n)
    below = math.hypot(first.value - first.ci95[0], second.ci95[1] - second.value)
    above = math.hypot(first.ci95[1] - first.value, second.value - second.ci95[0])
    stderr = None
    if first.stderr is not None and second.stderr is not None:
        stderr = scale * math.hypot(first.stderr, second.stderr)
    return Metric(
        value=value, stderr=stderr, ci95=(value - scale * below, value + scale * above), n=n
    )


def relative_drop(standard: Floats, changed: Floats, *, rising: bool = False) -> Metric | None:
    """1 - mean(changed) / mean(standard), from one pair an item. `rising` turns its sign."""
    base, n = math.fsum(standard) / len(standard), len(standard)
    if base <= 0 or standard.min() < 0 or changed.min() < 0:
        return None
    ratio = math.fsum(changed) / n / base
    # Each item's pull on the ratio: their mean is the ratio, and their spread is its error.
    linear = mean_metric(ratio + (changed - ratio * standard) / base, Measure())
    if linear.ci95 is None:
        return Metric(value=ratio - 1 if rising else 1 - ratio, stderr=None, ci95=None, n=n)
    # Only the items that scored can lose, and a few that would may have been missed.
    unseen = unseen_share(int(np.count_nonzero(standard)), 0.025)
    low = max(0.0, min(linear.ci95[0], ratio * (1 - unseen)))
    high = max(linear.ci95[1], ratio + unseen)
    if rising:
        return Metric(value=ratio - 1, stderr=linear.stderr, ci95=(low - 1, high - 1), n=n)
    return Metric(value=1 - ratio, stderr=linear.stderr, ci95=(1 - high, 1 - low), n=n)


def total_size(gaps: Floats, influence: Floats, n: int, *, most: float = 1.0) -> Metric:
    """The sum of the sizes of `gaps`. `influence` is each cluster's share of each gap's error.

    Noise alone makes such a sum positive, so the interval reaches further down, by what noise
    can add on average.
    """
    value, k = math.fsum(np.abs(gaps)), len(influence)
    if k < 2:
        return Metric(value=value, stderr=None, ci95=(0.0, most), n=n)
    errors = np.sqrt((influence**2).sum(axis=0) * k / (k - 1))
    stderr = math.sqrt(math.fsum((influence @ np.sign(gaps)) ** 2) * k / (k - 1))
    # A gap that is clearly not zero has a known sign, and noise adds nothing to its size.
    noise = math.sqrt(2 / math.pi) * math.fsum(errors[np.abs(gaps) <= 2 * Z95 * errors])
    half = max(t95(k - 1) * stderr, most * unseen_share(k))
    ends = (max(0.0, value - noise - half), min(most, value + half))
    return Metric(value=value, stderr=stderr, ci95=ends, n=n)


def harmonic_mean(first: Metric, second: Metric) -> Metric:
    """The interval adds, in squares, how far each rate's own interval moves the mean.

    Near zero the lower rate hides the other's movement, so the upper end is never below what
    both rates give when they rise together by the same total distance.
    """
    a, b = first.value, second.value
    value = _harmonic(a, b)
    (a_low, a_high), (b_low, b_high) = first.ci95 or (0, 1), second.ci95 or (0, 1)
    below = math.hypot(value - _harmonic(a_low, b), value - _harmonic(a, b_low))
    above = math.hypot(_harmonic(a_high, b) - value, _harmonic(a, b_high) - value)
    both = _harmonic(a + (a_high - a) / math.sqrt(2), b + (b_high - b) / math.sqrt(2))
    stderr = None
    if first.stderr is not None and second.stderr is not None:
        spread = math.hypot(b**2 * first.stderr, a**2 * second.stderr)
        stderr = 2 * spread / (a + b) ** 2 if a + b else 0.0
        # Two skewed rates make a less skewed mean, so neither arm may be as short as theirs.
        below, above = max(below, Z95 * stderr), max(above, Z95 * stderr)
    ci95 = (max(0.0, value - below), min(1.0, max(value + above, both)))
    return Metric(value=value, stderr=stderr, ci95=ci95, n=first.n + second.n)


def _harmonic(a: float, b: float) -> float:
    return 2 * a * b / (a + b) if a + b else 0.0
