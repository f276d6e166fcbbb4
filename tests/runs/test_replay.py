import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from judge.rubrics import verdicts
from judge.runs import replay
from tests.support.files import ROOT, read_json, replayable_bytes, rows, write_jsonl
from tests.support.server import any_verdict, error


@pytest.fixture
def run(cli, server):
    """A run with an unreadable row, a lost call and a retried one."""

    def reply(call):
        if "question 1\n" in call.prompt or ("question 3\n" in call.prompt and not call.seen):
            return "Hm."
        return error(500) if "question 2\n" in call.prompt else any_verdict(call)

    server.reply = reply
    cli(
        "score",
        write_jsonl("p.jsonl", rows(6, topic="x")),
        "--group-by",
        "topic",
        "--out",
        "run",
        status=3,
    )
    assert set(read_json("run/summary.json")["failures"]) == {"transport", "unreadable"}
    return Path("run")


def test_a_run_with_failed_rows_replays_from_its_folder_alone(cli, server, run):
    server.calls.clear()
    shutil.rmtree("user-cache")
    Path("p.jsonl").unlink()
    shutil.move(run, "moved")
    assert "identical" in cli("replay", "moved", "--out", "again").out
    assert replayable_bytes("again") == replayable_bytes("moved")
    assert server.calls == []


def test_the_order_of_completion_changes_no_byte(cli, server):
    preds = write_jsonl("p.jsonl", rows(20))
    cli("score", preds, "--out", "in-order", "--cache", "a", "--concurrency", 1)
    server.reply = lambda call: (
        time.sleep(random.Random(call.prompt).random() / 20) or any_verdict(call)
    )
    cli("score", preds, "--out", "shuffled", "--cache", "b")
    assert replayable_bytes("in-order") == replayable_bytes("shuffled")


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("results.jsonl", b'"4", "scores": {"score": ', b'"4", "scores": {"score": 1', "1 row: 4"),
        ("summary.json", b'"scored": 4', b'"scored": 6', "summary.json differs in scored"),
        ("samples.jsonl", b"answer 5", b"answer X", "samples.jsonl is not the file"),
        ("manifest.json", b'"temperature": 0.0', b'"temperature": 1.0', "results.jsonl differs"),
    ],
)
def test_an_edited_folder_differs(cli, run, name, old, new, said):
    (run / name).write_bytes((run / name).read_bytes().replace(old, new))
    assert said in cli("replay", run, status=1).out


@pytest.mark.parametrize(
    "name", ["manifest.json", "samples.jsonl", "calls.jsonl.gz", "summary.json"]
)
def test_a_damaged_folder_is_an_input_error(cli, run, name):
    (run / name).write_bytes((run / name).read_bytes()[:-30])
    assert name in cli("replay", run, status=2).err


def test_a_later_parser_says_so_and_writes_the_rescored_run(cli, run, monkeypatch):
    monkeypatch.setattr(replay, "PARSER_VERSION", verdicts.PARSER_VERSION + 1)
    cli("replay", run)
    monkeypatch.setattr(verdicts, "_worth", lambda said, verdict: (said, 1.0))
    assert "parser version" in cli("replay", run, "--out", "rescored", status=1).out
    before, after = read_json(run / "summary.json"), read_json("rescored/summary.json")
    assert after["metrics"]["score"]["value"] == 1
    assert after["fingerprint"] != before["fingerprint"]
    cli("replay", "rescored")


def test_a_newer_run_is_refused_and_left_alone(cli, run):
    (run / "manifest.json").write_text(
        json.dumps(read_json(run / "manifest.json") | {"format": 99})
    )
    before = replayable_bytes(run)
    assert "newer judge" in cli("replay", run, status=2).err
    assert "newer judge" in cli("score", "p.jsonl", "--out", run, status=2).err
    assert replayable_bytes(run) == before


def test_an_offline_miss_names_the_rows_and_what_differs(cli, server):
    preds = write_jsonl("p.jsonl", rows(3))
    assert "nothing is cached" in cli("score", preds, "--offline", status=3).err
    cli("score", preds)
    err = cli("score", preds, "--offline", "--temperature", 0.7, "--allow-failed", 3, status=3).err
    assert "3 rows (0, 1, 2)" in err
    assert "request: temperature 0.7, cached 0\n" in err
    write_jsonl(preds, [*rows(2), {"id": 2, "input": "question 2", "output": "edited"}])
    err = cli("score", preds, "--offline", "--allow-failed", 3, status=3).err
    assert "1 row (2)" in err
    assert "prompt has" in err
    assert len(server.calls) == 3


WATCHED = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.bind", "socket.sendto"):
        raise SystemExit(f"used the network: {event}")
sys.addaudithook(refuse)
from judge.cli.main import main
for command in sys.argv[1:]:
    assert main(command.split()) == 0, command
heavy = {"openai", "torch", "transformers", "httpx", "httpx2", "aiohttp", "tiktoken", "scipy"}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
"""


def test_help_offline_and_replay_use_no_network_and_no_heavy_import(monkeypatch, tmp_path):
    for folder in ("examples", "cache"):
        shutil.copytree(ROOT / folder, folder)
    for variable in ("HOME", "HF_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "empty"))
    commands = ["--help", "score examples/preds.jsonl --offline --out run", "replay run"]
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, *commands], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert read_json("run/summary.json")["scored"] == 6


@pytest.mark.parametrize(("name", "field"), [("summary.json", "scored"), ("manifest.json", "rows")])
def test_a_field_of_the_wrong_type_is_named(cli, run, name, field):
    path = Path("run", name)
    path.write_text(json.dumps(read_json(path) | {field: "six"}))
    complaint = cli("report", "run", status=2).err
    assert name in complaint and f"{field} is missing, or of the wrong type" in complaint
