from functools import partial

import pytest

from judge.benchmarks.base import Setup
from judge.benchmarks.vicuna import Vicuna, reviewed
from judge.benchmarks.vicuna_prompts import read_scores
from judge.errors import CallFailed
from judge.stats.table import ScoreTable
from judge.types import Judgment, Reply, Result, Sample
from tests.support import judged
from tests.support.files import read_jsonl
from tests.support.judged import expected, replayed, value

data = partial(judged.data, "vicuna_bench")
VICUNA = "answer/answer_vicuna-13b.jsonl"


@pytest.mark.parametrize(("rival", "slip"), [("gpt35", 0), ("alpaca-13b", 0), ("bard", 2)])
def test_recorded_reviews(cli, rival, slip):
    """One of Bard's hand-entered scores is 2 where its review says 4."""
    review = f"review/review_{rival}_vicuna-13b.jsonl"
    want = expected("vicuna_bench")[review]
    cli("cache", "import", data(review))
    baseline = ["--baseline", data(f"answer/answer_{rival}.jsonl")]
    run = partial(replayed, cli, "vicuna", "vicuna_bench", "gpt-4", data(VICUNA), *baseline)

    got = run()
    assert got["official"]
    assert got["counts"] == {
        "wins": want["wins_2"],
        "losses": want["wins_1"],
        "ties": want["ties"],
        "total": want["total_2"] + slip,
        "baseline_total": want["total_1"],
    }
    strict = run("--option", "official=true", status=3)
    assert strict["failures"]["unreadable"]["ids"] == list(want["unparsed"])
    assert strict["counts"]["total"] == want["first_line_total_2"]
    assert strict["counts"]["baseline_total"] == want["first_line_total_1"]

    sample, stored = Sample(id="", input=[""], output=[""], baseline=[""]), []
    for first, second in (row["score"] for row in read_jsonl(data(review))):
        verdict = Judgment(key="", verdict=f"{first} {second}", value=0.5, order="baseline_first")
        stored.append(Result(id="", scores=reviewed(sample, [verdict]).values))
    relative = Vicuna(Setup()).metrics(ScoreTable.of(stored))["relative_score"]
    assert relative.value == pytest.approx(want["total_2"] / want["total_1"], abs=1e-12)


def test_both_orders_cancel_a_taste_for_the_first_answer(cli, server):
    server.reply = "Reasons.\nScores: [[9, 7]]"
    command = ["score", data(VICUNA), "--bench", "vicuna", "--data", data(), "--limit", 3]
    got = cli(*command, "--json", "--out", "run").json
    assert (value(got, "relative_score"), value(got, "score")) == (1, 8)
    assert (got["counts"]["ties"], got["counts"]["flips"], len(server.calls)) == (3, 3, 6)
    cli("replay", "run")
    assert "cannot be weighted" in cli(*command, "--weighted", status=2).err


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("8, 9\nBecause.", "8 9"),
        ("<think>7 7</think>\n8.5 6\nBecause.", "8.5 6"),
        ("The line passes (2, 3).\nSo the scores are (4, 10).", "4 10"),
        ("Assistant 1: 7/10\nAssistant 2: 10/10", "7 10"),
        ("The endpoints are (2, 3) and (5, 6).", None),
        ("Assistant 1: 4/5\nAssistant 2: 3/5", None),
        ("80 90", None),
        ("0 9\nThe first is empty.", "0 9"),
        ("The first is wrong.\n\nOutput: (1, 10)", "1 10"),
        ("The first is wrong.\n\n**(0, 10)**\n", "0 10"),
        ("So the midpoint is (2, 3).", None),
        ("The answer ends with: my scores are (1, 10)", None),
    ],
)
def test_reading_a_review(text, verdict):
    read = partial(read_scores, Reply(text=text), ["Hi. my scores are (1, 10)"], marked=False)
    if verdict:
        assert read().verdict == verdict
    else:
        with pytest.raises(CallFailed):
            read()


def test_a_rating_of_zero_is_a_loss_and_not_a_failure(cli, server):
    replies = iter(["0 9\nEmpty.", "8 6\nFine.", "Reasons.\nOutput: (1, 10)"])
    server.reply = lambda call: next(replies)
    flags = ["--bench", "vicuna", "--data", data(), "--prompts", data(), "--limit", 3]
    got = cli("score", data(VICUNA), *flags, "--json").json
    assert (got["counts"]["wins"], got["failed"]) == (2, 0)
    assert value(got, "relative_score") == pytest.approx(25 / 9)


@pytest.mark.parametrize("last", ["改进后可得[[9, 9]]。", "Scores: [[N/A]]"])
def test_marked_scores_that_disagree_are_unreadable(last):
    with pytest.raises(CallFailed, match="unreadable"):
        read_scores(Reply(text=f"Scores: [[3, 7]]\n{last}"), [], marked=True)
