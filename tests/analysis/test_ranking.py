import pytest

import judge
from tests.support.marked import by_marks, marked, scored

pytestmark = pytest.mark.usefixtures("server")

MARKS = {"good": [9, 8, 10, 9] * 3, "fair": [5, 6, 4, 6] * 3, "also": [6, 5, 5, 4] * 3}


def runs_of(cli, marks=MARKS, question="question", *flags):
    return [
        scored(cli, name, marked(each, question), *flags, out=f"{name}-{question}")
        for name, each in marks.items()
    ]


def test_close_models_share_a_rank_interval(cli):
    runs = runs_of(cli)
    found = cli("rank", *runs, "--json").json
    good, fair, also = found["models"]
    assert [model["name"] for model in found["models"]] == ["good", "fair", "also"]
    for method in ("mean", "mean_win_rate", "bradley_terry"):
        assert [m[method]["rank_ci95"] for m in (good, fair, also)] == [[1, 1], [2, 3], [2, 3]]
    assert (good["mean"]["value"], fair["mean_win_rate"]["value"]) == (9, 0.25)
    assert fair["mean"]["ci95"] == list(judge.Run(runs[1]).metrics["score"].ci95)
    assert judge.rank_runs(runs) == found


def test_the_cost_front(cli):
    runs = runs_of(cli)
    costs = ["--cost", "good=10", "--cost", "fair=1", "--cost", "also=2"]
    models = cli("rank", *runs, *costs, "--json").json["models"]
    assert [model["pareto"] for model in models] == [True, True, False]
    assert "unknown model 'god'" in cli("rank", *runs, "--cost", "god=1", status=2).err
    priced = scored(cli, "priced", marked(MARKS["fair"], cost_usd=lambda n: n % 2))
    out = cli("rank", runs[0], f"mine={priced}").out
    assert out.splitlines()[4].split()[-2:] == ["0.5", "yes"]
    assert "leaves out good" in out


def test_two_sets_of_questions_are_two_benchmarks(cli):
    reverse = dict(zip(MARKS, ([2] * 12, [3] * 12, [4] * 12), strict=True))
    runs = runs_of(cli) + runs_of(cli, reverse, "riddle")
    found = cli("rank", *runs, "--json").json
    assert [m["mean_win_rate"]["value"] for m in found["models"]] == [0.5] * 3
    assert found["stability"]["kendalls_w"] == 0
    assert found["stability"]["rescaling"]["pairs_reversed"] > 0.5
    assert "Kendall's W" in cli("rank", *runs).out
    assert "also has none like good-riddle" in cli("rank", *runs[:-1], status=2).err


def test_another_protocol_is_refused(cli):
    first = scored(cli, "first", marked([1, 2, 3]))
    second = scored(cli, "second", marked([7, 8, 9]), "--repeats", "2")
    assert "repeats: 1 and 2" in cli("rank", first, second, status=2).err
    models = cli("rank", first, second, "--force", "--json").json["models"]
    assert models[0]["mean"]["rank_ci95"] == [1, 2]  # three questions settle nothing
    assert "at least two" in cli("rank", first, status=2).err


def test_failed_rows_keep_ranks_open(cli):
    new, old = scored(cli, "new", marked([9, 8, None, 9] * 8)), scored(cli, "old", marked([7] * 32))
    first, _ = cli("rank", new, old, "--json").json["models"]
    assert (first["name"], first["mean"]["rank_ci95"]) == ("new", [1, 2])


def test_a_long_run_s_draws_are_made_in_parts_with_the_same_outcome(cli, monkeypatch):
    runs = runs_of(cli)
    whole = judge.rank_runs(runs)
    monkeypatch.setattr("judge.analysis.ranking._COUNTS_AT_ONCE", 1000)
    assert judge.rank_runs(runs) == whole


def test_an_answer_that_both_runs_failed_to_score_parts_them_no_less_than_in_compare(cli, server):
    server.reply = by_marks
    runs = [
        scored(cli, name, marked([mark] * 20 + [None] * 12))
        for name, mark in (("ahead", 7), ("behind", 4))
    ]
    assert cli("compare", *runs, "--json", status=None).json["verdict"] == "better"
    first, _ = cli("rank", *runs, "--json", status=None).json["models"]
    assert first["mean"]["rank_ci95"] == [1, 1]
