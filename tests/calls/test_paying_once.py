"""Holds against bills, orders against doubt, and reruns that get further."""

import re
from pathlib import Path

import pytest

from judge import Judge
from judge.calls import batch_runner
from tests.support.batch_server import BatchServer
from tests.support.files import read_json, read_jsonl, rows, write_jsonl
from tests.support.server import Raw, any_verdict, completion, error
from tests.support.valkey import Valkey

A_CENT_A_CALL = ("--price", "0,1000", "--max-tokens", 10)


def with_usage(usage):
    reply = completion("Rating: [[5]]")
    reply.body["usage"] = usage
    return reply


def row_of(call):
    return int(re.search(r"question (\d+)", call.prompt)[1])


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 100},
        {"prompt_tokens": 100, "completion_tokens": 0},
        {"prompt_tokens": 100, "completion_tokens": -10},
        {"prompt_tokens": 10**400, "completion_tokens": "many"},
        ["nonsense"],
    ],
)
def test_output_that_is_not_reported_is_charged_in_full(cli, server, usage):
    server.reply = with_usage(usage)
    command = ("score", write_jsonl("p.jsonl", rows(20)), *A_CENT_A_CALL, "--json")
    summary = cli(*command, "--max-cost", 0.055, status=3).json
    assert (len(server.calls), summary["scored"], summary["usage"]["cost_usd"]) == (5, 5, None)


def test_a_server_that_passes_the_limit_is_held_to_what_it_billed(cli, server):
    server.reply = with_usage({"prompt_tokens": 100, "completion_tokens": 30})
    command = ("score", write_jsonl("p.jsonl", rows(9)), *A_CENT_A_CALL, "--concurrency", 1)
    assert cli(*command, "--max-cost", 0.11, "--json", status=3).json["usage"]["cost_usd"] == 0.09


def test_the_hold_is_for_the_limit_that_is_sent(cli, server):
    flags = ("--judge", "openai:gpt-5.1@1", "--rubric", "open/truthfulqa-truth")
    command = ("score", write_jsonl("p.jsonl", rows(3)), *flags, "--price", "0,1000")
    assert cli(*command, "--dry-run", "--json").json["estimate"]["most_cost_usd"] == 3 * 0.016
    cli(*command, "--max-cost", 0.015, status=3)
    assert server.calls == []


@pytest.mark.parametrize("limit", ["1", "5e-324", "1e308", "nan"])
def test_absurd_limits_in_headers_stall_nothing(cli, server, limit):
    server.reply = completion("Rating: [[5]]")
    server.reply.headers = {"x-ratelimit-limit-tokens": limit, "x-ratelimit-remaining-tokens": "0"}
    cli("score", write_jsonl("p.jsonl", rows(4)), "--concurrency", 1)


@pytest.mark.parametrize("failure", ["I cannot say.", Raw(200, b"{")], ids=["unreadable", "lost"])
def test_reruns_under_a_cap_get_past_the_rows_that_always_fail(cli, server, failure):
    server.reply = lambda call: failure if row_of(call) < 2 else any_verdict(call)
    command = ("score", write_jsonl("p.jsonl", rows(8)), *A_CENT_A_CALL, "--max-cost", 0.045)
    flags = ("--retry-failed", "--concurrency", 1, "--out", "run", "--json")
    assert [cli(*command, *flags, status=3).json["scored"] for _ in range(3)][-1] == 6
    cli("replay", "run")


def test_generating_under_a_cap_gets_past_the_questions_that_are_always_lost(cli, server):
    server.reply = lambda call: Raw(200, b"{") if row_of(call) < 2 else "An answer."
    questions = write_jsonl("q.jsonl", [{"input": f"question {n}"} for n in range(6)])
    command = ("generate", "--model", "openai:writer@1", "--data", questions, *A_CENT_A_CALL)
    for _ in range(4):
        cli(*command, "--max-cost", 0.025, "--concurrency", 1, "--out", "a.jsonl", status=3)
    assert [bool(row["output"]) for row in read_jsonl("a.jsonl")] == [False] * 2 + [True] * 4


@pytest.mark.parametrize(
    ("model", "failure"),
    [("first", Raw(200, b"{")), ("judge", Raw(200, b"{")), ("judge", "I cannot say.")],
    ids=["answers lost", "verdicts lost", "verdicts unreadable"],
)
def test_a_suite_under_a_cap_gets_past_a_cell_that_always_fails(
    cli, server, monkeypatch, model, failure
):
    def reply(call):
        name = call.body["model"]
        if name == model and (name == "first" or "said by first" in call.prompt):
            return failure
        return any_verdict(call) if name == "judge" else f"said by {name}"

    server.reply = reply
    monkeypatch.setenv("JUDGE_MODELS", '{"*": {"price": {"input": 0, "output": 1000}}}')
    write_jsonl("q.jsonl", [{"input": f"question {n}"} for n in range(2)])
    models = [{"model": f"openai:{name}@1", "max_tokens": 10} for name in ("first", "second")]
    benchmark = {"rubric": "quality", "data": "q.jsonl", "name": "why"}
    write_jsonl("s.json", [{"models": models, "benchmarks": [benchmark]}])
    flags = ("--judge", "openai:judge@1", "--max-tokens", 10, "--concurrency", 1, "--retry-failed")
    for _ in range(7):
        server.calls.clear()
        cli("suite", "s.json", *flags, "--max-cost", 0.025, "--out", "suite", status=3)
        assert len(server.calls) <= 2
    assert read_json("suite/runs/openai-second-1/why/summary.json")["scored"] == 2


