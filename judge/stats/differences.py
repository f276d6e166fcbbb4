"""Paired differences: an interval, and the p-value that belongs to it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from judge.jsontext import Json, rounded
from judge.stats.intervals import Floats, Integers, cluster_sums, limits_of, span_of, unseen_share
from judge.stats.t_distribution import Z95, t95
from judge.types import Measure

ALPHA = 0.05
Z_POWER = 0.8416212335729143
"""The normal quantile for a power of 80%."""

_NOISE = 1e-12


@dataclass(frozen=True, kw_only=True)
class Difference:
    value: float
    ci95: tuple[float, float] | None
    p_value: float
    """Two-sided. It is under 0.05 when the interval leaves out zero."""
    n: int
    stderr: float | None = None
    p_unseen: float = 0.0
    """The chance to have missed enough large differences to cancel this one."""

    @property
    def cautious_p(self) -> float:
        """For a test at a level below 0.05, such as one of several that are corrected together."""
        return max(self.p_value, self.p_unseen)

    @property
    def detectable(self) -> float | None:
        """The true difference that a sample like this one finds four times in five."""
        if self.ci95 is None or self.stderr is None:
            return None
        return (self.ci95[1] - self.ci95[0]) / 2 + Z_POWER * self.stderr

    def verdict(self, measure: Measure) -> str:
        if self.p_value >= ALPHA:
            return "undecided"
        return "better" if (self.value < 0) == measure.lower_is_better else "worse"

    def to_json(self) -> Json:
        return {
            "difference": rounded(self.value),
            "ci95": self.ci95 and [rounded(end) for end in self.ci95],
            "p_value": float(f"{self.p_value:.6g}"),
            "n": self.n,
        }


def paired_difference(
    differences: Floats, measure: Measure, clusters: Integers | None = None
) -> Difference:
    """The mean of row-by-row differences in a value whose range is `measure`.

    Student's interval, made longer on the side that the skew points to, and never narrower than
    what a few large differences would add if the sample had missed them.
    """
    from scipy.special import stdtr

    differences = np.where(np.abs(differences) < _NOISE, 0.0, differences)
    n, span = len(differences), span_of(measure)
    mean = math.fsum(differences) / n
    residuals = cluster_sums(differences - mean, clusters)
    k = len(residuals)
    if k < 2:
        whole = (-span, span) if math.isfinite(span) else None
        return Difference(value=mean, ci95=whole, p_value=1.0, n=n)

    influence = residuals * (k / n)
    squares = math.fsum(influence**2)
    stderr = math.sqrt(squares / (k - 1) / k)
    skew = math.fsum(influence**3) / squares / (2 * k) if stderr > _NOISE else 0.0
    largest = float(np.abs(differences).max())
    reach = 0.0 if math.isinf(span) else max(largest, span / 2) if stderr > _NOISE else span

    def margin(side: int) -> float:
        shift = Z95**2 * max(0.0, side * skew)
        unseen = unseen_share(k, ALPHA) * (reach - side * mean) if reach else 0.0
        return max(shift + math.hypot(shift, t95(k - 1) * stderr), unseen)

    # The level at which each part of the margin just reaches zero, solved for in turn.
    size, towards_zero = abs(mean), max(0.0, -skew if mean > 0 else skew)
    variance = stderr**2 + 2 * size * towards_zero * (Z95 / t95(k - 1)) ** 2
    by_spread = 2 * float(stdtr(k - 1, -size / math.sqrt(variance))) if variance else 0.0
    by_unseen = (reach / (reach + size)) ** k if reach else 0.0
    # However large they are, m differences all fall on one side with a chance of 2 in 2**m.
    by_signs = 2.0 ** (1 - int(np.count_nonzero(cluster_sums(differences, clusters))))
    # Differences that may have been missed can deny a verdict. Once ruled out, they say no more.
    veto = by_unseen if by_unseen >= ALPHA else 0.0
    p_value = min(1.0, max(by_spread, veto, by_signs)) if size else 1.0
    low, high = max(-span, mean - margin(-1)), min(span, mean + margin(1))
    if p_value >= ALPHA:
        low, high = min(low, 0.0), max(high, 0.0)
    return Difference(
        value=mean, ci95=(low, high), p_value=p_value, n=n, stderr=stderr, p_unseen=by_unseen
    )


def difference_range(first: Floats, second: Floats, measure: Measure) -> tuple[Floats, Floats]:
    """The least and the most that `first - second` could be, where NaN is any value."""
    (first_low, first_high), (second_low, second_high) = (
        [np.where(np.isnan(values), end, values) for end in limits_of(measure)]
        for values in (first, second)
    )
    return first_low - second_high, first_high - second_low


def despite_missing(
    scored: Difference, lowest: Floats, highest: Floats, test: Callable[[Floats], Difference]
) -> Difference:
    """What holds if each row's difference may lie anywhere from `lowest` to `highest`."""
    if not np.isfinite(highest - lowest).all():
        return replace(scored, ci95=None, p_value=1.0)
    worst, best = test(lowest), test(highest)
    nearest = worst if worst.value > 0 else best if best.value < 0 else None
    p_value = max(scored.p_value, nearest.p_value) if nearest else 1.0
    ends = [end for each in (scored, worst, best) for end in each.ci95 or ()]
    return replace(
        scored,
        ci95=(min(ends), max(ends)) if worst.ci95 and best.ci95 else None,
        p_value=p_value,
        p_unseen=max(scored.p_unseen, nearest.p_unseen if nearest else 0.0),
    )


def p_value_of(value: float, margin: float) -> float:
    """For an estimate whose 95% interval reaches `margin` towards zero, taken to be normal."""
    return math.erfc(Z95 * abs(value) / max(margin, _NOISE) / math.sqrt(2))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false alarm among them is the level they are read at."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, p_values[index] * (len(p_values) - place)))
        adjusted[index] = highest
    return adjusted


def climbs(new: Floats, best: Floats, measure: Measure, clusters: Integers | None = None) -> bool:
    """Whether `judge compare` would call it better. Only then may its score be shown."""
    return paired_difference(new - best, measure, clusters).verdict(measure) == "better"
