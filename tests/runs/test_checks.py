"""Many checks, one run, one gate."""

import json
import time
from contextlib import closing
from pathlib import Path

import pytest

from judge import BlockingJudge, Run
from judge.runs.one_check import one_check
from judge.service.labelling import Labelling
from tests.support.batch_server import BatchServer
from tests.support.files import read_jsonl, rows, write_jsonl

FILE = """
require = ["passed>=50%"]

[checks.tone]
criterion = "The reply is polite"
[checks.helpful]
rubric = "quality"
at_least = 6
weight = 3
[checks.no_secret]
not_regex = "(?i)password"
[checks.refund]
contains = "30 days"
when = {topic = "refund"}
"""
ROWS = [
    {"id": "a", "input": "q", "output": "Please: 30 days.", "topic": ["refund", "policy"]},
    {"id": "b", "input": "q", "output": "Please send your PASSWORD.", "topic": "login"},
    {"id": "c", "input": "q", "output": "No.", "topic": "Refund."},
    {"id": "d", "input": "q", "output": "Please try again.", "topic": "login"},
]


def by_manners(call):
    polite = "Please" in call.prompt
    if "Rating" in call.prompt:
        return f"Rating: [[{8 if polite else 2}]]"
    return f"Verdict: {'pass' if polite else 'fail'}"


@pytest.fixture
def score(cli, server):
    server.reply = by_manners
    write_jsonl("p.jsonl", ROWS)
    Path("checks.toml").write_text(FILE)
    return lambda *flags, status=0: cli("score", "p.jsonl", "--json", *flags, status=status)


def values(summary):
    return {name: (m["value"], m["n"]) for name, m in summary["metrics"].items()}


def test_a_file_gives_a_metric_for_each_check_and_one_gate(cli, score, server):
    assert score("--checks", "checks.toml", "--dry-run").json["estimate"]["calls"] == 8
    assert values(score("--checks", "checks.toml", "--out", "run").json) == {
        "passed": (0.5, 4),
        "weighted_score": (pytest.approx((1 + 4 / 5 + 1 / 6 + 1) / 4), 4),
        "tone": (0.75, 4),
        "helpful": (6.5, 4),
        "helpful/passed": (0.75, 4),
        "no_secret": (0.75, 4),
        "refund": (0.5, 2),
    }
    cli("replay", "run")
    cli("report", "run", "--out", "report.html")
    assert "passed" in cli("compare", "run", "run", "--json").json["metrics"]
    Path("checks.toml").write_text(FILE.replace("50%", "51%"))
    assert "passed>=51% is not met" in score("--checks", "checks.toml", status=1).err


def test_a_check_without_a_verdict_keeps_its_row_out_of_passed(score, server):
    server.reply = lambda call: "Hm." if "No." in call.prompt else by_manners(call)
    summary = score("--checks", "checks.toml", status=3).json
    assert summary["failed"] == 1
    assert [values(summary)[name][1] for name in ("passed", "tone", "no_secret")] == [3, 3, 4]


def test_one_criterion_keeps_its_keys_and_several_share_a_prefix(score, server):
    score("--rubric", "criterion", "--option", "criterion=It is polite")
    assert values(score("--criterion", "tone=It is polite", "--offline").json)["tone"] == (0.75, 4)
    server.calls.clear()
    score("--criterion", "a=It is kind", "--criterion", "b=It is brief")
    assert len(server.calls) == 8
    starts = {call.prompt.partition("Criterion: ")[0] for call in server.calls}
    assert len(starts) == 4 and all("</answer>" in start for start in starts)


def test_a_batch_holds_every_judged_check(cli, monkeypatch, quick_retries):
    monkeypatch.setattr("judge.calls.batch_runner.FIRST_POLL", 0.01)
    write_jsonl("p.jsonl", ROWS)
    Path("c.toml").write_text(FILE)
    with closing(BatchServer()) as provider:
        provider.reply = by_manners
        judge = ("--judge", "openai:gpt-4o-2024-08-06@r1", "--base-url", provider.url)
        summary = cli("score", "p.jsonl", "--checks=c.toml", *judge, "--batch", "--json").json
    assert values(summary)["passed"] == (0.5, 4) and summary["usage"]["calls_made"] == 8


