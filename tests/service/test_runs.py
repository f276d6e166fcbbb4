import json
import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from judge import InputError, UsageError
from tests.support.files import ROOT, read_jsonl, replayable_bytes, rows, write_jsonl
from tests.support.processes import judge_command, wait_until
from tests.support.server import any_verdict, error
from tests.support.service import download, ended, refusal, submit


@pytest.fixture
def gate(server):
    """The provider answers five calls, and then none until the gate is opened."""
    opened = threading.Event()
    server.reply = lambda call: (call in server.calls[:5] or opened.wait()) and any_verdict(call)
    yield opened
    opened.set()


def test_a_run_has_the_bytes_of_the_command_lines(service, cli):
    preds = rows(7, topic="é\u2028")
    others = [{"id": n, "output": f"other {n}"} for n in reversed(range(7))]
    files = write_jsonl("preds.jsonl", preds), "--baseline", write_jsonl("b.jsonl", others)
    cli("score", *files, "--group-by", "topic", "--out", "by-hand")
    client = service()
    run = ended(
        client, submit(client, name="preds", rows=preds, baseline=others, group_by=["topic"])
    )
    assert (run["state"], run["done"], run["usage"]["calls_made"]) == ("done", 7, 14)
    assert run["summary"] == json.loads(Path("by-hand/summary.json").read_bytes())
    assert replayable_bytes(download(client, run["id"], "served")) == replayable_bytes("by-hand")
    cli("replay", "served")

    results, offset = [], 0
    while offset is not None:
        page = client.get(
            f"/runs/{run['id']}/results", params={"offset": offset, "limit": 3}
        ).json()
        results, offset = results + page["results"], page["next_offset"]
    assert results == read_jsonl("by-hand/results.jsonl")


def test_a_request_may_bring_checks_but_no_code_file_or_judge(service, server):
    client = service()
    checks = {"tone": {"criterion": "It is calm"}, "one": {"contains": "1"}}
    metrics = ended(client, submit(client, rows=rows(4), checks=checks))["summary"]["metrics"]
    assert list(metrics) == ["passed", "tone", "one"] and metrics["one"]["value"] == 0.25
    Path("mine.py").write_text("open('ran', 'w').close()\ndef f(): return True")
    Path("schema.json").write_text("{}")
    Path("own.toml").write_text((ROOT / "rubrics/quality.toml").read_text())
    for check in (
        {"python": "mine.py:f"},
        {"json_schema": "schema.json"},
        {"rubric": "own.toml"},
        {"criterion": "x", "judge": "openai:other"},
        {"regex": "("},
    ):
        answer = client.post("/runs", json={"rows": rows(1), "checks": {"c": check}})
        assert answer.status_code == 422, answer.text
    assert not Path("ran").exists() and len(server.calls) == 4


def test_a_bad_row_is_refused_before_anything_is_spent(service, server):
    response = service().post("/runs", json={"rows": [*rows(2), {"id": 9, "input": "q"}]})
    assert refusal(response, 422).startswith("rows, row 3: no output column")
    assert server.calls == []


def test_failed_rows_and_a_failed_provider_are_states_of_their_own(service, server):
    client = service()
    server.reply = lambda call: "no idea" if "answer 1" in call.prompt else "[[5]]"
    run = ended(client, submit(client, rows=rows(3)))
    assert (run["state"], run["summary"]["failed"]) == ("incomplete", 1)
    server.reply = error(429, "insufficient_quota")
    run = ended(client, submit(client, rows=rows(5)))
    assert (run["state"], run["summary"]) == ("failed", None) and "quota" in run["error"]
    assert "is failed" in refusal(client.get(f"/runs/{run['id']}/results"), 409)


def test_progress_the_queue_and_cancelling(service, server, gate):
    client = service("limits = {running_runs = 1, queued_runs = 2}", concurrency=1)
    first, second = submit(client, rows=rows(30)), submit(client, rows=rows(2))
    wait_until(lambda: client.get(f"/runs/{first}").json()["done"] == 5)
    listed = client.get("/runs").json()["runs"]
    assert [(run["id"], run["state"]) for run in listed] == [(second, "queued"), (first, "running")]
    assert "2 runs" in refusal(client.post("/runs", json={"rows": rows(1)}), 429)

    assert client.post(f"/runs/{first}/cancel").json()["state"] == "cancelled"
    gate.set()
    assert ended(client, second)["usage"]["calls_cached"] == 2
    assert client.delete(f"/runs/{second}").status_code == 204
    listed = service().get("/runs").json()["runs"]
    assert [(run["id"], run["state"]) for run in listed] == [(first, "cancelled")]
    assert len(server.calls) <= 6


@contextmanager
def service_process():
    command = judge_command("serve", "--port", 0, "--cache", "cache", "--concurrency", 2)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with httpx.Client(base_url=process.stdout.readline().strip(), timeout=120) as client:
                yield process, client
        finally:
            process.kill()


def test_a_run_finishes_with_the_same_bytes_after_kill_9(cli, server, gate):
    with service_process() as (process, client):
        run_id = submit(client, rows=rows(20))
        wait_until(lambda: client.get(f"/runs/{run_id}").json()["done"] == 5)
        assert "another service is using" in cli("serve", "--port", 0, status=2).err
    gate.set()
    with service_process() as (process, client):
        usage = ended(client, run_id)["usage"]
        download(client, run_id, "served")
        process.terminate()
        assert process.wait() == 0
    assert (usage["calls_cached"], usage["calls_made"]) == (5, 15)
    cli("score", write_jsonl("rows.jsonl", rows(20)), "--out", "undisturbed")
    assert replayable_bytes("served") == replayable_bytes("undisturbed")


def test_a_benchmark_is_the_operators_to_offer(service):
    write_jsonl("gold.jsonl", [{"id": 1, "input": "Capital of Peru?", "reference": "Lima"}])
    config = 'benchmarks.capitals = {bench = "match", data = "gold.jsonl"}'
    client, body = service(config), {"bench": "capitals", "rows": [{"id": 1, "output": "Lima"}]}
    assert ended(client, submit(client, **body))["summary"]["metrics"]["exact_match"]["value"] == 1
    for more in ({"bench": "gsm8k"}, {"options": {"a": "b"}}, {"data": rows(1)}):
        refusal(client.post("/runs", json=body | more), 422)

    with pytest.raises(UsageError, match="needs allow_code = true"):
        service("benchmarks.humaneval = {}")
    client = service("allow_code = true\nbenchmarks.humaneval = {}")
    assert client.get("/catalog").json()["benchmarks"] == ["humaneval"]


def test_a_state_folder_of_format_1_resumes_and_a_newer_one_is_refused(service):
    shutil.copytree(ROOT / "tests/fixtures/service-state-1", "state")
    client = service(max_cost=1, price="1,1")
    assert ended(client, "0123456789abcdef")["summary"]["scored"] == 1
    assert 0.25 < client.get("/account").json()["shared_budget"]["spent_usd"] < 0.26
    assert "is now" in ended(client, "of-another-judge")["error"]
    for name in ("runs/0123456789abcdef/submission.json", "spending.json"):
        Path("state", name).write_text('{"format": 2}')
        with pytest.raises(InputError, match=f"{name}: format 2 is from a newer judge"):
            service()
