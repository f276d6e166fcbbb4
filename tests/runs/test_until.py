import shutil

import pytest

from tests.support.files import read_jsonl, replayable_bytes, rows, write_jsonl
from tests.support.marked import by_marks, marked, marks_in, scored
from tests.support.server import error


@pytest.fixture(autouse=True)
def server(server):
    server.reply = by_marks
    return server


def against_fives(marks):
    return write_jsonl("preds.jsonl", marked(marks, baseline=lambda n: "worth 5 marks"))


def ids_in(folder, name="results.jsonl"):
    return [int(row["id"]) for row in read_jsonl(f"{folder}/{name}")]


def test_a_clear_winner_stops_early_and_replays(cli, server):
    preds = against_fives([9, 9, 9, 9, 1] * 60)
    gate = ("--require", "win_rate.low>50%")
    summary = cli("score", preds, "--until", "decided", "--out", "run", *gate, "--json").json
    until = summary["until"]
    assert (until["verdict"], until["stopped_early"], until["rows_offered"]) == (
        "better",
        True,
        300,
    )
    assert len(server.calls) == 2 * summary["rows"] == 2 * until["rows_judged"] <= 120
    assert ids_in("run") == ids_in("run", "samples.jsonl") == sorted(ids_in("run"))
    assert (
        f"stopped early, on {summary['rows']} of 300 rows: better"
        in cli("replay", "run", "--out", "replayed").out
    )

    cli("score", preds, "--until", "decided", "--out", "run")
    cli("score", preds, "--until", "decided", "--out", "again", "--concurrency", "1")
    assert replayable_bytes("again") == replayable_bytes("run") == replayable_bytes("replayed")
    cli("score", preds, "--until", "decided", "--out", "other", "--seed", "1")
    assert ids_in("other") != ids_in("run")


def test_equal_models_run_to_the_end(cli):
    summary = cli("score", against_fives([9, 1] * 20), "--until", "decided", "--json").json
    assert (summary["rows"], summary["until"]["verdict"]) == (40, "undecided")
    assert not summary["until"]["stopped_early"]


def test_against_an_earlier_run(cli):
    old = scored(cli, "old", marked([9, 7] * 40))
    new = write_jsonl("new.jsonl", marked([2, 3] * 45))
    flags = ("--until", "decided", "--against", old)
    until = cli("score", new, *flags, "--out", "new", "--json").json["until"]
    assert (until["verdict"], until["rows_offered"], until["stopped_early"]) == ("worse", 80, True)
    compared = cli("compare", "new", old, "--json").json
    assert compared["metrics"]["score"]["ci95"] == pytest.approx(until["ci95"])
    assert compared["verdict"] == "worse"
    assert "repeats" in cli("score", new, *flags, "--repeats", "2", status=2).err
    riddles = write_jsonl("riddles.jsonl", marked([1, 2], "riddle"))
    assert "2 ids have different inputs" in cli("score", riddles, *flags, status=2).err
    shutil.rmtree(old)
    cli("replay", "new")


def test_a_width_keeps_a_question_s_turns_together(cli):
    rows = [r | {k: [r[k]] * 2 for k in ("input", "output")} for r in marked([4, 5, 6, 7] * 50)]
    flags = ("--option", "turns=each", "--until", "width=1", "--out", "run", "--json")
    summary = cli("score", write_jsonl("p.jsonl", rows), *flags).json
    low, high = summary["metrics"]["score"]["ci95"]
    assert high - low <= 1 and summary["rows"] == 60
    assert [group["score"]["n"] for group in summary["groups"]["turn"].values()] == [30, 30]
    cli("replay", "run")


def test_an_offline_miss_decides_nothing(cli):
    preds = against_fives([9] * 40)
    cli("score", preds, "--limit", "30")
    flags = ("--until", "decided", "--offline", "--out", "run", "--json")
    assert cli("score", preds, *flags, status=3).json["until"]["verdict"] == "undecided"
    cli("replay", "run")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--until", "soon"], "expected `decided`"),
        (["--until", "decided"], "needs a rival"),
        (["--until", "width=5%"], "not a rate"),
        (["--seed", "1"], "no use without --until"),
    ],
)
def test_refusals_cost_nothing(cli, server, flags, complaint):
    assert complaint in cli("score", write_jsonl("p.jsonl", marked([1])), *flags, status=2).err
    assert not server.calls


