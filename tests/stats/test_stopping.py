import math
from itertools import combinations

import numpy as np
import pytest

from judge.stats.confidence_sequence import Bets, log_gains, looks, narrow_enough, pooled
from judge.stats.intervals import mean_metric
from tests.stats.trials import RATING, assert_nominal, assert_rare, covers, ratings, share
from tests.support.files import read_json, shared


def first_decision(gaps, span=1):
    """The rows judged when the any-time test first decides, and the sign it finds; 0 for none."""
    ends = np.array(list(looks(len(gaps))))
    wealth = pooled(np.add.reduceat(log_gains(gaps, span, span), [0, *ends[:-1]]).cumsum(axis=0))
    stop = next(iter(ends[wealth > math.log(20)]), None)
    return (stop, np.sign(gaps[:stop].mean())) if stop else (len(gaps), 0)


def test_the_simulations_stop_where_the_product_does():
    gaps = np.random.default_rng(0).choice([1.0, -1.0], 400, p=[0.65, 0.35])
    bets = ((n, Bets(gaps[:n], np.arange(n), -1, 1, 1)) for n in looks(400))
    stop, found = next((n, each.against(0)) for n, each in bets if each.p_value(0) < 0.05)
    assert first_decision(gaps) == (stop, 1)
    assert 0 < found.ci95[0] < 0.3 < found.ci95[1]


EQUAL = {
    "wins and losses": lambda r: r.choice([1.0, -1.0], 805),
    "many small gains and rare large losses": lambda r: r.choice([0.1, -0.9], 805, p=[0.9, 0.1]),
}


@pytest.mark.parametrize("name", EQUAL)
def test_equal_models_rarely_stop(name):
    assert_rare(share(f"false stops, {name}", lambda r: first_decision(EQUAL[name](r))[1] != 0))


def test_a_plain_test_at_every_look_would_stop_too_often():
    ends = np.array(list(looks(805)))

    def trial(random):
        sums = EQUAL["wins and losses"](random).cumsum()[ends - 1]
        return (np.abs(sums) > 1.96 * np.sqrt(ends)).any()

    assert share("false stops of a z-test at every look", trial) > 0.2


def test_questions_of_unequal_size_are_weighed_by_their_rows():
    def trial(random):  # three rows that gain 0.3, or one that loses 0.9: even, row for row
        sizes = random.choice([3, 1], 200)
        gaps, clusters = np.where(sizes == 3, 0.3, -0.9).repeat(sizes), np.arange(200).repeat(sizes)
        return Bets(gaps, clusters, -1, 1, 3).p_value(0) < 0.05

    assert_rare(share("false alarms, uneven turns", trial, 300), 300)


def test_an_interval_that_stopped_at_a_width_still_covers():
    def trial(random):
        values, _ = ratings(random, 150)
        for n in looks(150):
            if narrow_enough(ends := mean_metric(values[:n], RATING).ci95, n, 1.5):
                break
        return covers(ends, 6.4)

    assert_nominal(share("stopped at a width of 1.5", trial))


def test_alpaca_eval_pairs_are_decided_on_a_quarter_of_the_rows():
    wins = [
        {row["instruction"]: row["preference"] - 1 for row in read_json(path) if row["preference"]}
        for path in sorted(shared("data/alpaca_eval/results").glob("*/weighted*/annotations.*"))
    ]
    random, stops, wrong = np.random.default_rng(0), [], 0
    for first, second in combinations(wins, 2):
        gaps = np.array([first[asked] - second[asked] for asked in first if asked in second])
        found = np.array([first_decision(random.permutation(gaps)) for _ in range(40)])
        stops.append(found[:, 0])
        wrong += np.sum(found[:, 1] == -np.sign(gaps.mean()))
    print(f"\nmedian rows {np.median(stops)}, by pair {sorted(np.median(stops, axis=1).tolist())}")
    print(f"{wrong} wrong winners in {np.size(stops)}")
    assert len(stops) == 15 and np.median(stops) <= 805 / 4
    assert wrong <= 0.025 * np.size(stops)