def test_a_check_may_have_its_own_judge(server):
    checks = {"a": "It is kind", "b": {"rubric": "quality", "judge": "openai:other@r1"}}
    with BlockingJudge() as judge:
        run = judge.score(rows(2), checks=checks)
    asked = {(call.body["model"] == "other", "Rating" in call.prompt) for call in server.calls}
    assert asked == {(True, True), (False, False)}
    assert "b has no pass mark" in run.summary["notes"][-1]


def test_labels_audit_and_show_work_for_each_check(cli, server):
    server.reply = by_manners
    polite = [n % 2 == 0 for n in range(24)]
    texts = ["Please wait." if each else "Wait." for each in polite]
    write_jsonl("p.jsonl", [{"id": n, "input": f"q{n}", "output": t} for n, t in enumerate(texts)])
    Path("c.toml").write_text(FILE.partition("[checks.refund]")[0])
    lines = [
        f"{n},{'pass' if each else 'fail'},{4 if each else 2}" for n, each in enumerate(polite)
    ]
    Path("people.csv").write_text("\n".join(["id,tone,helpful", *lines]))
    run = cli("score", "p.jsonl", "--checks=c.toml", "--labels=people.csv", "--out=run", "--json")
    found = values(run.json)
    assert found["tone_corrected"][0] == pytest.approx(0.5)
    assert found["helpful_corrected"][0] == pytest.approx(3) and found["helpful"][0] == 5
    cli("replay", "run")

    def audit(*flags):
        return cli("audit", "run", "--json", *flags).json

    assert audit("--metric", "tone") == audit("--labels", "people.csv") == audit()
    assert audit("--metric", "helpful")["judges"] != audit()["judges"]
    assert not cli("show", "run", "--disagreements", "--metric", "tone", "--json").json
    assert len(cli("show", "run", "--disagreements", "--metric", "helpful", "--json").json) == 12
    for given in ((), ("--labels", "people.csv")):
        assert cli("show", "run", "--disagreements", *given).out.count("people on helpful") == 12

    write_jsonl("whole.jsonl", [{"id": n, "label": "fail"} for n in range(24)])
    whole = cli("score", "p.jsonl", "--checks=c.toml", "--labels=whole.jsonl", "--json").json
    assert values(whole)["passed_corrected"][0] == pytest.approx(0)


def test_labels_made_for_one_check_count_for_that_check(cli, server):
    write_jsonl("p.jsonl", rows(12))
    flags = ("score", "p.jsonl", "--criterion=a=It is kind", "--criterion=b=It is brief", "--json")
    cli(*flags, "--out", "run")
    labelling = Labelling(one_check(Run("run"), "b")[0], Path("b.jsonl"), questions=12, seed=0)
    for place in range(12):
        labelling.label(place, 1)
    found = values(cli(*flags, "--labels", "b.jsonl").json)
    assert [name for name in found if "corrected" in name] == ["b_corrected"]
    assert found["b_corrected"][0] == pytest.approx(1)


def test_show_names_the_check_and_its_reason_and_prints_the_context(cli, score):
    write_jsonl("p.jsonl", [row | {"context": "the policy page"} for row in ROWS])
    score("--checks", "checks.toml", "--out", "run")
    shown = cli("show", "run", "--metric", "no_secret", "--worst", "1").out
    assert shown.startswith("== b:") and "no_secret:\n    matches (?i)password" in shown
    assert "the policy page" in shown and "judge (tone, verdict pass)" in shown


def test_until_stops_on_passed(cli, server):
    write_jsonl("p.jsonl", rows(400))
    Path("c.toml").write_text('[checks.a]\ncontains = "answer"\n[checks.b]\nmax_words = 5')
    flags = ("--checks=c.toml", "--until=width=20%", "--out=run", "--json")
    assert cli("score", "p.jsonl", *flags).json["rows"] < 400
    cli("replay", "run")


