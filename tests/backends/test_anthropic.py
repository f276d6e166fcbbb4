import pytest

from judge.backends.anthropic.backend import AnthropicBackend
from judge.backends.anthropic.wire import to_body
from judge.backends.base import Connection, Spec
from judge.backends.registry import create_backend
from judge.errors import RequestRejected
from judge.types import Message, Request
from tests.support.batch_server import message
from tests.support.files import read_bytes, rows, write_jsonl
from tests.support.server import Raw, any_verdict

KEY = "sk-ant-0123456789abcdefghij"
SCORE = ("score", "p.jsonl", "--judge", "anthropic:claude-haiku-5-5", "--json", "--out", "run")


def refusal(status, kind, words="no", **details):
    return Raw(status, {"type": "error", "error": {"type": kind, "message": words, **details}})


@pytest.fixture(autouse=True)
def anthropic(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    server.reply = lambda call: message(any_verdict(call))
    write_jsonl("p.jsonl", rows(3))


def test_the_wire_format_and_the_bill(cli, server):
    server.reply = message(
        "Rating: [[8]]", cache_read_input_tokens=1000, cache_creation_input_tokens=200
    )
    summary = cli(*SCORE, "--param", "reasoning_effort=low", "--param", "stop=END").json
    call = server.calls[0]
    assert call.path == "/v1/messages"
    assert call.headers["authorization"] == f"Bearer {KEY}"
    assert call.headers["anthropic-version"] == "2026-10-21"
    assert [turn["role"] for turn in call.body.pop("messages")] == ["user"]
    assert call.body.pop("system")
    assert call.body.pop("max_tokens") > 16_000
    assert call.body == {
        "model": "claude-haiku-5-5",
        "output_config": {"effort": "low"},
        "stop_sequences": ["END"],
    }
    assert summary["metrics"]["score"]["value"] == 8
    assert summary["usage"]["input_tokens"] == 3 * 1300
    each = 100 * 0.1 + 1000 * 0.01 + 200 * 0.125 + 10 * 0.5
    assert summary["usage"]["cost_usd"] == pytest.approx(3 * each / 1e6)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (("--temperature", 0), "temperature"),
        (("--weighted",), "log-probabilities"),
        (("--param", "seed=1"), "seed"),
    ],
)
def test_a_refused_setting_is_named_before_any_call(cli, server, flags, named):
    assert f"refuses {named}" in cli(*SCORE, *flags, status=2).err
    assert server.calls == []


@pytest.mark.parametrize(
    "fault",
    [
        refusal(529, "overloaded_error"),
        refusal(429, "rate_limit_error", details={"error_code": "ramp_limit_exceeded"}),
        Raw(None),
        Raw(200, b'{"content": [{"ty'),
        Raw(200, {"content": None, "stop_reason": "end_turn"}),
    ],
)
def test_passing_faults_are_retried(cli, server, fault):
    server.reply = lambda call: message("[[5]]") if call.seen else fault
    assert cli(*SCORE).json["scored"] == 3
    assert len(server.calls) == 6


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (message("Rating: [[5]]", stop="max_tokens"), "cut_off"),
        (message("Rating: [[5]]", stop="pause_turn"), "cut_off"),
        (message("Rating: [[5]]", stop="refusal"), "refused"),
        (refusal(400, "invalid_request_error", "prompt is too long: 9 tokens > 8"), "too_long"),
        (refusal(413, "request_too_large"), "too_long"),
        (refusal(400, "invalid_request_error", "blocked by content filtering policy"), "filtered"),
    ],
)
def test_an_unfinished_reply_is_no_verdict(cli, server, reply, cause):
    server.reply = reply
    assert list(cli(*SCORE, status=3).json["failures"]) == [cause]


@pytest.mark.parametrize(
    "reply",
    [
        refusal(429, "rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
        refusal(402, "billing_error"),
    ],
)
def test_a_spend_limit_stops_the_run(cli, server, reply):
    server.reply = reply
    assert "used up" in cli(*SCORE, "--concurrency", 1, status=3).err
    assert len(server.calls) == 1


def test_an_echoed_key_is_not_stored(cli, server):
    server.reply = refusal(413, "request_too_large", f"too large for {KEY}")
    cli(*SCORE, status=3)
    assert KEY.encode() not in read_bytes("run/manifest.json") + read_bytes("run/results.jsonl")


def test_a_server_named_by_a_settings_file_gets_no_key(cli, server, tmp_path):
    (tmp_path / "judge.toml").write_text(f'base_url = "{server.url}/other"')
    assert "not sent" in cli(*SCORE).err
    assert KEY not in str(server.calls[0].headers)


def test_the_judges_url_and_key_are_not_another_providers(server):
    connection = Connection(base_url=f"{server.url}/other", api_key="other", provider="openai")
    backend = create_backend(Spec("anthropic", "claude-haiku-5-5"), connection)
    assert (backend.base_url, backend.key) == (server.url.removesuffix("/v1"), KEY)


def test_a_missing_key_is_named(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(RequestRejected, match="ANTHROPIC_API_KEY is not set"):
        AnthropicBackend(Spec("anthropic", "claude-haiku-5-5"), Connection()).key  # noqa: B018


def test_a_schemas_limits_become_words():
    schema = {"type": "object", "properties": {"minimum": {"type": "integer", "maximum": 5}}}
    request = Request(
        provider="anthropic",
        model="m",
        messages=(Message("user", "hi"),),
        params={"json_schema": schema},
    )
    assert to_body(request)["output_config"]["format"]["schema"] == {
        "type": "object",
        "properties": {"minimum": {"type": "integer", "description": "(maximum: 5)"}},
        "additionalProperties": False,
    }
