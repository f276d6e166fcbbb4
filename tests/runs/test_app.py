"""`--app`: the app under test answers each row."""

import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from judge import BlockingJudge
from tests.support.files import write_jsonl

QUESTIONS = [{"id": f"q{n}", "input": f"question {n}", "reference": "secret"} for n in range(4)]
BOT = """
import os, pathlib

def answer(question):
    if question == "question 2" and pathlib.Path("crash").exists():
        os._exit(9)
    with open("asked", "a") as log:
        print(question, file=log)
    return f"Thanks for {question}"
"""
CHECKS = {"thanks": {"contains": "Thanks"}}


def asked():
    return len(Path("asked").read_text().splitlines()) if Path("asked").exists() else 0


@pytest.fixture
def command():
    write_jsonl("q.jsonl", QUESTIONS)
    Path("bot.py").write_text(BOT)
    Path("c.toml").write_text(
        '[checks.thanks]\ncontains = "Thanks"\n[checks.fast]\nmax_latency = 60'
    )
    return "score", "q.jsonl", "--checks", "c.toml", "--app", "bot:answer", "--concurrency", "1"


def test_a_killed_run_does_not_ask_again_and_a_new_run_does(cli, command):
    Path("crash").touch()
    assert subprocess.run([sys.executable, "-m", "judge", *command, "--out", "run"]).returncode == 9
    Path("crash").unlink()
    assert "using 2 answers" in cli(*command, "--out", "run").err
    assert asked() == 4
    assert cli(*command, "--out", "run", "--json").json["metrics"]["passed"]["value"] == 1
    assert asked() == 8
    Path("bot.py").unlink()
    cli("replay", "run")


def test_the_app_is_asked_only_once_all_else_is_right(cli, server, command):
    assert "unknown metric" in cli(*command, "--require", "pased>1%", status=2).err
    assert "needs a context" not in cli(*command, "--rubric", "faithfulness", "--dry-run").err
    assert "cannot be imported" in cli(*command, "--app", "lost_bot:answer", status=2).err
    estimate = cli(*command, "--criterion", "a=b", "--dry-run", "--json").json["estimate"]
    assert estimate["calls"] == 4 and asked() == 0 and not server.calls
    cli(*command, "--limit", "1")
    assert asked() == 1


def test_rows_are_answered_side_by_side_and_a_bad_one_is_a_counted_failure():
    together, release = threading.Barrier(4, timeout=30), threading.Event()

    def app(input):
        together.wait()
        if input == "question 0":
            raise KeyError("no such order")
        if input == "question 1":
            release.wait(30)
        return None if input == "question 2" else "Thanks"

    with BlockingJudge(timeout=1.5) as judge:
        run = judge.score(iter(QUESTIONS), app=app, checks=CHECKS)
    release.set()
    causes = [result.failure and result.failure.cause for result in run.results()]
    assert causes == ["app_error", "app_timeout", "app_error", None]
    assert "no such order" in next(run.results()).failure.message
    assert (run.metrics["passed"].value, run.metrics["passed"].n) == (1, 1)
    assert not run.summary["notes"]


def test_an_async_app_may_return_context_messages_and_columns(server):
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}

    async def app(messages, **row):
        await asyncio.sleep(0.01)
        assert "secret" not in str(row) and [m["content"] for m in messages] == ["a", "b", "c"]
        steps = [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "in stock"},
        ]
        return {"output": "Thanks.", "context": ["a page"], "messages": messages + steps, "cost": 2}

    roles = ["user", "assistant"] * 2
    logged = [{"role": r, "content": c} for r, c in zip(roles, ["a", "b", "c", "old"], strict=True)]
    checks = {"cheap": {"max_cost": 1}, "grounded": {"rubric": "faithfulness"}}
    with BlockingJudge() as judge:
        run = judge.score([{"messages": logged, "reference": "secret"}], app=app, checks=checks)
    (sample,) = run.samples()
    assert run.failed == 0 and run.metrics["cheap"].value == 0
    assert sample.context == ["a page"] and sample.metadata["latency"] >= 0.009
    assert sample.output[0] == "b" and "in stock" in sample.output[1]
    assert sample.output[1].endswith("Thanks.")


def test_a_dry_run_makes_no_remark_on_answers_that_it_does_not_have(cli, command):
    write_jsonl("q.jsonl", [{"input": f"question {n}"} for n in range(30)])
    assert "the same answer" not in cli(*command, "--dry-run").out
