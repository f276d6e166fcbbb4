"""Checks on tool calls, pass^k, and judges of a whole conversation."""

import json
from pathlib import Path

import pytest

from judge import BlockingJudge
from judge.runs.run import Run
from tests.inputs.test_conversations import ASK, DONE, calling, result
from tests.support.files import read_json, shared, write_jsonl
from tests.support.pictures import data_url, picture, showing
from tests.support.server import error


def agent(*calls):
    """A conversation with these calls: each a name, or a name, arguments and a result."""
    messages = [ASK]
    for call in calls:
        name, arguments, said = (call, {}, "ok") if isinstance(call, str) else call
        messages += [calling(("c", name, arguments)), result("c", said)]
    return [*messages, DONE]


def checked(check, messages, **columns):
    with BlockingJudge() as judge:
        run = judge.score([{"messages": messages, **columns}], checks={"it": check})
    (row,) = run.results()
    return row.scores["it"], row.detail.get("it", {})


@pytest.mark.parametrize(
    ("made", "passes"),
    [
        ("ab", "exact in_order any_order subset"),
        ("ba", "any_order subset"),
        ("axb", "in_order subset"),
        ("bxa", "subset"),
        ("aab", "in_order subset"),
        ("a", ""),
    ],
)
def test_the_ways_to_match_expected_calls(made, passes):
    ways = ("exact", "in_order", "any_order", "subset")
    checks = {way: {"expected_calls": ["a", "b"], "mode": way} for way in ways}
    with BlockingJudge() as judge:
        run = judge.score([{"messages": agent(*made)}], checks=checks)
    assert [way for way in ways if run.metrics[way].value] == passes.split()


def test_arguments_tools_and_failed_calls():
    made = agent("look", ("pay", {"n": 1}, "Error: no"), ("pay", {"n": 5.0}, "ok"))
    wanted = [{"name": "pay", "arguments": {"n": 5}}]
    check = {"expected_calls": "wanted", "tools": "pay"}
    reason = 'called pay {"n":1}, and not pay {"n":5}'
    assert checked(check, made, wanted=wanted) == (0, {"reason": reason, "step": 4})
    only_good = check | {"succeeded": True, "error_regex": "^Error"}
    assert checked(only_good, made, wanted=json.dumps(wanted))[0] == 1
    other = [{"name": "pay", "arguments": {"n": 6}}]
    assert checked(only_good, made, wanted=other)[0] == 0
    assert checked(only_good | {"arguments": False}, made, wanted=other)[0] == 1


@pytest.mark.parametrize(
    ("check", "made", "step"),
    [
        ({"max_tool_calls": 2}, "ab", None),
        ({"max_tool_calls": 2}, "abc", 6),
        ({"never_calls": ["x", "delete_*"]}, ["a", "delete_account"], 4),
        ({"never_calls": "x"}, "ab", None),
        ({"max_repeats": 2}, "aabaa", None),
        ({"max_repeats": 2}, "baaa", 8),
        ({"max_repeats": 2}, "ababab", 10),
        ({"max_repeats": 1}, [("a", {"page": n}, "ok") for n in range(3)], None),
    ],
)
def test_budgets_forbidden_tools_and_loops(check, made, step):
    score, detail = checked(check, agent(*made))
    assert (score, detail.get("step")) == (step is None, step)


def test_text_checks_read_what_was_said_and_not_the_tools():
    assert checked({"not_contains": "secret"}, agent(("a", {}, "secret")))[0] == 1


def test_a_missing_column_stops_the_run(cli):
    Path("c.toml").write_text('[checks.it]\nexpected_calls = "wanted"')
    rows = write_jsonl("rows.jsonl", [{"messages": agent("a")}])
    assert "line 1: the column 'wanted'" in cli("score", rows, "--checks", "c.toml", status=2).err


def test_tau_bench_gives_the_published_values(cli):
    expected = read_json(shared("data/tau_bench/expected.json"))
    Path("c.toml").write_text(
        '[checks.reward]\nscore_column = "reward"\n[checks.writes]\nsucceeded = true\n'
        f'expected_calls = "expected_calls"\ntools = {json.dumps(expected["write_tools"])}'
    )
    log = shared("data/tau_bench/gpt-4o-airline.json.gz")
    cli("score", log, "--checks", "c.toml", "--pass-k", "reward", "--out", "run")
    run = Run("run")
    for k, value in expected["published_pass_hat_k"].items():
        assert round(run.metrics[f"pass^{k}"].value, 3) == value
        assert run.metrics[f"pass^{k}"].n == 50
    agreed = [row.scores["reward"] == row.scores["writes"] for row in run.results()]
    assert (sum(agreed), len(agreed)) == (195, 200)


def test_tau2_has_pass_k_unasked_and_replays(cli):
    Path("c.toml").write_text('require = ["pass^2>=50%"]\n[checks.won]\nscore_column = "reward"')
    log = shared("data/tau_bench/tau2_grok-4-fast.json.gz")
    metrics = cli("score", log, "--checks", "c.toml", "--out", "run", "--json").json["metrics"]
    assert [metrics[f"pass^{k}"]["value"] for k in (1, 2, 3, 4)] == [0.75, 0.5, 0.25, 0]
    assert "byte for byte" in cli("replay", "run").out


