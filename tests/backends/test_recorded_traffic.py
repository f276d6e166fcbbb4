"""Real exchanges with providers, played back to each backend over a socket."""

import gzip
import json
from functools import cache

import pytest

from judge.backends import http
from judge.backends.base import KeyRefused, Transient, UnknownRefusal
from judge.errors import CallFailed, JudgeError, RequestRejected
from tests.support.files import shared
from tests.support.providers import send
from tests.support.server import Raw

SPECS = {
    "chat": "openai:m",
    "responses": "openai:gpt-5.5-pro",
    "messages": "anthropic:m",
    "gemini": "gemini:m",
    "converse": "bedrock:m",
}
FINISHES = {"tool_call": "stop", "other": "stop", "blocked": "filtered", "refusal": "refused"}
COUNTS = {"cache_read_tokens": "cached_tokens"} | {
    f"{name}_tokens": f"{name}_tokens" for name in ("input", "output", "reasoning", "cache_write")
}


def kind_of(error):
    if isinstance(error, Transient):
        return "rate_limit" if error.rate_limited else "transient"
    if isinstance(error, CallFailed):
        return {"too_long": "context_length"}.get(error.cause, error.cause)
    if type(error) is RequestRejected and "no such model" in str(error):
        return "unknown_model"
    return {KeyRefused: "auth", UnknownRefusal: "bad_request"}.get(type(error), repr(error))


def wanted(row):
    expected = row["expected"]
    if expected["finish"] == "error":
        return expected["error_kind"]
    if expected["finish"] in ("pending", "other") and expected["finish_raw"]:
        return "cut_off"  # no whole reply, so it is never a verdict
    if expected["finish"] == "refusal":  # its words are kept, to show why the row failed
        expected = expected | {"text": row["response"]["choices"][0]["message"]["refusal"]}
    usage = {ours: expected[theirs] for theirs, ours in COUNTS.items() if expected[theirs]}
    return expected["text"], FINISHES.get(expected["finish"], expected["finish"]), usage


@pytest.mark.parametrize("api", SPECS)
async def test_each_exchange_gives_its_text_finish_and_tokens_or_its_error(
    api, server, monkeypatch
):
    monkeypatch.setattr(http, "tls_context", cache(http.tls_context))  # 50 ms a backend
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p")
    with gzip.open(shared("data/provider_traffic") / "pairs.jsonl.gz") as lines:
        exchanges = [row for row in map(json.loads, lines) if row["api"] == api]
    got, expected = {}, {}
    for row in exchanges:
        server.reply = Raw(row["status"], row["response"], row["response_headers"] or {})
        spec = {"vertex": "vertex:m", "azure": "azure:m"}.get(row["provider"], SPECS[api])
        expected[row["id"]] = wanted(row)
        try:
            reply = await send(spec, server.url)
        except JudgeError as error:
            got[row["id"]] = kind_of(error)
            if row["id"] == "062-gemini-gemini-error":
                assert error.retry_after == 48
        else:
            got[row["id"]] = reply.text, reply.finish, reply.usage
            assert bool(reply.tokens) == ("logprobs" in row["tags"]), row["id"]
            assert bool(reply.thinking) == bool(row["expected"]["thinking_chars"]), row["id"]
    assert len(exchanges) >= 12 and got == expected
