"""Every stored format: its frozen fixture opens, and a newer file is refused and left as it is."""

import gzip
import importlib.util
import re
import shlex
import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from judge.service.page_server import PageServer
from tests.support.batch_server import BatchServer
from tests.support.files import ROOT, need, read_bytes, read_json, rows, write_jsonl
from tests.support.server import SPEC
from tests.support.valkey import Valkey

SCORE = "score preds.jsonl"
SCAN = "contamination questions.jsonl --corpus questions.jsonl --state scan --workers 1"
GENERATE = f"generate --model {SPEC} --data questions.jsonl"
LABELLED = "score rows.jsonl --out run"


@dataclass
class Format:
    files: str
    """A pattern for the files that state the version."""
    opened_by: list[str]
    """Commands that take the frozen fixture, and refuse a newer one."""
    refused_by: tuple[str, ...] = ()
    """Further commands that read or write it."""
    first: str = ""


def cache(files, location, *more):
    opening = [f"cache {action} --cache {location}" for action in ("verify", "stats")]
    opening += [f"cache export copy.jsonl --cache {location}"]
    return Format(files, opening, (f"cache prune --damaged --cache {location}", *more))


def whole_cache(files, location, *more):
    using = (SCORE, f"{SCORE} --offline", GENERATE, "cache import bundle.jsonl")
    return cache(files, location, *(f"{command} --cache {location}" for command in using), *more)


FORMATS = {
    "cache folder": whole_cache("store/judge-cache.json", "store", "cache import store"),
    "network cache": whole_cache(
        "file-store-format-1/judge-cache.json", "files://file-store-format-1"
    ),
    "cache entry": cache("file-store-format-1/entries/*/*.json", "file-store-format-1"),
    "bundle": whole_cache(
        "bundle.jsonl",
        "bundle.jsonl",
        "cache import bundle.jsonl --cache killed.jsonl",
        "cache export bundle.jsonl --cache file-store-format-1",
    ),
    "journal": Format(
        "killed.jsonl.journal",
        [f"{SCORE} --cache killed.jsonl --offline"],
        (f"{SCORE} --cache killed.jsonl",),
    ),
    "batch ledger": Format(
        "killed.jsonl.batches/*.json", ["score rows.jsonl --cache killed.jsonl --batch"]
    ),
    "lost calls": Format(
        "killed.jsonl.batches/*.lost",
        ["score rows.jsonl --cache killed.jsonl --price 1,1 --max-cost 1"],
    ),
    "run folder": Format(
        "single-run/[ms]*.json*",
        ["replay single-run", "show single-run", "report single-run", "label single-run"],
        (
            f"{SCORE} --out single-run",
            "replay pairwise-run --out single-run",
            "compare single-run pairwise-run",
            "rank single-run pairwise-run",
            "audit single-run",
            "plan single-run --detect 1",
            "holdout new.json single-run",
            "export single-run --out run.csv",
            "distill single-run --out small",
        ),
    ),
    "a run's calls": Format("pairwise-run/calls.jsonl.gz", ["replay pairwise-run"]),
    "generated answers": Format(
        "answers.jsonl", ["score answers.jsonl", f"{GENERATE} --out answers.jsonl"]
    ),
    "variants": Format(
        "variants-format-1.jsonl",
        [
            f"generate --model {SPEC} --bench multiple-choice --data variants-format-1.jsonl",
            "perturb questions.jsonl --out variants-format-1.jsonl",
        ],
    ),
    "labels": Format(
        "labels-1.jsonl",
        ["label run --out labels-1.jsonl"],
        ("score rows.jsonl --labels labels-1.jsonl", "audit rows.jsonl --labels labels-1.jsonl"),
        first=LABELLED,
    ),
    "labels of checks": Format(
        "checks-format-1/labels.jsonl",
        ["show checks-format-1/run --labels checks-format-1/labels.jsonl --metric tone"],
        ("label checks-format-1/run --out checks-format-1/labels.jsonl",),
    ),
    "checks": Format(
        "checks-format-1/checks.toml",
        ["score checks-format-1/rows.jsonl --checks checks-format-1/checks.toml --dry-run"],
    ),
    "aligned rubric": Format("aligned-rubric.toml", [f"{SCORE} --rubric aligned-rubric.toml"]),
    "suite plan": Format("suite-folder-format-1/plan.json", ["replay suite-folder-format-1"]),
    "suite folder": Format(
        "suite-format-1/out/suite.json",
        [],  # scoring its code needs the sandbox: see tests/runs/test_built_in_suites.py
        ("suite suite-format-1/suite.toml --out suite-format-1/out",),
    ),
    "service runs": Format(
        "service-state-1/runs/*/submission.json", ["serve --port 0 --state service-state-1"]
    ),
    "service spending": Format(
        "service-state-1/spending.json", ["serve --port 0 --state service-state-1"]
    ),
    "holdout ledger": Format(
        "holdout-format-1.json",
        ["holdout holdout-format-1.json"],
        ("holdout holdout-format-1.json single-run",),
    ),
    "scan": Format("scan/*/*.json", [SCAN], first=SCAN),
    "audit": Format("audit.json", ["report single-run --audit audit.json"]),
    "distilled judge": Format(
        "student/distilled.json",
        [],  # no weights are kept here: see below
        (f"{SCORE} --judge hf:student", "distill single-run --student hf:student --out small"),
    ),
    "rubric": Format("rubric.toml", ["rubrics check rubric.toml", f"{SCORE} --rubric rubric.toml"]),
    "suite": Format("suite-format-1/suite.toml", [], ("suite suite-format-1/suite.toml",)),
    "settings": Format("settings/judge.toml", ["score settings/preds.jsonl"]),
    "service config": Format("service.toml", ["serve --port 0 --config service.toml"]),
    "word list": Format("words.toml", ["perturb questions.jsonl --words words.toml"]),
}


