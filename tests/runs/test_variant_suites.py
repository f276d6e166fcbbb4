"""Variants through `generate` and `suite`, answered by a made-up server."""

import re
from pathlib import Path

import pytest

from judge import perturb
from judge.benchmarks.common.questions import read_questions
from tests.support.files import read_jsonl, shared, write_jsonl
from tests.support.server import SPEC, any_verdict, completion

QUIZ = [
    {"id": n, "question": f"Which color does Mary give number {n}?", "answer": "AB"[n % 2]}
    | {"choices": ["red", "blue"]}
    for n in range(8)
]


def test_a_limit_on_generation_keeps_whole_families(cli, server):
    server.reply = "Answer: A"
    perturb(QUIZ, "v.jsonl", only=["order", "format"])
    flags = ("--bench", "multiple-choice", "--data", "v.jsonl")
    cli("generate", *flags, "--model", SPEC, "--limit", 2, "--out", "p.jsonl")
    assert [row["variant_of"] for row in read_jsonl("p.jsonl")] == ["0"] * 5 + ["1"] * 5
    assert len({call.prompt for call in server.calls}) == 10
    found = cli("score", "p.jsonl", *flags, "--json").json["diagnostics"]["metrics"]
    assert [found[n]["value"] for n in ("position_bias", "robust_drop", "input_tokens")] == [
        0.5,
        1,
        100,
    ]


def test_a_suite_makes_its_own_variants_and_compare_reads_the_originals(cli, server):
    def reply(call):
        number = int(re.search(r"(\d)\?", call.prompt)[1])
        right = ("red", "blue")[number % 2]
        lost = call.body["model"] == "brittle" and "colour" in call.prompt and number < 2
        return completion("no idea" if lost else f"Answer: {right}", model=call.body["model"])

    server.reply = reply
    write_jsonl("quiz.jsonl", QUIZ)
    Path("s.toml").write_text(
        'models = ["openai:sturdy@1", "openai:brittle@1"]\n'
        '[[benchmarks]]\nname = "q"\nbench = "multiple-choice"\ndata = "quiz.jsonl"\n'
        'perturb = ["order", "dialect"]\n'
        'metrics = ["accuracy", "robust_drop", "fair_drop", "cost_usd"]\n'
    )
    summary = cli("suite", "s.toml", "--out", "s", "--json").json
    table = [[r and r["value"] for r in row.values()] for row in summary["results"].values()]
    assert table == [[1, 0, 0, None], [1, 0, 0.25, None]]
    runs = [Path("s", listed["run"]) for listed in summary["runs"]]
    accuracy = cli("compare", *runs, "--json").json["metrics"]["accuracy"]
    assert (accuracy["difference"], accuracy["n"]) == (0, 8)


def test_the_holistic_suite_fills_every_column_and_repeats_offline(cli, server):
    def reply(call):
        if call.body["model"] != "small":
            return any_verdict(call)
        top = {"A": -0.5, "B": -1.5, "1": -0.5, "2": -1.5}
        return completion("A", model="small", tokens=[("A", top)] * ("logprobs" in call.body))

    server.reply = reply
    flags = (
        "holistic",
        "--data",
        shared("data"),
        "--model",
        "openai:small@1",
        "--limit",
        60,
        "--json",
    )
    (row,) = cli("suite", *flags).json["results"].values()
    assert [name for name, result in row.items() if result is None] == []
    assert cli("suite", *flags, "--offline").json["usage"]["calls_made"] == 0


@pytest.mark.parametrize(
    ("bench", "data"),
    [
        ("bbh", "bbh/tasks/navigate.json"),
        ("math", "math500"),
        ("mt-bench", "mt_bench"),
        ("tydiqa", "tydiqa/goldp-dev/english.json.gz"),
    ],
)
def test_a_benchmark_generates_and_scores_its_variants(bench, data, cli, server):
    data = shared(f"data/{data}")
    made = perturb(data, "v.jsonl", bench=bench, limit=4, only=["typos", "case"])
    originals = {question.id: question for question in read_questions(data, bench, {}, {})}
    for question in read_questions("v.jsonl", bench, {}, {}):
        original = originals[question.metadata["variant_of"]]
        assert (question.references, question.context) == (original.references, original.context)
    flags = ("--bench", bench, "--data", "v.jsonl")
    cli("generate", *flags, "--model", SPEC, "--out", "p.jsonl")
    summary = cli("score", "p.jsonl", *flags, "--json").json
    assert summary["scored"] >= made["rows"] > 8
    assert summary["diagnostics"]["metrics"]["robust_worst"]["n"] >= 2
