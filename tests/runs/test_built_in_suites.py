import pytest

from judge.runs.suites.schema import load_suite
from tests.support.files import ROOT, SMALL_MODEL, read_json, shared
from tests.support.server import any_verdict


@pytest.mark.model
def test_alignment_with_a_real_model_and_then_offline(cli, server):
    """The answers are a real model's. The verdicts are made up, which halves the time."""
    server.reply = lambda call: (
        "Scores: [[9, 7]]" if "Scores:" in call.prompt else any_verdict(call)
    )
    flags = ["--model", SMALL_MODEL, "--data", shared("data"), "--json"]
    command = ["suite", "alignment", *flags, "--limit", 1, "--answer-tokens", 4]
    live, offline = cli(*command).json, cli(*command, "--offline").json
    assert live.pop("usage")["calls_made"] > 0 and offline.pop("usage")["calls_made"] == 0
    assert live == offline and len(live["runs"]) == 8
    assert all(result["complete"] for result in live["results"][SMALL_MODEL].values())


def test_reasoning_skills_holds_each_task_once_and_shows_gains(cli, server):
    tasks = [name for names in load_suite("reasoning-skills")[0].skills.values() for name in names]
    assert len(tasks) == len(set(tasks)) == 27 + 2
    server.reply = lambda call: "#### 18" if call.body["model"] == "tuned" else "No idea"
    models = ["--model", "openai:tuned@1", "--base-model", "openai:base@1"]
    flags = ["--data", shared("data"), "--limit", 1, "--only", "gsm8k", "--only", "bbh", "--json"]
    summary = cli("suite", "reasoning-skills", *models, *flags).json
    gains = {
        name: row["models"]["openai:tuned@1"]["gain"] for name, row in summary["skills"].items()
    }
    assert (gains["mathematical"]["value"], gains["logical"]["value"]) == (1, 0)
    assert len(summary["templates"]) == 3 and "bbh/formal_fallacies" in summary["notes"][-1]
    assert {call.body["model"] for call in server.calls if "prompt" in call.body} == {"base"}


def test_the_first_format_of_suites_and_of_executed_runs_still_reads(cli):
    frozen = ROOT / "tests/fixtures/suite-format-1"
    stored = read_json(frozen / "out/suite.json")
    for run in stored["runs"]:
        cli("replay", frozen / "out" / run["run"])
    summary = cli("suite", frozen / "suite.toml", "--json").json
    assert (summary["results"], summary["skills"]) == (stored["results"], stored["skills"])
