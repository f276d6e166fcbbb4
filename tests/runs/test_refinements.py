"""Labels, panels, cascades and repeats, from the command line to the replay."""

import math
import shutil
from pathlib import Path

import pytest

from judge.runs.options.cascade import is_spot_checked
from tests.support.files import read_jsonl, write_jsonl
from tests.support.marked import by_marks, marked, marks_in, scored
from tests.support.server import SPEC, completion

OTHER = "openai:other@r1"
MARKS = [2 + n * 5 % 7 for n in range(60)]


@pytest.fixture(autouse=True)
def server(server):
    server.reply = by_marks
    return server


def summary_of(cli, rows, *flags, status=0):
    preds = write_jsonl("preds.jsonl", rows)
    summary = cli("score", preds, "--out", "run", "--json", *flags, status=status).json
    assert "byte for byte" in cli("replay", "run").out
    return summary


def test_labels_correct_a_generous_judge(cli, server):
    Path("labels.csv").write_text(
        "ID;Label\n" + "".join(f"{n};{MARKS[n] - 1}\n" for n in range(20))
    )
    plain = scored(cli, "plain", marked(MARKS))
    summary = summary_of(cli, marked(MARKS), "--labels", "labels.csv")
    score, corrected = summary["metrics"]["score"], summary["metrics"]["score_corrected"]
    assert corrected["value"] == pytest.approx(score["value"] - 1)
    assert summary["labels"] == pytest.approx(
        {"given": 20, "used": 20, "worth": 51, "bias": 1}, rel=0.15
    )
    assert len(server.calls) == 60
    Path("labels.csv").unlink()
    cli("replay", "run")
    assert cli("compare", "run", plain, "--json").json["verdict"] == "undecided"


def test_a_sheet_with_its_own_column_names_holds_its_labels(cli):
    rows = [
        {"ticket": f"T{n}", "input": row["input"], "output": row["output"], "rating": 5, "QA": 2}
        for n, row in enumerate(marked(MARKS[:20]))
    ]
    sheet, named = write_jsonl("sheet.jsonl", rows), ("--field", "id=ticket")
    flags = ("--labels", sheet, *named, "--field", "label=QA")
    summary = summary_of(cli, rows, *flags)
    assert summary["metrics"]["score_corrected"]["value"] == pytest.approx(2)
    assert cli("audit", "run", *flags, "--json").json["judges"][0]["labels"]

    usual = write_jsonl("usual.jsonl", [{"id": row["ticket"], "label": 2} for row in rows])
    assert cli("score", sheet, "--labels", usual, *named, "--json").json["labels"]["used"] == 20
    assert "--field id=COLUMN" in cli("score", sheet, "--labels", sheet, status=2).err


def test_a_gate_can_be_on_the_corrected_score(cli):
    labels = write_jsonl("labels.jsonl", [{"id": n, "label": 2} for n in range(12)])
    gates = ("--require", "score>4", "--require", "score_corrected>4")
    summary_of(cli, marked(MARKS[:20]), "--labels", labels, *gates, status=1)


def test_labels_on_the_worst_rows_are_called_out(cli):
    worst = [{"id": n, "label": mark} for n, mark in enumerate(MARKS) if mark < 4]
    summary = summary_of(cli, marked(MARKS), "--labels", write_jsonl("labels.jsonl", worst))
    assert "do not look like a random subset" in summary["notes"][-1]


@pytest.mark.parametrize(
    ("labels", "complaint"),
    [
        ([{"id": 1, "label": 11}], "line 1: the label '11' is not a number from 1 to 10"),
        ([{"id": 1, "label": 1}, {"id": "x", "label": 1}], "line 2: 1 labelled id not among"),
        ([{"id": 1, "mark": 1}], "expected the columns id and label"),
        ([{"id": 1, "label": 1}], "10 questions at the least"),
    ],
)
def test_bad_labels_cost_nothing(cli, server, labels, complaint):
    files = write_jsonl("p.jsonl", marked(MARKS)), "--labels", write_jsonl("l.jsonl", labels)
    assert complaint in cli("score", *files, status=2).err
    assert not server.calls


def test_a_panel_gives_the_mean_and_the_disagreement(cli, server):
    server.reply = lambda call: "[[9]]" if call.body["model"] == "other" else by_marks(call)
    summary = summary_of(cli, marked([3, 9, None]), "--panel", OTHER, status=3)
    metrics = {name: metric["value"] for name, metric in summary["metrics"].items()}
    assert (metrics, summary["failed"]) == ({"score": 7.5, "disagreement": 3}, 1)
    assert {spec: mean["value"] for spec, mean in summary["panel"].items()} == {SPEC: 6, OTHER: 9}
    assert f"judge ({OTHER}, verdict 9)" in cli("show", "run", "0").out
    assert "panel" in cli("compare", "run", scored(cli, "one", marked([3, 9])), status=2).err
    assert "named twice" in cli("score", "preds.jsonl", "--panel", SPEC, status=2).err


