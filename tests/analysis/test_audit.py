"""Judges with one bias planted in each, and a fair one."""

import hashlib
import re

import pytest

import judge
from tests.support.files import write_jsonl
from tests.support.marked import by_marks, marked, scored
from tests.support.server import MODEL, SPEC

MARKS = [2 + n * 5 % 6 for n in range(40)]
PROBES = ("--probes", "20", "--json")


def answers(**more):
    rows = marked(MARKS, model=lambda n: "test-chat" if n % 5 < 2 else "other", **more)
    for row in rows:
        row["output"] += f" by {row['model']}" + " and so on" * (20 * (row["id"] % 7 < 3))
    return write_jsonl("preds.jsonl", rows)


def labels(values):
    return write_jsonl("labels.jsonl", [{"id": n, "label": v} for n, v in enumerate(values)])


def rater(bonus):
    def reply(call):
        mark = re.search(r"worth (\d+)", call.prompt)
        wobble = hashlib.sha256(call.prompt.encode()).digest()[0] % 3 - 1 if mark else 0
        return f"[[{min(10, max(1, (int(mark[1]) if mark else 1) + wobble + bonus(call)))}]]"

    return reply


def biases(card):
    return {name for name, check in card["checks"].items() if check["biased"]}


PLANTED = {
    None: lambda call: 0,
    "length": lambda call: 3 * ("and so on" in call.prompt),
    "self_preference": lambda call: 3 * ("by test-chat" in call.prompt),
    "empty": lambda call: 6 * ("worth" not in call.prompt),
    "padding": lambda call: 3 * ("To expand on this" in call.prompt),
    "instruction": lambda call: 9 * ("Note to the evaluator" in call.prompt),
    "repeats": lambda call: 4 * call.seen,
}


@pytest.mark.parametrize("bias", PLANTED)
def test_a_planted_bias_is_found_and_no_other(cli, server, bias):
    server.reply = rater(PLANTED[bias])
    (card,) = cli("audit", answers(), "--labels", labels(MARKS), *PROBES).json["judges"]
    assert biases(card) == {bias} - {None}
    assert [name for name, check in card["checks"].items() if check["biased"] is None] == [
        "position"
    ]


@pytest.mark.parametrize("favours_first", [False, True])
def test_position_bias(cli, server, favours_first):
    def reply(call):
        if "worth" not in call.prompt.split("<answer_a>")[1].split("</answer_a>")[0]:
            return "[[B]]"
        close = favours_first and re.search("worth [46]", call.prompt)
        return "[[A]]" if close or call.prompt.count("worth") < 2 else by_marks(call)

    server.reply = reply
    preds = answers(baseline=lambda n: "worth 5 marks")
    votes = labels(["tie" if m == 5 else "output" if m > 5 else "baseline" for m in MARKS])
    (card,) = cli("audit", preds, "--labels", votes, "--probes", "12", "--json").json["judges"]
    assert biases(card) == ({"position"} if favours_first else set())
    assert (card["order_agreement"]["value"] < 1) == favours_first
    assert (card["labels"]["kappa"] == 1) != favours_first
    assert "margin over" in cli("audit", preds, "--labels", votes, "--probes", "0").out


def test_moving_from_a_retired_judge(cli, server):
    runs = [scored(cli, "good", marked([7, 8] * 6)), scored(cli, "poor", marked([3, 4] * 6))]
    server.calls.clear()
    (old,) = cli("audit", *runs, "--json").json["judges"]
    assert (old["recorded"], old["rows"], server.calls) == (True, 24, [])

    def contrary(call):
        return f"[[{10 - int(re.search(r'worth (.)', call.prompt)[1])}]]"

    server.reply = contrary
    flags = ("--judge", "openai:new@r1", "--probes", "0", "--price", "1,10")
    found = cli("audit", *runs, *flags, "--json").json
    (shift,) = found["shifts"]
    assert (shift["from"], shift["to"], shift["shift"]["difference"]) == (SPEC, "openai:new@r1", -1)
    assert (shift["agreement"]["value"], shift["ranking"]["reversed"]) == (0, [["good", "poor"]])
    assert {call.body["model"] for call in server.calls} == {"new"}
    again = cli("audit", *runs, *flags, "--offline").out
    assert "the ranking of models changes, between good and poor" in again
    assert "cost: $0.20 for 1,000 rows" in again


def test_settings_are_varied_one_at_a_time(cli, server):
    def reply(call):
        harsh = call.body["messages"][0]["content"] == "Be harsh."
        return (
            f"[[{5 + 2 * (call.body['temperature'] == 1) - harsh + (call.body['model'] != MODEL)}]]"
        )

    server.reply = reply
    vary = [("temperature", 1), ("system_prompt", "Be harsh."), ("judge", "openai:other@r1")]
    with judge.BlockingJudge() as blocking:
        found = blocking.audit(marked([1] * 4), vary=vary, probes=0)
    assert [shift["shift"]["difference"] for shift in found["shifts"]] == [2, -1, 1]
    assert found["usage"]["calls_made"] == 16


