"""A run's time, commit and tags; --overwrite; flags that are given twice."""

import subprocess
from pathlib import Path

import pytest

from judge import BlockingJudge, Run
from tests.support.files import rows, write_jsonl


@pytest.fixture
def score(cli, server):
    write_jsonl("p.jsonl", rows(3))
    return lambda *flags, status=0: cli("score", "p.jsonl", *flags, status=status)


def git(*words):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_the_commit_and_tags_are_outside_the_bytes_that_replay(cli, score):
    score("--out", "plain")
    git("init", "-b", "work")
    git("add", "p.jsonl")
    git("commit", "-m", "Add rows")
    score("--out", "tagged", "--tag", "prompt=v2", "--tag", "team=a=b")
    run = Run("tagged")
    assert run.tags == {"prompt": "v2", "team": "a=b"} and run.started
    assert run.git == {"commit": git("rev-parse", "HEAD"), "branch": "work", "dirty": False}
    for name in ("manifest.json", "results.jsonl", "summary.json"):
        assert Path("plain", name).read_bytes() == Path("tagged", name).read_bytes()
    assert "prompt=v2" in cli("show", "tagged").out
    write_jsonl("p.jsonl", rows(2))
    score("--out", "edited")
    assert Run("edited").git["dirty"]


def test_overwrite_replaces_a_run_and_nothing_else(cli, score):
    score("--out", "run")
    assert "--overwrite" in score("--out", "run", "--limit", "1", status=2).err
    score("--out", "run", "--limit", "1", "--overwrite")
    assert Run("run").rows == 1
    cli("replay", "run")
    Path("mine").mkdir()
    Path("mine/summary.json").write_text("{}")
    assert "other files" in score("--out", "mine", "--overwrite", status=2).err
    assert Path("mine/summary.json").read_text() == "{}"


def test_a_repeated_flag_is_never_silently_dropped(score):
    twice = ("--option", "criterion=a", "--option", "criterion=b")
    assert "--criterion NAME=TEXT" in score("--rubric", "criterion", *twice, status=2).err
    assert "--limit is given twice" in score("--limit", "1", "--limit", "2").err
    assert "--param seed is given twice" in score("--param", "seed=1", "--param", "seed=2").err
    assert "twice" not in score("--limit", "1", "--limit", "1").err


def test_the_api_takes_allow_failed(server):
    server.reply = lambda call: "Hm." if "answer 0" in call.prompt else "Rating: [[5]]"
    with BlockingJudge() as judge:
        by_default, one, tenth = (judge.score(rows(4), allow_failed=n) for n in (None, 1, "10%"))
    assert "1 of 4 rows" in by_default.incomplete and not by_default.unmet
    assert not (one.incomplete or one.unmet)
    assert tenth.unmet == [tenth.incomplete]
