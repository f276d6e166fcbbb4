import asyncio
import json
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest

from judge import Judge
from judge.backends.base import Connection
from judge.backends.registry import create_backend, parse_spec
from judge.cache import valkey_link
from judge.cache.factory import open_store
from judge.calls.limiter import CLIENT
from judge.calls.shared_limits import SharedBudget, SharedLimiter
from tests.support.files import need, replayable_bytes, rows, write_jsonl
from tests.support.processes import judge_command, wait_until
from tests.support.server import any_verdict
from tests.support.valkey import PERSISTING, Valkey


@pytest.fixture
def valkey(tmp_path):
    with Valkey(tmp_path, *PERSISTING) as running:
        yield running


@pytest.fixture
def preds():
    return write_jsonl("p.jsonl", rows(40))


def entries(cli, cache):
    return cli("cache", "stats", "--cache", cache, "--json").json["entries"]


def test_a_run_gives_the_same_bytes_as_on_disk_and_entries_move_both_ways(
    cli, server, valkey, preds
):
    cli("score", preds, "--cache", "disk", "--out", "on-disk")
    assert cli("score", preds, "--cache", valkey.url, "--out", "on-valkey").err == ""
    assert replayable_bytes("on-valkey") == replayable_bytes("on-disk")
    cli("cache", "import", "disk", "--cache", f"{valkey.url}/1")
    cli("cache", "import", f"{valkey.url}/1", "--cache", "back")
    for cache in (f"{valkey.url}/1", "back"):
        cli("score", preds, "--cache", cache, "--offline")
        cli("cache", "export", "b.jsonl.gz", "--cache", cache)
        assert Path("b.jsonl.gz").read_bytes() == Path("on-disk/calls.jsonl.gz").read_bytes()


def test_two_processes_on_one_file_make_each_call_once(server, valkey, preds):
    both_started = threading.Event()

    def reply(call):
        if len({call.headers["authorization"] for call in server.calls}) == 2:
            both_started.set()
        both_started.wait(120)
        return any_verdict(call)

    server.reply = reply
    command = ("score", preds, "--cache", valkey.url, "--json")
    processes = [
        subprocess.Popen(
            [
                "env",
                f"OPENAI_API_KEY=key-{n}",
                *judge_command(*command, "--concurrency", n, "--out", n),
            ],
            stdout=subprocess.PIPE,
        )
        for n in (2, 8)
    ]
    # Whichever comes first may hold every row that the other has reached.
    wait_until(lambda: both_started.is_set() or len(server.calls) >= 8)
    both_started.wait(3)
    both_started.set()
    made = [json.loads(process.communicate()[0])["usage"]["calls_made"] for process in processes]
    assert sum(made) == len(server.calls) == 40
    assert replayable_bytes("2") == replayable_bytes("8")


async def test_a_lease_holds_while_its_holder_lives_and_runs_out_after(valkey, monkeypatch):
    monkeypatch.setattr(valkey_link, "LIFETIME", 3.0)
    holder, waiter = open_store(valkey.url), open_store(valkey.url)

    async def take():
        async with waiter.lease("key") as theirs:
            return theirs

    async with holder.lease("key"):
        waiting = asyncio.create_task(take())
        assert not (await asyncio.wait([waiting], timeout=4))[0]
        holder.link._closed.set()  # it stops giving signs of life, as a killed process does
        assert await asyncio.wait_for(waiting, 60) is None
    holder.close()
    waiter.close()


@pytest.mark.parametrize("flags", [PERSISTING, ()], ids=["persisting", "forgetting"])
def test_a_restart_mid_run_changes_no_byte_and_pays_nothing_twice(
    cli, server, preds, tmp_path, flags
):
    cli("score", preds, "--cache", "disk", "--out", "undisturbed")
    server.calls.clear()
    with Valkey(tmp_path, *flags) as valkey:

        def reply(call):
            if "question 15\n" in call.prompt:
                valkey.kill()
                threading.Timer(0.5, valkey.start).start()
            return any_verdict(call)

        server.reply = reply
        err = cli("score", preds, "--cache", valkey.url, "--out", "run", "--concurrency", 4).err
        assert "kept on this machine" in err
        assert ("does not persist" in err) == (not flags)
        assert entries(cli, valkey.url) == 40 or not flags
    assert len(server.calls) == 40
    assert replayable_bytes("run") == replayable_bytes("undisturbed")


