"""What `--until decided` saves on real judges' scores. TRIAL_FACTOR=17 gives the docs' figures."""

import os
from itertools import combinations

import numpy as np
import pytest

from judge.stats.confidence_sequence import looks
from judge.stats.differences import paired_difference
from judge.stats.forecast import Forecast, Questions
from judge.stats.intervals import mean_metric
from judge.stats.voting import RATING_SPREAD, in_doubt
from judge.types import RATE
from tests.stats.recorded import alpaca_eval_models, relative_lengths, three_judges
from tests.stats.trials import covers, slack
from tests.support.files import read_jsonl, shared

FACTOR = int(os.environ.get("TRIAL_FACTOR", "1"))


def stopped(scores, rivals, predictors, slopes):
    """The forecast when it settles, the share of the rows judged, and its verdict or `None`."""
    questions = Questions(
        np.ones(len(scores)), rivals, np.column_stack(predictors), np.array(slopes)
    )
    forecast, done = Forecast(questions, 0, 1), 0
    for look in list(looks(len(scores)))[:-1]:
        forecast.add(scores[done:look])
        done, verdict = look, forecast.settled()
        if verdict in (0, np.sign(np.mean(scores[:look] - rivals[:look]))):
            return forecast, look / len(scores), verdict
    return forecast, 1.0, None


def against_a_baseline(mean, trials, *, longer=False, cheap=True):
    """The mean share of strong calls, and how often it and a full run name a winner."""
    draw, random, found = three_judges(mean, longer=longer), np.random.default_rng(0), []
    for _ in range(trials * FACTOR):
        strong, guess, lengths = draw(random, 805)
        known = ([guess, lengths], [0.8, 0]) if cheap else ([lengths], [0])
        forecast, calls, verdict = stopped(strong, np.full(805, 0.5), *known)
        full = mean_metric(strong, RATE).ci95
        ends = full if verdict is None else np.add(forecast.difference().ci95, 0.5)
        found.append((calls, not covers(ends, 0.5), not covers(full, 0.5), covers(ends, mean)))
    calls, named, by_full, covered = np.mean(found, axis=0)
    print(
        f"\nwin rate {mean:.1%}, longer {longer}, cheap judge {cheap}: {calls:.1%} of the calls, "
        f"a winner in {named:.1%} (a full run: {by_full:.1%}), covered {covered:.1%}"
    )
    assert covered >= 0.94 - slack(0.06, len(found))  # within a point, as false alarms are
    return calls, named, by_full


@pytest.mark.parametrize("longer", [False, True])
@pytest.mark.parametrize(("gap", "most"), [(0.1, 0.2), (0.2, 0.06)])
def test_a_cheap_judge_saves_strong_calls(gap, most, longer):
    calls, named, by_full = against_a_baseline(0.5 + gap, 40, longer=longer)
    assert calls <= most and named >= by_full - 0.01


def test_lengths_alone_save_less():
    assert against_a_baseline(0.6, 40)[0] < against_a_baseline(0.6, 40, cheap=False)[0] < 0.35


@pytest.mark.parametrize("longer", [False, True])
def test_equal_models_raise_no_more_alarms_than_a_full_run(longer):
    calls, named, by_full = against_a_baseline(0.5, 150, longer=longer)
    assert named <= by_full + 0.01 and calls < 0.9


@pytest.mark.parametrize("earlier", [False, True])
def test_alpaca_eval_pairs_are_decided_on_a_third_of_the_rows(earlier):
    (wins, chars, baseline), random, found = alpaca_eval_models(), np.random.default_rng(0), []
    for pair in random.permutation(list(combinations(range(len(wins)), 2)))[: 100 * FACTOR]:
        (new, old), order = random.permutation(pair), random.permutation(805)
        full = paired_difference(wins[new] - wins[old], RATE)
        known = [wins[old], relative_lengths(chars[new], baseline)]
        known += [np.delete(wins, pair, axis=0).mean(axis=0)] if earlier else []
        predictors, slopes = [each[order] for each in known], [0.3, 0, 0.5][: len(known)]
        _, calls, verdict = stopped(wins[new][order], wins[old][order], predictors, slopes)
        expected = np.sign(full.value) * (full.p_value < 0.05)
        found.append((expected != 0, calls, verdict in (None, expected)))
    decided, calls, same = np.array(found).T
    decided = decided > 0
    print(
        f"\n{len(found)} pairs, earlier runs {earlier}: of the {decided.sum()} that a full run "
        f"decides, {same[decided].mean():.1%} on {calls[decided].mean():.1%} of the rows. Of the "
        f"others, {1 - same[~decided].mean():.1%} got a winner"
    )
    assert same[decided].mean() >= 0.99 and calls[decided].mean() <= 0.33


def picked_rightly(ratings, votes):
    """The first answer is the right one. A tie is shared."""
    means = [sum(own[:count]) / count for own, count in zip(ratings, votes, strict=True)]
    return (means[0] == max(means)) / means.count(max(means))


@pytest.mark.parametrize(("judge", "loss"), [("full_scores", 0.005), ("mini_scores", 0.015)])
def test_votes_go_to_the_answers_in_doubt(judge, loss):
    found = []
    for row in read_jsonl(shared("data/judge_votes/base_both_k8.jsonl.gz")):
        ratings, votes = row[judge], [1] * 4
        if any(None in own for own in ratings):
            continue
        while due := in_doubt(
            [sum(own[:n]) / n for own, n in zip(ratings, votes, strict=True)],
            votes,
            9 * RATING_SPREAD,
        ):
            votes = [count + (index in due) for index, count in enumerate(votes)]
        accuracies = [picked_rightly(ratings, each) for each in (votes, [1] * 4, [8] * 4)]
        found.append((sum(votes) / 4, *accuracies))
    votes, auto, one, eight = np.mean(found, axis=0)
    print(f"\n{judge}: {auto:.1%} for {votes:.2f} votes; one gives {one:.1%}, eight {eight:.1%}")
    assert auto >= eight - loss and votes <= 1.5
