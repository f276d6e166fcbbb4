"""Rows of one prompt count as one observation."""

import csv
from pathlib import Path

import pytest

from tests.support.files import read_json, read_jsonl, write_jsonl
from tests.support.marked import by_marks, marked, scored

MARKS = [2, 9, 4, 7, 3, 8] * 2


@pytest.fixture(autouse=True)
def server(server):
    server.reply = by_marks
    return server


def fourfold(marks, **columns):
    return marked([mark for mark in marks for _ in range(4)], **columns)


def interval(cli, rows, *flags):
    summary = cli("score", write_jsonl("p.jsonl", rows), *flags, "--json").json
    return summary["metrics"]["score"]["ci95"]


def same_prompt(n):
    return f"question {n // 4}" + " " * (n % 2)


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        ({"input": same_prompt}, ()),
        ({"Question_ID": lambda n: n // 4}, ()),
        ({"source": lambda n: f"s{n // 4}"}, ("--field", "cluster=source", "--group-by", "source")),
    ],
)
def test_four_answers_to_a_prompt_are_no_more_evidence_than_one(cli, columns, flags):
    found = interval(cli, fourfold(MARKS, **columns), *flags, "--out", "run")
    assert found == pytest.approx(interval(cli, marked(MARKS)))
    assert "byte for byte" in cli("replay", "run").out
    assert len({row["cluster"] for row in read_jsonl("run/results.jsonl")}) == 12


def test_a_repeating_question_id_can_be_named_in_a_sheet_without_ids(cli):
    with open("p.csv", "w", newline="") as file:
        rows = [(r["id"] // 4, r["input"], r["output"]) for r in fourfold(MARKS)]
        csv.writer(file).writerows([("question_id", "input", "output"), *rows])
    summary = cli("score", "p.csv", "--field", "cluster=question_id", "--json").json
    assert summary["metrics"]["score"]["ci95"] == pytest.approx(interval(cli, marked(MARKS)))
    assert "48 answers share 12 prompts" in summary["notes"][-1]


def test_what_is_not_one_prompt_stays_apart(cli):
    apart = pytest.approx(interval(cli, fourfold(MARKS)))
    assert interval(cli, fourfold(MARKS, input=same_prompt), "--field", "cluster=id") == apart
    assert interval(cli, fourfold(MARKS, input=same_prompt, context=str)) == apart
    assert interval(cli, fourfold(MARKS, input=lambda n: "Write a poem")) == apart
    assert "no value in that" in cli("score", "p.jsonl", "--field", "cluster=topic", status=2).err


def test_compare_counts_prompts(cli):
    def p_value(new, old):
        runs = scored(cli, f"new{len(new)}", new), scored(cli, f"old{len(new)}", old)
        return cli("compare", *runs, "--json").json["metrics"]["score"]["p_value"]

    new = [mark + gain for mark, gain in zip(MARKS, [1, 1, -1] * 4, strict=True)]
    repeated = p_value(fourfold(new, input=same_prompt), fourfold(MARKS, input=same_prompt))
    assert repeated == p_value(marked(new), marked(MARKS)) > 0.05


def test_an_older_folder_says_what_clusters_change(cli):
    rows = fourfold(MARKS, input=same_prompt)
    narrow = interval(cli, rows, "--field", "cluster=id", "--out", "old")
    assert "corrections" not in cli("replay", "old").out
    Path("old/usage.json").write_text("{}")  # as the first release, which named no statistics
    out = cli("replay", "old", "--out", "new").out
    wide = interval(cli, rows)
    assert "byte for byte" in out and "prompt-clusters" in out
    assert f"was {narrow[0]:.2f} to {narrow[1]:.2f}, and is {wide[0]:.2f} to {wide[1]:.2f}" in out
    assert read_json("new/summary.json")["metrics"]["score"]["ci95"] == wide
    assert "corrections" not in cli("replay", "new").out
