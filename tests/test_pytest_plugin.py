"""The `llm_judge` fixture, in a project of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from judge.assertions import AssertingJudge
from tests.support.files import ROOT
from tests.support.server import SPEC

TESTS = """
import pytest

def test_good(llm_judge):
    llm_judge.assert_meets("is polite", input="hi", output="kind words")
    llm_judge.assert_not_worse(input="hi", output="kind words", baseline="other words")
    assert llm_judge.assert_rated(at_least=7, input="hi", output="kind words").score == 7

def test_rude(llm_judge):
    llm_judge.assert_meets("is polite", input="hi", output="go away")

def test_low(llm_judge):
    llm_judge.assert_rated(at_least=8, input="hi", output="kind words")

def test_no_verdict_is_not_a_verdict_against(llm_judge):
    with pytest.raises(AssertionError):
        llm_judge.assert_meets("is polite", input="hi", output="mumble")
"""


def reply(call):
    if "mumble" in call.prompt:
        return "Hard to say."
    if "Criterion" in call.prompt:
        return (
            "It sends the user off.\nVerdict: fail" if "go away" in call.prompt else "Verdict: pass"
        )
    return "Verdict: [[C]]" if "other words" in call.prompt else "Rather short.\nRating: [[7]]"


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "judge.pytest_plugin", *arguments]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, capture_output=True, text=True, env=environment).stdout


def test_it_records_once_and_replays_with_no_provider(server, monkeypatch):
    server.reply = reply
    Path("pytest.ini").write_text("[pytest]\njudge_bundle = recorded/calls.jsonl\n")
    Path("test_bot.py").write_text(TESTS)
    monkeypatch.delenv("JUDGE_JUDGE")
    assert "name the judge" in run_pytest()
    Path("judge.toml").write_text(f'judge = "{SPEC}"')
    unrecorded = run_pytest()
    assert "4 failed" in unrecorded and "Run `pytest --judge-record`" in unrecorded
    assert server.calls == []

    assert "3 failed, 1 passed" in run_pytest("--judge-record")
    server.close()
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert os.listdir("recorded") == ["calls.jsonl"]
    replayed = run_pytest()
    assert "3 failed, 1 passed" in replayed
    for words in (
        "does not meet: is polite",
        "It sends the user off.",
        "the judge gives 7, and at least 8 is needed",
        "Rather short.",
        "no verdict, so the answer is untested: unreadable",
    ):
        assert words in replayed


def test_score_fails_the_test_on_an_unmet_requirement_or_failed_rows(server):
    server.reply = reply
    kind, rude, mumble = ({"input": "hi", "output": text} for text in ("hi", "go away", "mumble"))
    with AssertingJudge(cache=Path("calls.jsonl"), settings_near=Path()) as llm_judge:
        assert llm_judge.score([kind, mumble], require=["score>=4"], allow_failed=1).failed == 1
        with pytest.raises(AssertionError, match="could not be measured"):
            llm_judge.score([kind, mumble], require=["score>=7"], allow_failed=1)
        with pytest.raises(AssertionError, match="score>=9.9 is not met"):
            llm_judge.score([kind], require=["score>=9.9"])
        with pytest.raises(AssertionError, match="2 fails tone: It sends the user off"):
            llm_judge.score([kind, rude], checks={"tone": "is polite"}, require=["passed>=1"])
        with pytest.raises(pytest.fail.Exception, match="1 of 2 rows have no score"):
            llm_judge.score([kind, mumble])


def test_loading_it_imports_nothing_but_itself():
    code = (
        "import sys, pytest; before = set(sys.modules); import judge.pytest_plugin; "
        "print(*sorted(set(sys.modules) - before))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert loaded.split() == ["judge", "judge.pytest_plugin", "judge.version"]


def test_the_example_replays_a_real_judge():
    for folder in ("examples", "cache"):
        shutil.copytree(ROOT / folder, folder)
    assert "2 passed" in run_pytest("examples/ci")
