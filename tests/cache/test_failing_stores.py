"""Stores that are damaged, full, read-only or shared."""

import asyncio
import io
import re
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from judge import Judge, UsageError
from judge.cache import leases, valkey_link
from judge.cache.entry import Entry
from judge.cache.entry_files import EntryFiles
from judge.cache.factory import open_store
from judge.cache.leases import Leases
from judge.cache.outbox import Outbox
from judge.cache.salvage import readable_in
from judge.errors import CacheError
from judge.types import Reply, Request
from tests.support.files import need, read_jsonl, rows, write_jsonl
from tests.support.processes import judge_command, wait_until
from tests.support.server import any_verdict
from tests.support.valkey import Valkey

local_stores = pytest.mark.parametrize("cache", ["cache", "files://cache", "cache.jsonl"])


def entries(count):
    """Some are longer than a page of SQLite."""
    prompts = (f"<{n}>" + "x" * (n % 5 * 2500) for n in range(count))
    return [Entry.of(Request(provider="p", model="m", prompt=p), Reply(text="r")) for p in prompts]


def run_the_command_in(cli, message):
    return cli(*shlex.split(re.search(r"`judge (.*?)`", message)[1]))


@pytest.mark.parametrize("page", ["header", "root of the table", "one entry"])
def test_one_bad_page_loses_only_its_own_entries(cli, page):
    with open_store("my cache") as store:
        store.add_many(stored := entries(100))
    with closing(sqlite3.connect("my cache/cache.db")) as database:
        (root,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'Cache'")
    data = bytearray(Path("my cache/cache.db").read_bytes())
    number = {"header": 0, "root of the table": root[0] - 1}.get(page, data.index(b"<50>") // 4096)
    data[number * 4096 : (number + 1) * 4096] = bytes(4096)
    Path("my cache/cache.db").write_bytes(data)

    assert "salvages" in cli("cache", "export", "b.jsonl", "--cache", "my cache", status=3).err
    run_the_command_in(cli, cli("cache", "verify", "--cache", "my cache", status=1).out)
    cli("cache", "verify", "--cache", "my cache")
    with open_store("my cache") as store:
        lost = [entry for entry in stored if store.get(entry.key) != entry]
    assert 1 <= len(lost) <= 3 if page == "one entry" else not lost
    assert Path("my cache/cache.db.damaged").stat().st_size == len(data)


def test_entries_that_are_only_in_the_log_are_salvaged(cli):
    with open_store("live") as store:
        store.add_many(entries(20))
        shutil.copytree("live", "cache")
    with Path("cache/cache.db").open("r+b") as file:
        file.write(bytes(4096))
    assert len({entry.key for entry in readable_in(Path("cache"))}) == 20


@pytest.mark.parametrize("name", ["b.jsonl", "b.jsonl.gz"])
def test_a_bundle_that_is_cut_short_is_salvaged(cli, name):
    with open_store(name) as store:
        store.add_many(entries(300))
    Path(name).write_bytes(Path(name).read_bytes()[:-100])
    run_the_command_in(cli, cli("cache", "stats", "--cache", name, status=2).err)
    assert 280 < cli("cache", "verify", "--cache", name, "--json").json["entries"] < 300


def test_a_bundle_that_has_lost_its_header_is_salvaged_and_no_other_file_is(cli):
    with open_store("b.jsonl") as store:
        store.add_many(entries(5))
    Path("b.jsonl").write_bytes(bytes(60) + Path("b.jsonl").read_bytes()[60:])
    prune = ("cache", "prune", "--damaged", "--json", "--cache")
    assert cli(*prune, "b.jsonl").json["salvaged"] == 4
    Path("b.jsonl").write_bytes(bytes(4096) + b"the end of an entry\n")
    assert cli(*prune, "b.jsonl").json["salvaged"] == 0
    assert "not a bundle" in cli(*prune, write_jsonl("p.jsonl", rows(3)), status=2).err


@local_stores
def test_a_read_only_cache_is_read_and_nothing_is_bought_for_it(cli, server, cache, tmp_path):
    need(shutil.which("bwrap"), "needs bubblewrap")
    Path("mount").mkdir()
    cache = cache.replace("cache", "mount/cache")
    cli("score", write_jsonl("p.jsonl", rows(2)), "--cache", cache)
    mount = ("bwrap", "--dev-bind", "/", "/", "--ro-bind", tmp_path / "mount", tmp_path / "mount")
    command = judge_command("score", write_jsonl("p.jsonl", rows(3)), "--cache", cache)
    assert subprocess.run([*mount, *command, "--limit", "2"]).returncode == 0
    refused = subprocess.run([*mount, *command], capture_output=True, text=True)
    assert (refused.returncode, len(server.calls)) == (3, 2)
    assert "cannot write to the cache" in refused.stderr


@local_stores
def test_replies_in_flight_when_writes_fail_are_kept(cli, server, cache, monkeypatch):
    command = ("score", write_jsonl("p.jsonl", rows(12)), "--cache", cache, "--concurrency", 2)

    def refuse(*_):
        raise CacheError("cannot write: the disk is failing")

    with open_store(cache) as store, monkeypatch.context() as failing:
        failing.setattr(type(store), "write_new", refuse)
        assert "paid repl" in cli(*command, status=3).err
        bought = len(server.calls)
        cli(*command, status=3)
        assert len(server.calls) == bought <= 2
    cli(*command)
    assert len(server.calls) == 12


def test_a_reply_that_the_outbox_once_failed_to_take_is_kept(cli, server, tmp_path, monkeypatch):
    write_new, faults = EntryFiles.write_new, [OSError("input/output error")]

    def fail_once(*arguments):
        if faults:
            raise faults.pop()
        return write_new(*arguments)

    monkeypatch.setattr(EntryFiles, "write_new", fail_once)
    with Valkey(tmp_path) as valkey, open_store(valkey.url) as store:

        def fill(call):
            store.link.run([("CONFIG", "SET", "maxmemory", 1)])
            return any_verdict(call)

        server.reply = fill
        command = ("score", write_jsonl("p.jsonl", rows(1)), "--cache", valkey.url)
        assert "1 paid reply waits" in cli(*command).err
        store.link.run([("CONFIG", "SET", "maxmemory", 0)])
        cli(*command)
    assert (len(server.calls), faults) == (1, [])


async def test_a_reply_that_leaves_the_outbox_during_a_claim_is_found(tmp_path, monkeypatch):
    (entry,) = entries(1)
    with Valkey(tmp_path) as valkey, open_store(valkey.url) as one, open_store(valkey.url) as two:
        Outbox(one.location).add(entry)
        send = two.link.send

        async def overtaken(*command, **options):
            answer = await send(*command, **options)
            one.send_unsent()
            return answer

        monkeypatch.setattr(two.link, "send", overtaken)
        async with two.lease(entry.key) as theirs:
            assert theirs == entry


def test_a_full_temporary_folder_stops_the_run_and_fails_no_row(cli, server, tmp_path, monkeypatch):
    need(Path("/dev/full").exists(), "needs a device that is always full")
    full = SimpleNamespace(TemporaryFile=lambda: io.FileIO("/dev/full", "r+"), gettempdir=str)
    with Valkey(tmp_path) as valkey:
        command = ("score", write_jsonl("p.jsonl", rows(2)), "--cache", valkey.url)
        with monkeypatch.context() as failing:
            failing.setattr("judge.files.tempfile", full)
            said = cli(*command, status=3).err
        assert "cannot use a temporary file" in said and "the scorer raised" not in said
        cli(*command)
    assert len(server.calls) == 2


def test_a_full_server_is_still_read(cli, server, tmp_path):
    with Valkey(tmp_path) as valkey:
        command = ("score", write_jsonl("p.jsonl", rows(6)), "--cache", valkey.url)
        cli(*command, "--limit", 4)
        with open_store(valkey.url) as store:
            store.link.run([("CONFIG", "SET", "maxmemory", 1)])
        cli(*command, "--limit", 4)
        assert "maxmemory" in cli(*command, status=3).err
    assert len(server.calls) == 4


def test_what_a_server_that_went_away_may_hold_is_not_bought(cli, server, tmp_path, monkeypatch):
    monkeypatch.setattr(valkey_link, "PATIENCE", 0.1)
    with Valkey(tmp_path) as valkey:
        flags = ("--cache", valkey.url, "--concurrency", 1)
        cli("score", write_jsonl("p.jsonl", rows(9)[3:]), *flags)
        server.reply = lambda call: valkey.kill() or any_verdict(call)
        assert "paid again" in cli("score", write_jsonl("p.jsonl", rows(9)), *flags, status=3).err
    assert not any(call.seen for call in server.calls)


@local_stores
async def test_two_writers_pay_once(server, cache):
    server.latency = 0.02

    async def score(out):
        async with Judge(cache=cache, concurrency=4) as judge:
            return (await judge.score(rows(20), out=out)).usage.calls_made

    assert sum(await asyncio.gather(score("a"), score("b"))) == len(server.calls) == 20
    assert not list(Path().rglob("*leases"))


def test_the_lease_of_a_silent_machine_runs_out(monkeypatch):
    Path("leases").mkdir()
    holder = f"{'0' * 12}-1-{'0' * 8}"
    Path("leases/key").write_text(holder)
    Path(f"leases/{holder}.alive").touch()
    with closing(Leases(Path("leases"))) as waiter:
        assert not waiter.take("key")
        with monkeypatch.context() as later:
            later.setattr(leases, "LIFETIME", -1)
            assert waiter.take("key")


def test_a_lease_that_could_not_be_removed_is_given_up_later(monkeypatch):
    monkeypatch.setattr(leases, "LIFETIME", 0.1)
    with closing(Leases(Path("leases"))) as holder:
        assert holder.take("key")
        with patch("os.unlink", side_effect=OSError("input/output error")):
            holder.release("key")
            assert Path("leases/key").exists()
        wait_until(lambda: not Path("leases/key").exists())


async def test_a_lease_is_given_up_once_a_read_only_server_takes_writes(tmp_path, monkeypatch):
    monkeypatch.setattr(valkey_link, "LIFETIME", 1.0)
    with Valkey(tmp_path) as valkey, open_store(valkey.url) as store:
        async with store.lease("key"):
            store.link.run([("CONFIG", "SET", "min-replicas-to-write", 1)])
        assert store.link.run([("EXISTS", "judge:lease:key")]) == [1]
        store.link.run([("CONFIG", "SET", "min-replicas-to-write", 0)])
        wait_until(lambda: store.link.run([("EXISTS", "judge:lease:key")]) == [0])


async def test_of_two_runs_into_one_folder_one_is_refused(server):
    async with Judge() as judge:
        for out in "abcde":
            both = (judge.score(rows(2, output=answer), out=out) for answer in "xy")
            ends = await asyncio.gather(*both, return_exceptions=True)
            (loser,) = (n for n, end in enumerate(ends) if isinstance(end, UsageError))
            assert read_jsonl(f"{out}/samples.jsonl")[0]["output"] == ["yx"[loser]]


def test_a_journal_is_moved_into_the_bundle_behind_its_link(cli, server):
    command = ("score", write_jsonl("p.jsonl", rows(3)), "--cache")
    cli(*command, "whole.jsonl")
    header, *lines = Path("whole.jsonl").read_bytes().splitlines(keepends=True)
    Path("real.jsonl").write_bytes(header)
    Path("real.jsonl.journal").write_bytes(b"".join(lines))
    Path("link.jsonl").symlink_to("real.jsonl")
    cli(*command, "link.jsonl")
    assert Path("link.jsonl").is_symlink() and not Path("real.jsonl.journal").exists()
    assert Path("real.jsonl").read_bytes() == Path("whole.jsonl").read_bytes()
