"""RewardBench 2 in an audit, and published tables in a ranking."""

from pathlib import Path

import pytest

from tests.support.files import write_jsonl
from tests.support.judged import data, expected


@pytest.mark.parametrize(
    ("file", "ratings"),
    [("base_both_k8.jsonl.gz", 1), ("base_both_k8.jsonl.gz", 8), ("base_full_k8_t0.0.jsonl.gz", 3)],
)
def test_recorded_ratings_give_the_published_accuracies(cli, file, ratings):
    flags = ["--label-set", "rewardbench-2", "--option", f"ratings={ratings}", "--json"]
    for card in cli("audit", data("judge_votes", file), *flags).json["judges"]:
        column = f"{card['name'].split()[0]}_scores"
        got, wanted = card["best_of_n"], expected("judge_votes")["files"][file][column]
        wanted = wanted[f"k={ratings}"]
        assert got["accuracy"]["n"] == wanted["n"]
        assert got["accuracy"]["value"] == pytest.approx(wanted["ties_shared"])
        assert got["accuracy_ties_wrong"]["value"] == pytest.approx(wanted["ties_wrong"])
        assert got["mean_of_subsets"] == pytest.approx(wanted["ties_shared_mean_of_subsets"])


def test_a_judge_rates_each_answer_and_ties_are_scored_apart(cli, server):
    prompts = [("1", "Math", "9", "111"), ("1", "Focus", "5", "511")]
    prompts += [("ref:0", "Ties", "9", "1"), ("tied:0", "Ties", "99", "11")]
    rows = [
        {"id": id_, "subset": subset, "prompt": f"{subset} {id_}"}
        | {"chosen": [f"worth={n}" for n in right], "rejected": [f"worth={n}" for n in wrong]}
        for id_, subset, right, wrong in prompts
    ]
    server.reply = lambda call: f"Rating: [[{call.prompt.partition('worth=')[2][0]}]]"
    command = [
        "audit",
        write_jsonl("rb.jsonl", rows),
        "--label-set",
        "rewardbench-2",
        "--probes",
        0,
    ]
    got = cli(*command, "--json").json["judges"][0]["best_of_n"]
    assert got["subsets"] == {"Focus": 0.5, "Math": 1, "Ties": 1.01}
    assert "the right answer is rated highest: 75.0%" in cli(*command).out


def test_a_published_leaderboard_is_ranked(cli):
    wanted = expected("benchbench")["leaderboards"]["OpenLLM"]
    got = cli("rank", data("benchbench", wanted["file"]), "--json").json
    assert (len(got["models"]), len(got["tasks"])) == (wanted["models"], wanted["tasks"])
    assert got["models"][0]["mean"]["value"] == pytest.approx(76.72, abs=0.005)
    assert 1 - got["stability"]["kendalls_w"] == pytest.approx(wanted["diversity"][0], abs=0.005)


def test_a_tables_summaries_gaps_and_faults_are_named(cli):
    table = Path("scores.csv")
    table.write_text("Rank,Model,Average,QA,Code\n1,a,0,90%,10\n2,b,0,60/80,50\n3,c,0,-,99\n")
    printed = cli("rank", table).out
    assert printed.index("\nb ") < printed.index("\na ")
    assert "not taken for tasks: Rank, Average" in printed and "1 model (c)" in printed
    assert cli("rank", table, "--task", "Code", "--json").json["models"][0]["name"] == "c"
    table.write_text(table.read_text().replace("99", "9g"))
    assert "line 4: Code is '9g'" in cli("rank", table, status=2).err


def test_a_row_of_totals_is_not_ranked_as_a_model(cli):
    Path("t.csv").write_text("model,qa,code\na,1,2\nb,3,4\nTotal,4,6\n")
    ranked = cli("rank", "t.csv", "--json").json
    assert [model["name"] for model in ranked["models"]] == ["b", "a"]
    assert "not taken for a model: Total" in ranked["notes"]


def test_a_price_is_not_a_task_and_a_footnote_is_not_a_digit(cli):
    table = Path("t.csv")
    table.write_text("model,qa,per million\na,61,$2.50\nb,70,$9\nc,55,$1\n")
    assert [task["name"] for task in cli("rank", table, "--json").json["tasks"]] == ["qa"]
    table.write_text(table.read_text().replace("70", "70\u00b9"), "utf-8")
    assert "line 3: qa is '70\u00b9'" in cli("rank", table, status=2).err


def test_column_names_that_hold_another_delimiter(cli):
    Path("t.tsv").write_text("model\tharness|arc|25\tharness|gsm|5\na\t1\t2\nb\t3\t4\n")
    tasks = cli("rank", "t.tsv", "--json").json["tasks"]
    assert [task["name"] for task in tasks] == ["harness|arc|25", "harness|gsm|5"]
