import csv

import numpy as np
import pytest

from judge.analysis.leaderboard import BoardTask
from judge.analysis.ranking import standings_of
from judge.stats import ranking, stability
from tests.stats.trials import RATING, covers, share
from tests.support.files import read_json, shared


def test_bradley_terry_recovers_the_strengths():
    ratings = np.array([700.0, 950, 1000, 1350])
    wins = 1 / (1 + 10 ** ((ratings[None] - ratings[:, None]) / 400))
    assert ranking.bradley_terry(wins, 1e9) == pytest.approx(ratings)
    assert np.isfinite(ranking.bradley_terry(np.array([[0.5, 1], [0, 0.5]]), 805)).all()


@pytest.mark.parametrize("gap", [0, 0.2])
def test_rank_intervals_hold_the_true_rank(gap):
    def trial(random):
        values = 5 + random.normal(size=(50, 1)) + random.normal(size=(50, 5)) - gap * np.arange(5)
        task = BoardTask(
            name="",
            metric="",
            measure=RATING,
            values=values,
            outcomes=values,
            clusters=np.arange(50),
        )
        # Of equal models each could have any rank, so the interval must hold them all.
        truths = [(n + 1, n + 1) if gap else (1, 5) for n in range(5)]
        return np.mean(
            [
                all(covers(model["rank_ci95"], rank) for rank in truth)
                for models in standings_of([task], draws=200).values()
                for model, truth in zip(models, truths, strict=True)
            ]
        )

    assert share(f"rank intervals, models {gap} apart", trial, 150) >= 0.93


def test_the_open_llm_leaderboard_s_published_instability():
    with shared("data/benchbench/openllm.tsv").open(encoding="utf-8") as file:
        scores = np.array([row[3:] for row in list(csv.reader(file, delimiter="\t"))[1:]], float)
    published = read_json(shared("data/benchbench/expected.json"))["leaderboards"]["OpenLLM"]
    reversed_pairs, largest = stability.under_rescaling(scores)
    assert 1 - stability.kendalls_w(scores) == pytest.approx(published["diversity"][0], abs=0.005)
    assert [reversed_pairs, largest / 99] == pytest.approx(published["sensitivity"], abs=0.005)


def test_weak_models_can_swap_the_leaders():
    # The first wins two tasks of three narrowly, and loses the third even to the weak.
    scores = np.array([[9, 9, 0], [8, 8, 9], [1, 1, 1], [2, 2, 2]], dtype=float)
    assert stability.under_weak_models(scores) == (2, (1, 1))
    assert stability.under_weak_models(np.arange(12.0).reshape(4, 3)) == (2, (0, 0))
