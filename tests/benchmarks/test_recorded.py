"""Verdicts that were recorded without replies."""

import pytest

from tests.support.files import read_jsonl, write_jsonl
from tests.support.judged import data, expected, value

RECORDED = ("--option", "recorded=true", "--json")


def test_official_battles_give_the_published_score_and_replay(cli):
    wanted = expected("arena_hard")["battles"]
    battles = data("arena_hard", wanted["file"])
    got = cli("score", battles, "--bench", "arena-hard", *RECORDED, "--out", "run").json
    assert 100 * value(got, "score") == pytest.approx(wanted["score"])
    assert (got["counts"]["battles"], got["rows"], got["official"]) == (1244, 500, False)
    assert "imported without the judge's replies" in got["notes"][-1]
    assert all(row["judgments"][0]["imported"] for row in read_jsonl("run/results.jsonl"))
    cli("replay", "run")


def test_a_file_of_several_models_needs_one_named(cli):
    rows = [
        {"question_id": n, "model_a": "base", "model_b": model, "winner": winner}
        for model, winner in (("good", "model_b"), ("bad", "model_a"))
        for n in range(3)
    ]
    command = ["score", write_jsonl("battles.jsonl", rows), "--bench", "arena-hard"]
    assert "several models (good, bad)" in cli(*command, *RECORDED, status=2).err
    assert value(cli(*command, "--option", "recorded=bad", "--json").json, "score") == 0
    assert "Did you mean 'good'" in cli(*command, "--option", "recorded=god", status=2).err
    assert "recorded=true" in cli("cache", "import", "battles.jsonl", status=2).err
    write_jsonl("battles.jsonl", [rows[0] | {"winner": "nobody"}])
    assert "line 1" in cli(*command, *RECORDED, status=2).err
