"""Cases in which an interval or a gate once failed. Each is a seeded simulation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judge.analysis.leaderboard import BoardTask
from judge.analysis.power import plan_of, stated_pilot
from judge.analysis.ranking import standings_of
from judge.metrics.length_control import length_controlled
from judge.runs.clusters import ClusterFinder
from judge.stats.agreement import agreement_interval, kappa, pearson, spearman
from judge.stats.differences import despite_missing, paired_difference
from judge.stats.intervals import bootstrap_mean, mean_metric
from judge.stats.noninferiority import lower_bound, shows_mean_above
from judge.stats.power import Noise, pilot_doubt
from judge.stats.ppi import corrected_mean
from judge.stats.sampling import mean_over_groups
from judge.stats.table import ScoreTable
from judge.types import RATE, Sample
from tests.stats.recorded import alpaca_eval_models, three_judges
from tests.stats.trials import RATING, assert_rare, covers, ratings, share, slack

TRIALS = 400
COVERED = 0.95 - slack(0.05, TRIALS)


def test_eight_samples_of_each_of_thirty_prompts():
    finder = ClusterFinder()
    for n in range(240):
        finder.add(Sample(id=str(n), input=[f"prompt {n // 8}"], output=[""]))
    clusters = np.array([int(first) for first in finder.clusters().values()])

    def covered(random):
        return covers(mean_metric(ratings(random, 30, 8)[0], RATING, clusters).ci95, 6.4)

    def alarmed(random):
        gaps = ratings(random, 30, 8)[0] - ratings(random, 30, 8)[0]
        return paired_difference(gaps, RATING, clusters).p_value < 0.05

    assert share("30 prompts of 8 samples", covered, TRIALS) >= COVERED
    assert_rare(share("false alarms on them", alarmed, TRIALS), TRIALS)


def failing_on_the_worst(random, rows):
    """True ratings with a mean of 6.95, and where the judge fails: on a tenth, which deserve 2."""
    failed = random.random(rows) < 0.1
    return np.where(failed, 2.0, random.integers(6, 10, rows)), failed


def test_failures_on_bad_answers_name_no_wrong_winner():
    def verdicts(random):
        (new, failed), old = failing_on_the_worst(random, 400), random.choice([7, 7, 7, 8], 400)
        scored = paired_difference((new - old)[~failed], RATING)
        lowest, highest = (np.where(failed, end, new) - old for end in (1, 10))
        overall = despite_missing(scored, lowest, highest, lambda g: paired_difference(g, RATING))
        return scored.verdict(RATING) == "better", overall.verdict(RATING) == "better"

    assert share("wrong winner, failed rows left out", lambda r: verdicts(r)[0], 100) > 0.9
    assert share("wrong winner, failed rows bounded", lambda r: verdicts(r)[1], 100) == 0


def test_labels_on_failed_rows_correct_the_mean():
    def trial(random):
        truth, failed = failing_on_the_worst(random, 500)
        judged = np.where(failed, np.nan, truth + random.normal(0.5, 0.7, 500))
        labels = np.where(np.arange(500) < 100, truth, np.nan)
        return covers(corrected_mean(judged, labels, RATING, np.arange(500)).metric.ci95, 6.95)

    assert share("100 labels, the judge failing on the worst tenth", trial, TRIALS) >= COVERED


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.integers(-9, 8) | st.integers(-1, 1), min_size=2, max_size=80), st.data())
def test_a_better_row_never_lowers_the_gate_s_bound(gaps, data):
    worse, clusters = np.array(gaps, dtype=float), np.arange(len(gaps)) // 2
    better, row = worse.copy(), data.draw(st.integers(0, len(gaps) - 1))
    better[row] = data.draw(st.integers(gaps[row] + 1, 9))
    assert lower_bound(better, clusters, -9) >= lower_bound(worse, clusters, -9) - 1e-5


def passes(gaps, margin, floor=-9):
    return gaps.min() >= 0 or shows_mean_above(gaps, np.arange(len(gaps)), floor, -margin)


def noise(random, rows):
    return random.choice([-1.0, 0, 1], rows, p=[0.1, 0.8, 0.1])


DROPS = {
    "rare falls from 10 to 1, 100 rows": lambda r: np.where(
        r.random(100) < 0.023, -9, noise(r, 100)
    ),
    "the same, 400 rows": lambda r: np.where(r.random(400) < 0.023, -9, noise(r, 400)),
    "an even drop, 400 rows": lambda r: r.normal(-0.201, 1.5, 400),
}


@pytest.mark.parametrize("name", DROPS)
def test_a_drop_just_past_the_margin_rarely_passes(name):
    passed = share(f"gate passed, {name}", lambda r: passes(DROPS[name](r), 0.2), 1000)
    assert passed <= 0.025 + slack(0.025, 1000)


def test_the_gate_keeps_most_of_student_s_power():
    def by_student(random):
        return paired_difference(random.normal(0, 1.5, 600), RATING).ci95[0] >= -0.2

    ours = share("equal models pass, 600 rows", lambda r: passes(r.normal(0, 1.5, 600), 0.2), 400)
    assert ours >= share("by Student's interval", by_student, 400) - 0.07


def test_many_small_gains_and_no_loss_have_a_small_p_value():
    assert paired_difference(np.repeat([1.0, 0], [27, 53]), RATING).p_value < 1e-7


@pytest.mark.parametrize(("rate", "other"), [(0.95, 0.9), (0.1, 0.2)])
def test_a_plan_from_a_rate_reaches_its_power(rate, other):
    pilot = stated_pilot(sd=None, rate=rate, wrong=0)
    plan = plan_of(pilot, detect=abs(rate - other), budget=None, row_cost=0, power=0.8)

    def trial(random):
        first, second = 1.0 * (random.random((2, plan["best"]["rows"])) < [[rate], [other]])
        return paired_difference(first - second, RATE).p_value < 0.05

    assert share(f"power at {rate:.0%}", trial, TRIALS) >= 0.8 - slack(0.8, TRIALS)


@pytest.mark.parametrize("rows", [10, 30, 100])
def test_a_plan_from_a_pilot_reaches_its_power(rows):
    wins = alpaca_eval_models()[0]
    gaps = (wins[:, None] - wins[None]).reshape(-1, 805)
    gaps = gaps[abs(gaps.mean(axis=1) - 0.085) < 0.065]

    def trial(random):
        pair = gaps[random.integers(len(gaps))]
        pilot = random.choice(pair, rows)
        doubt = pilot_doubt(pilot - pilot.mean(), 1)
        found = Noise(questions=pilot.var(ddof=1), span=1, doubt=doubt)
        planned = random.choice(pair, found.questions_needed(pair.mean(), 1, 0.8))
        return paired_difference(planned, RATE).verdict(RATE) == "better"

    assert 0.8 <= share(f"power from a pilot of {rows}", trial, TRIALS) <= 0.93


def test_labels_that_all_agree_are_worth_what_their_interval_shows():
    truth = 1.0 * (np.random.default_rng(0).random(1000) < 0.6)
    labels = np.where(np.arange(1000) < 20, truth, np.nan)
    found = corrected_mean(truth, labels, RATE, np.arange(1000))
    alone = mean_metric(truth[: round(found.worth)], RATE)
    assert np.ptp(alone.ci95) == pytest.approx(np.ptp(found.metric.ci95), rel=0.15)


def test_a_length_controlled_rate_on_fifty_rows():
    wins, chars, baseline = alpaca_eval_models()

    def rate(model, rows):
        columns = {
            "win_rate": wins[model],
            "output_chars": chars[model],
            "baseline_chars": baseline,
        }
        return length_controlled(ScoreTable(columns, np.arange(805), {}).take(rows), [])

    truths = [rate(model, np.arange(805)).value for model in range(len(wins))]

    def trial(random):
        model = random.integers(len(wins))
        return covers(rate(model, random.permutation(805)[:50]).ci95, truths[model])

    assert share("length-controlled, 50 rows", trial, TRIALS) >= COVERED


def test_a_macro_average_over_groups_of_300_3_and_3():
    codes = np.arange(3).repeat([300, 3, 3])

    def trial(random):
        passed = {"passed": 1.0 * (random.random(306) < 0.8)}
        table = ScoreTable(passed, np.arange(306), {"task": (list("abc"), codes)})
        return covers(mean_over_groups(table, "passed", RATE, "task", {}).ci95, 0.8)

    assert share("a macro average", trial, TRIALS) >= COVERED


def test_arena_hard_with_few_wins():
    shares, battles = np.array([0, 0, 0, 0.25, 0.5, 1.0]), np.array([6.0, 4, 2, 2, 2, 4])
    chances = np.array([0.45, 0.25, 0.18, 0.04, 0.05, 0.03])
    truth = chances @ (shares * battles) / (chances @ battles)

    def trial(random):
        rows = random.choice(6, 50, p=chances)
        return covers(bootstrap_mean(shares[rows], battles[rows], RATE).ci95, truth)

    assert share("Arena-Hard, 50 rows with few wins", trial, TRIALS) >= COVERED


def test_rank_parts_two_models_exactly_when_compare_does():
    random = np.random.default_rng(0)
    for gains, losses in [(4, 0), (6, 0), (7, 0), (9, 2), (14, 4), (16, 4), (30, 10)]:
        gaps = random.permutation(np.repeat([1.0, -1, 0], [gains, losses, 100 - gains - losses]))
        values = np.column_stack([gaps > 0, gaps < 0]) * 1.0
        task = BoardTask(
            name="",
            metric="",
            measure=RATE,
            values=values,
            outcomes=values,
            clusters=np.arange(100),
        )
        ranks = {m: found[0]["rank_ci95"] for m, found in standings_of([task], 200).items()}
        if paired_difference(gaps, RATE).p_value < 0.05:
            assert ranks["mean"] == [1, 1]
        else:
            assert list(ranks.values()) == [[1, 2]] * 3


def two_raters(random, rows, kind):
    if kind == "kappa":
        truth = random.random(rows) < 0.7
        return 1.0 * truth, 1.0 * (truth ^ (random.random(rows) < 0.06))
    truth = ratings(random, rows)[0]
    return truth, np.clip(np.round(truth + random.normal(0.5, 1.5, rows)), 1, 10)


COEFFICIENTS = {
    "kappa": kappa,
    "ordered_kappa": lambda a, b: kappa(a, b, ordered=True),
    "pearson": pearson,
    "spearman": spearman,
}


@pytest.mark.parametrize("kind", COEFFICIENTS)
def test_kappa_and_correlations_on_forty_rows(kind):
    truth = COEFFICIENTS[kind](*two_raters(np.random.default_rng(1), 200_000, kind))

    def trial(random):
        return covers(agreement_interval(kind, *two_raters(random, 40, kind), np.arange(40)), truth)

    assert share(f"{kind}, 40 rows", trial, 200) >= 0.95 - slack(0.05, 200)


@pytest.mark.parametrize("cheap", ["mistral-7b-instruct", "gpt-3.5-turbo"])
@pytest.mark.parametrize(("mean", "longer"), [(0.5, True), (0.7, False)])
def test_a_cascade_covers_the_strong_judge_s_mean(cheap, mean, longer):
    draw = three_judges(mean, cheap, longer=longer)

    def trial(random):
        strong, guess, _ = draw(random, 805)
        unsure = abs(guess - 0.5) < np.quantile(abs(guess - 0.5), 0.24)
        asked = np.where(unsure | (random.random(805) < 0.2), strong, np.nan)
        found = corrected_mean(np.where(unsure, np.nan, guess), asked, RATE, np.arange(805))
        return covers(found.metric.ci95, mean)

    assert share(f"a cascade with {cheap}, at {mean:.0%}", trial, TRIALS) >= COVERED
