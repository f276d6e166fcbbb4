import shutil
from functools import partial

import pytest

from judge import Run
from judge.benchmarks.base import Setup
from judge.benchmarks.mt_bench import MTBench
from judge.stats.table import ScoreTable
from judge.types import Result
from tests.support import judged
from tests.support.files import read_jsonl, write_jsonl
from tests.support.judged import expected, group_values, replayed, value

data = partial(judged.data, "mt_bench")
LLAMA = "Meta-Llama-3-8B-Instruct-Normal"


def answers_of(model):
    return next(data("model_answer").glob(f"{model}.jsonl*"))


def score(cli, answers, *flags, judge="gpt-4", status=0):
    return replayed(cli, "mt-bench", "mt_bench", judge, answers, *flags, status=status)


@pytest.fixture
def one_question(tmp_path):
    write_jsonl(tmp_path / "question.jsonl", [{"question_id": 1, "turns": ["Hi?", "More?"]}])
    for name in ("a", "b"):
        choices = [{"index": 0, "turns": [f"{name} one", f"{name} two"]}, {"turns": ["x", "y"]}]
        write_jsonl(f"{name}.jsonl", [{"question_id": 1, "choices": choices}])
    return ["a.jsonl", "--bench", "mt-bench", "--data", tmp_path, "--json"]


def test_published_single_scores(cli):
    assert cli("cache", "import", data("model_judgment/gpt-4_single.jsonl.gz")).status == 0
    for model, want in expected("mt_bench")["single"].items():
        if model == LLAMA:
            continue
        got = score(cli, answers_of(model), "--out", model)
        assert (got["scored"], got["official"], got["differences"]) == (160, True, [])
        assert value(got, "score") == pytest.approx(want["overall"], abs=1e-9)
        turns = {"1": want["turn_1"], "2": want["turn_2"]}
        assert group_values(got, "turn", "score") == pytest.approx(turns)
        assert group_values(got, "category", "score") == pytest.approx(want["by_category"])
        # A question's turns go together, so they tell less than 160 separate rows would.
        assert got["metrics"]["score"]["stderr"] > want["standard_error_over_rows"]
    cli("replay", "mamba_0_5_dpo_ep3")


def test_failed_calls_and_reruns(cli):
    recorded = data("model_judgment/gpt-4_single_with_errors.jsonl.gz")
    report = cli("cache", "import", recorded, "--json").json
    assert (report["added"], len(report["failed"])) == (160, 4)
    assert len(report["conflicts"]) + report["already_there"] == 6
    assert value(score(cli, answers_of(LLAMA)), "score") == 7.76875

    rows = [row for row in read_jsonl(recorded) if row["score"] != -1]
    table = ScoreTable.of(Result(id="", scores={"score": row["score"]}) for row in rows)
    counted_twice = MTBench(Setup(options={"mode": "single"})).metrics(table)["score"]
    assert (counted_twice.value, counted_twice.n) == (pytest.approx(7.843373, abs=1e-6), 166)


def test_a_refusal_to_rate_is_a_failure(cli):
    cli("cache", "import", data("model_judgment/gpt-4_single_no_verdict.jsonl"))
    (row,) = read_jsonl(data("model_judgment/gpt-4_single_no_verdict.jsonl"))
    first = row["user_prompt"].split("### Assistant A:\n")[1].split("\n\n### User:")[0]
    write_jsonl("a.jsonl", [{"question_id": 158, "choices": [{"turns": [first, ""]}]}])
    assert score(cli, "a.jsonl", status=3)["failures"]["unreadable"]["ids"] == ["158:2"]


def test_against_a_baseline_only_what_was_never_recorded_misses(cli):
    cli("cache", "import", data("model_judgment/gpt-4_pair.jsonl.gz"))
    got = score(cli, answers_of("phi-3"), "--baseline", answers_of("phi-3-dpo"), status=3)
    assert got["counts"] == {"wins": 18, "losses": 20, "ties": 35, "flips": 27}
    assert value(got, "win_rate") == pytest.approx(0.486301, abs=1e-6)
    assert got["failures"]["not_cached"]["count"] == 160 - 75 + 2
    assert got["differences"] == ["a subset: 73 of 160 rows were scored"]


