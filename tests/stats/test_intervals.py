import numpy as np
import pytest
from scipy import stats

from judge.stats.intervals import mean_metric
from judge.stats.t_distribution import t95
from judge.types import RATE, Measure
from tests.stats.trials import RATING, assert_nominal, covers, ratings, share


def coin(chance, n):
    return lambda random: ((random.random(n) < chance) * 1.0, None), RATE, chance


def drawn(values, chances, n):
    return lambda r: (r.choice(values, n, p=chances) * 1.0, None), RATING, np.dot(values, chances)


def uneven_turns(random):
    values, clusters = ratings(random, 60, 5)
    kept = np.tile(np.arange(5), 60) <= random.integers(5, size=60).repeat(5)
    return values[kept], clusters[kept]


USUAL = {
    "ratings, 30 rows": (lambda r: ratings(r, 30), RATING, 6.4),
    "ratings, 200 rows": (lambda r: ratings(r, 200), RATING, 6.4),
    "80 questions of 2 turns": (lambda r: ratings(r, 80, 2), RATING, 6.4),
    "60 questions of 1 to 5 turns": (uneven_turns, RATING, 6.4),
    "a rate of 70%, 100 rows": coin(0.7, 100),
    "weighted wins of 10%, 200 rows": (lambda r: (r.beta(0.1, 0.9, 200), None), RATE, 0.1),
}
AWKWARD = {
    "ratings, 3 rows": (lambda r: ratings(r, 3), RATING, 6.4),
    "ratings, 5 rows": (lambda r: ratings(r, 5), RATING, 6.4),
    "ratings, 10 rows": (lambda r: ratings(r, 10), RATING, 6.4),
    "5 questions of 2 turns": (lambda r: ratings(r, 5, 2), RATING, 6.4),
    "a rate of 2%, 50 rows": coin(0.02, 50),
    "a rate of 95%, 10 rows": coin(0.95, 10),
    "9s and 10s with 4% of 1s, 30 rows": drawn([1, 9, 10], [0.04, 0.36, 0.6], 30),
    "nearly always all 10s, 20 rows": drawn([1, 10], [0.01, 0.99], 20),
}


def coverage(name, draw, measure, truth):
    def trial(random):
        values, clusters = draw(random)
        return covers(mean_metric(values, measure, clusters).ci95, truth)

    return share(name, trial)


@pytest.mark.parametrize("name", USUAL)
def test_usual_samples_are_covered_95_times_in_100(name):
    assert_nominal(coverage(name, *USUAL[name]))


@pytest.mark.parametrize("name", AWKWARD)
def test_tiny_skewed_and_all_equal_samples_are_covered(name):
    assert coverage(name, *AWKWARD[name]) >= 0.93


@pytest.mark.parametrize("n", [1, 3, 10, 30, 100, 300])
def test_no_rate_is_covered_under_93_percent(n):
    rates, counts = np.linspace(0.001, 0.999, 500), np.arange(n + 1)[:, None]
    ends = np.array([mean_metric((np.arange(n) < c) * 1.0, RATE).ci95 for c in counts])
    covered = (ends[:, :1] <= rates) & (rates <= ends[:, 1:])
    assert (stats.binom.pmf(counts, n, rates) * covered).sum(axis=0).min() >= 0.93


def test_turns_taken_as_independent_would_not_be_covered():
    def draw(random):
        return ratings(random, 80, 2)[0], None

    assert coverage("2 turns taken as independent", draw, RATING, 6.4) < 0.9


def test_symmetric_data_gets_student_s_interval():
    values = np.array([1.0, 2, 4, 6, 7])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_metric(values, Measure()).ci95 == pytest.approx(expected)


@pytest.mark.parametrize("degrees", [1, 2, 3, 10, 200, 201, 5000])
def test_the_t_quantile(degrees):
    assert t95(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), abs=1e-7)
