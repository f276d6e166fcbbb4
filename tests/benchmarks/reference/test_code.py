import pytest

from judge.backends.sandbox import backend, isolation
from tests.support.files import read_json, read_jsonl, shared

PROBLEM = {
    "task_id": "one",
    "prompt": "import math\n\ndef one():\n",
    "entry_point": "one",
    "test": "def check(candidate):\n    assert candidate() == 1",
}


def failed(run):
    return [result.id for result in run.results() if not result.scores["pass@1"]]


def test_every_canonical_humaneval_solution_passes(score):
    data = shared("data/humaneval")
    flags = ["--field", "output=canonical_solution"]
    run = score("humaneval", data / "HumanEval.jsonl.gz", *flags, data=data)
    assert (run.scored, failed(run)) == (164, [])


@pytest.mark.parametrize("model", ["wizardcoder-15b", "wizardcoder-33b-v1.1-vllm"])
def test_recorded_humaneval_samples(score, model):
    name, data = f"samples/{model}.jsonl.gz", shared("data/humaneval")
    numbers = read_json(data / "expected.json")["samples"][name]["failed_task_numbers"]
    run = score("humaneval", data / name, data=data)
    assert (run.scored, set(failed(run))) == (164, {f"HumanEval/{n}" for n in numbers})


def test_pass_at_k_and_a_replay_that_runs_nothing(score, cli, monkeypatch):
    data = shared("data/humaneval")
    run = score("humaneval", data / "example_samples.jsonl", data=data)
    assert [run.metrics[f"pass@{k}"].value for k in (1, 2, 4)] == pytest.approx([0.5, 0.8, 1])
    assert run.summary["counts"]["timed_out"] == 1
    monkeypatch.delattr(isolation.Sandbox, "open")
    cli("replay", run.folder)
    assert score("humaneval", data / "example_samples.jsonl", data=data).usage.calls_made == 0


def test_mbpp_samples_and_solutions(score):
    name, data = "samples/wizardcoder-33b-v1.1.jsonl.gz", shared("data/mbpp")
    run = score("mbpp", data / name, data=data)
    expected = read_json(data / "expected.json")[name]["failed_task_ids"]
    assert (run.scored, sorted(map(int, failed(run)))) == (399, expected)
    run = score("mbpp", data / "sanitized-mbpp.json.gz", "--field", "output=code", data=data)
    assert (run.scored, failed(run), run.groups["split"]["test"]["pass@1"].n) == (427, [], 257)


REPLIES = [
    "Sure:\n```python\ndef one():\n    return int(math.e) - 1\n```\nUse:\n```python\nboom()\n```",
    "```\nreturn 1\n```",
    "```py\n    return 1\n```",
    "```python\ndef one():\n    return 2\n```\nNo, rather:\n```python\ndef one():\n    return 1",
    "```python\ndef two():\n    return 2\n```\n```python\ndef one():\n    return two() - 1\n```",
    "1. So:\n  ```\n  from __future__ import annotations\n  def one():\n      return 1\n  ```",
    "<think>```python\ndef one(): return 2\n```</think>```python\r\ndef one(): return 1\r\n```",
    "    return 1\n```\nThat is all.",
]


def test_chat_replies(score):
    rows = [{"task_id": "one", "completion": reply} for reply in REPLIES]
    assert failed(score("humaneval", rows, data=[PROBLEM])) == []
    official = score("humaneval", rows, "--option", "official=true", data=[PROBLEM])
    assert official.metrics["pass@1"].value == 0


def test_generated_code_is_scored(cli, score, server):
    server.reply = "```python\ndef is_woodall(x):\n    return x == 383\n```"
    data = shared("data/mbpp")
    flags = ["--model", "openai:m@1", "--limit", 8, "--shots", 3, "--out", "out.jsonl"]
    cli("generate", "--bench", "mbpp", "--data", data, *flags)
    assert read_jsonl("out.jsonl")[0]["id"] == "11" and len(server.calls[0].body["messages"]) == 7
    assert score("mbpp", "out.jsonl", data=data).summary["counts"]["passed"] == 1


ROWS = [{"task_id": "one", "completion": "    return 1"}]


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"test": "import pandas\ncheck = print"}, [], "the tests import pandas"),
        ({"test": ""}, [], "has no `test`"),
        ({"plus_input": [[]]}, [], "plus_input"),
        ({}, ["--option", "k=1,10"], "a problem has 1 sample"),
    ],
)
def test_what_cannot_be_measured_is_refused(score, change, flags, message):
    assert message in score("humaneval", ROWS, *flags, data=[PROBLEM | change], status=2)


def test_without_isolation_nothing_runs_unless_the_user_says_so(score, monkeypatch):
    monkeypatch.setattr(backend, "ISOLATIONS", ("bubblewrap",))
    monkeypatch.setenv("PATH", "")
    assert "bwrap is not installed" in score("humaneval", ROWS, data=[PROBLEM], status=2)
    run = score("humaneval", ROWS, "--option", "sandbox=off", data=[PROBLEM])
    assert failed(run) == [] and "without a sandbox" in run.summary["notes"][0]


def test_a_broken_sandbox_is_no_wrong_answer_and_is_not_cached(score, monkeypatch):
    send = isolation.Sandbox._send

    def lose_the_warden(sandbox, message):
        if "check(one)" in message.get("program", ""):
            sandbox._process.stdin.close()
        else:
            send(sandbox, message)

    with monkeypatch.context() as patch:
        patch.setattr(isolation.Sandbox, "_send", lose_the_warden)
        run = score("humaneval", ROWS, data=[PROBLEM], status=3)
    assert (run.metrics, list(run.summary["failures"])) == ({}, ["sandbox"])
    assert failed(score("humaneval", ROWS, data=[PROBLEM])) == []
