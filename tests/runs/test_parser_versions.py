"""Runs of the first parser beside new ones, and what only new runs say."""

import shutil
from pathlib import Path

import pytest

from judge.rubrics.settling import Layout
from tests.support.files import ROOT, rows, write_jsonl
from tests.support.server import SPEC


def test_a_released_run_is_comparable_with_a_new_one(cli):
    shutil.copytree(ROOT / "tests/fixtures/golden-runs/rubric", "old")
    predictions = ROOT / "tests/fixtures/golden-runs/inputs/preds.jsonl"
    offline = ("--judge", SPEC, "--offline", "--cache", "old/calls.jsonl.gz")
    cli("score", predictions, *offline, "--out", "new", status=None)
    assert "score" in cli("compare", "old", "new").out


def test_a_run_that_the_first_parser_misread_must_be_rescored(cli, server, monkeypatch):
    server.reply = "[[3]] at first.\n[[9]]"
    write_jsonl("p.jsonl", rows(3))
    with monkeypatch.context() as misreading:
        misreading.setattr(Layout, "settle", lambda self, mentions, *_, **__: mentions[0])
        misreading.setattr(Layout, "check_unmarked", lambda *_: None)
        cli("score", "p.jsonl", "--out", "old")
    manifest = Path("old/manifest.json")
    manifest.write_bytes(manifest.read_bytes().replace(b'"parser": 2', b'"parser": 1'))
    cli("score", "p.jsonl", "--out", "new")

    assert "3 rows read differently now" in cli("compare", "old", "new", status=2).err
    assert "parser version 1" in cli("replay", "old", "--out", "mended", status=1).out
    cli("compare", "mended", "new")


@pytest.mark.parametrize(
    ("topics", "noted"),
    [
        (["billing", "Billing"], "'Billing' and 'billing'"),
        (["billing", "billing."], "'billing' and 'billing.'"),
        (["caf\u00e9", "cafe\u0301"], r"'cafe\u0301' and 'caf\xe9'"),
        (["billing", "bill\u200bing"], r"'bill\u200bing'"),
        (["billing", "bill"], None),
    ],
)
def test_groups_that_are_spelt_alike_are_noted(cli, server, topics, noted):
    write_jsonl("p.jsonl", [row | {"topic": topics[row["id"]]} for row in rows(2)])
    got = cli("score", "p.jsonl", "--group-by", "topic", "--json").json
    notes = [note for note in got["notes"] if "counted apart" in note]
    assert len(got["groups"]["topic"]) == 2
    assert noted in notes[0] if noted else not notes