def test_arena_hard_s_weighted_score(cli, server):
    def reply(call):
        first, second = marks_in(call)
        lead = ">" * (1 + (abs(first - second) > 2))
        return f"[[A{lead}B]]" if first > second else f"[[B{lead}A]]"

    server.reply = reply
    write_jsonl("question.jsonl", [{"uid": n, "prompt": f"question {n}"} for n in range(80)])
    ours = write_jsonl("ours.jsonl", marked([9, 9, 4] * 26))
    flags = ("--bench", "arena-hard", "--data", ".", "--baseline", "theirs.jsonl")
    write_jsonl("theirs.jsonl", marked([5] * 80))
    summary = cli("score", ours, *flags, "--until", "decided", "--out", "run", "--json").json
    assert (summary["until"]["verdict"], summary["until"]["stopped_early"]) == ("better", True)
    assert summary["until"]["difference"] == pytest.approx(
        summary["metrics"]["score"]["value"] - 0.5
    )
    cli("replay", "run")


CHEAP = ("--cascade", "openai:other@r1")
CLOSE = [9, 1, 9, 1, 9] * 40


def strong_calls(server):
    return sum(call.body["model"] != "other" for call in server.calls)


def test_a_cheap_judge_predicts_the_strong_one_without_calibration(cli, server):
    flags = ("score", against_fives(CLOSE), "--until", "decided", "--seed", "1", "--json")
    assert cli(*flags, *CHEAP, "--dry-run").json["estimate"]["calls"] == 4 * 200
    helped = cli(*flags, *CHEAP, "--out", "run").json
    assert helped["until"]["verdict"] == "better"
    assert helped["until"]["estimate"] == pytest.approx(0.1, abs=0.01)
    assert strong_calls(server) == 2 * helped["rows"]
    alone = cli(*flags).json
    assert helped["rows"] < 0.7 * alone["rows"] and helped["fingerprint"] == alone["fingerprint"]
    assert "byte for byte" in cli("replay", "run").out
    cli(*flags, *CHEAP, "--out", "run")  # the same run, though its manifest has gained scores


def test_a_cheap_judge_that_always_favours_one_side_names_no_winner(cli, server):
    def reply(call):
        if call.body["model"] != "other":
            return by_marks(call)
        return f"Verdict: [[{'B' if marks_in(call)[0] == 5 else 'A'}]]"

    server.reply = reply
    flags = ("--until", "decided", *CHEAP, "--json")
    assert cli("score", against_fives([9, 1] * 30), *flags).json["until"]["verdict"] == "undecided"


def test_it_stops_once_undecided_is_settled_and_earlier_runs_help(cli):
    marks = [9, 1, 9, 1, 1, 9] * 30
    earlier = scored(cli, "earlier", marked(marks, baseline=lambda n: "worth 5 marks"))
    flags = ("--until", "decided", "--earlier", earlier, "--out", "run", "--json")
    until = cli("score", against_fives(marks), *flags).json["until"]
    assert (until["verdict"], until["met"]) == ("undecided", True) and until["rows_judged"] < 90
    shutil.rmtree(earlier)
    cli("replay", "run")


def test_failed_rows_can_keep_a_verdict_open(cli):
    old = scored(cli, "old", marked([7] * 30))
    new = write_jsonl("new.jsonl", marked([9, 8, None, 9, 8] * 6))
    flags = ("--until", "decided", "--against", old, "--allow-failed", "50%", "--json")
    until = cli("score", new, *flags, status=3).json["until"]
    assert (until["verdict"], until["verdict_on_scored_rows"]) == ("undecided", "better")


def test_asking_again_forecasts_all_the_rows_and_not_only_those_kept(cli):
    flags = ("score", against_fives([9, 9, 9, 1] * 30), "--until", "decided", "--json")
    assert (
        cli(*flags, "--retry-failed", "--max-cost", "5", "--price", "1,1").json["until"]
        == (cli(*flags).json["until"])
    )


def test_a_whole_run_replaces_one_that_its_failures_kept_going_for_longer(cli, server):
    refused = error(500, x_should_retry="false")
    lost = iter([refused] * 3)
    server.reply = lambda call: next(lost, "pass")
    flags = ("--rubric", "criterion", "--option", "criterion=ok", "--until", "width=60%")
    command = ("score", write_jsonl("p.jsonl", rows(40)), *flags, "--out", "run", "--json")
    longer, whole = cli(*command, status=3).json, cli(*command).json
    assert longer["scored"] > whole["scored"] == whole["rows"] == len(ids_in("run"))
