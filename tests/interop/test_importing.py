import pytest

from tests.support.files import read_json, read_jsonl, write_jsonl
from tests.support.judged import data

PROMPTS = "judge_prompts.jsonl"


@pytest.fixture
def row():
    return read_jsonl(data("mt_bench", "model_judgment/gpt-4_single_no_verdict.jsonl"))[0]


def imported(cli, rows, *flags, status=0):
    return cli("cache", "import", write_jsonl("in.jsonl", rows), *flags, status=status)


def test_failed_calls_and_conflicts_are_named_by_line(cli, row):
    replies = ["$ERROR$", "first", "first", "second"]
    rows = [row | {"judgment": reply} for reply in replies]
    shown = imported(cli, rows, "--prompts", data("mt_bench", PROMPTS)).out
    assert "1 entry added, 1 already there, 1 with another reply" in shown
    assert "in.jsonl line 4\n" in shown
    assert "not imported: in.jsonl line 1\n" in shown
    cli("cache", "export", "all.jsonl")
    assert read_jsonl("all.jsonl")[1]["reply"]["text"] == "first"


def test_the_prompts_are_needed_and_found_in_the_data(cli, row):
    assert "--prompts (judge_prompts.jsonl)" in imported(cli, [row], status=2).err
    imported(cli, [row], "--data", data("mt_bench"))


def test_the_judge_can_be_named_and_settings_do_not_reach_the_import(cli, row, monkeypatch):
    monkeypatch.setenv("JUDGE_TEMPERATURE", "0.9")
    imported(cli, [row], "--data", data("mt_bench"), "--judge", "openai:gpt-4@0613")
    cli("cache", "export", "all.jsonl")
    request = read_jsonl("all.jsonl")[1]["request"]
    assert (request["revision"], request["params"]["temperature"]) == ("0613", 0)
    assert (
        "local model"
        in imported(cli, [row], "--data", data("mt_bench"), "--judge=local", status=2).err
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"judgment": None}, "expected text under 'judgment'"),
        ({"judge": "gpt-4"}, "expected a list under 'judge'"),
        ({"judge": ["gpt-4", "single-v9"]}, "unknown prompt 'single-v9'"),
    ],
)
def test_a_damaged_file_adds_nothing(cli, row, damage, message):
    error = imported(cli, [row, row | damage], "--data", data("mt_bench"), status=2).err
    assert f"in.jsonl, line 2: {message}" in error
    assert cli("cache", "stats", "--json").json["entries"] == 0


def test_another_annotator_must_be_named(cli):
    recorded = "results/alpaca-7b-neft/alpaca_eval_gpt4/annotations.json.gz"
    rows = [read_json(data("alpaca_eval", recorded))[0] | {"annotator": "mine"}]
    assert "--judge and --prompts" in imported(cli, rows, status=2).err
    flags = ["--judge", "openai:mine", "--prompts", data("alpaca_eval"), "--json"]
    assert imported(cli, rows, *flags).json["added"] == 1


def test_a_failed_arena_call_is_not_a_reply(cli):
    games = [{"user_prompt": "p", "judgment": "\n$ERROR$\n$ERROR$"}]
    rows = [{"judge": "gpt-4-1106-preview", "games": games}]
    report = imported(cli, rows, "--prompts", data("arena_hard"), "--json").json
    assert (report["added"], report["failed"]) == (0, ["in.jsonl, line 1"])


def test_a_judge_that_saw_thinking_is_replayed_with_it(cli, row):
    assert "--thinking" not in imported(cli, [row], "--data", data("mt_bench")).out
    saw = row | {"user_prompt": f"{row['user_prompt']}<think>Hm.</think>"}
    assert imported(cli, [saw], "--data", data("mt_bench")).out.endswith("--thinking keep\n")
