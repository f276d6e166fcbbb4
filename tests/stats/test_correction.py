import numpy as np
import pytest

from judge.stats.intervals import mean_metric
from judge.stats.ppi import corrected_mean
from judge.types import RATE
from tests.stats.trials import RATING, assert_nominal, covers, ratings, share
from tests.support.files import read_jsonl, shared


def generous(random, questions, turns=1):
    truth, clusters = ratings(random, questions, turns)
    return np.clip(truth + 1.5 + random.normal(0, 1.5, len(truth)), 1, 10), truth, RATING, clusters


def lenient(random, rows, false_passes):
    truth = (random.random(rows) < 0.6) * 1.0
    return np.maximum(truth, random.random(rows) < false_passes), truth, RATE, np.arange(rows)


def useless(random, rows):
    return ratings(random, rows)[0], ratings(random, rows)[0], RATING, np.arange(rows)


def corrected(random, labels, judged, truth, measure, clusters):
    known = random.permutation(len(truth)) < labels
    return corrected_mean(judged, np.where(known, truth, np.nan), measure, clusters)


USUAL = {
    "a judge 1.5 too generous, 50 labels on 500 rows": (lambda r: generous(r, 500), 50, 6.4),
    "the same, 60 labels on 150 questions of 2 turns": (lambda r: generous(r, 150, 2), 60, 6.4),
    "a judge that passes 40% of failures, 100 on 500": (lambda r: lenient(r, 500, 0.4), 100, 0.6),
    "a useless judge, 50 on 500": (lambda r: useless(r, 500), 50, 6.4),
}
AWKWARD = {
    "a generous judge, 10 on 200": (lambda r: generous(r, 200), 10, 6.4),
    "a judge that passes 10% of failures, 30 on 1,000": (lambda r: lenient(r, 1000, 0.1), 30, 0.6),
}


def coverage(name, draw, labels, truth):
    return share(name, lambda r: covers(corrected(r, labels, *draw(r)).metric.ci95, truth))


@pytest.mark.parametrize("name", USUAL)
def test_the_corrected_interval_covers_what_people_would_give(name):
    assert_nominal(coverage(name, *USUAL[name]))


@pytest.mark.parametrize("name", AWKWARD)
def test_few_labels_and_rare_mistakes_are_covered(name):
    assert coverage(name, *AWKWARD[name]) >= 0.93


def test_the_judge_alone_does_not_cover():
    def trial(random):
        return covers(mean_metric(generous(random, 500)[0], RATING).ci95, 6.4)

    assert share("the generous judge, uncorrected", trial, 100) == 0


def test_labels_are_worth_more_beside_a_real_judge():
    pairs = read_jsonl(shared("data/three_judges/pairs.jsonl"))
    judged = np.array([pair["p_first"]["gpt-4-turbo"] for pair in pairs])
    truth = np.array([pair["human"] == 1 for pair in pairs]) * 1.0
    random = np.random.default_rng(0)
    found = [corrected(random, 100, judged, truth, RATE, np.arange(500)) for _ in range(1000)]
    claimed = np.mean([each.worth for each in found]) / 100
    # Over the splits the 500 pairs are fixed, so the error of their own mean is added back.
    error = np.mean([(each.metric.value - truth.mean()) ** 2 for each in found]) + truth.var() / 500
    realised = truth.var() / 100 / error
    print(f"\n100 labels are worth {claimed:.2f}x as claimed, {realised:.2f}x by their error")
    assert min(claimed, realised) >= 1.3
