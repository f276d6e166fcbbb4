"""`--repeats auto` votes again only while the winner is in doubt."""

import pytest

from tests.support.files import read_jsonl, write_jsonl
from tests.support.marked import by_marks, marked, marks_in
from tests.support.server import any_verdict

AUTO = ("--repeats", "auto", "--out", "run", "--json")


def votes_in(cli):
    assert "byte for byte" in cli("replay", "run").out
    return [row["scores"]["votes"] for row in read_jsonl("run/results.jsonl")]


def test_a_prompt_s_tied_leaders_are_rated_again(cli, server):
    def reply(call):  # an answer worth 7.5 gets a 7 first, and an 8 from then on
        (mark,) = marks_in(call)
        return f"[[{int(mark + 0.5 * (call.seen > 0))}]]"

    server.reply = reply
    rows = marked([9, 4, 2, 7, 7.5, 3], input=lambda n: f"question {n // 3}")
    preds = write_jsonl("p.jsonl", rows)
    assert cli("score", preds, *AUTO, "--dry-run").json["estimate"]["calls"] == 6
    cli("score", preds, *AUTO)
    assert votes_in(cli) == [1, 1, 1, 2, 2, 1] and len(server.calls) == 8
    assert read_jsonl("run/results.jsonl")[4]["scores"]["score"] == 7.5


def test_a_pair_is_judged_again_while_it_is_even(cli, server):
    def reply(call):
        return "Verdict: [[A]]" if 6 in marks_in(call) and not call.seen else by_marks(call)

    server.reply = reply
    rows = marked([9, 6, 5.0, 5], baseline=lambda n: "worth 5 marks")
    cli("score", write_jsonl("p.jsonl", rows), *AUTO)
    assert votes_in(cli) == [1, 2, 8, 1]  # the last answer is the baseline's, word for word


def test_best_of_n_verifies_its_leaders_again(cli, server):
    def reply(call):
        right = "#### 2" in call.prompt or ("#### 3" in call.prompt and not call.seen)
        return f"Verdict: [[{'correct' if right else 'incorrect'}]]"

    server.reply = reply
    row = {"input": "1 + 1?", "reference": "2", "output": ["#### 3", "#### 2", "#### 4"]}
    flags = ("--bench", "best-of-n", "--option", "grader=gsm8k", "--option", "by=outcome")
    summary = cli("score", write_jsonl("p.jsonl", [row]), *flags, *AUTO).json
    assert summary["metrics"]["accuracy"]["value"] == 1
    assert len(server.calls) == len(read_jsonl("run/results.jsonl")[0]["judgments"]) == 5
    cli("replay", "run")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [((), "answers that compete"), (("--panel", "openai:other@r1"), "takes one judge")],
)
def test_it_is_refused_where_nothing_competes(cli, server, flags, complaint):
    server.reply = any_verdict
    preds = write_jsonl("p.jsonl", marked([1, 2]))
    assert complaint in cli("score", preds, *AUTO, *flags, status=2).err
    assert not server.calls
