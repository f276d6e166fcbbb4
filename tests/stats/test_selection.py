from itertools import combinations
from statistics import fmean, mode

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.stats.contrasts import harmonic_mean
from judge.stats.intervals import mean_metric
from judge.stats.selection import best_of, majority_of, sizes_up_to
from judge.types import RATE


def test_sizes():
    assert [sizes_up_to(n) for n in (1, 2, 5, 8)] == [[1], [1, 2], [1, 2, 4, 5], [1, 2, 4, 8]]


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=7), st.data())
def test_the_curves_equal_trying_every_subset(samples, data):
    marks, right = zip(*samples, strict=True)
    k = data.draw(st.integers(1, len(samples)))
    subsets = list(combinations(range(len(samples)), k))
    best = fmean(right[max(subset, key=marks.__getitem__)] for subset in subsets)
    assert best_of(marks, right, k) == pytest.approx(best)

    def voted(subset):
        votes = [marks[n] for n in subset if marks[n]]
        return next(n for n in subset if not votes or marks[n] == mode(votes))

    answers = [mark or None for mark in marks]
    assert majority_of(answers, right, k) == pytest.approx(fmean(right[voted(s)] for s in subsets))


def test_drawn_subsets_come_close_to_the_exact_value():
    from scipy.stats import hypergeom

    answers = [1] * 24 + [2] * 16
    exact = hypergeom.sf(4, 40, 24, 9)
    assert majority_of(answers, [a == 1 for a in answers], 9) == pytest.approx(exact, abs=0.04)


def rate(hits, n):
    return mean_metric((np.arange(n) < hits).astype(float), RATE)


@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (0.1, 0.9), (0.05, 0.05), (0.95, 0.9)])
def test_the_harmonic_means_interval_covers(a, b):
    rates = [rate(hits, 30) for hits in range(31)]
    draws = np.random.default_rng(0).binomial(30, [a, b], (1000, 2))
    ends = np.array([harmonic_mean(rates[x], rates[y]).ci95 for x, y in draws])
    truth = 2 * a * b / (a + b)
    assert np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) > 0.92
    assert np.mean(ends[:, 1] - ends[:, 0]) < 0.4
