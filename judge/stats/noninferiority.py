"""A lower bound on a mean that never falls when one of the values rises, as a gate needs.

It is Gaffke's bound: a quantile of the mean under random (Dirichlet) weights, after adding one
observation at the lowest value possible. Student's bound is not monotone, since a better row can
raise the spread by more than it raises the mean.
"""

import math
from statistics import NormalDist

import numpy as np

from judge.stats.intervals import Floats, Integers, cluster_sums

TAIL = 0.025

_UNSEEN_WEIGHT = 0.8
"""Of the added observation. A whole one gives Clopper and Pearson's bound, which errs far less
often than its level says, and half of one gives Jeffreys', which can err three times as often."""
_FEWEST_UNBOUNDED = 6


def shows_mean_above(values: Floats, clusters: Integers, floor: float, claim: float) -> bool:
    """Whether the mean is shown to exceed `claim`. No value, seen or unseen, is below `floor`."""
    sizes = cluster_sums(np.ones(len(values)), clusters)
    if math.isinf(floor):
        floor = float(values.min())
        if math.isinf(floor) or len(sizes) < _FEWEST_UNBOUNDED:
            return False
    excess = np.append(cluster_sums(values - claim, clusters), (floor - claim) * sizes.max())
    return _chance_of_negative(excess, np.append(np.ones(len(sizes)), _UNSEEN_WEIGHT)) <= TAIL


def lower_bound(values: Floats, clusters: Integers, floor: float) -> float:
    """The highest claim that `shows_mean_above` accepts."""
    low, high = float(values.min()) if math.isinf(floor) else floor, float(values.mean())
    if math.isinf(low) or not shows_mean_above(values, clusters, floor, low):
        return floor
    for _ in range(24):
        middle = (low + high) / 2
        shown = shows_mean_above(values, clusters, floor, middle)
        low, high = (middle, high) if shown else (low, middle)
    return low


def _slope(t: float, terms: Floats, shapes: Floats) -> float:
    return float(shapes @ (terms / (1 - t * terms)))


def _chance_of_negative(terms: Floats, shapes: Floats) -> float:
    """That the sum of `terms` with gamma weights is negative (Lugannani and Rice's formula)."""
    from scipy.optimize import brentq

    if terms.min() >= 0:
        return 0.0
    if terms @ shapes <= 0.5 * math.sqrt(terms**2 @ shapes):
        return 0.5  # far from any tail, where the formula divides by zero
    terms = terms / -terms.min()
    # No closure: brentq's wrapper is in a cycle, and would hold the arrays until a collection.
    saddle = brentq(_slope, -1 + 1e-15, 0, args=(terms, shapes), xtol=1e-15)
    root = -math.sqrt(2 * shapes @ np.log1p(-saddle * terms))
    scaled = saddle * math.sqrt(shapes @ (terms / (1 - saddle * terms)) ** 2)
    normal = NormalDist()
    return float(normal.cdf(root) + normal.pdf(root) * (1 / root - 1 / scaled))