def test_a_task_that_lost_a_trial_is_outside_its_largest_k():
    outcomes = {"a": [1, 1], "b": [1, None], "c": [1, 0]}
    rows = [
        {"input": task, "output": "x", "task_id": task, "trial": n, "won": won}
        for task, wins in outcomes.items()
        for n, won in enumerate(wins)
    ]
    with BlockingJudge() as judge:
        run = judge.score(
            rows, checks={"w": {"score_column": "won"}}, fields={"cluster": "task_id"}
        )
    assert (run.metrics["pass^2"].value, run.metrics["pass^2"].n) == (0.5, 2)
    assert any("1 task has fewer than 2" in note for note in run.summary["notes"])


CHAT = [{"role": "system", "content": "Ask first."}, *agent(("pay", {"n": 1}, "Error: no"))]
THANKS = {"role": "user", "content": "Thanks!"}


@pytest.mark.parametrize("rubric", ["task_completion", "policy_adherence", "tool_grounding"])
def test_a_rubric_sees_every_step_and_names_the_one_at_fault(rubric, cli, server):
    server.reply = lambda call: "Step 4 says no.\n**Step at fault:** 5\nVerdict: fail"
    tools = [{"type": "function", "function": {"name": "pay", "description": "Pays out"}}]
    rows = write_jsonl("rows.jsonl", [{"messages": [*CHAT, THANKS], "tools": tools}])
    cli("score", rows, "--rubric", rubric, "--out", "run")
    (row,) = Run("run").results()
    assert (row.scores, row.detail) == ({"score": 0}, {"step": 5})
    for shown in ("Pays out", 'Call 1: "pay" with {"n": 1}', "Step 6, user", "Ask first."):
        assert shown in server.calls[0].prompt


@pytest.mark.parametrize("ending", ["99\nVerdict: fail", "none\nVerdict: fail", "3\nVerdict: pass"])
def test_no_step_is_made_up(ending, cli, server):
    server.reply = lambda call: f"Step at fault: {ending}"
    rows = write_jsonl("rows.jsonl", [{"messages": CHAT}])
    cli("score", rows, "--rubric", "tool_grounding", "--out", "run")
    assert [row.detail for row in Run("run").results()] == [{}]


def test_a_criterion_or_any_rubric_can_be_about_the_whole_conversation(cli, server):
    rows = write_jsonl("rows.jsonl", [{"messages": [*CHAT, THANKS]}])
    flags = ("--criterion", "asks=It asks first", "--rubric", "quality", "--option", "turns=all")
    server.reply = lambda call: (
        "Step at fault: 3\nVerdict: fail" if "Criterion" in call.prompt else "Rating: [[4]]"
    )
    cli("score", rows, *flags, "--out", "run")
    (row,) = Run("run").results()
    assert (row.scores["asks"], row.scores["quality"], row.detail["asks"]) == (0, 4, {"step": 3})
    assert all("Step 6, user" in call.prompt for call in server.calls)


def test_a_template_has_the_typed_messages(cli, server):
    Path("own.toml").write_text(
        "prompt = '{% for m in messages %}{% for c in m.tool_calls %}{{ c.name }} "
        "{{ c.arguments.n }}{% endfor %}{% endfor %}: {{ answer }}'\n"
        "[verdict]\nform = 'number'\nscale = [1, 10]"
    )
    cli("score", write_jsonl("rows.jsonl", [{"messages": CHAT}]), "--rubric", "own.toml")
    assert server.calls[0].prompt == "pay 1: Done."


def test_a_trajectory_too_long_for_the_judge_fails_its_row_uncut(cli, server):
    too_long = error(400, "context_length_exceeded", "maximum context length is 8 tokens")
    server.reply = lambda call: too_long if len(call.prompt) > 99_000 else "Verdict: pass"
    long = agent(("read", {}, "word " * 20_000 + "END"))
    rows = write_jsonl("rows.jsonl", [{"messages": long}, {"messages": CHAT}])
    summary = cli("score", rows, "--rubric", "task_completion", "--json", status=3).json
    assert (summary["scored"], summary["failures"]["too_long"]["ids"]) == (1, ["1"])
    assert any("END" in call.prompt for call in server.calls)


@pytest.mark.parametrize("arguments", ['{"n": 1e999}', '{"cut": "\\ud83d"}', '{"half'])
def test_a_models_odd_arguments_do_not_stop_the_run(arguments, cli, server):
    server.reply = lambda call: "Verdict: pass"
    call = {"role": "assistant", "tool_calls": [{"name": "f", "arguments": arguments}]}
    rows = write_jsonl("rows.jsonl", [{"messages": [ASK, call]}])
    assert cli("score", rows, "--rubric", "task_completion", "--json").json["scored"] == 1


@pytest.mark.model
def test_a_local_judge_is_asked_for_the_step_and_is_never_shown_less_than_the_row(cli):
    from tests.support.tiny_models import small_folder  # it needs torch

    Path("own.toml").write_text(
        "prompt = '{{ transcript }} Rate it.'\n[verdict]\nform = 'label'\n"
        "choices = { good = 0, zqxj = 1 }"  # so that the model is sure to find a fault
    )
    rows = [
        {"messages": CHAT},
        {"messages": agent(("read", {}, "word " * 9000))},
        {"input": showing(data_url(picture())), "output": "A circle."},
    ]
    flags = ("--rubric", "own.toml", "--judge", f"hf:{small_folder()}", "--out", "run")
    cli("score", write_jsonl("rows.jsonl", rows), *flags, status=3)
    faulty, long, pictured = Run("run").results()
    assert faulty.detail["step"] in (3, 5)
    assert (long.failure.cause, pictured.failure.cause) == ("too_long", "text_only")
    assert "byte for byte" in cli("replay", "run").out
