"""How well two raters agree, and what one of them rewards that the other does not."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from judge.stats.cascade_threshold import side
from judge.stats.differences import Difference, paired_difference
from judge.stats.intervals import Floats, Integers
from judge.stats.ranking import ranks
from judge.types import Measure

Coefficient = Literal["kappa", "ordered_kappa", "pearson", "spearman"]

_FEWEST_ROWS = 10
_DRAWS = 1000
_MOST_BLOCKS = 400


def categories(values: Floats, measure: Measure, pass_mark: float | None = None) -> Floats:
    """A share's side of its pass mark or of a half, or a rating's nearest whole number."""
    is_share = (measure.low, measure.high) == (0, 1)
    if is_share and pass_mark:
        return np.where(np.isnan(values), np.nan, values >= pass_mark)
    return (side(values) + 1) / 2 if is_share else np.floor(values + 0.5)


def disagrees(
    score: float, votes: Sequence[float], measure: Measure, pass_mark: float | None = None
) -> bool:
    """Whether most of the people who voted put the row in another category than the judge."""
    said, *voted = categories(np.array([score, *votes]), measure, pass_mark)
    return 2 * voted.count(said) < len(voted)


def kappa(first: Floats, second: Floats, *, ordered: bool = False) -> float | None:
    """Cohen's: 0 is chance and 1 is perfect. `ordered` weighs a miss by its squared size."""
    if ordered:
        seen = np.mean((first - second) ** 2)
        by_chance = first.var() + second.var() + (first.mean() - second.mean()) ** 2
    else:
        seen = np.mean(first != second)
        by_chance = 1 - sum(np.mean(first == c) * np.mean(second == c) for c in np.unique(first))
    return float(1 - seen / by_chance) if by_chance > 1e-12 else None


def pearson(first: Floats, second: Floats) -> float | None:
    varied = len(first) > 2 and min(first.std(), second.std()) > 1e-12
    return float(np.corrcoef(first, second)[0, 1]) if varied else None


def spearman(first: Floats, second: Floats) -> float | None:
    return pearson(ranks(first), ranks(second))


def agreement_interval(
    kind: Coefficient,
    first: Floats,
    second: Floats,
    clusters: Integers,
) -> tuple[float, float] | None:
    """A 95% interval, from random (Dirichlet) weights on the clusters.

    Each end allows for half a row that the sample has missed: one on which the raters differ as
    much as they can, or one on which they agree. So perfect agreement on few rows proves little.
    """
    if kind == "spearman":
        first, second = ranks(first), ranks(second)
    if (k := len(np.unique(clusters))) < 3 or not (np.ptp(first) or np.ptp(second)):
        return None
    if kind in ("pearson", "spearman"):
        if not (np.ptp(first) and np.ptp(second)):
            return None
        first, second = ((each - each.mean()) / each.std() for each in (first, second))
    low, high = min(first.min(), second.min()), max(first.max(), second.max())
    a, b = np.append(first, [low, high, low, high]), np.append(second, [high, low, low, high])
    blocks = np.unique(clusters, return_inverse=True)[1] % _MOST_BLOCKS
    count = min(k, _MOST_BLOCKS)
    blocks = np.append(blocks, count + np.arange(4))
    if kind == "kappa":
        kinds = np.unique(np.append(a, b))
        terms = [a != b, *(a == each for each in kinds), *(b == each for each in kinds)]
    else:
        terms = [a * b, a, b, a**2, b**2]
    sums = np.column_stack([np.bincount(blocks, term) for term in (np.ones(len(a)), *terms)])
    random = np.random.RandomState(0)  # its stream is frozen, unlike a Generator's
    seen = random.standard_exponential((_DRAWS, count)) @ sums[:count]
    unseen = random.standard_gamma(0.25, (_DRAWS, 2))
    ends = []
    for rows, level in ((sums[count : count + 2], 0.025), (sums[count + 2 :], 0.975)):
        totals = seen + unseen @ rows
        ends.append(float(np.quantile(_agreement(kind, totals[:, 1:] / totals[:, :1]), level)))
    return max(-1.0, ends[0]), min(1.0, ends[1])


def _agreement(kind: str, means: Floats) -> Floats:
    """From draws of the means of the terms that `agreement_interval` lists."""
    if kind == "kappa":
        first, second = np.hsplit(means[:, 1:], 2)
        return np.asarray(1 - means[:, 0] / np.maximum(1 - (first * second).sum(axis=1), 1e-12))
    product, a, b, a_squared, b_squared = means.T
    if kind == "ordered_kappa":
        scale = (a_squared + b_squared) / 2 - a * b
    else:
        scale = np.sqrt(np.abs((a_squared - a**2) * (b_squared - b**2)))
    return np.asarray((product - a * b) / np.maximum(scale, 1e-12))


def unearned(
    judged: Floats, deserved: Floats, trait: Floats, clusters: Integers
) -> Difference | None:
    """What the judge gives for one unit of `trait`, beyond what a second opinion gives for it.

    Where the trait goes with real quality, noise in the second opinion inflates the slope at equal
    opinions, and noise in the judge deflates the slope of the gap between them. So both are
    fitted, and the weaker finding is the one returned.
    """
    ones = np.ones(len(judged))
    centred = deserved - deserved.mean()
    at_equal = _slope(judged, trait, np.column_stack([ones, centred, centred**2]), clusters)
    of_gap = _slope(judged - deserved, trait, ones[:, None], clusters)
    if at_equal is None or of_gap is None:
        return None
    if at_equal.value * of_gap.value > 0:
        return max(at_equal, of_gap, key=lambda slope: slope.p_value)
    ends = [*(at_equal.ci95 or ()), *(of_gap.ci95 or ())]
    nearer = min(at_equal.value, of_gap.value, key=abs)
    return Difference(value=nearer, ci95=(min(ends), max(ends)), p_value=1.0, n=len(judged))


def spread_of(trait: Floats) -> float:
    """The range of the middle four fifths, or the whole range if those are all equal."""
    low, high = np.nanquantile(trait, [0.1, 0.9])
    return float(high - low or np.nanmax(trait) - np.nanmin(trait))


def scaled(slope: Difference, step: float, span: float) -> Difference:
    """The gain for a step that the data holds. No gain exceeds the scale, whatever a line says."""

    def gain(value: float) -> float:
        return min(span, max(-span, value * step))

    ci95 = slope.ci95 and (gain(slope.ci95[0]), gain(slope.ci95[1]))
    return replace(slope, value=gain(slope.value), ci95=ci95, stderr=None)


def _slope(values: Floats, trait: Floats, held: Floats, clusters: Integers) -> Difference | None:
    """Least squares with `held` fixed, and errors that allow for clusters and uneven noise."""
    if len(np.unique(clusters)) < _FEWEST_ROWS:
        return None
    both = np.column_stack([values, trait])
    values, trait = np.round(both - held @ np.linalg.lstsq(held, both)[0], 9).T
    if (spread := np.mean(trait**2)) < 1e-12:
        return None
    slope = np.mean(trait * values) / spread
    leverage = np.minimum(trait**2 / spread / len(trait) + held.shape[1] / len(trait), 0.9)
    errors = trait * (values - slope * trait) / (1 - leverage) / spread
    return paired_difference(slope + errors - errors.mean(), Measure(), clusters)
