"""A verdict or a gate holds only if it survives what the rows without a score could have been."""

import pytest

from tests.support.files import write_jsonl
from tests.support.marked import by_marks, marked, scored
from tests.support.server import SPEC, any_verdict, error

ANY = ("--allow-failed", "50%")


@pytest.fixture(autouse=True)
def server(server):
    server.reply = by_marks
    return server


@pytest.mark.parametrize(
    ("requirement", "status"),
    [("score>=6.6", 0), ("score>=7", 3), ("score>=8.2", 3), ("score>8.4", 1), ("score.low>6", 3)],
)
def test_a_requirement_must_hold_at_both_ends(cli, requirement, status):
    preds = write_jsonl("p.jsonl", marked([8] * 16 + [None] * 4))
    outcome = cli("score", preds, *ANY, "--require", requirement, status=status)
    assert "score could be anything from 6.60 to 8.40" in outcome.out
    assert ("with the 4 failed rows" in outcome.err) == (status == 3)


def test_failures_on_the_bad_answers_do_not_make_a_winner(cli):
    topic = {"topic": lambda n: "all"}
    new = scored(cli, "new", marked(([8, 8, 7] * 3 + [None]) * 4, **topic), "--group-by", "topic")
    old = scored(cli, "old", marked([7] * 40))
    found = cli("compare", new, old, "--json", status=3).json
    assert (found["verdict"], found["verdict_on_scored_rows"]) == ("undecided", "better")
    assert found["metrics"]["score"]["missing"]["ci95"][0] < -0.3  # if those rows are worth 1
    assert found["groups"]["topic"]["all"]["score"]["p_adjusted"] == 1
    assert "4 rows without" in cli("compare", new, old, *ANY, "--not-worse", "0.2", status=3).err
    assert cli("compare", old, new, "--json", status=3).json["verdict"] == "undecided"
    far_ahead = scored(cli, "ahead", marked([10] * 39 + [None]))
    assert cli("compare", far_ahead, old, "--json").json["verdict"] == "better"


def test_one_answer_that_failed_in_both_runs_differs_by_nothing(cli):
    run = scored(cli, "run", marked([7, 3, None, 5]))
    cli("compare", run, run, *ANY, "--not-worse", "0")


@pytest.mark.parametrize("turns", [1, 2])
def test_rows_that_generate_never_answered_reach_the_gate(cli, server, turns):
    old = [row | {k: [row[k]] * turns for k in ("input", "output")} for row in marked([7] * 10)]
    write_jsonl("questions.jsonl", [{"id": row["id"], "input": row["input"]} for row in old])
    too_long = error(400, "context_length_exceeded", "maximum context length")
    server.reply = lambda call: too_long if "question 3" in call.prompt else "worth 7 marks"
    cli("generate", "--model", SPEC, "--data", "questions.jsonl", "--out", "new.jsonl", status=3)
    server.reply = by_marks
    summary = cli("score", "new.jsonl", "--out", "new", "--json", status=3).json
    assert (summary["rows"], summary["failures"]["not_generated"]["ids"]) == (10, ["3"])
    cli("compare", "new", scored(cli, "old", old), *ANY, "--not-worse", "0.2", status=3)
    as_rival = cli("score", "old.jsonl", "--baseline", "new.jsonl", "--json", status=3).json
    assert as_rival["failures"]["not_generated"]["ids"] == ["3"]


def test_answers_that_a_file_lacks_do_not_pass_the_gate(cli):
    old, fewer = scored(cli, "old", marked([7] * 20)), scored(cli, "fewer", marked([7] * 12))
    assert "8 rows without" in cli("compare", fewer, old, "--not-worse", "0.2", status=3).err
    cli("compare", old, fewer, "--not-worse", "0.2")
    cli("compare", scored(cli, "cut", marked([7] * 20), "--limit", "12"), old, "--not-worse", "0.2")


def test_one_scorer_s_failure_leaves_another_s_gate_alone(cli, server):
    rows = marked([8] * 10, reference=lambda n: f"gold {n}")

    def reply(call):
        if "Rating: [[" in call.prompt:
            return by_marks(call)
        return "Unsure." if "gold 3" in call.prompt else any_verdict(call)

    server.reply = reply
    flags = ("--rubric", "quality", "--rubric", "correctness")
    run = scored(cli, "run", rows, *flags, "--require", "quality>=8")
    assert cli("compare", run, run, "--not-worse", "0", "--json").json["failed"] == 0


@pytest.mark.parametrize(("labelled", "status"), [(range(20), 0), (range(4, 24), 3)])
def test_a_check_s_labels_stand_in_for_its_failed_rows(cli, server, labelled, status):
    server.reply = lambda call: "Unsure." if "nothing" in call.prompt else "Verdict: [[pass]]"
    preds = write_jsonl("p.jsonl", marked([None] * 4 + [8] * 20))
    labels = write_jsonl("labels.jsonl", [{"id": n, "kind": "yes"} for n in labelled])
    checks = ("--criterion", "kind=It is kind", "--criterion", "brief=It is brief")
    gate = ("--require", "kind_corrected>=90%")
    cli("score", preds, *checks, "--labels", labels, *ANY, *gate, status=status)
