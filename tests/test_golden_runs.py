"""Run folders that the first release wrote: one for each family of benchmark and each run option.

They are frozen: never remake them. Their replies come from the test server, not from a model.
"""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from judge import jsontext
from tests.support.files import ROOT, read_json, replayable_bytes
from tests.support.server import SPEC

GOLDEN = ROOT / "tests/fixtures/golden-runs"
COMMANDS = read_json(GOLDEN / "commands.json")


@pytest.fixture(autouse=True)
def frozen(isolated, monkeypatch):
    shutil.copytree(GOLDEN, ".", dirs_exist_ok=True)
    monkeypatch.chdir("inputs")


@pytest.mark.parametrize("name", COMMANDS)
def test_it_replays_to_the_byte(cli, name):
    out = cli("replay", f"../{name}").out
    assert ("byte for byte" in out) == (name != "labels")
    named = re.findall(r"^  ([a-z-]+): ", out.partition("corrections since")[2], re.MULTILINE)
    assert named == {"labels": ["label-agreement"], "cascade": ["cascade-spot-checks"]}.get(
        name, []
    )


@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in ("cascade", "until")])
def test_its_command_writes_the_same_folder_from_its_calls(cli, name):
    if name == "humaneval" and sys.version_info[:2] != (3, 11):
        pytest.skip("a program's key holds the version of Python that ran it")
    offline = ("--judge", SPEC, "--offline", "--cache", f"../{name}/calls.jsonl.gz")
    cli("score", *shlex.split(COMMANDS[name]), *offline, "--out", "again", status=None)
    assert as_first_written("again") == replayable_bytes(Path("..", name))


def test_the_cascade_s_command_gives_the_same_verdicts_and_wider_intervals(cli):
    offline = ("--judge", SPEC, "--offline", "--cache", "../cascade/calls.jsonl.gz")
    # The stored calls hold no spot check, and at this share none of the four rows gets one.
    flags = (*shlex.split(COMMANDS["cascade"]), "--spot-check", "1%", "--out", "again")
    new, old = cli("score", *flags, *offline, "--json").json, read_json("../cascade/summary.json")
    files, frozen = replayable_bytes("again"), replayable_bytes("../cascade")
    files["results.jsonl"] = files["results.jsonl"].replace(b', "spot_checked": 0.0', b"")
    assert all(files[n] == frozen[n] for n in ("samples.jsonl", "results.jsonl", "calls.jsonl.gz"))
    protocol = read_json("again/manifest.json")["protocol"]
    assert protocol["cascade"].pop("spot_check") == 0.01
    assert protocol | {"parser": 1} == read_json("../cascade/manifest.json")["protocol"]
    assert new["metrics"]["win_rate"]["value"] == old["metrics"]["win_rate"]["value"]
    assert new["metrics"]["win_rate"]["ci95"][0] < old["metrics"]["win_rate"]["ci95"][0]


def test_until_s_command_stops_on_the_same_rows_by_today_s_rule(cli):
    offline = ("--judge", SPEC, "--offline", "--cache", "../until/calls.jsonl.gz")
    cli("score", *shlex.split(COMMANDS["until"]), *offline, "--out", "again")
    files, frozen = replayable_bytes("again"), replayable_bytes("../until")
    assert all(files[n] == frozen[n] for n in ("samples.jsonl", "results.jsonl", "calls.jsonl.gz"))
    new, old = (read_json(f"{folder}/summary.json") for folder in ("again", "../until"))
    assert new["until"].pop("estimate") == 0.5
    for summary in (new, old):  # what the rule itself gives
        assert summary["metrics"]["win_rate"].pop("ci95")[0] > 0.5
        assert summary["until"].pop("ci95")[0] > 0 and summary["until"].pop("p_value") < 0.05
        assert summary["notes"].pop().startswith("stopped early, on 10 of 40 rows: better")
    assert new == old
    rule = read_json("again/manifest.json")["until"]
    assert rule.pop("forecast") and len(rule.pop("questions")["rows"]) == 40
    assert rule == read_json("../until/manifest.json")["until"]


def test_a_correction_excuses_nothing_else(cli):
    path = Path("../labels/summary.json")
    path.write_text(path.read_text().replace('"scored": ', '"scored": 1'))
    assert "summary.json differs in scored" in cli("replay", "../labels", status=1).out


def as_first_written(folder):
    """A new run's bytes without what parser version 2 adds, and what a correction changes."""
    files = replayable_bytes(folder)
    assert files["manifest.json"].count(b'"parser": 2') == 1
    files["manifest.json"] = files["manifest.json"].replace(b'"parser": 2', b'"parser": 1')
    summary = json.loads(files["summary.json"])
    if summary["bench"] == "alpaca-eval":
        assert summary["notes"].pop().startswith("lc_win_rate is not the official")
        files["summary.json"] = jsontext.document(summary)
    if "labels" in summary:  # they were said to be worth more labels than there are rows
        old = read_json("../labels/summary.json")
        was, now = old["labels"]["worth"], summary["labels"]["worth"]
        assert now <= summary["rows"] and now < was
        summary["labels"]["worth"] = was
        summary["notes"] = [
            note.replace(f"worth {now:.0f} ", f"worth {was:.0f} ") for note in summary["notes"]
        ]
        files["summary.json"] = jsontext.document(summary)
    return files
