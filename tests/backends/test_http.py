"""The rules that every call to a provider follows, through either HTTP client."""

import gzip
import json

import pytest

from judge.backends import http
from tests.support.batch_server import message
from tests.support.files import rows, write_jsonl
from tests.support.server import SPEC, Raw, Server, any_verdict, completion


@pytest.fixture
def score(cli):
    path = write_jsonl("preds.jsonl", rows(4))
    return lambda *flags: cli("score", path, "--concurrency", 1, "--json", *flags).json


def test_later_calls_carry_the_headers_of_the_first(score, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    score()
    varying = ("accept-encoding", "connection", "content-length")
    sent = [{n: v for n, v in call.headers.items() if n not in varying} for call in server.calls]
    assert sent == sent[:1] * 4
    assert (sent[0]["authorization"], sent[0]["openai-organization"]) == ("Bearer secret", "org")


def test_every_call_goes_by_the_proxy(score, server, monkeypatch):
    proxy = Server()
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    try:
        assert score()["scored"] == 4
    finally:
        proxy.close()
    assert [call.path for call in proxy.calls] == [f"{server.url}/chat/completions"] * 4
    assert not server.calls


def test_every_call_follows_a_redirect(score, server):
    moved = Raw(307, headers={"location": "/v2/chat/completions"})
    server.reply = lambda call: moved if call.path.startswith("/v1") else any_verdict(call)
    assert score()["scored"] == 4
    assert sum(call.path.startswith("/v2") for call in server.calls) == 4


def test_a_dropped_or_slow_call_is_made_again(score, server):
    def reply(call):
        server.latency = 1.0 if "question 2" in call.prompt else 0.0  # for the next call
        return Raw(None) if "question 1" in call.prompt and not call.seen else any_verdict(call)

    server.reply = reply
    assert score("--timeout", 0.5)["scored"] == 4
    assert len(server.calls) > 5


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("judge", "reply_of"), [(SPEC, completion), ("anthropic:claude-haiku-5-5@r1", message)]
)
def test_a_reply_over_the_limit_fails_its_row(score, server, monkeypatch, judge, reply_of, packed):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 3 << 20)

    def reply(call):
        size = 4 << 20 if "question 1" in call.prompt else 2 << 20
        body = json.dumps(reply_of("Rating: [[7]]").body | {"padding": "x" * size}).encode()
        if packed:
            return Raw(200, gzip.compress(body), {"content-encoding": "gzip"})
        return Raw(200, body)

    server.reply = reply
    summary = score("--judge", judge, "--base-url", server.url, "--allow-failed", 1)
    assert summary["failures"] == {"too_large": {"count": 1, "ids": ["1"]}}
    assert len(server.calls) == 4
