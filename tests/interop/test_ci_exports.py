"""JUnit XML, and a test set that grows."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.files import read_jsonl, write_jsonl

CHECKS = """
require = ["passed>=90%"]
[checks.polite]
contains = "please"
[checks.cheap]
max_cost = 1
when = {paid = true}
"""


@pytest.fixture
def score(cli):
    Path("c.toml").write_text(CHECKS)

    def run(given, *flags, out="run"):
        if not isinstance(given, str):
            write_jsonl("p.jsonl", [{"paid": False} | row for row in given])
        file = given if isinstance(given, str) else "p.jsonl"
        return cli("score", file, "--checks", "c.toml", "--out", out, *flags, status=None)

    return run


def test_junit_has_a_case_for_each_check_and_row(cli, score):
    score(
        [
            {"id": "ok", "input": "q", "output": "please", "paid": True, "cost": 0},
            {"id": '<"rude">', "input": "q", "output": "\x1b[1m]]> & <no/>"},
            {"id": "lost", "input": "q", "output": "please", "paid": True, "cost": None},
        ]
    )
    root = ElementTree.fromstring(cli("export", "run", "--format", "junit").out)
    states = {
        suite.get("name"): [case[0].tag if len(case) else "passed" for case in suite]
        for suite in root
    }
    assert states["polite"] == ["passed", "failure", "passed"]
    assert states["cheap"] == ["passed", "skipped", "error"]
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["7", "2", "1"]
    rude = root.find("testsuite[@name='polite']")[1]
    assert rude.get("name") == '<"rude">' and rude[0].get("message") == "lacks 'please'"
    assert "]]> & <no/>" in rude[0].text
    Path("junit.xml").write_text("old")
    cli("export", "run", "--out", "junit.xml", status=2)
    cli("export", "run", "--out", "junit.xml", "--overwrite")
    assert ElementTree.parse("junit.xml").getroot().tag == "testsuites"


def test_failures_join_the_test_set_once_and_are_reported_by_round(cli, score):
    def grow(run, *flags):
        return cli("export", run, "--format", "dataset", "--out", "set.jsonl", *flags).err

    score([{"input": "a", "output": "no"}, {"input": "b", "output": "please"}])
    assert "added 1 row as round 1" in grow("run")
    assert "added no row" in grow("run")
    later = [{"input": "c", "output": "no", "topic": "x"}, {"input": " a ", "output": "never"}]
    score(later, out="later")
    assert "added 1 row as round 2 to set.jsonl; 1 there already" in grow("later")
    Path("marked.csv").write_text("id,label\n1,pass\n2,fail\n")
    grow("run", "--labels", "marked.csv")
    found = [(row["id"], row["input"], row["round"]) for row in read_jsonl("set.jsonl")]
    assert found == [("1", "a", 1), ("1-r2", "c", 2), ("2", "b", 3)]

    Path("bot.py").write_text("def answer(input): return 'no' if input == 'c' else 'please'")
    rounds = score("set.jsonl", "--app", "bot:answer", "--json", out="new").json["groups"]["round"]
    assert {n: metrics["passed"]["value"] for n, metrics in rounds.items()} == {
        "1": 1,
        "2": 0,
        "3": 1,
    }


def test_a_file_that_is_not_json_lines_is_left_alone(cli, score):
    score([{"input": "a", "output": "no"}])
    Path("set.jsonl").write_text('[\n{"input": "b"}\n]')
    assert (
        "not JSON Lines"
        in cli("export", "run", "--format=dataset", "--out=set.jsonl", status=2).err
    )
    assert Path("set.jsonl").read_text() == '[\n{"input": "b"}\n]'
