"""Run by `test_ray.py`, on a two-node cluster whose nodes cannot see the driver's files."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from judge import Judge
from judge.cluster.connection import quiet_environment
from tests.support.files import (
    ROOT,
    replayable_bytes,
    rows,
    write_jsonl,
)
from tests.support.processes import judge_command
from tests.support.server import any_verdict, error
from tests.support.valkey import PERSISTING, Valkey

START = """
import sys
from ray.cluster_utils import Cluster
cluster = Cluster()
node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20}
cluster.add_node(include_dashboard=False, **node)
cluster.add_node(**node)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture(autouse=True)
def watched(isolated, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}{os.pathsep}{os.environ['RAY_CASES_PATH']}")


def test_a_cluster_of_its_own_gives_the_same_bytes(cli, server):
    preds = write_jsonl("p.jsonl", rows(5))
    cli("score", preds, "--out", "alone")
    subprocess.run(judge_command("score", preds, "--ray", "--out", "on-ray"), check=True)
    assert replayable_bytes("on-ray") == replayable_bytes("alone")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with tempfile.TemporaryDirectory(dir="/tmp") as home, pytest.MonkeyPatch.context() as patch:
        for name, value in (quiet_environment(Path(home)) | {"RAY_TMPDIR": home}).items():
            patch.setenv(name, value)
        hidden = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", tmp_path_factory.getbasetemp()]
        command = [*hidden, "--chdir", "/", sys.executable, "-c", START]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as cluster:
            import ray

            found = cluster.stdout.readline().strip()
            ray.init(found, log_to_driver=False)
            assert len(ray.nodes()) == 2
            yield found
            ray.shutdown()


def kill_workers(title):
    """Ray names a worker for what it runs. This namespace holds only this test's processes."""
    killed = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes().startswith(title):
                os.kill(int(process.name), signal.SIGKILL)
                killed += 1
    return killed


def test_failures_retries_and_both_orders_give_the_same_bytes(cli, server, address):
    def reply(call):
        if "question 1\n" in call.prompt or ("question 3\n" in call.prompt and call.seen % 2 == 0):
            return "Hm."
        return error(400, "content_filter") if "question 2\n" in call.prompt else any_verdict(call)

    server.reply = reply
    command = ("score", write_jsonl("p.jsonl", rows(60, baseline="rival")), "--json")
    alone = cli(*command, "--cache", "a", "--out", "alone", status=3).json
    assert (
        cli(*command, "--cache", "b", "--out", "on-ray", "--ray", address, status=3).json == alone
    )
    assert replayable_bytes("on-ray") == replayable_bytes("alone")


def test_the_cap_and_the_concurrency_hold(cli, server, address):
    cap = ("--max-cost", 0.2, "--price", "0,1000", "--max-tokens", 10, "--concurrency", 3)
    preds = write_jsonl("p.jsonl", rows(60))
    summary = cli("score", preds, *cap, "--ray", address, "--json", "--out", "run", status=3).json
    assert 19 <= len(server.calls) == summary["scored"] <= 20
    assert server.peak <= 3
    cli("replay", "run")


async def test_killed_workers_and_a_restarted_cache_change_no_byte(server, address, tmp_path):
    async with Judge(cache="disk") as judge:
        await judge.score(rows(700), out="alone")
    server.calls.clear()
    killed = []
    with Valkey(tmp_path, *PERSISTING) as valkey:

        def disturb(progress):
            if progress.done == 100:
                killed.append(kill_workers((b"ray::IDLE", b"ray::score_shard")))
                valkey.kill()
                threading.Timer(0.5, valkey.start).start()

        async with Judge(cache=valkey.url, ray=address) as judge:
            await judge.score(rows(700), out="on-ray", on_progress=disturb)
    assert killed[0] >= 1
    assert len(server.calls) == 700
    assert replayable_bytes("on-ray") == replayable_bytes("alone")


async def test_a_model_folder_travels_to_its_replicas_and_a_lost_one_is_replaced(address):
    shutil.copytree(os.environ["MODEL_FOLDER"], "model")
    replicas = []

    def disturb(progress):
        if progress.done == 1:
            replicas.append(kill_workers(b"ray::Replica"))

    async with Judge(f"hf:{Path('model').absolute()}", ray=address) as judge:
        await judge.score(rows(4), on_progress=disturb)
        on_ray = await judge.score(rows(6))
    async with Judge("hf:model", cache="other") as judge:
        alone = await judge.score(rows(6), out="alone")
    assert replicas[0] >= 1  # the other may still be starting
    assert on_ray.fingerprint == alone.fingerprint
    scores = [[result.scores["score"] for result in run.results()] for run in (on_ray, alone)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


def test_a_corpus_that_only_the_driver_has_is_scanned_alike(address):
    from judge.analysis.contamination.corpus import plan_shards
    from judge.analysis.contamination.report import check_contamination
    from judge.cluster.corpus_scan import RayScan

    items = [{"id": n, "input": " ".join(f"w{n}x{k}" for k in range(20))} for n in range(200)]
    write_jsonl(
        "corpus.jsonl", [{"text": f"{'filler ' * 60}\n{item['input']}"} for item in items[::2]]
    )

    def in_small_shards(index, _):
        return RayScan(address)(index, plan_shards(["corpus.jsonl"], 7001))

    alone = check_contamination(items, corpus="corpus.jsonl", state="a")
    assert (
        check_contamination(items, corpus="corpus.jsonl", state="b", _executor=in_small_shards)
        == alone
    )
    assert len(alone["contaminated"]) == 100
