import json
import shutil
import subprocess
from pathlib import Path

import pytest

from judge.backends.anthropic.batches import AnthropicBatches
from judge.backends.openai.batches import OpenAIBatches
from judge.calls import batch_runner
from judge.calls.batch_ledger import Ledger
from judge.errors import InputError
from tests.support.batch_server import NEVER_RAN, BatchServer, message
from tests.support.files import ROOT, read_json, replayable_bytes, rows, write_jsonl
from tests.support.pictures import data_url, picture, showing
from tests.support.processes import judge_command, wait_until
from tests.support.server import Raw, any_verdict, error

OPENAI, ANTHROPIC = "openai:gpt-4o-2024-08-06@r1", "anthropic:claude-haiku-5-5@r1"
both = pytest.mark.parametrize("spec", [OPENAI, ANTHROPIC])


@pytest.fixture
def provider(monkeypatch, quick_retries):
    monkeypatch.setattr(batch_runner, "FIRST_POLL", 0.01)
    running = BatchServer()
    monkeypatch.setenv("JUDGE_BASE_URL", running.url)
    write_jsonl("p.jsonl", rows(12))
    yield running
    running.close()


def score(spec, *flags):
    return "score", "p.jsonl", "--judge", spec, "--cache", "cache", "--batch", "--json", *flags


@both
def test_a_batch_gives_the_bytes_of_an_ordinary_run_at_half_the_price(cli, provider, server, spec):
    provider.reply = lambda call: f"Two\u2028lines. {any_verdict(call)}"
    wrap = message if spec == ANTHROPIC else str
    server.reply = lambda call: wrap(provider.reply(call))
    live = ("score", "p.jsonl", "--judge", spec, "--base-url", server.url, "--json")
    ordinary = cli(*live, "--out", "ordinary").json["usage"]
    cli(*live, "--cache", "cache", "--limit", 4)

    done = cli(*score(spec, "--out", "batched"))
    assert provider.sizes == [8]
    assert "ordered batch batch_0 of 8 calls" in done.err
    assert (done.json["usage"]["calls_made"], done.json["usage"]["calls_cached"]) == (8, 4)
    assert done.json["usage"]["cost_usd"] == pytest.approx(ordinary["cost_usd"] * 8 / 12 / 2)
    assert replayable_bytes("batched") == replayable_bytes("ordinary")
    cli(*score(spec))
    assert provider.sizes == [8]
    assert list(Path("cache/batches").iterdir()) == []


@both
def test_failed_expired_and_unreadable_rows_go_into_further_batches(cli, provider, spec):
    def reply(call):
        for number, fault in ((1, error(500, "api_error")), (2, NEVER_RAN)):
            if f"answer {number}\n" in call.prompt and not call.seen:
                return fault
        if "answer 3\n" in call.prompt:
            return error(400, "invalid_request_error", "prompt is too long")
        if "answer 4\n" in call.prompt:
            return NEVER_RAN
        return "no verdict" if "answer 5\n" in str(call.body).replace("\\n", "\n") else "[[5]]"

    provider.reply = reply
    summary = cli(*score(spec, "--out", "run"), status=3).json
    assert provider.sizes == [12, 4, 1]
    failures = {cause: failed["ids"] for cause, failed in summary["failures"].items()}
    assert failures == {"too_long": ["3"], "transport": ["4"], "unreadable": ["5"]}
    cli("replay", "run")

    cli(*score(spec, "--retry-failed"), status=3)
    assert provider.sizes[3:] == [3, 2, 1]


@both
def test_a_cancelled_batch_keeps_its_results_and_is_not_ordered_again(cli, provider, spec):
    provider.cancelling = True
    provider.reply = lambda call: NEVER_RAN if "answer 1" in call.prompt else "[[5]]"
    assert cli(*score(spec), status=3).json["scored"] == 9
    assert provider.sizes == [12]


@both
@pytest.mark.parametrize("moment", ["before the id is known", "while waiting"])
def test_a_killed_run_collects_its_batch(cli, provider, spec, moment):
    provider.holding = True
    method = "POST" if moment == "before the id is known" else "GET"
    with subprocess.Popen(judge_command(*score(spec))) as process:

        def kill(asked, path, response):
            if asked == method and "batches" in path:
                process.kill()
            return response

        provider.intercept = kill
        wait_until(lambda: process.poll() is not None)
    provider.holding, provider.intercept = False, lambda *asked: asked[-1]
    assert cli(*score(spec)).json["usage"]["calls_made"] == 12
    assert provider.sizes == [12]


@both
def test_lost_responses_and_a_cut_download_cost_nothing(cli, provider, spec):
    seen = set()

    def once(method, path, response):
        if (method, path) in seen:
            return response
        seen.add((method, path))
        return Raw(200, response.body[:-200]) if isinstance(response.body, bytes) else Raw(None)

    provider.intercept = once
    assert cli(*score(spec)).json["usage"]["calls_made"] == 12
    assert provider.sizes == [12]


def leave_a_batch_open(cli, provider, spec):
    """Gives the command without `--batch`."""
    provider.intercept = lambda method, path, response: error(503) if method == "GET" else response
    assert "keeps failing" in cli(*score(spec, "--limit", 9), status=3).err
    provider.intercept = lambda *asked: asked[-1]
    return [word for word in score(spec) if word != "--batch"]