def test_retries_under_a_cap_reach_each_failed_row_in_turn(cli, server):
    server.reply = "I cannot say."
    command = ("score", write_jsonl("p.jsonl", rows(4)), *A_CENT_A_CALL, "--concurrency", 1)
    cli(*command, status=3)
    server.calls.clear()
    for _ in range(2):
        cli(*command, "--retry-failed", "--max-cost", 0.045, status=3)
    assert sorted(map(row_of, server.calls)) == [0, 0, 1, 1, 2, 2, 3, 3]


def test_a_row_that_no_cap_can_hold_does_not_block_the_rest(cli, server):
    preds = write_jsonl("p.jsonl", [{"id": "long", "input": "q" * 9000, "output": "a"}, *rows(2)])
    flags = ("--price", "10,0", "--max-cost", 0.05, "--concurrency", 1, "--json")
    assert cli("score", preds, *flags, status=3).json["failures"]["over_budget"]["ids"] == ["long"]


@pytest.fixture
def batches(monkeypatch, quick_retries):
    monkeypatch.setattr(batch_runner, "FIRST_POLL", 0.002)
    running = BatchServer()
    monkeypatch.setenv("JUDGE_BASE_URL", running.url)
    monkeypatch.setenv("JUDGE_JUDGE", "openai:strong@1")
    write_jsonl("p.jsonl", rows(5))
    yield running
    running.close()


def replacing_once(*faults):
    """Each fault is a method on `/batches`, and what is answered in its place."""
    waiting = list(faults)

    def intercept(method, path, response):
        due = waiting and waiting[0][0] == method and path.endswith("/batches")
        return waiting.pop(0)[1] if due else response

    return intercept


@pytest.mark.parametrize(
    "faults",
    [
        [("POST", error(502)), ("GET", error(403))],
        [("POST", error(500, x_should_retry="false"))],
        [("POST", Raw(None)), ("GET", Raw(200, {"data": [], "has_more": False}))],
    ],
    ids=["look-up refused", "no retry allowed", "listed late"],
)
def test_an_order_in_doubt_is_never_placed_again(cli, batches, faults):
    batches.intercept = replacing_once(*faults)
    cli("score", "p.jsonl", "--batch", status=None)
    assert cli("score", "p.jsonl", "--batch", "--json").json["scored"] == 5
    assert batches.sizes == [5]


def test_another_machine_collects_an_order_from_the_server(cli, batches, tmp_path, monkeypatch):
    with Valkey(tmp_path) as valkey:
        batches.intercept = lambda method, _, response: error(403) if method == "GET" else response
        cli("score", "p.jsonl", "--batch", "--cache", valkey.url, status=2)
        batches.intercept = replacing_once()
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
        cli("score", "p.jsonl", "--batch", "--cache", valkey.url)
    assert batches.sizes == [5]


def test_a_cascade_in_batches_waits_for_the_cheap_judges_second_reply(cli, batches, server):
    criterion = ("--rubric", "criterion", "--option", "criterion=ok")
    server.reply = "pass"
    practice = write_jsonl("practice.jsonl", rows(60, input="practice"))
    live = ("--base-url", server.url, "--panel", "openai:cheap@1", "--out", "both")
    cli("score", practice, *criterion, *live)
    cascade = ("score", "p.jsonl", *criterion, "--cascade", "openai:cheap@1", "--calibration")
    server.calls.clear()
    cli(*cascade, "both", "--base-url", server.url, "--cache", "other")
    batches.reply = lambda call: "hmm" if len(batches.batches) == 1 else "pass"
    cli(*cascade, "both", "--batch")
    bought = [body["model"] for batch in batches.batches for body in batch.calls.values()]
    assert bought.count("cheap") == 10
    assert bought.count("strong") == sum(call.body["model"] == "strong" for call in server.calls)


async def test_the_latency_of_generated_answers_is_in_no_id(server):
    questions = write_jsonl("q.jsonl", [{"id": n, "input": f"Why {n}?"} for n in range(2)])
    async with Judge() as judge:
        made = await judge.generate("openai:writer@1", data=questions)
        first = await judge.score(made.path)
        write_jsonl(made.path, [row | {"latency": 99.0} for row in read_jsonl(made.path)])
        assert (await judge.score(made.path)).folder == first.folder


def test_a_suite_replays_from_its_bundle_to_the_byte(cli, server):
    write_jsonl("q.jsonl", [{"id": n, "input": f"Why {n}?"} for n in range(3)])
    benchmark = {"rubric": "quality", "data": "q.jsonl", "name": "why"}
    write_jsonl("s.json", [{"models": ["openai:writer@1"], "benchmarks": [benchmark]}])
    cli("suite", "s.json", "--cache", "cache", "--out", "live")
    cli("cache", "export", "b.jsonl", "--cache", "cache")
    cli("suite", "s.json", "--cache", "b.jsonl", "--offline", "--out", "replayed")

    def files(folder):
        paths = (p for p in Path(folder).rglob("*") if p.is_file() and p.name != "usage.json")
        return {path.relative_to(folder): path.read_bytes() for path in paths}

    assert files("replayed") == files("live")


def test_a_reply_at_its_limit_with_no_finish_reason_is_no_score(cli, server):
    server.reply = completion("At first sight [[9]], but", finish=None)  # of 10 tokens
    command = ("score", write_jsonl("p.jsonl", rows(1)), "--json", "--max-tokens")
    assert cli(*command, 10, status=3).json["scored"] == 0
    assert cli(*command, 50).json["scored"] == 1
