"""Metrics over several samples of one problem, and over groups that count equally."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from judge.stats.intervals import Floats, Integers, mean_metric
from judge.stats.table import ScoreTable
from judge.types import RATE, Measure, Metric

_LARGE_GROUP = 30


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """The chance that k of the samples, drawn without replacement, hold one that passed."""
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)


def mean_pass_at_k(table: ScoreTable, column: str, k: int) -> Metric | None:
    """Over problems, which are the table's clusters. `None` unless each has k scored samples."""
    problems = np.unique(table.clusters, return_inverse=True)[1]
    samples, passed = np.bincount(problems), np.bincount(problems, table.columns[column])
    if samples.min() < k:
        return None
    chances = [pass_at_k(int(n), round(c), k) for n, c in zip(samples, passed, strict=True)]
    return mean_metric(np.array(chances), RATE)


def mean_over_groups(
    table: ScoreTable, column: str, measure: Measure, group: str, shares: dict[str, float]
) -> Metric | None:
    """The mean of the groups' means, each weighted by its share. A share of 0 leaves it out."""
    labels, codes = table.groups[group]
    share = np.array([shares.get(label, 1.0) for label in labels])[codes]
    values = table.columns.get(column, np.full(len(table), np.nan))
    kept = (share > 0) & ~np.isnan(values)
    if not kept.any():
        return None
    weights = share[kept] / np.bincount(codes[kept])[codes[kept]]
    return _macro_average(values[kept], measure, table.clusters[kept], weights, codes[kept])


def mean_over_datasets(datasets: Sequence[Mapping[str, float]], measure: Measure) -> Metric | None:
    """Each dataset holds a value for each question, and counts the same whatever its size."""
    if not datasets or not all(datasets):
        return None
    values = np.array([value for dataset in datasets for value in dataset.values()])
    weights = np.concatenate([np.full(len(dataset), 1 / len(dataset)) for dataset in datasets])
    codes = np.arange(len(datasets)).repeat([len(dataset) for dataset in datasets])
    return _macro_average(values, measure, np.arange(len(values)), weights, codes)


def _macro_average(
    values: Floats, measure: Measure, clusters: Integers, weights: Floats, groups: Integers
) -> Metric:
    """A small group weighs much and may show no spread, so its own interval counts as well."""
    metric = mean_metric(values, measure, clusters, weights / weights.max())
    sizes = np.bincount(groups)
    if metric.ci95 is None or sizes[sizes > 0].min() >= _LARGE_GROUP:
        return metric
    arms = []
    for rows in (groups == code for code in np.flatnonzero(sizes)):
        own = mean_metric(values[rows], measure, clusters[rows])
        if own.ci95 is None:
            return replace(metric, ci95=None)
        arms.append((np.array(own.ci95) - own.value) * weights[rows].sum() / weights.sum())
    below, above = np.linalg.norm(arms, axis=0).tolist()
    low, high = metric.ci95
    return replace(metric, ci95=(min(low, metric.value - below), max(high, metric.value + above)))


def lowest_in_cluster(table: ScoreTable, column: str, *, unless_alone: str) -> Integers:
    """Each cluster's lowest row. One with a value in `unless_alone` stands only if it is alone."""
    spared = ~np.isnan(table.columns.get(unless_alone, np.full(len(table), np.nan)))
    order = np.lexsort((table.columns[column], spared, table.clusters))
    return order[np.unique(table.clusters[order], return_index=True)[1]]


def ratio_of_sums(table: ScoreTable, column: str, size: str, measure: Measure) -> Metric:
    """The mean of a column of ratios, each counting by the `size` that it was divided by."""
    return mean_metric(table.columns[column], measure, table.clusters, table.columns[size])