@pytest.fixture
def fixtures(isolated, server, monkeypatch):
    """All in one folder. Servers start and return at once."""
    shutil.copytree(ROOT / "tests/fixtures", ".", dirs_exist_ok=True)
    for folder in ("format-1", "files-format-1"):
        shutil.copytree(folder, ".", dirs_exist_ok=True)
    shutil.move("batches-format-1", "killed.jsonl.batches")
    shutil.copytree("lost-calls-format-1", "killed.jsonl.batches", dirs_exist_ok=True)
    write_jsonl("rows.jsonl", rows(1))
    monkeypatch.setattr(PageServer, "serve_forever", lambda _: None)


@pytest.fixture
def run(cli, fixtures, monkeypatch):
    async def return_at_once(*_):
        pass

    def run(command, status=0):
        if command.startswith("serve"):
            need(importlib.util.find_spec("uvicorn"), "needs the `serve` extra")
            monkeypatch.setattr("judge.service.server.Server.serve", return_at_once)
        if "--batch" not in command:
            return cli(*shlex.split(command), status=status)
        monkeypatch.setattr("judge.calls.batch_runner.FIRST_POLL", 0.01)
        with closing(BatchServer()) as provider:
            return cli(*shlex.split(command), "--base-url", provider.url, status=status)

    return run


def make_newer(path):
    stored, count = re.subn(rb'(\bformat"? ?[:=] ?)1\b', rb"\g<1>2", read_bytes(path))
    if not count and path.suffix == ".journal":
        stored = b'{"bundle":"judge","format":2}\n' + stored
    elif not count:
        stored = stored.replace(b'{"id"', b'{"judge_format": 2, "id"')
    path.write_bytes(gzip.compress(stored) if path.suffix == ".gz" else stored)


def everything():
    """Other caches are opened, and locks taken, on the way to the newer file."""
    files = (path for path in Path().rglob("*") if path.is_file())
    return {
        path: path.read_bytes()
        for path in files
        if path.parts[0] != "user-cache" and not path.name.endswith("lock")
    }


@pytest.mark.parametrize("name", [name for name in FORMATS if FORMATS[name].opened_by])
def test_the_frozen_fixture_opens(run, name):
    for command in filter(None, (FORMATS[name].first, *FORMATS[name].opened_by)):
        run(command)


@pytest.mark.parametrize("name", FORMATS)
def test_a_newer_file_is_refused_and_nothing_changes(run, server, name):
    kind = FORMATS[name]
    if kind.first:
        run(kind.first)
    for path in Path().glob(kind.files):
        make_newer(path)
    before, calls = everything(), len(server.calls)
    for command in (*kind.opened_by, *kind.refused_by):
        assert "format 2 is from a newer judge" in run(command, status=2).err, command
        assert everything() == before, command
    assert len(server.calls) == calls


def test_a_newer_entry_in_another_layout_is_not_replaced_as_damaged(run):
    run(f"{SCORE} --cache files://own")
    for entry in Path("own/entries").glob("*/*.json"):
        entry.write_text('{"format":2,"packed":"..."}')
    before = everything()
    for command in (SCORE, "cache prune --damaged"):
        assert "newer judge" in run(f"{command} --cache own", status=2).err
    assert everything() == before


def test_a_distilled_judges_folder_of_format_1_is_taken(fixtures):
    from judge.backends.hf.source import folder_of
    from judge.backends.registry import parse_spec

    assert folder_of(parse_spec("hf:student")) == Path("student")


def test_a_cache_server(run, tmp_path):
    with Valkey(tmp_path) as valkey:
        import redis

        with redis.Redis.from_url(valkey.url) as client:
            client.mset(read_json("valkey.json"))
            run(f"{SCORE} --cache {valkey.url} --offline")
            client.flushall()
            client.mset(stored := read_json("valkey.json") | {"judge:format": "2"})
            kind = whole_cache("", valkey.url)
            for command in (*kind.opened_by, *kind.refused_by):
                assert "format 2 is from a newer judge" in run(command, status=2).err
            assert {key.decode(): client.get(key).decode() for key in client.scan_iter()} == stored
