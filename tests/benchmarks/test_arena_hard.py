from functools import partial
from itertools import groupby

import numpy as np
import pytest

from judge.benchmarks.arena_hard import ArenaHard, battles_of
from judge.benchmarks.base import Setup
from judge.metrics.style_control import style_gaps
from judge.stats.table import ScoreTable
from judge.types import Judgment, Result, Sample
from tests.support import judged
from tests.support.files import read_jsonl, write_jsonl
from tests.support.judged import expected, replayed, value
from tests.support.server import error

data = partial(judged.data, "arena_hard")


def metrics_of(rows, **options):
    """Each row is an answer, the baseline's answer, and the answer's share of each battle."""
    results = []
    for output, baseline, shares in rows:
        sample = Sample(id="", input=[""], output=[output], baseline=[baseline])
        games = [Judgment(key="", value=share) for share in shares]
        results.append(Result(id="", scores=battles_of(sample, games)))
    return ArenaHard(Setup(options=options)).metrics(ScoreTable.of(results))


@pytest.fixture
def one_question(tmp_path):
    """In the layout of upstream's later versions."""
    write_jsonl("question.jsonl", [{"uid": "q", "prompt": "Why?"}])
    for name in ("ours", "theirs"):
        messages = [
            {"role": "user", "content": "Why?"},
            {"role": "assistant", "content": {"answer": name}},
        ]
        write_jsonl(f"{name}.jsonl", [{"uid": "q", "messages": messages}])
    flags = ["--bench", "arena-hard", "--data", tmp_path, "--baseline", "theirs.jsonl", "--json"]
    return ["ours.jsonl", *flags]


@pytest.mark.parametrize("which", [0, 1])
def test_recorded_judgments(cli, which):
    want = list(expected("arena_hard")["judgments"].values())[which]
    cli("cache", "import", data(want["file"]))
    run = partial(replayed, cli, "arena-hard", "arena_hard", "gpt-4-1106-preview", status=3)
    got = run(data(want["answers"]), "--out", "run", *["--option=official=true"] * which)
    assert got["usage"]["calls_cached"] == want["prompt_matches"]
    assert got["rows"] - got["failures"]["not_cached"]["count"] == want["questions"]
    assert 100 * value(got, "score") == pytest.approx(want["score"], abs=1e-6)
    assert got["counts"]["battles"] == want["battles"]
    assert got["differences"] == [f"a subset: {got['scored']} of 500 rows were scored"]
    assert got["notes"][0].startswith("left out: 3 rows")
    cli("replay", "run")


def test_published_battles():
    shares = {"model_a": 0.0, "tie": 0.5, "model_b": 1.0}
    battles = sorted(read_jsonl(data("battles_gpt-4-0613.jsonl")), key=lambda b: b["question_id"])
    rows = [
        ("", "", [shares[battle["winner"]] for battle in question])
        for _, question in groupby(battles, key=lambda b: b["question_id"])
    ]
    ours, official = metrics_of(rows)["score"], metrics_of(rows, official=True)["score"]
    assert 100 * ours.value == 100 * official.value == pytest.approx(37.90, abs=0.005)
    assert ours.ci95 == pytest.approx((0.339, 0.419), abs=0.005)
    assert official.ci95 == pytest.approx((0.356, 0.4036), abs=0.005)
    assert metrics_of(rows[::-1])["score"] == ours


def test_style_control_removes_a_taste_for_bold_text():
    draws, rows = np.random.default_rng(0), []
    for ours, theirs in zip(draws.poisson(4, 1500), draws.poisson(2, 1500), strict=True):
        output, baseline = ("**b** " * n + "words " * (40 - n) for n in (ours, theirs))
        chance = 1 / (1 + np.exp(-3 * style_gaps(output, baseline)["bold_gap"]))
        rows.append((output, baseline, ((draws.random(2) < chance) * 1.0).tolist()))
    metrics = metrics_of(rows)
    low, high = metrics["style_controlled"].ci95
    assert 0.44 < low < 0.5 < high < 0.56 < metrics["score"].ci95[0]


def test_markup_in_code_is_not_style():
    assert style_gaps("```\n# comment\n- x\n```", "plain")["header_gap"] == 0
    assert style_gaps("# Title\n1. one\n- two", "plain")["list_gap"] == 2 / 3


def ours_first(call):
    return call.prompt.index("ours") < call.prompt.index("theirs")


def test_a_strong_verdict_is_three_battles(cli, server, one_question):
    server.reply = lambda call: "Verdict: [[A>>B]]" if ours_first(call) else "Verdict: [[A>B]]"
    got = cli("score", *one_question).json
    assert (value(got, "score"), value(got, "flip_rate"), got["counts"]["battles"]) == (0.75, 1, 4)


def test_a_reply_without_a_label_is_continued(cli, server, one_question):
    server.reply = lambda call: "[[A=B]]" if len(call.body["messages"]) == 4 else "Let me think."
    assert value(cli("score", *one_question, "--prompts", data()).json, "score") == 0.5
    assert server.calls[-1].prompt.startswith("continue your judgment")


def test_an_unread_game_is_counted_and_a_lost_call_fails_the_row(cli, server, one_question):
    server.reply = lambda call: "Verdict: [[A>B]]" if ours_first(call) else error(500)
    assert cli("score", *one_question, status=3).json["scored"] == 0
    server.reply = "I cannot say."
    got = cli("score", *one_question).json
    assert (value(got, "score"), got["counts"]["unread_games"]) == (1, 1)
