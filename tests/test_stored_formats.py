"""What an earlier version stored must open in this one. The fixtures are frozen: never remake them.

Their replies come from the test server, not from a model.
"""

import hashlib
import shutil
from pathlib import Path

import pytest

from judge import Run
from judge.cache.factory import open_store
from judge.calls.batch_ledger import Ledger
from judge.calls.lost_calls import times_lost
from judge.inputs.labels import read_labels, read_notes
from judge.types import RATE, Message, Pin
from tests.support.files import ROOT, read_json, read_jsonl, write_jsonl
from tests.support.valkey import Valkey

FROZEN = ROOT / "tests/fixtures/format-1"
OFFLINE = ("--judge", "openai:test-judge-2026-01-01@r1", "--offline", "--json")


@pytest.fixture(autouse=True)
def frozen(isolated):
    shutil.copytree(FROZEN, ".", dirs_exist_ok=True)


def test_the_documented_request_has_the_documented_key():
    documented = next(
        line
        for line in (ROOT / "docs/reference/formats.md").read_text().splitlines()
        if line.startswith('{"attempt"')
    )
    pin = Pin(provider="openai", model="m", temperature=0.0, max_tokens=5)
    key = pin.request(messages=(Message("user", "Café?"),)).key
    assert key == hashlib.sha256(documented.encode()).hexdigest()
    assert key == "17924027e3721cad3e771fce06a959e7dfefa002ac8d97dda2f550dcc5543265"


@pytest.mark.parametrize("run", ["single-run", "pairwise-run"])
def test_a_run_folder_replays(cli, run):
    cli("replay", run)
    assert cli("show", run, "--json").json


@pytest.mark.parametrize(
    "run", sorted(FROZEN.with_name("run-options-1").iterdir()), ids=lambda run: run.name
)
def test_a_run_of_each_kind_of_manifest_replays_and_keeps_its_id(cli, run):
    assert "byte for byte" in cli("replay", run).out
    stored, manifest = read_json(run / "manifest.json"), Run(run).manifest
    assert (manifest.run_id, manifest.fingerprint) == (stored["run_id"], stored["fingerprint"])


def test_a_run_keeps_its_tags_and_requirements():
    run = Run(FROZEN.with_name("checks-format-1") / "run")
    assert run.history == {"tags": {"prompt": "v1"}, "require": ["passed>=50%"]}


def test_a_failure_that_is_now_explained_in_other_words_is_no_difference(cli):
    shutil.copytree(FROZEN.with_name("unreadable-run-1"), "run")
    out = cli("replay", "run").out
    assert "failure-messages" in out and "byte for byte" not in out
    results = Path("run/results.jsonl")
    results.write_bytes(results.read_bytes().replace(b'"unreadable"', b'"refused"', 1))
    assert "differs in 1 row" in cli("replay", "run", status=1).out


def test_labels_of_checks_are_read_with_their_notes_and_reviews():
    folder = FROZEN.with_name("checks-format-1")
    first, second = (sample.id for sample in Run(folder / "run").samples())
    given, review = (read_jsonl(folder / f"{name}.jsonl") for name in ("labels", "review"))
    assert read_labels(given, RATE, check="clear") == {first: [0]}
    assert read_labels(given + review, RATE, check="tone") == {first: [1], second: [0]}
    assert read_notes(given, {}, "tone") == {second: "Curt, but polite."}


@pytest.mark.parametrize("cache", ["store", "bundle.jsonl"])
@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--baseline", "baseline.jsonl"),
        ("--rubric", "correctness"),
        ("--rubric", "criterion", "--option", "criterion=is brief"),
        ("--rubric", "rubric.toml", "--weighted", "--repeats", 2),
    ],
)
def test_old_keys_still_hit(cli, cache, flags):
    assert cli("score", "preds.jsonl", "--cache", cache, *OFFLINE, *flags).json["scored"] == 2


def test_the_fingerprint_of_an_old_protocol_is_unchanged(cli):
    flags = ("--cache", "store", "--rubric", "rubric.toml", "--weighted", "--repeats", 2)
    summary = cli("score", "preds.jsonl", *flags, *OFFLINE).json
    assert summary["fingerprint"] == read_json("single-run/summary.json")["fingerprint"]


def test_a_run_of_timed_answers_replays_and_keeps_its_id_whatever_their_latency(cli):
    shutil.copytree(FROZEN.with_name("timed-run-1"), "run")
    cli("replay", "run")
    answers = read_jsonl(FROZEN.with_name("files-format-1") / "answers.jsonl")
    slower = write_jsonl("answers.jsonl", [row | {"latency": 9.0} for row in answers])
    flags = ("--rubric", "rubric.toml", "--cache", "run/calls.jsonl.gz", "--out", "again")
    cli("score", slower, *flags, *OFFLINE)
    frozen, again = (read_json(f"{folder}/manifest.json") for folder in ("run", "again"))
    assert again["run_id"] == frozen["run_id"]
    assert again["stable_sha256"] == frozen["stable_sha256"]
    assert again["samples_sha256"] != frozen["samples_sha256"]


def test_a_folders_notes_of_lost_calls_are_read():
    notes = shutil.copytree(FROZEN.with_name("lost-calls-format-1"), Path("store/batches"))
    with open_store("store") as store:
        assert times_lost(store) == {note.stem: 2 for note in notes.iterdir()} != {}


def test_a_servers_open_batches_and_lost_calls_are_read(tmp_path):
    ((name, fields),) = read_json(FROZEN.with_name("valkey-batches-1.json")).items()
    with Valkey(tmp_path) as valkey, open_store(valkey.url) as store:
        store.link.run([("HSET", name, *field) for field in fields.items()])
        ledger = Ledger(store.batches())
        (order,) = ledger.orders()
        (request,) = ledger.requests(order)
        assert (order.id, order.model) == ("batch_0", request.model)
        assert times_lost(store) == {request.key: 2}


def test_a_run_that_git_checked_out_on_windows_replays(cli):
    for path in Path("single-run").glob("*.json*"):
        if path.suffix != ".gz":
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    cli("replay", "single-run")


def test_bundles_joined_into_one_file_are_a_bundle(cli):
    header, *entries = Path("bundle.jsonl").read_bytes().splitlines(keepends=True)
    Path("joined.jsonl").write_bytes(b"".join(header + entry for entry in entries))
    assert cli("score", "preds.jsonl", "--cache", "joined.jsonl", *OFFLINE).json["scored"] == 2


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("bundle.jsonl", '"finish":"stop"', '"finish":"done"'),
        ("bundle.jsonl", '"text":"Reasons",', ""),
        ("bundle.jsonl", '"input_tokens":100', '"input_tokens":"100"'),
        ("single-run/samples.jsonl", '["Tea."]', '"Tea."'),
        ("single-run/results.jsonl", '"scores": {', '"scores": {"by hand": "high", '),
    ],
)
def test_an_edit_that_breaks_a_line_is_named(cli, file, old, new):
    Path(file).write_bytes(Path(file).read_bytes().replace(old.encode(), new.encode()))
    command = ("cache", "stats", "--cache", file) if "/" not in file else ("show", "single-run")
    said = cli(*command, status=2).err
    assert f"{file}, line" in said and "damaged" in said