def test_replies_wait_locally_for_a_server_that_stays_away(cli, server, valkey, preds, monkeypatch):
    monkeypatch.setattr(valkey_link, "PATIENCE", 0.1)
    server.reply = lambda call: ("question 15\n" in call.prompt and valkey.kill()) or "[[5]]"
    err = cli("score", preds, "--cache", valkey.url, "--out", "run", "--concurrency", 4).err
    assert "paid replies wait in" in err
    cli("replay", "run")
    assert "cannot open the cache" in cli("score", preds, "--cache", valkey.url, status=2).err
    valkey.start()
    monkeypatch.setattr(valkey_link, "PATIENCE", 60)
    assert cli("score", preds, "--cache", valkey.url, "--json").json["usage"]["calls_made"] == 0


def test_tls_and_a_password_that_reaches_no_file_or_message(cli, server, preds, tmp_path):
    need(shutil.which("openssl"), "needs openssl")
    subject = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    make = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes {subject}"
    subprocess.run(make.split(), check=True, capture_output=True)
    flags = ("--tls-cert-file", "cert.pem", "--tls-key-file", "key.pem", "--tls-auth-clients", "no")
    with Valkey(tmp_path, *flags, "--requirepass", "hunter/2", tls=True) as valkey:
        url = f"rediss://:hunter%2F2@127.0.0.1:{valkey.port}"
        said = cli("score", preds, "--cache", f"{url}?ssl_ca_certs=cert.pem", "--out", "run").err
        said += cli("cache", "stats", "--cache", f"{url}?ssl_ca_certs=cert.pem").out
        assert "40 entries" in said
        for wrong in (
            url,
            url.replace("%2F", "/"),
            url.replace("2@", "3@") + "?ssl_ca_certs=cert.pem",
        ):
            said += cli("score", preds, "--cache", wrong, status=2).err
    assert "certificate verify failed" in said and "password is missing or wrong" in said
    assert "hunter" not in said + "".join(path.read_text() for path in Path("run").glob("*.json"))


def test_a_server_that_would_evict_is_warned_of(cli, tmp_path):
    with Valkey(tmp_path, "--maxmemory", "50mb", "--maxmemory-policy", "allkeys-lru") as valkey:
        assert "evicts entries" in cli("cache", "stats", "--cache", valkey.url).err


def test_a_newer_format_is_refused(cli, valkey):
    with open_store(valkey.url) as store:
        store.link.run([("SET", "judge:format", 99)])
    assert "newer judge" in cli("cache", "stats", "--cache", valkey.url, status=2).err


async def test_machines_share_one_budget(server, valkey):
    async def spend(answer):
        settings = {"cache": valkey.url, "share": "team", "max_cost": 0.5, "max_tokens": 10}
        async with Judge(price=(0, 1000), **settings) as judge:  # a cent a call
            return (await judge.score(rows(40, output=answer))).scored

    assert sum(await asyncio.gather(spend("a"), spend("b"))) == len(server.calls) == 50
    assert await spend("c") == 0


async def test_what_a_dead_process_held_counts_as_spent(valkey):
    with open_store(valkey.url) as store:
        with open_store(valkey.url) as gone:
            assert await SharedBudget(gone.link, "team", 1).reserve(0.7)
        budget = SharedBudget(store.link, "team", 1)
        assert not await budget.reserve(0.4)
        assert await budget.reserve(0.3)


async def test_machines_share_one_rate_limit(server, valkey):
    async def score(answer):
        async with Judge(cache=valkey.url, share="team", rpm=600) as judge:
            await judge.score(rows(10, output=answer))

    started = time.monotonic()
    await asyncio.gather(*map(score, "abc"))
    assert server.calls[-1].time - started >= 29 * 0.1


async def test_a_clients_huge_call_delays_only_that_client_on_every_machine(valkey, monkeypatch):
    class Waits(Exception):
        pass

    async def pace(limiter, seconds):
        if seconds >= 1:
            raise Waits(seconds)

    async def call(client, tokens):
        """On a machine of its own."""
        limiter = SharedLimiter(store.link, "team", backend)
        CLIENT.set(client)
        await limiter.wait_for_share(tokens)
        await limiter.acquire(tokens)

    monkeypatch.setattr(SharedLimiter, "_pace", pace)
    backend = create_backend(parse_spec("openai:m@1"), Connection(tpm=60_000))
    with open_store(valkey.url) as store:
        await call("ada", 10**9)
        await call("bob", 100)
        await call("bob", 100)
        with pytest.raises(Waits):
            await call("ada", 100)
        (turns,) = store.link.run([("KEYS", "judge:turns:*[^s]")])[0]
        store.link.run([("HINCRBYFLOAT", turns, "tokens", -120_000)])  # two idle minutes
        await call("ada", 100)


def test_sharing_needs_a_server(cli, server, preds):
    assert "--cache redis://" in cli("score", preds, "--share", "team", status=2).err
