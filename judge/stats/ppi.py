"""Prediction-powered inference: a judge on every row, corrected by trusted labels on a few."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from judge.stats.intervals import Floats, Integers, cluster_sums, limits_of, unseen_share
from judge.stats.t_distribution import Z95, t95
from judge.types import Measure, Metric

FEWEST_LABELS = 10

_MOST_RELIANCE = 2.0
_NOTHING = 1e-24


@dataclass(frozen=True)
class Corrected:
    metric: Metric
    worth: float | None
    """How many labels alone would give an interval as narrow. `None` if they are all alike."""
    reliance: float
    """How much of the judge's score is used: 0 ignores it."""


class _Stratum(NamedTuple):
    value: float
    influence: Floats
    """Each row's part in the error of `value`."""
    reliance: float
    questions: int
    """Those that have a label."""
    unseen: float
    """The share of its rows on which the labels could have missed a judge's error."""


def corrected_mean(
    judged: Floats, labels: Floats, measure: Measure, clusters: Integers
) -> Corrected:
    """The mean that the labels would have on all rows. They are NaN outside a random subset.

    It is the labels' mean, moved by how far the judge finds the labelled rows from typical. The
    slope of labels on scores decides how far to move (PPI++), so a useless judge costs little.
    Rows where `judged` is NaN are estimated apart, from their own labels: some must have one.
    """
    rows, unjudged = len(judged), np.isnan(judged)
    judged = np.nan_to_num(judged)
    parts = [part for part in (~unjudged, unjudged) if part.any()]
    strata = [_stratum(judged[part], labels[part], clusters[part]) for part in parts]
    shares = [float(part.mean()) for part in parts]
    value = math.fsum(share * each.value for share, each in zip(shares, strata, strict=True))
    influence = np.zeros(rows)
    for part, share, each in zip(parts, shares, strata, strict=True):
        influence[part] = share * each.influence + (each.value - value) / rows
    influence = cluster_sums(influence, clusters)
    variance = math.fsum(influence**2)
    shift = Z95**2 * math.fsum(influence**3) / variance / 2 if variance > _NOTHING else 0.0
    quantile = t95(max(strata[0].questions, FEWEST_LABELS) - 2)
    spread = quantile * math.sqrt(variance)
    low, high = limits_of(measure)
    value = min(high, max(low, value))

    def margin(lean: float, end: float) -> float:
        # Labels that all agree with the judge do not show that it never errs.
        if math.isinf(end):
            return lean + math.hypot(lean, spread)
        first, *others = (
            share * each.unseen * abs(end - min(high, max(low, each.value)))
            for share, each in zip(shares, strata, strict=True)
        )
        unseen_rows = unseen_share(len(influence)) * abs(end - value)
        return math.hypot(max(lean + math.hypot(lean, spread), first, unseen_rows), *others)

    below, above = margin(max(0, -shift), low), margin(max(0, shift), high)
    ci95 = (max(low, value - below), min(high, value + above))
    metric = Metric(value=value, stderr=math.sqrt(variance), ci95=ci95, n=rows)
    known = ~np.isnan(labels)
    as_precise = (margin(0, low) + margin(0, high)) / 2 / quantile
    worth = _worth(labels[known], clusters[known], as_precise)
    if worth and as_precise > 1.000001 * math.sqrt(variance):
        worth = max(worth, int(known.sum()))  # labels alone must allow for the unseen as well
    return Corrected(metric, worth and min(worth, rows), strata[0].reliance)


def _stratum(judged: Floats, labels: Floats, clusters: Integers) -> _Stratum:
    known, rows = ~np.isnan(labels), len(judged)
    members = np.unique(clusters[known], return_inverse=True)[1]
    n, k = len(members), int(members.max(initial=-1)) + 1
    if not n:
        return _Stratum(float(judged.mean()), (judged - judged.mean()) / rows, 1.0, 0, 1.0)
    scores, truth = judged[known] - judged[known].mean(), labels[known] - labels[known].mean()
    products, squares = np.bincount(members, scores * truth), np.bincount(members, scores**2)
    # Each question is corrected by the slope of the others, so that the fit cannot flatter itself.
    others = squares.sum() - squares
    slopes = (products.sum() - products) / np.where(others > 1e-12, others, np.inf)
    slopes = np.clip(slopes, 0, _MOST_RELIANCE)[members] if k >= FEWEST_LABELS else np.ones(n)
    reliance = float(slopes.mean())
    value = float(labels[known].mean() + reliance * (judged.mean() - judged[known].mean()))
    errors = truth - slopes * scores
    influence = reliance * (judged - judged.mean()) / rows
    influence[known] += (errors - errors.mean()) / n * math.sqrt(k / max(1, k - 1))
    return _Stratum(value, influence, reliance, k, unseen_share(k) * math.sqrt(1 - n / rows))


def _worth(labels: Floats, clusters: Integers, stderr: float) -> float | None:
    """How many such labels have a mean with this standard error."""
    totals = cluster_sums(labels - labels.mean(), clusters) if len(labels) else labels
    if (k := len(totals)) < 2:
        return None
    variance = math.fsum(totals**2) / len(labels) * k / (k - 1)
    return variance / stderr**2 if min(variance, stderr**2) > _NOTHING else None
