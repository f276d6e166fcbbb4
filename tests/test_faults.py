"""Seeded faults against the stand-in provider: whatever happens, the same bytes come out."""

import os
import random
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from judge.cache.factory import open_store
from judge.runs import pipeline
from tests.support.files import read_json, replayable_bytes, rows, write_jsonl
from tests.support.processes import fake_provider, judge_command, wait_until
from tests.support.server import any_verdict

JUDGE = ("--judge", "openai:gpt-4o-2024-08-06@r1")
both_stores = pytest.mark.parametrize("cache", ["cache", "files://cache"])

# Runs a command once for each line of its input, each in a fork, so that imports are paid once.
FORKING = """
import os, sys, aiohttp, genai_prices.data, openai
import judge.cli.score, judge.backends.openai.backend
from judge.cli.main import main
for _ in sys.stdin:
    if not (child := os.fork()):
        os.dup2(2, 1)
        os._exit(main(sys.argv[1:]))
    print(child, flush=True)
    print(os.waitpid(child, 0)[1], flush=True)
"""


def score(provider, *flags):
    return "score", "p.jsonl", *JUDGE, "--base-url", provider.url, *map(str, flags)


def undisturbed(cli, count):
    write_jsonl("p.jsonl", rows(count))
    with fake_provider() as provider:
        cli(*score(provider, "--cache", "clean-cache", "--out", "clean"))
    return replayable_bytes("clean")


def test_thirty_percent_faults(cli, quick_retries):
    expected = undisturbed(cli, 200)
    with fake_provider("--faults", 0.3, "--seed", 1) as provider:
        cli(*score(provider, "--concurrency", 64, "--out", "run"))
        stats = provider.stats()
    assert replayable_bytes("run") == expected
    assert len(stats["faults"]) == 8
    assert stats["answered"] == 200


def test_twenty_kills(cli):
    expected, draw, in_flight = undisturbed(cli, 400), random.Random(4), 4
    # Most kills come among the calls, and the last five while the folder is being written.
    moments = [*sorted(draw.sample(range(1, 380), 15)), *[None] * 5]
    with fake_provider("--latency", 0.005) as provider:
        command = score(provider, "--concurrency", in_flight, "--out", "run")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with subprocess.Popen([sys.executable, "-c", FORKING, *command], **pipes) as runner:
            killed = 0
            for moment in moments:
                before = folder_state()
                print(file=runner.stdin)
                child = int(runner.stdout.readline())
                if moment:
                    wait_until(lambda: provider.stats()["distinct"] >= moment)  # noqa: B023
                else:
                    while folder_state() == before and is_alive(child):
                        pass
                if is_alive(child):
                    os.kill(child, signal.SIGKILL)
                killed += int(runner.stdout.readline()) == signal.SIGKILL
        cli(*command)
        stats = provider.stats()
    assert replayable_bytes("run") == expected
    assert killed >= 10  # on a busy machine, a run may end before its kill comes
    # A kill loses the calls in flight, and the replies that were waiting to be stored.
    assert stats["answered"] - stats["distinct"] <= 16 * 2 * in_flight


def folder_state():
    return os.path.exists("run") and os.stat("run").st_mtime_ns


def is_alive(process_id):
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    return True


def test_ctrl_c_keeps_every_reply_that_was_paid_for(cli):
    write_jsonl("p.jsonl", rows(200))
    with fake_provider("--latency", 0.2) as provider:
        with subprocess.Popen(judge_command(*score(provider, "--concurrency", 2))) as process:
            wait_until(lambda: provider.stats()["answered"] >= 3)
            process.send_signal(signal.SIGINT)
        assert process.returncode == 130
        cli(*score(provider, "--concurrency", 200))
        assert provider.stats()["answered"] == 200


@both_stores
def test_four_processes_on_one_new_cache(cli, server, cache):
    # Each call gets another reply, so the runs agree only if every loser reads the winner's.
    server.reply = lambda call: f"Rating: [[{call.seen + 1}]]"
    server.latency = 0.02
    write_jsonl("p.jsonl", rows(100))
    commands = [judge_command("score", "p.jsonl", "--cache", cache, "--out", n) for n in "abcd"]
    processes = [subprocess.Popen(command) for command in commands]
    assert [process.wait() for process in processes] == [0] * 4
    assert all(replayable_bytes(name) == replayable_bytes("a") for name in "bcd")
    cli("cache", "verify", "--cache", cache)


