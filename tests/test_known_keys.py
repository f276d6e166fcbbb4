"""A key that changes makes users pay again. Lines may be added to the list, and never changed."""

import json
import shlex

import pytest

from judge.rubrics.loading import built_in_rubrics, load_rubric
from judge.scorers.base import JUDGE, Method
from judge.scorers.llm_judge import RubricJudge
from judge.types import Pin, Request, Sample
from tests.support.files import ROOT

KNOWN = json.loads((ROOT / "tests/fixtures/known-keys.json").read_bytes())


def rubric_keys(name):
    """For a judge that writes, and for one that reads the verdicts' probabilities."""
    rubric = load_rubric(name)
    options = {n: "text" if o.default is None else o.default for n, o in rubric.options.items()}
    order = "baseline_first" if rubric.kind == "pairwise" else None
    methods = [
        Method(pins={JUDGE: Pin(provider="hf", model="m")}, direct=direct)
        for direct in (False, True)[: 1 + bool(rubric.verdict.options)]
    ]
    sample = Sample(**KNOWN["sample"])
    return [RubricJudge(rubric, m, options).request(sample, order).key for m in methods]


def command_keys(cli, folder, flags):
    """The keys that an offline run asks for. They hold every default that a user did not type."""
    (folder / "rows.jsonl").write_text(json.dumps(KNOWN["row"]))
    (folder / "baseline.jsonl").write_text(json.dumps({"id": "1", "output": "No."}))
    (folder / "judge.toml").write_text(f"offline_bundles = [{json.dumps(str(ROOT / 'cache'))}]")
    cli("score", "rows.jsonl", *shlex.split(flags), "--offline", "--out", "run", status=3)
    return [j["key"] for j in json.loads((folder / "run/results.jsonl").read_bytes())["judgments"]]


def test_a_request_of_each_kind_keeps_its_key():
    assert {Request.from_json(r).key: r for r in KNOWN["requests"].values()} == KNOWN["requests"]


def test_each_built_in_rubric_keeps_its_keys():
    assert {name: rubric_keys(name) for name in built_in_rubrics()} == KNOWN["rubrics"]


@pytest.mark.parametrize("flags", KNOWN["commands"])
def test_a_command_keeps_its_keys(cli, tmp_path, flags):
    assert command_keys(cli, tmp_path, flags) == KNOWN["commands"][flags]