def test_repeats_give_their_disagreement(cli, server):
    server.reply = lambda call: f"[[{4 + 3 * (call.seen == 1)}]]"
    metrics = summary_of(cli, marked([1]), "--repeats", "3")["metrics"]
    assert (metrics["score"]["value"], metrics["disagreement"]["value"]) == (5, 2)


def wrong_when_unsure(call):
    """The cheap judge is sure and right, except on close pairs, where it is unsure and wrong."""
    first, second = marks_in(call)
    unsure = call.body["model"] == "other" and abs(first - second) == 1
    said, rival = "AB" if (first > second) != unsure else "BA"
    chance = 0.6 if unsure else 0.99
    top = {said: math.log(chance), rival: math.log(1 - chance)}
    tokens = [("Verdict: [[", {}), (said, top), ("]]", {})]
    return completion(f"Verdict: [[{said}]]", model=call.body["model"], tokens=tokens)


def test_a_cascade_escalates_only_its_doubts(cli, server):
    server.reply = wrong_when_unsure
    rival = {"baseline": lambda n: "worth 5 marks"}
    marks, flags = [9, 1, 9, 6], ("--weighted", "--cascade", OTHER)
    scored(cli, "both", marked(marks * 6, "practice", **rival), "--weighted", "--panel", OTHER)
    server.calls.clear()
    summary = summary_of(cli, marked(marks * 2, **rival), *flags, "--calibration", "both")
    assert summary["metrics"]["escalated"]["value"] == 0.25
    assert summary["counts"]["wins"] == 6
    to_strong = [n % 4 == 3 or is_spot_checked(str(n), 0.2) for n in range(8)]
    assert sum(call.body["model"] != "other" for call in server.calls) == 2 * sum(to_strong)
    assert [len(row["judgments"]) == 4 for row in read_jsonl("run/results.jsonl")] == to_strong

    def refusal(*more):
        return cli("score", "preds.jsonl", *flags, *more, status=2).err

    assert "needs --calibration" in refusal()
    assert "cannot show an agreement of 99.0%" in refusal("--calibration=both", "--agreement=99%")
    assert "temperature" in refusal("--calibration", "both", "--temperature", "1")
    shutil.rmtree("both")
    cli("replay", "run")


def test_a_cascade_refuses_ratings(cli):
    preds = write_jsonl("p.jsonl", marked([1]))
    assert "yes-or-no rubric" in cli("score", preds, "--cascade", OTHER, status=2).err


def test_a_cascade_s_metrics_are_the_strong_judge_s(cli, server):
    def reply(call):  # the cheap judge is sure, and wrong, that a 4 beats a 5
        first, second = (
            9 if m == 4 and call.body["model"] == "other" else m for m in marks_in(call)
        )
        return f"Verdict: [[{'AB'[first < second]}]]"

    server.reply = reply
    rival = {"baseline": lambda n: "worth 5 marks"}
    scored(cli, "both", marked([9, 1] * 12, "practice", **rival), "--panel", OTHER)
    flags = ("--cascade", OTHER, "--calibration", "both")
    summary = summary_of(cli, marked([9, 4] * 40, **rival), *flags)
    low, high = summary["metrics"]["win_rate"]["ci95"]
    assert summary["counts"]["wins"] > 64 and low < 0.5 < high < 0.9
    even = scored(cli, "even", marked([1, 9] * 40, **rival), *flags)
    assert cli("compare", "run", even, "--json").json["verdict"] == "undecided"
    assert "from 1%" in cli("score", "even.jsonl", *flags, "--spot-check", "0", status=2).err
    narrow = cli("score", "even.jsonl", *flags, "--until", "width=60%", "--json").json
    assert narrow["until"]["met"]


def test_labels_count_where_the_judge_failed(cli):
    truth = [8, 7, 9, 8, 2] * 12
    labels = write_jsonl("labels.jsonl", [{"id": n, "label": truth[n]} for n in range(30)])
    flags = ("--labels", labels, "--allow-failed", "20%", "--require", "score_corrected>6.7")
    summary = summary_of(cli, marked([None if mark == 2 else mark for mark in truth]), *flags)
    assert summary["metrics"]["score_corrected"]["value"] == pytest.approx(6.8)
    assert summary["labels"]["used"] == 30


def test_labels_on_the_shortest_answers_are_called_out(cli):
    rows = marked(MARKS, output=lambda n: f"worth {MARKS[n]} marks" + "." * (n % 3 * 50 + n))
    labels = write_jsonl("labels.jsonl", [{"id": n, "label": 5} for n in range(0, 60, 3)])
    assert "their answers have" in summary_of(cli, rows, "--labels", labels)["notes"][0]
