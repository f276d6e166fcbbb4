import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from judge.cache import mounts
from judge.cache.entry import Entry
from judge.cache.factory import open_store
from judge.cache.file_store import FileStore
from judge.types import Reply, Request
from tests.support.files import ROOT, replayable_bytes, rows, write_jsonl


@pytest.fixture
def mount(tmp_path, monkeypatch):
    """Makes the mount table say that `my home` is of the given kind."""

    def declare(kind):
        table = tmp_path / "mounts"
        home = f"{tmp_path}/my\\040home"
        table.write_text(f"/dev/a / ext4 rw\nx {home} {kind} rw\nx {home}/scratch tmpfs rw\n")
        monkeypatch.setattr(mounts, "MOUNT_TABLE", table)

    return declare


def entry(text, prompt="p"):
    return Entry.of(Request(provider="openai", model="m", prompt=prompt), Reply(text=text))


@pytest.mark.parametrize("kind", ["nfs4", "lustre", "cifs", "gpfs", "fuse.sshfs", "9p"])
def test_network_mounts_are_noticed(mount, kind):
    mount(kind)
    Path("my home").mkdir()
    Path("link").symlink_to("my home")
    folders = ["my home/new/cache", "link/cache", "my home/scratch/cache", "my home 2"]
    assert [mounts.on_network_mount(Path(f)) for f in folders] == [True, True, False, False]


def test_a_run_on_a_network_mount_makes_no_database_and_the_same_bytes(cli, server, mount):
    mount("nfs")
    write_jsonl("p.jsonl", rows(6))
    cli("score", "p.jsonl", "--cache", "my home/cache", "--out", "remote")
    cli("score", "p.jsonl", "--cache", "local", "--out", "local-run")
    assert replayable_bytes("remote") == replayable_bytes("local-run")
    assert {path.suffix for path in Path("my home/cache").rglob("*")} == {"", ".json"}

    mount("ext4")  # the file server's own view
    cli("score", "p.jsonl", "--cache", "my home/cache", "--offline")
    assert cli("cache", "stats", "--cache", "my home/cache", "--json").json["entries"] == 6


def test_a_database_that_is_already_there_is_used_with_a_warning(cli, server, mount):
    write_jsonl("p.jsonl", rows(1))
    cli("score", "p.jsonl", "--cache", "my home/cache")
    mount("nfs")
    assert "SQLite on a network mount" in cli("score", "p.jsonl", "--cache", "my home/cache").err
    assert len(server.calls) == 1
    assert "other kind" in cli("score", "p.jsonl", "--cache", "files://my home/cache", status=2).err


def test_of_many_writers_one_wins_and_all_read_its_reply():
    def write(number):
        with open_store("files://cache") as store:
            return [store.add(entry(str(number), str(key))).reply.text for key in range(40)]

    with ThreadPoolExecutor(6) as pool:
        assert len({tuple(seen) for seen in pool.map(write, range(6))}) == 1
    assert not list(Path("cache").rglob(".*"))


def test_a_mount_without_hard_links(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    with FileStore(Path("cache")) as store:
        assert [store.add(entry(text)).reply.text for text in "ab"] == ["a", "a"]


def test_the_frozen_store_reads():
    shutil.copytree(ROOT / "tests/fixtures/file-store-format-1", "cache")
    with open_store("cache") as store:
        assert [found.reply.text for found in store.entries()] == ["Rating: [[7]]"]