def test_all_pairs_keep_the_first_of_conflicting_replies(cli, tmp_path):
    recorded = "model_judgment/gpt-4-turbo_pair.jsonl.gz"
    assert cli("cache", "import", data(recorded), "--json").json["added"] == 870
    pairs = expected("mt_bench")["pair"][recorded]
    (tmp_path / "all").mkdir()
    for model in {pair[side] for pair in pairs for side in ("model_1", "model_2")}:
        shutil.copy(answers_of(model), "all")
    got = score(cli, "all", "--option", "mode=pairwise-all", judge="gpt-4-turbo")
    assert got["differences"] == ["the judge is openai:gpt-4-turbo, not gpt-4"]
    for pair in pairs:
        rates = got["groups"]["pair"][f"{pair['model_1']} vs {pair['model_2']}"]
        counts = {name: round(160 * rates[name]["value"]) for name in ("win", "loss", "tie")}
        assert counts == pair["if_first_reply_per_prompt_is_reused"]
    assert sum(group_values(got, "model", "win_rate").values()) == pytest.approx(1.5)


def test_live_with_the_built_in_rubric(cli, server):
    flags = ["--bench", "mt-bench", "--data", data("question.jsonl"), "--out", "run"]
    rows = [row for row in read_jsonl(answers_of("phi-3")) if row["question_id"] in (81, 111)]
    shown = cli("score", write_jsonl("two.jsonl", rows), *flags).out
    assert "no answer to 78 of 80 questions (82, 83" in shown
    assert "built-in prompts" in shown
    assert sorted("<reference>" in call.prompt for call in server.calls) == [0, 0, 1, 1]
    assert [result.cluster for result in Run("run").results()] == ["81", "81", "111", "111"]


def test_the_official_reading_is_available(cli, server, one_question):
    server.reply = "The code sets dp[0] wrongly."
    cli("score", *one_question, status=3)
    assert value(cli("score", *one_question, "--option", "official=true").json, "score") == 0

    server.reply = "I must say [[A]], [[B]] or [[C]].\nVerdict: [[C]]"
    pair = [*one_question, "--baseline", "b.jsonl"]
    assert cli("score", *pair).json["counts"]["flips"] == 0
    assert cli("score", *pair, "--option", "official=true").json["counts"]["flips"] == 2


def test_changed_settings_are_named(cli, server, one_question):
    flags = ["--prompts", data(), "--temperature", "0.5", "--system-prompt", "Be kind."]
    assert cli("score", *one_question, *flags).json["differences"][1:] == [
        "temperature 0.5, not 0",
        "another system prompt",
        "other questions or references than the official ones",
    ]


def test_unknown_questions_are_named_and_left_out(cli, server, one_question):
    write_jsonl("a.jsonl", [{"id": n, "output": ["x", "y"]} for n in (7, 9)])
    assert "no row answers a question" in cli("score", *one_question, status=2).err
    write_jsonl("a.jsonl", [{"id": n, "output": ["x", "y"]} for n in (1, 7, 9)])
    got = cli("score", *one_question).json
    assert got["notes"] == ["left out: 2 rows of a.jsonl for no known question (7, 9)"]
    assert got["rows"] == len(server.calls) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--option", "mode=pairwise-all"], "a folder of answer files"),
        (["--option", "mode=pairwise-baseline"], "--baseline FILE"),
        (["--option", "mode=single", "--baseline", "b.jsonl"], "no use"),
        (["--prompts", "b.jsonl"], "no prompt is named single-v1"),
        (["--data", "b.jsonl"], "no question in this row"),
    ],
)
def test_bad_usage(cli, server, one_question, flags, message):
    assert message in cli("score", *one_question, *flags, status=2).err


def test_without_data_it_says_how_to_get_it(cli, server, one_question):
    error = cli("score", "a.jsonl", "--bench", "mt-bench", status=2).err
    assert "judge data get mt-bench" in error


@pytest.mark.parametrize("flags", [(), ("--baseline", "both.jsonl")])
@pytest.mark.parametrize(
    "answer",
    [
        {"choices": [{"turns": ["One."]}]},
        {"input": "First?", "output": "One."},
    ],
)
def test_answers_to_first_turns_only_are_a_subset(cli, server, answer, flags):
    write_jsonl("q.jsonl", [{"question_id": 1, "category": "stem", "turns": ["First?", "Then?"]}])
    write_jsonl("both.jsonl", [{"question_id": 1, "choices": [{"turns": ["Uno.", "Dos."]}]}])
    write_jsonl("first.jsonl", [{"question_id": 1, **answer}])
    got = cli("score", "first.jsonl", "--bench", "mt-bench", "--data", "q.jsonl", *flags, "--json")
    assert (got.json["scored"], list(got.json["groups"]["turn"])) == (1, ["1"])
    assert "only the first turn is answered for 1 question" in got.json["notes"][0]
    assert "a subset: 1 of 2 rows were scored" in got.json["differences"]
