"""Simulations with a known truth: each 95% interval must hold it about that often, or more."""

import numpy as np
import pytest

from judge.stats.calibration import Confidences
from judge.stats.contrasts import relative_drop
from judge.stats.extremes import extreme, largest_gap
from judge.stats.intervals import mean_metric
from judge.types import RATE, Measure

TRIALS = 300
ENOUGH = 0.925
"""Two standard errors under 0.95."""


def held(metrics, truth):
    return np.mean([low - 1e-9 <= truth <= high + 1e-9 for low, high in (m.ci95 for m in metrics)])


@pytest.mark.parametrize("rates", [[0.7] * 20, [0.4] + [0.8] * 7, [0.1, 0.5, 0.97]])
@pytest.mark.parametrize("size", [8, 60])
def test_the_worst_group_and_the_gap(rates, size):
    rng = np.random.default_rng(0)
    by_count = [mean_metric((np.arange(size) < k) * 1.0, RATE) for k in range(size + 1)]
    trials = [[by_count[k] for k in rng.binomial(size, rates)] for _ in range(TRIALS)]
    picks = [extreme(groups, RATE, highest=False) for groups in trials]
    assert held([worst for _, worst in picks], min(rates)) >= ENOUGH
    gaps = [largest_gap(groups, RATE) for groups in trials]
    assert held(gaps, max(rates) - min(rates)) >= ENOUGH
    if len(set(rates)) == 1:  # the picked group's own interval misleads
        own = [groups[place] for groups, (place, _) in zip(trials, picks, strict=True)]
        assert held(own, min(rates)) < 0.8
    elif size == 60:  # and a real gap is still found
        assert np.mean([gap.ci95[0] > 0 for gap in gaps]) > 0.9


def test_the_highest_of_unbounded_means():
    rng = np.random.default_rng(1)
    trials = [[mean_metric(x, Measure()) for x in rng.normal(size=(10, 6))] for _ in range(TRIALS)]
    assert held([extreme(groups, Measure(), highest=True)[1] for groups in trials], 0) >= ENOUGH


@pytest.mark.parametrize(
    ("right", "lost", "n"), [(0.7, 0.46, 200), (0.3, 0.05, 40), (0.5, 0.9, 30)]
)
def test_the_relative_drop(right, lost, n):
    rng = np.random.default_rng(2)
    standard = (rng.random((TRIALS, n)) < right) * 1.0
    changed = standard * (rng.random((TRIALS, n)) >= lost)
    assert held(map(relative_drop, standard, changed), lost) >= ENOUGH
    assert relative_drop(np.zeros(n), changed[0]) is None


@pytest.mark.parametrize("error", [0, 0.05, 0.25])
@pytest.mark.parametrize("n", [60, 1500])
def test_the_calibration_error(error, n):
    rng = np.random.default_rng(3)
    stated = rng.uniform(0.25, 1, (TRIALS, n))
    right = (rng.random((TRIALS, n)) < stated - error) * 1.0
    found = [
        Confidences(*row, np.arange(n)).calibration_error()
        for row in zip(stated, right, strict=True)
    ]
    assert held(found, error) >= ENOUGH
    if error == 0.25 and n == 1500:
        assert all(metric.ci95[0] > 0.15 for metric in found)
