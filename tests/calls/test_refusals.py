import re

import pytest

from judge.backends.http_errors import classify
from judge.calls import waiting
from tests.support.providers import in_its_format, write_rows
from tests.support.server import Raw, completion, error

REFUSAL = error(400, "odd", "We would rather not")


def refusing(rows):
    def reply(call):
        return REFUSAL if int(re.search(r"<(\d+)>", call.prompt)[1]) in rows else "Rating: [[7]]"

    return reply


@pytest.mark.parametrize(("rows", "concurrency"), [([0], 1), (range(0, 120, 5), 4)])
def test_a_refused_row_fails_alone_and_on_every_resume(cli, server, rows, concurrency):
    server.reply = refusing(rows)
    flags = ("--concurrency", concurrency, "--allow-failed", "50%", "--json")
    for _ in range(2):
        failures = cli("score", write_rows(5 * len(rows)), *flags).json["failures"]
        assert failures["rejected"]["count"] == len(rows)


def test_settings_that_never_work_stop_the_run_and_name_a_row(cli, server):
    server.reply = REFUSAL
    done = cli("score", write_rows(50), "--concurrency", 2, status=2)
    assert re.search(r"row r\d: .*rather not", done.err) and len(server.calls) <= 4


def test_a_streak_of_refusals_stops_the_run(cli, server):
    server.reply = refusing(range(5, 200))
    done = cli("score", write_rows(200), "--concurrency", 2, "--allow-failed", "100%", status=3)
    assert "20 calls in a row" in done.err and len(server.calls) < 40


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"message": "Content Exists Risk"}, "filtered"),
        ({"code": "400", "message": "litellm.ContentPolicyViolationError: Azure"}, "filtered"),
        ({"message": "`inputs` tokens + `max_new_tokens` must be <= 4097"}, "too_long"),
        ({"message": "Provider error", "metadata": {"raw": "prompt is too long"}}, "too_long"),
    ],
)
def test_known_words_give_the_cause(fields, cause):
    assert classify(400, fields, {}, []).cause == cause


def gemini_429(quota, delay):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": delay}]
    return Raw(429, {"error": {"code": 429, "message": "Over your quota", "details": details}})


def test_geminis_delay_is_kept_and_told_and_its_daily_quota_stops_the_run(cli, server, monkeypatch):
    monkeypatch.setattr(waiting, "LONG_WAIT", 0.1)
    command = (
        "score",
        write_rows(1),
        "--judge",
        "gemini:gemini-2.5-flash",
        "--base-url",
        server.url,
    )
    server.reply = gemini_429("GenerateRequestsPerDayPerProjectPerModel", "20s")
    assert "quota for the day" in cli(*command, status=3).err and len(server.calls) == 1
    minute = gemini_429("GenerateRequestsPerMinutePerProjectPerModel", "0.3s")
    server.reply = lambda call: minute if call.seen < 2 else in_its_format(call)
    assert "rate limited (HTTP 429: Over your quota)" in cli(*command).err
    assert server.calls[2].time - server.calls[1].time >= 0.3


def test_a_silent_server_is_reported(cli, server, monkeypatch):
    monkeypatch.setattr(waiting, "SILENCE", 0.05)
    server.latency = 0.3
    assert "waiting: no reply from 127.0.0.1" in cli("score", write_rows(1)).err


def through_gateway(first, second):
    def reply(call):
        model, fields, headers = first if "<0>" in call.prompt else second
        return Raw(200, completion("Rating: [[7]]", model=model).body | fields, headers)

    return reply


def litellm(deployment):
    return "openai/gpt-5-mini", {}, {"x-litellm-model-name": deployment}


UNDATED, DATED = ("openai/gpt-5-mini", {}, {}), ("openai/gpt-5-mini-2025-08-07", {}, {})


@pytest.mark.parametrize(
    ("first", "second", "status", "words"),
    [
        (UNDATED, DATED, 0, ""),
        (DATED, UNDATED, 0, ""),
        (DATED, ("openai/gpt-5-mini-2026-01-01", {}, {}), 3, "changed"),
        (UNDATED, ("x-ai/grok-4", {"provider": "xAI"}, {}), 3, "changed"),
        (
            ("m", {"provider": "Groq"}, {}),
            ("m", {"provider": "Novita"}, {}),
            0,
            "Groq and to Novita",
        ),
        (litellm("openai/gpt-5.4"), litellm("openai/gpt-5.5"), 3, "changed"),
        (UNDATED, litellm("openai/gpt-5.5"), 0, ""),
    ],
)
def test_drift_behind_a_gateway(cli, server, first, second, status, words):
    server.reply = through_gateway(first, second)
    judge = ("--judge", "openai:openai/gpt-5-mini")
    cli("score", write_rows(1), *judge)
    assert words in cli("score", write_rows(2), *judge, status=status).err
