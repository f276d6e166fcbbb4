"""Faithfulness, answer relevance, context precision and context recall."""

import re

import pytest

from judge import BlockingJudge
from judge.scorers.each_part import average_precision
from tests.support.files import read_jsonl, write_jsonl

ROW = {
    "input": "Where is the shop?",
    "output": "The shop is in Leeds. It has a lift.",
    "expected_output": "The shop is in Leeds. It opens at nine. It is closed on Sundays.",
    "retrieval_context": ["Cats purr.", "The shop is in Leeds."],
    "context": ["The ideal passage. It has a lift."],
}


def by_overlap(call):
    assert "logprobs" not in call.body
    tags = dict(re.findall(r"<(\w+)>\n(.*?)\n</\1>", call.prompt, re.DOTALL))
    if "claim" in tags:
        return f"Verdict: {'supported' if tags['claim'] in tags['context'] else 'unsupported'}"
    return f"Verdict: {'relevant' if 'shop' in tags.get('passage', 'shop') else 'irrelevant'}"


def test_the_four_metrics_on_a_deepeval_row(cli, server):
    server.reply = by_overlap
    write_jsonl("p.jsonl", [ROW])
    names = ("faithfulness", "answer_relevance", "context_precision", "context_recall")
    cli("score", "p.jsonl", *(f"--rubric={name}" for name in names), "--out", "run")
    (result,) = read_jsonl("run/results.jsonl")
    assert [result["scores"][name] for name in names] == pytest.approx([0.5, 1, 0.5, 1 / 3])
    assert result["scores"]["passed"] == 0
    assert result["detail"]["faithfulness"] == {"unsupported": ["It has a lift."]}
    cli("replay", "run")


def test_one_row_may_lack_context_and_a_whole_file_may_not(cli, server):
    server.reply = by_overlap
    bare = {"input": "Where?", "output": "In Leeds."}
    write_jsonl("p.jsonl", [bare])
    assert "--field context=" in cli("score", "p.jsonl", "--rubric", "faithfulness", status=2).err
    with BlockingJudge() as judge:
        run = judge.score([ROW, bare], rubric="faithfulness")
        assert judge.rate(**bare, context="In Leeds.", rubric="faithfulness").score == 1
    assert [result.scores["faithfulness"] for result in run.results()] == [0.5, 0]
    assert "1 row without context: 2" in run.summary["notes"]


def test_average_precision():
    assert average_precision([True, False, True]) == pytest.approx((1 + 2 / 3) / 2)
    assert average_precision([False]) == average_precision([]) == 0