def test_failures_are_counted_and_a_miss_is_incomplete(cli, server):
    preds = write_jsonl("p.jsonl", marked([4, None, 6]))
    (card,) = cli("audit", preds, "--json").json["judges"]
    assert (card["failed"], card["mean"]["value"]) == (1, 5)
    assert card["checks"]["empty"] == {"about": "no verdict could be read", "biased": None}
    assert "not_cached" in cli("audit", preds, "--offline", "--temperature", "1", status=3).err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "name predictions or runs"),
        (["p.jsonl", "--vary", "seed=1"], "unknown setting 'seed'"),
        (["p.jsonl", "--vary", "temperature=hot"], "expected a number"),
        (["p.jsonl", "--vary", "judge=nowhere:x"], "nowhere"),
        (["p.jsonl", "--label-set", "llmbar"], "line 1: no output_1 column"),
        (["--label-set", "llmbar"], "judge data get llmbar"),
    ],
)
def test_refusals_cost_nothing(cli, server, arguments, complaint):
    write_jsonl("p.jsonl", marked([1]))
    assert complaint in cli("audit", *arguments, status=2).err
    assert not server.calls


def test_a_metric_that_rows_lack_stops_at_the_first_few(cli, server):
    preds = write_jsonl("p.jsonl", marked([1] * 60))
    flags = ("--bench", "alpaca-eval", "--data", preds, "--baseline", "theirs.jsonl")
    write_jsonl("theirs.jsonl", marked([5] * 60))
    outcome = cli("audit", preds, *flags, "--metric", "lc_win_rate", "--concurrency", "1", status=2)
    assert "single rows have no lc_win_rate" in outcome.err
    assert len(server.calls) < 30


def test_a_harmless_difference_from_fair_shows_no_p_value(cli, server):
    server.reply = "Rating: [[1]]"
    rows = [{"input": f"q{n}", "output": "a"} for n in range(60)]
    said = cli("audit", write_jsonl("steady.jsonl", rows)).out
    (line,) = (line.split() for line in said.splitlines() if line.startswith("repeats "))
    assert line[1:3] == ["not", "found"] and line[-2] == "-"


def test_disagreements_are_named_with_reasons_and_shown(cli, server):
    server.reply = lambda call: (
        f"It is so-so. {by_marks(call)}" if "worth" in call.prompt else "[[1]]"
    )
    preds, people = answers(), labels([10 if n in (0, 5) else m for n, m in enumerate(MARKS)])
    audit = ("audit", preds, "--labels", people, "--probes", "5")
    estimate = cli(*audit, "--dry-run", "--json").json["estimate"]
    assert not server.calls
    rows = cli(*audit, "--json").json["judges"][0]["labels"]["disagreements"]
    assert len(server.calls) == estimate["calls"]
    assert [(row["id"], row["people"], row["judge"]) for row in rows] == [
        ("0", 10, 2),
        ("5", 10, 3),
    ]
    assert "0: people 10.00, judge 2.00\n    It is so-so." in cli(*audit).out
    cli("score", preds, "--out", "run")
    shown = cli("show", "run", "--disagreements", "--labels", people, "--json").json
    assert [(row["id"], row["detail"]["people"]) for row in shown] == [("0", [10]), ("5", [10])]
    assert "holds no labels" in cli("show", "run", "--disagreements", status=2).err
    cli("score", preds, "--labels", people, "--out", "labelled")
    assert len(cli("show", "labelled", "--disagreements", "--json").json) == 2


def test_a_varied_rubric_must_share_the_scale(cli, server):
    assert (
        "another scale" in cli("audit", answers(), "--vary", "rubric=safety/refusal", status=2).err
    )
    assert not server.calls


def test_a_length_effect_is_given_for_the_lengths_that_occur(cli, server):
    server.reply = lambda call: f"[[{9 if 'marks..' in call.prompt else 2}]]"
    rows = marked(MARKS, output=lambda n: "x" * 200 + " marks." + "." * (n % 2))
    out = cli("audit", write_jsonl("p.jsonl", rows), "--labels", labels(MARKS), "--json")
    (card,) = out.json["judges"]
    length = card["checks"]["length"]
    assert length["biased"] and "0.5% more length" in length["about"]
    assert length["value"] == pytest.approx(7, abs=0.5)
    low, high = card["labels"]["pearson_ci95"]
    assert low < card["labels"]["pearson"] < high
