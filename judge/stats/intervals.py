"""A mean with a 95% interval that holds for small, skewed and clustered samples."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from judge.stats.t_distribution import Z95, t95
from judge.types import Measure, Metric

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# With few of one outcome, Wilson's covers some rates only 84% of the time. It is widened to hold
# the exact 93% interval, which no rate falls short of. The exact 95% one is needlessly wide.
_FEW = 100
_EXACT_TAIL = 0.035


def mean_metric(
    values: Floats,
    measure: Measure,
    clusters: Integers | None = None,
    weights: Floats | None = None,
) -> Metric:
    """The mean of `values`. Rows with one number in `clusters` are one observation.

    The interval is a score interval whose variance moves with the mean as the sample's skew says
    (Student's for symmetric data), kept within Wilson's, which holds for the most spread-out data
    that the range allows. It is then widened where needed to allow for a share of rows at either
    end of the range that a sample this small could miss.
    """
    n = len(values)
    weights = np.ones(n) if weights is None else weights
    total = math.fsum(weights)
    mean = math.fsum(values * weights) / total
    residuals = cluster_sums((values - mean) * weights, clusters)
    weights = cluster_sums(weights, clusters)
    k = len(residuals)
    low, high = limits_of(measure)
    if k < 2:
        whole_range = (low, high) if math.isfinite(high - low) else None
        return Metric(value=mean, stderr=None, ci95=whole_range, n=n)

    influence = residuals * (k / total)
    squares = math.fsum(influence**2)
    stderr = math.sqrt(squares / (k - 1) / k)
    shift = Z95**2 * math.fsum(influence**3) / squares / (2 * k) if squares else 0.0
    half = math.hypot(shift, t95(k - 1) * stderr)
    below, above = half - shift, half + shift
    if math.isfinite(span := high - low):
        share = (mean - low) / span
        least, most = wilson(share, total**2 / math.fsum(weights**2))
        below, above = min(below, (share - least) * span), min(above, (most - share) * span)
        count = int(np.count_nonzero(values == high))
        plain = k == n and total == n and count + np.count_nonzero(values == low) == n
        if plain and min(count, n - count) < _FEW:
            least, most = bounds(count, n, _EXACT_TAIL)
            below, above = max(below, (share - least) * span), max(above, (most - share) * span)
    unseen = unseen_share(k)
    below = max(below, unseen * (mean - low) if math.isfinite(low) else 0)
    above = max(above, unseen * (high - mean) if math.isfinite(high) else 0)
    ci95 = (max(low, mean - below), min(high, mean + above))
    return Metric(value=mean, stderr=stderr, ci95=ci95, n=n)


def wilson(share: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval for a proportion."""
    pull = Z95**2 / n
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(max(0.0, pull * share * (1 - share)) + pull**2 / 4) / (1 + pull)
    return centre - half, centre + half


def cluster_sums(values: Floats, clusters: Integers | None) -> Floats:
    """One total for each cluster. Without clusters, each row is its own."""
    if clusters is None:
        return values
    return np.bincount(np.unique(clusters, return_inverse=True)[1], values).astype(np.float64)


def unseen_share(n: int, chance: float = 0.05) -> float:
    """The largest share of rows that a sample of `n` would miss with the given chance."""
    return float(1 - chance ** (1 / n))


def limits_of(measure: Measure) -> tuple[float, float]:
    low, high = measure.low, measure.high
    return -math.inf if low is None else low, math.inf if high is None else high


def span_of(measure: Measure) -> float:
    low, high = limits_of(measure)
    return high - low


@lru_cache(maxsize=4096)
def upper_bound(count: int, n: int, tail: float) -> float:
    """The rate at which `count` or fewer in `n` has the chance `tail`."""
    if count >= n:
        return 1.0
    seen = np.arange(count + 1)
    log_ways = np.concatenate([[0.0], np.cumsum(np.log((n - seen[:-1]) / seen[1:]))])
    low, high = 0.0, 1.0
    for _ in range(40):
        rate = (low + high) / 2
        chance = np.exp(log_ways + seen * math.log(rate) + (n - seen) * math.log1p(-rate)).sum()
        low, high = (rate, high) if chance > tail else (low, rate)
    return high


def bounds(count: int, n: int, tail: float) -> tuple[float, float]:
    if 2 * count > n:  # the sums are over the rarer outcome
        low, high = bounds(n - count, n, tail)
        return 1 - high, 1 - low
    return upper_bound(count - 1, n, 1 - tail) if count else 0.0, upper_bound(count, n, tail)


_BATCHES, _ROUNDS_A_BATCH = 20, 100
_FEWEST_OF_EACH = 30


def bootstrap_mean(
    values: Floats, weights: Floats, measure: Measure, clusters: Integers | None = None
) -> Metric:
    """Rows are drawn whole. It gives a score interval where such draws say too little: if the
    rows are equal or clustered, or add up to few wins or few losses."""
    metric, n = mean_metric(values, measure, clusters, weights), len(values)
    rarer = min(abs(metric.value - end) for end in limits_of(measure)) / span_of(measure)
    if n * rarer < _FEWEST_OF_EACH or not metric.stderr or len(cluster_sums(values, clusters)) < n:
        return metric
    return percentile_bootstrap(values, weights, measure)


def percentile_bootstrap(values: Floats, weights: Floats, measure: Measure) -> Metric:
    """As an official protocol has it, however rare the wins."""
    metric, n = mean_metric(values, measure, weights=weights), len(values)
    if n < _FEWEST_OF_EACH or not metric.stderr:
        return metric
    # Drawing counts of each kind of row takes no longer for more rows, and ignores their order.
    kinds, counts = np.unique(np.column_stack([values, weights]), axis=0, return_counts=True)
    draws = np.random.RandomState(0)  # its stream is frozen, unlike a Generator's
    totals = np.column_stack([kinds[:, 0] * kinds[:, 1], kinds[:, 1]])
    batches = [draws.multinomial(n, counts / n, _ROUNDS_A_BATCH) @ totals for _ in range(_BATCHES)]
    won, played = np.concatenate(batches).T
    means = np.round(won / played, 9)
    low, high = np.quantile(means, [0.025, 0.975])
    return replace(metric, stderr=float(means.std(ddof=1)), ci95=(float(low), float(high)))
