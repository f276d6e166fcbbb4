import math

import pytest

from tests.support.files import rows, write_jsonl
from tests.support.server import completion


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("max_tokens", "cut_off"),
        ("MAX_TOKENS", "cut_off"),
        ("SAFETY", "filtered"),
        ("guardrail_intervened", "filtered"),
        ("OTHER", "cut_off"),
        (2, "cut_off"),
        ("STOP", None),
        ("eos_token", None),
        (None, None),
    ],
)
def test_only_a_reply_that_ended_by_itself_is_scored(cli, server, reason, cause):
    server.reply = completion("Rating: [[9]]", finish=reason)
    write_jsonl("p.jsonl", rows(1))
    summary = cli("score", "p.jsonl", "--json", status=3 if cause else 0).json
    assert list(summary["failures"]) == ([cause] if cause else [])


def test_two_tokens_of_one_text_both_count(cli, server):
    server.reply = completion("[[9]]", tokens=[("[[", {}), ("9", {"9": math.log(0.4)}), ("]]", {})])
    verdict = server.reply.body["choices"][0]["logprobs"]["content"][1]
    verdict["top_logprobs"] += [{"token": "8", "logprob": math.log(0.3)}] * 2
    write_jsonl("p.jsonl", rows(1))
    summary = cli("score", "p.jsonl", "--weighted", "--json").json
    assert summary["metrics"]["score"]["value"] == pytest.approx(8.4)