@pytest.mark.parametrize(("cache", "room"), [("cache", 800_000), ("files://cache", 30_000)])
def test_a_full_disk(cli, cache, room):
    """No file may grow past `room`: the database is the first to, or else the run's results."""
    expected = undisturbed(cli, 150)
    limit = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({room}, {room}))"
    start = f"{limit}; import sys, judge.cli.main as cli; sys.exit(cli.main())"
    with fake_provider() as provider:
        command = score(provider, "--cache", cache, "--out", "run", "--concurrency", 4)
        full = subprocess.run([sys.executable, "-B", "-c", start, *command], capture_output=True)
        assert (full.returncode, b"Traceback" in full.stderr) == (3, False), full.stderr
        assert b"cannot write" in full.stderr
        assert not Path("run/summary.json").exists()
        cli(*command)
        assert provider.stats()["answered"] <= 150 + 16
    assert replayable_bytes("run") == expected


@both_stores
def test_a_corrupt_entry_is_found_named_and_asked_again(cli, server, cache):
    write_jsonl("p.jsonl", rows(5))
    cli("score", "p.jsonl", "--cache", cache, "--out", "clean")
    with open_store(cache) as store:
        key = min(store.keys())
        damaged = store.read(key).replace(b"Reasons", b"Seasons")
    if cache == "cache":
        with closing(sqlite3.connect("cache/cache.db")) as database, database:
            database.execute("UPDATE Cache SET value = ? WHERE key = ?", (damaged, key))
    else:
        next(Path("cache").rglob(f"{key}.json")).write_bytes(damaged)
    assert key in cli("score", "p.jsonl", "--cache", cache, "--out", "run").err
    assert len(server.calls) == 6
    assert replayable_bytes("run") == replayable_bytes("clean")
    cli("cache", "verify", "--cache", cache)


@pytest.mark.parametrize("faults", [0, 0.3])
def test_the_cap_holds_at_256_in_flight(cli, quick_retries, faults):
    write_jsonl("p.jsonl", rows(1000))
    # Only output is priced, at a cent a token, and every reply is as long as it may be.
    flags = ("--price", "0,10000", "--max-tokens", 2, "--max-cost", 6.01, "--concurrency", 256)
    with fake_provider("--latency", 0.5, "--faults", faults, "--reply", "[[5]]") as provider:
        cli(*score(provider, *flags, "--out", "run"), status=3)
        stats = provider.stats()
    worked_on = ("drop", "truncated", "empty_choices", "null_content")
    assert stats["answered"] + sum(stats["faults"].get(kind, 0) for kind in worked_on) == 300
    assert read_json("run/usage.json")["cost_usd"] == pytest.approx(0.02 * stats["answered"])


def test_exhausted_quota_stops_the_run_and_keeps_the_rest(cli):
    write_jsonl("p.jsonl", rows(200))
    with fake_provider("--quota-after", 50) as provider:
        assert "used up" in cli(*score(provider), status=3).err
        assert provider.stats()["quota_refused"] <= 32  # once for each row under way, at most
    with fake_provider() as provider:
        assert cli(*score(provider, "--json")).json["usage"]["calls_made"] == 150


def test_the_limit_in_the_headers_is_followed(cli):
    write_jsonl("p.jsonl", rows(120))
    with fake_provider("--rpm", 2400) as provider:
        cli(*score(provider, "--concurrency", 16))
        assert provider.stats()["rate_limited"] <= 16


def test_one_slow_call_holds_up_no_other_and_their_results_wait_on_disk(cli, server, monkeypatch):
    write_jsonl("p.jsonl", rows(60))
    cli("score", "p.jsonl", "--cache", "clean-cache", "--out", "clean")
    server.calls.clear()

    def reply(call):
        if "answer 0\n" in call.prompt:
            wait_until(lambda: len(server.calls) == 60)
        return any_verdict(call)

    server.reply = reply
    monkeypatch.setattr(pipeline, "MOST_IN_MEMORY", 5)
    cli("score", "p.jsonl", "--concurrency", 2, "--out", "run")
    assert replayable_bytes("run") == replayable_bytes("clean")