SCHEMA = {
    "properties": {"n": {"type": "integer"}, "code": {"pattern": "^[A-Z]+$"}},
    "patternProperties": {"^x-": {"type": "string"}},
    "additionalProperties": False,
}


@pytest.mark.parametrize(
    ("check", "passing", "failing"),
    [
        ({"equals": "café"}, [" cafe\u0301\n"], ["Café", "a café"]),
        ({"equals": ["yes", 42], "ignore_case": True}, ["YES", "42"], ["no"]),
        ({"not_equals": ""}, ["a"], [" "]),
        ({"contains": ["a", "b"]}, ["ba"], ["a", "AB"]),
        ({"contains_any": ["a", "b"]}, ["b"], ["c"]),
        ({"not_contains": ["a", "b"]}, ["c"], ["cb"]),
        ({"regex": r"^\d*"}, ["12", "an empty match"], []),
        ({"regex": r"#\d+"}, ["see #12"], ["#"]),
        ({"not_regex": "secret", "ignore_case": True}, ["open"], ["SECRET"]),
        ({"json": True}, ["[1]", "null"], ["NaN", "{", "```json\n1\n```"]),
        ({"json": True, "fenced": True}, ["```json\n{}\n```"], ["```\n{\n```"]),
        (
            {"json_schema": SCHEMA},
            ['{"n": 1, "code": "AB", "x-a": "b"}'],
            ['{"n": "1"}', '{"code": "ab"}', '{"x-a": 1}', '{"y": 1}', "no"],
        ),
        ({"max_chars": 2}, ["ab"], ["abc"]),
        ({"min_chars": 2}, ["ab"], ["a"]),
        ({"max_words": 2}, ["a b", "你好"], ["a b c", "你好吗"]),
        ({"min_words": 2}, ["a\nb"], ["a"]),
    ],
)
def test_checks_without_a_judge(check, passing, failing):
    given = [{"input": "q", "output": text} for text in passing + failing]
    with BlockingJudge() as judge:
        results = list(judge.score(given, checks={"c": check}).results())
    assert [r.scores["c"] for r in results] == [1] * len(passing) + [0] * len(failing)
    assert all(result.detail["c"]["reason"] for result in results[len(passing) :])


def test_limits_on_columns_and_an_empty_cell_is_no_verdict(cli):
    Path("p.csv").write_text("input,output,cost,ms\nq,a,0.01,900\nq,b,0.03,100\nq,c,,100\n")
    Path("c.yaml").write_text(
        "checks:\n  cheap: {max_cost: 0.02}\n  fast: {max_latency: 500, column: ms}\n"
    )
    cli("score", "p.csv", "--checks", "c.yaml", "--out", "run", status=3)
    assert [row["scores"] for row in read_jsonl("run/results.jsonl")] == [
        {"cheap": 1, "fast": 0, "passed": 0},
        {"cheap": 0, "fast": 1, "passed": 0},
        {"fast": 1},
    ]


@pytest.mark.parametrize("key", ["regex", "json_schema"])
def test_a_regex_cannot_hang_a_run(key, monkeypatch):
    monkeypatch.setattr("judge.scorers.rules.patterns._SECONDS", 0.05)
    slow, started = '^"?(a|a)+$', time.process_time()
    check = {key: slow if key == "regex" else {"pattern": slow}}
    with BlockingJudge() as judge:
        run = judge.score(rows(20, output=f'"{"a" * 60}!"'), checks={"c": check})
    assert run.summary["failures"]["undecided"]["count"] == 20
    assert time.process_time() - started < 10


DOUBLING = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": {}}
DRAFT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


