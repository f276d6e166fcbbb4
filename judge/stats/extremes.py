"""The lowest or highest of several estimates, with an interval corrected for selection.

The worst of twenty equal groups looks bad by luck. So the end of the interval that luck works
against is made to hold for all of them at once (Bonferroni). The other end needs no allowance.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from judge.stats.intervals import Floats, limits_of, span_of, unseen_share
from judge.types import Measure, Metric

_TAIL = 0.025
_PAIRED_OFF = 200


def extreme(metrics: Sequence[Metric], measure: Measure, *, highest: bool) -> tuple[int, Metric]:
    """Which one it is, and an interval for the true highest or lowest value among them."""
    values = np.array([metric.value for metric in metrics])
    picked = int(values.argmax() if highest else values.argmin())
    low, high = _ends(metrics, measure, 1)
    wide_low, wide_high = _ends(metrics, measure, len(metrics))
    ends = (wide_low.max(), high.max()) if highest else (low.min(), wide_high.min())
    return picked, replace(metrics[picked], stderr=None, ci95=_finite(*ends))


def largest_gap(metrics: Sequence[Metric], measure: Measure) -> Metric:
    """The highest minus the lowest of independent estimates."""
    values = np.array([metric.value for metric in metrics])
    low, high = _ends(metrics, measure, 1)
    wide_low, wide_high = _ends(metrics, measure, len(metrics) * (len(metrics) - 1))

    def bound(upper: Floats, lower: Floats, side: int) -> float:
        """The greatest bound on a difference, each made of two arms as in Newcombe's method."""
        i, j = np.argsort(-upper)[:_PAIRED_OFF, None], np.argsort(lower)[None, :_PAIRED_OFF]
        reach = np.hypot(upper[i] - values[i], values[j] - lower[j])
        return float((values[i] - values[j] + side * reach)[i != j].max())

    span = span_of(measure)
    ends = max(0.0, bound(wide_low, wide_high, -1)), min(span, bound(high, low, 1))
    n = sum(metric.n for metric in metrics)
    return Metric(value=float(np.ptp(values)), stderr=None, ci95=_finite(*ends), n=n)


def _ends(metrics: Sequence[Metric], measure: Measure, among: int) -> tuple[Floats, Floats]:
    """Each interval, stretched until it misses on either side `among` times less often."""
    floor, ceiling = limits_of(measure)
    ends = []
    for metric in metrics:
        value, (low, high) = metric.value, metric.ci95 or (floor, ceiling)
        if among > 1:
            stretch = _quantile(_TAIL / among, metric.n) / _quantile(_TAIL, metric.n)
            unseen = unseen_share(metric.n, _TAIL / among)
            low = value - max(stretch * (value - low), _finite_or_0(unseen * (value - floor)))
            high = value + max(stretch * (high - value), _finite_or_0(unseen * (ceiling - value)))
        ends.append((max(floor, low), min(ceiling, high)))
    lows, highs = np.array(ends).T
    return lows, highs


def _quantile(tail: float, n: int) -> float:
    """Close to Student's t for n observations: only the ratio of two of them is used."""
    z, degrees = NormalDist().inv_cdf(1 - tail), max(2, n - 1)
    return math.sqrt(degrees * math.expm1(z**2 * (degrees - 1.5) / (degrees - 1) ** 2))


def _finite(low: float, high: float) -> tuple[float, float] | None:
    return (float(low), float(high)) if math.isfinite(high - low) else None


def _finite_or_0(value: float) -> float:
    return value if math.isfinite(value) else 0.0
