"""The example of an app under test, and the stored formats that came with checks.

The fixture is frozen: never remake it. Its replies come from the test server, not from a model.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from judge import InputError
from judge.runs.app_journal import AppJournal
from tests.support.files import ROOT

FROZEN = ROOT / "tests/fixtures/checks-format-1"


def test_the_example_replays_in_pytest_with_no_key():
    shutil.copytree(ROOT / "examples/support-bot", ".", dirs_exist_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "judge.pytest_plugin"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert "1 passed" in done.stdout, done.stdout


def test_a_stored_run_of_checks_replays_and_its_file_still_reads(cli):
    assert "byte for byte" in cli("replay", FROZEN / "run").out
    offline = ("--offline", "--cache", FROZEN / "run/calls.jsonl.gz", "--judge", "openai:test@r1")
    again = cli(
        "score", FROZEN / "rows.jsonl", "--checks", FROZEN / "checks.toml", *offline, "--json"
    )
    assert again.json["metrics"]["passed"]["value"] == 0.5


def test_a_stored_journal_resumes_and_a_newer_one_is_refused():
    with closing(AppJournal()) as journal:
        journal.resume("key")
    stored = (FROZEN / "app-answers.jsonl").read_text()
    journal.path.write_text(stored + '{"format": 1, "id": "cut sh')
    with closing(AppJournal()) as journal:
        assert journal.resume("key") == 1 and journal.find("a")["output"] == "Hello."
    journal.path.write_text(json.dumps(json.loads(stored) | {"format": 2}))
    with closing(AppJournal()) as journal, pytest.raises(InputError, match="newer judge"):
        journal.resume("key")