@pytest.mark.parametrize(
    ("schema", "answer"),
    [
        ({"$defs": DOUBLING, "$ref": "#/$defs/0"}, 1),
        ({"$defs": DOUBLING, "allOf": [DRAFT | {"$ref": "#/$defs/0"}]}, 1),
        ({"uniqueItems": True}, [{"n": n} for n in range(20_000)]),
    ],
)
def test_a_schema_cannot_hang_a_run(schema, answer):
    with BlockingJudge() as judge:
        run = judge.score(rows(1, output=json.dumps(answer)), checks={"c": {"json_schema": schema}})
    assert run.summary["failures"]["undecided"]["count"] == 1


def test_a_long_answer_is_checked_against_its_schema_to_the_end():
    item = {"properties": {"$schema": {"type": "integer"}}, "required": ["$schema"]}
    answers = [[{"$schema": 1}] * 9_000 + [{"$schema": last}] for last in (1, "one")]
    given = [{"input": "q", "output": json.dumps(answer)} for answer in answers]
    with BlockingJudge() as judge:
        assert judge.scores(given, checks={"c": {"json_schema": {"items": item}}}) == [1, 0]


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ({"contians": "a"}, "Did you mean 'contains'?"),
        ({"regex": "("}, "not a regular expression"),
        ({"regex": "((a{1000}){1000}){1000}"}, "repeats its parts"),
        ({"json_schema": {"$ref": "#/$defs/lost"}}, "no part #/$defs/lost"),
        ({"json_schema": {"patternProperties": {}, "unevaluatedProperties": False}}, "cannot go"),
        ({"regex": "\bword"}, "single quotes"),
        ({"json_schema": {"type": "whole"}}, "not a JSON Schema"),
        ({"json_schema": {"$ref": "other.json"}}, "only to its own parts"),
        ({"contains": "a", "regex": "b"}, "both contains and regex"),
        ({"contains": "a", "ignorecase": True}, "unknown option 'ignorecase'"),
        ({"contains": "a", "judge": "local"}, "asks no judge"),
        ({"rubric": "quality", "at_least": 70}, "scale of 1 to 10"),
        ({"rubric": "qality"}, "unknown rubric"),
        ({"criterion": ["a", "b"]}, "one text"),
        ({"contains": "a", "when": {"topic": None}}, "needs a value"),
        ({"max_words": "few"}, "integer"),
        ("contains", "keys and values"),
    ],
)
def test_a_bad_check_is_refused_with_its_file_before_any_call(score, server, check, words):
    Path("c.json").write_text(json.dumps({"checks": {"ok": {"criterion": "x"}, "bad": check}}))
    error = score("--checks", "c.json", status=2).err
    assert "c.json: check 'bad'" in error and words in error
    assert not server.calls


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--criterion", "a=x", "--criterion", "a=y"), "two scorers are called 'a'"),
        (("--criterion", "tone=x", "--checks", "checks.toml"), "two scorers are called 'tone'"),
        (("--criterion", "passed=x"), "another name"),
        (("--criterion", "It says 2 + 2 = 4"), "NAME=TEXT"),
        (("--criterion", "a=x", "--bench", "gsm8k"), "takes no checks"),
    ],
)
def test_clashing_flags_are_refused(score, server, flags, words):
    assert words in score(*flags, status=2).err
    assert not server.calls


def test_a_judge_agrees_with_people_where_both_fail_a_share(cli, server):
    server.reply = lambda call: "Verdict: " + "un" * ("<claim>\nFree" in call.prompt) + "supported"
    answers = ["It ships. It is red.", "It ships. It is red. Free cake."] * 6
    rows = [{"id": n, "input": f"q{n}", "output": a, "context": "c"} for n, a in enumerate(answers)]
    Path("c.toml").write_text('[checks.grounded]\nrubric = "faithfulness"')
    cli("score", write_jsonl("p.jsonl", rows), "--checks=c.toml", "--out=run")
    people = write_jsonl("people.jsonl", [{"id": n, "label": n % 2 == 0} for n in range(12)])
    card = cli("audit", "run", "--labels", people, "--json").json["judges"][0]["labels"]
    assert (card["kappa"], card["disagreements"]) == (1, [])
    shown = cli("show", "run", "--disagreements", "--labels", people, "--metric=grounded", "--json")
    assert shown.json == []
