"""One run of several rubrics: each has its own pin, metric and failures."""

from pathlib import Path

import pytest

from judge import BlockingJudge
from tests.support.files import read_json, read_jsonl, rows, write_jsonl
from tests.support.server import any_verdict

BOTH = ("--rubric", "quality", "--rubric", "correctness")
WARM = """
prompt = "Rate {{ output }}"
verdict = {form = "number", scale = [1, 10]}
judge = {temperature = 0.7, max_tokens = 33}
"""


@pytest.fixture
def score(cli, server):
    write_jsonl("p.jsonl", rows(8, reference="right"))
    return lambda *flags, status=0: cli("score", "p.jsonl", "--json", *flags, status=status)


def test_each_rubric_gives_the_metric_and_the_calls_of_a_run_of_its_own(cli, score, server):
    metrics = score(*BOTH, "--out", "run", "--require", "correctness>=0").json["metrics"]
    assert list(metrics) == ["quality", "correctness"]
    for name in metrics:
        (alone,) = score("--rubric", name).json["metrics"].values()
        assert metrics[name] == alone
    assert len(server.calls) == 16
    cli("replay", "run")
    assert list(cli("compare", "run", "run", "--json").json["metrics"]) == list(metrics)
    assert "correctness" in cli("show", "run").out
    cli("report", "run", "--out", "report.html")


def test_each_rubric_has_its_own_pin(score, server):
    Path("warm.toml").write_text(WARM)
    score("--rubric", "quality", "--rubric", "warm.toml", "--out", "run")
    sent = {(call.body["temperature"], call.body["max_tokens"]) for call in server.calls}
    assert sent == {(0, 1024), (0.7, 33)}
    assert (
        read_json("run/manifest.json")["protocol"]["scorers"]["warm"]["judge"]["max_tokens"] == 33
    )


def test_a_users_rubric_in_a_benchmark_does_not_set_the_other_rubrics_pin(cli, score, server):
    verdict = 'verdict = {form = "label", choices = {yes = 1, no = 0}}'
    Path("step.toml").write_text(
        f'prompt = "{{{{ output }}}}: say the single word yes or no"\n{verdict}\n'
        "judge = {max_tokens = 33}"
    )
    write_jsonl("p.jsonl", [{"input": "1 + 1?", "output": ["It is 2.", "It is 3."], "answer": "2"}])
    flags = ("--bench", "best-of-n", "--option", "grader=gsm8k", "--rubric", "step.toml")
    score(*flags, "--panel", "openai:other@r1", "--out", "run")
    sent = {("yes or no" in call.prompt[-10:], call.body["max_tokens"]) for call in server.calls}
    assert sent == {(True, 33), (False, 1024)}
    cli("replay", "run")


def test_a_scorer_without_a_verdict_leaves_the_others_standing(cli, score, server):
    def reply(call):
        return "Hm." if "answer 3" in call.prompt and "Rating" in call.prompt else any_verdict(call)

    server.reply = reply
    summary = score(*BOTH, "--out", "run", status=3).json
    assert (summary["scored"], summary["failed"]) == (7, 1)
    assert [metric["n"] for metric in summary["metrics"].values()] == [7, 8]
    failed = read_jsonl("run/results.jsonl")[3]
    assert list(failed["scores"]) == ["correctness"]
    assert failed["failure"]["message"].startswith("quality: ")
    cli("replay", "run")


def test_a_panel_and_a_pairwise_rubric_go_with_other_scorers(cli, server):
    flags = {"rubric": ["quality", "pairwise"], "panel": "openai:other@r1", "out": "run"}
    with BlockingJudge() as judge:
        assert judge.estimate(rows(4, baseline="other"), **flags).calls == 24
        run = judge.score(rows(4, baseline="other"), **flags)
    assert list(run.metrics)[:2] == ["quality", "pairwise"]
    assert run.metrics.keys() >= {"quality/disagreement", "pairwise/tie"}
    assert len(server.calls) == 24
    cli("replay", "run")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--rubric", "quality", "--rubric", "quality"), "two scorers are called 'quality'"),
        ((*BOTH, "--option", "tone=calm"), "unknown option 'tone'"),
        ((*BOTH, "--bench", "steps"), "takes one --rubric"),
        ((*BOTH, "--rubric", "pairwise"), "needs a baseline"),
    ],
)
def test_mistakes_are_refused_before_any_call(score, server, flags, words):
    assert words in score(*flags, status=2).err
    assert not server.calls