@both
def test_an_ordinary_run_collects_an_open_batch_and_buys_only_the_rest(cli, provider, spec):
    done = cli(*leave_a_batch_open(cli, provider, spec))
    assert (done.json["scored"], done.json["usage"]["calls_made"]) == (12, 12)
    assert (provider.sizes, len(provider.calls)) == ([9], 3)
    assert "waits for an open batch of 9 calls" in done.err
    assert not list(Path("cache/batches").iterdir())


def test_an_audit_collects_an_open_batch_too(cli, provider):
    _, *flags = leave_a_batch_open(cli, provider, OPENAI)
    labels = write_jsonl("labels.jsonl", [{"id": n, "label": 1 + n % 9} for n in range(12)])
    assert "waits for an open batch of 9 calls" in cli("audit", *flags, "--labels", labels).err


def test_an_ordinary_run_makes_the_calls_that_a_cancelled_batch_left(cli, provider):
    provider.reply = lambda call: NEVER_RAN
    ordinary = leave_a_batch_open(cli, provider, OPENAI)
    provider.reply, provider.cancelling = any_verdict, True
    assert cli(*ordinary).json["scored"] == 12
    assert (provider.sizes, len(provider.calls)) == ([9], 12)


def test_an_ordinary_run_goes_on_without_a_batch_that_it_cannot_read(cli, provider):
    ordinary = leave_a_batch_open(cli, provider, OPENAI)
    provider.intercept = lambda _, path, response: error(404) if "batches" in path else response
    assert "cannot read batch" in cli(*ordinary).err
    assert len(provider.calls) == 12


def test_an_ordinary_run_warns_of_a_batch_at_another_address(cli, provider, server):
    elsewhere = (*leave_a_batch_open(cli, provider, OPENAI), "--base-url", server.url)
    assert "at another address" in cli(*elsewhere).err
    assert "batch" not in cli(*elsewhere).err


@both
def test_large_jobs_are_split(cli, provider, monkeypatch, spec):
    monkeypatch.setattr(OpenAIBatches, "most_requests", 5)
    monkeypatch.setattr(AnthropicBatches, "most_bytes", 6000)
    cli(*score(spec))
    assert len(provider.sizes) > 1
    assert sum(provider.sizes) == 12


def test_a_full_queue_gets_smaller_batches(cli, provider):
    provider.queue_limit = 4
    assert cli(*score(OPENAI)).json["usage"]["calls_made"] == 12
    assert provider.sizes == [12, 6, 3, 3, 3, 3]


@both
def test_a_refused_setting_stops_the_run(cli, provider, spec):
    provider.reply = lambda _: error(400, "invalid_request_error", "Unknown parameter: colour")
    assert "colour" in cli(*score(spec, "--param", "colour=red"), status=2).err
    assert provider.sizes == [12]


@both
def test_the_cap_holds(cli, provider, spec):
    flags = ("--price", "100,1000", "--max-tokens", 10, "--max-cost", 0.3, "--out", "run")
    summary = cli(*score(spec, *flags), status=3).json
    assert 0.1 < summary["usage"]["cost_usd"] == pytest.approx(0.02 * sum(provider.sizes))
    assert summary["usage"]["cost_usd"] <= 0.3
    assert list(summary["failures"]) == ["over_budget"]
    cli("replay", "run")


def test_what_cannot_be_batched_is_refused(cli, provider):
    assert "not for azure:" in cli(*score("azure:mine"), status=2).err
    assert "--offline" in cli(*score(OPENAI, "--offline"), status=2).err


def test_the_frozen_ledger_reads_and_a_newer_one_is_refused(tmp_path):
    ledger = Ledger(Path(shutil.copytree(ROOT / "tests/fixtures/batches-format-1", "batches")))
    (order,) = ledger.orders()
    assert (order.id, order.size) == ("batch_0", 1)
    assert [request.model for request in ledger.requests(order)] == [order.model]
    path = ledger.path_of(order)
    write_jsonl(path, [read_json(path) | {"format": 2}])
    with pytest.raises(InputError, match="newer judge"):
        ledger.orders()


def test_a_schemas_fields_keep_their_order_in_a_batch(cli, provider):
    fields = {"why": {"type": "string"}, "score": {"type": "integer"}}
    schema = {"type": "object", "properties": fields}
    verdict = {"form": "json", "field": "score", "scale": [1, 5], "json_schema": schema}
    Path("r.json").write_text(json.dumps({"prompt": "{{ output }}", "verdict": verdict}))
    orders = set()

    def reply(call):
        orders.add(tuple(call.body["response_format"]["json_schema"]["schema"]["properties"]))
        return '{"why": "so", "score": 3}'

    provider.reply = reply
    cli(*score(OPENAI, "--rubric", "r.json"))
    assert orders == {("why", "score")}


def test_one_refused_row_of_a_batch_fails_alone(cli, provider):
    refusal = error(400, "odd", "We would rather not")
    provider.reply = lambda call: refusal if "answer 3\n" in call.prompt else any_verdict(call)
    for _ in range(2):
        failures = cli(*score(OPENAI, "--allow-failed", 1)).json["failures"]
        assert failures == {"rejected": {"count": 1, "ids": ["3"]}}


def test_a_batch_carries_its_images(cli, provider):
    url = data_url(picture())
    write_jsonl("p.jsonl", [{"input": showing(url), "output": "A circle."}])
    bodies = []
    provider.reply = lambda call: bodies.append(call.body) or "[[5]]"
    cli(*score(OPENAI))
    assert url in str(bodies)
