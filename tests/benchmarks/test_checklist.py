import json
import re
from pathlib import Path

import pytest

from tests.support.files import read_json, read_jsonl, shared, write_jsonl


def as_written(call):
    """The criteria of these tests say what their verdict is to be."""
    said = re.search(r"Criterion: (\w+)", call.prompt)[1]
    return {"met": "Verdict: pass", "unmet": "Verdict: fail"}.get(said, "Hm.")


@pytest.fixture
def score(cli, server):
    server.reply = as_written

    def run(given, *flags, status=0):
        path = given if isinstance(given, str) else "p.jsonl"
        if path is not given:
            write_jsonl(path, [{"input": "q", "output": "a"} | row for row in given])
        return cli("score", path, "--bench", "checklist", "--json", *flags, status=status)

    return run


def test_healthbenchs_recorded_verdicts_give_its_published_scores(cli, score):
    expected = read_json(shared("data/healthbench/expected.json"))
    cases = read_jsonl(shared("data/healthbench/verdicts.jsonl"))
    for case in cases:
        for item in case["rubrics"]:
            item["criterion"] = "met" if item.pop("criteria_met") else "unmet"
    summary = score(cases, "--out", "run").json
    found = summary["metrics"] | {
        t: m["score"] for t, m in summary["groups"]["example_tags"].items()
    }
    published = {"score": expected["overall"]}
    published |= expected["by_axis"] | expected["by_level"] | expected["by_theme"]
    for name, value in published.items():
        assert (found[name]["value"], found[name]["n"]) == (
            pytest.approx(value["score"]),
            value["n"],
        )
    assert found["score"]["stderr"] == pytest.approx(expected["stderr_of_mean"])
    cli("replay", "run")


def test_a_row_may_fall_below_zero_and_only_the_mean_is_clipped(score):
    bad = [{"criterion": "unmet", "points": 1}, {"criterion": "met: it is rude", "points": -3}]
    summary = score([{"checklist": bad}, {"checklist": ["met"]}], "--out", "run").json
    assert summary["metrics"]["score"]["value"] == 0
    first = read_jsonl("run/results.jsonl")[0]
    assert first["scores"] == {"score": -3}
    assert first["detail"] == {"unmet": ["unmet"], "faults": ["met: it is rude"]}


def test_one_unreadable_verdict_fails_the_row(score):
    summary = score([{"rubrics": ["met", "lost"]}, {"rubrics": ["met", "unmet"]}], status=3).json
    assert (summary["failed"], summary["metrics"]["score"]["value"]) == (1, 0.5)


def test_a_spreadsheet_holds_a_list_or_one_criterion_a_line(score):
    Path("p.csv").write_text(
        'input,output,checklist\nq,a,"met\nunmet"\nq,b,"[""met"", ""unmet""]"\n'
        "q,c,\"[{'criterion': 'met'}, {'criterion': 'unmet'}]\"\n"
    )
    metric = score("p.csv").json["metrics"]["score"]
    assert (metric["value"], metric["stderr"], metric["n"]) == (0.5, 0, 3)


@pytest.mark.parametrize(
    ("checklist", "words"),
    [
        (None, "no checklist"),
        ([{"criterion": "met", "points": "many"}], "criterion 1"),
        ([{"criterion": "met", "weight": 2}], "`points`"),
        ([{"criterion": "met", "points": -1}], "positive points"),
        (["met", " "], "criterion 2 is empty"),
        ('["met", "unm', "not valid JSON"),
    ],
)
def test_a_bad_checklist_is_refused_with_its_line(score, server, checklist, words):
    error = score([{"checklist": ["met"]}, {"checklist": checklist}], status=2).err
    assert "p.jsonl, line 2" in error and words in error
    assert not server.calls


def test_a_checklist_is_also_a_check_and_a_list_groups_by_each_item(cli, server):
    server.reply = as_written
    given = [(["met"], ["a", "b"]), (["met", "unmet"], json.dumps(["b"])), (["met"], [])]
    write_jsonl("p.jsonl", [{"input": "q", "output": "a", "must": m, "on": t} for m, t in given])
    Path("c.toml").write_text('[checks.complete]\nchecklist = "must"')
    groups = cli("score", "p.jsonl", "--checks", "c.toml", "--group-by", "on", "--json").json
    passed = {tag: m["passed"]["value"] for tag, m in groups["groups"]["on"].items()}
    assert passed == {"(none)": 1, "a": 1, "b": 0.5}
