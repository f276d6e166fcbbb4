"""The report draws what `judge compare` and `judge rank` find, and nothing that they refuse."""

import re
from pathlib import Path

import pytest

from judge import Run
from judge.report.audits import audit_charts
from judge.report.leaderboard import standings
from judge.report.run_view import name_runs
from tests.support.files import write_jsonl


@pytest.fixture
def score(cli, server):
    server.reply = lambda call: f"[[{next(iter(re.findall('worth ([0-9]+)', call.prompt)), 1)}]]"

    def run(name, worth, cost, *flags):
        answers = [
            {
                "id": n,
                "input": f"q{n}",
                "output": f"worth {worth + n % 2}",
                "topic": n % 3,
                "cost": cost,
            }
            for n in range(12)
        ]
        cli(
            "score",
            write_jsonl(f"{name}.jsonl", answers),
            "--group-by",
            "topic",
            "--out",
            name,
            *flags,
        )
        return name

    return run


def charts(*folders, **costs):
    found = standings(name_runs([Run(folder) for folder in folders]), costs)
    return {chart.title: chart for chart in found}


def test_two_runs_get_the_comparison(cli, score):
    runs = score("new", 8, None), score("old", 2, None)
    expected = cli("compare", *runs, "--json").json["metrics"]["score"]
    (chart,) = charts(*runs).values()
    assert (chart.lines[0].value, chart.lines[0].ci95) == (expected["difference"], expected["ci95"])
    assert chart.lines[0].value == 6 and len(chart.lines) == 4
    assert "new is better, on 12 paired rows" in cli("report", *runs, "--format", "markdown").out


def test_runs_of_different_judges_are_not_compared(cli, score):
    runs = score("new", 8, None), score("old", 2, None, "--temperature", 1)
    (chart,) = charts(*runs).values()
    assert (chart.title, chart.lines) == ("Not compared", [])
    assert "judge.temperature" in chart.note and "--force" not in chart.note
    assert list(charts(*runs, score("third", 5, None))) == ["Not ranked"]


def test_a_name_ties_one_model_s_runs_of_two_benchmarks_together(cli):
    runs = []
    for model, answer in (("new", "A"), ("old", "B")):
        for bench in ("match", "multiple-choice"):
            row = {"output": answer, "reference": "A"}
            row |= {"options": ["yes", "no"]} if bench != "match" else {}
            rows = [row | {"id": n, "input": f"q{n}"} for n in range(8)]
            name = f"{bench}-{model}"
            cli("score", write_jsonl(f"{name}.jsonl", rows), "--bench", bench, "--out", name)
            runs.append((model, name))
    refused = cli("report", *(name for _, name in runs), "--format", "markdown").out
    assert "NAME=RUN" in refused and "bench: 'match' and 'multiple-choice'" in refused
    assert "options." not in refused
    ranked = cli("report", *map("=".join, runs), "--format", "markdown").out
    assert "### Leaderboard" in ranked and "| new, match |" in ranked


def test_more_runs_get_the_leaderboard_and_the_cost_front(cli, score):
    runs = score("cheap", 4, 1), score("best", 8, 5), score("poor", 2, 3)
    board, front = charts(*runs).values()
    assert [(line.label, line.value) for line in board.lines] == [
        ("best", 8.5),
        ("cheap", 4.5),
        ("poor", 2.5),
    ]
    assert [point.label for point in front.front] == ["cheap", "best"]
    cli("report", *runs, "--cost", "best=0.5", "--cost", "cheap=1", "--cost", "poor=2")
    assert 'On the front: best"' in Path("judge-report.html").read_text("utf-8")
    assert "unknown model" in cli("report", *runs, "--cost", "nobody=1", status=2).err


def test_an_audit_is_drawn_from_its_json(cli, score):
    run = score("new", 4, None)
    write_jsonl("labels.jsonl", [{"id": n, "label": 4 + n % 2} for n in range(12)])
    flags = "--labels", "labels.jsonl", "--vary", "temperature=1", "--probes", 6, "--json"
    Path("audit.json").write_text(cli("audit", "new.jsonl", *flags).out)
    charts = {chart.title: chart for chart in audit_charts(Path("audit.json"))}
    assert charts["Agreement with people"].lines[0].value == 1
    assert charts["How score moves with the judge"].lines[0].value == 0
    cli("report", run, "--audit", "audit.json")
    assert "Audit of " in Path("judge-report.html").read_text("utf-8")
    assert "not what" in cli("report", run, "--audit", "labels.jsonl", status=2).err
