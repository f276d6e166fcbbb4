"""Conversations with tools and thinking, as the judge is shown them."""

import json

import pytest

from judge.messages import calls_made
from judge.runs.run import Run
from tests.inputs.test_logs import load, write
from tests.support.files import read_jsonl, shared
from tests.support.server import SPEC, completion

ASK = {"role": "user", "content": "Refund 7"}
DONE = {"role": "assistant", "content": "Done."}


def calling(*calls):
    listed = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for id_, name, given in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def result(id_, content):
    return {"role": "tool", "tool_call_id": id_, "content": content}


def one(**row):
    (sample,), _ = load([row])
    return sample


REFUND = {"order": 7}
FORMS = {
    "openai": [calling(("c", "refund", REFUND)), result("c", "ok")],
    "responses": [
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "c", "name": "refund", "arguments": '{"order": 7}'},
        {"type": "function_call_output", "call_id": "c", "output": "ok"},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c", "name": "refund", "input": REFUND}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]},
    ],
    "bedrock": [
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "c", "name": "refund", "input": REFUND}}],
        },
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "ok"}]}}],
        },
    ],
    "gemini": [
        {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": REFUND}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "refund", "response": "ok"}}]},
    ],
    "langchain": [
        {"type": "ai", "content": "", "tool_calls": [{"name": "refund", "args": REFUND}]},
        {"type": "tool", "content": "ok"},
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_providers_tool_traffic_is_the_assistants_turn(form):
    for sample in (
        one(messages=[ASK, *FORMS[form], DONE]),
        one(messages=[ASK, *FORMS[form]], output="Done."),
        one(input="Refund 7", output=[*FORMS[form], DONE]),
    ):
        assert (sample.input, sample.answer) == (["Refund 7"], "Done.")
        (call,) = calls_made(sample.conversation)
        assert (call.name, call.arguments, call.result.content) == ("refund", REFUND, "ok")


def test_calls_answered_in_order_keep_the_text_that_old_keys_hold():
    assert one(messages=[ASK, *FORMS["openai"], DONE]).output == [
        '[tool call] {"name": "refund", "arguments": "{\\"order\\": 7}"}'
        "\n\n[tool result] ok\n\nDone."
    ]
    assert one(messages=[ASK, DONE]).to_json().keys() == {"id", "input", "output"}


def test_results_out_of_order_name_their_calls():
    both = calling(("c1", "refund", {"order": 7}), ("c2", "refund", {"order": 8}))
    sample = one(messages=[ASK, both, result("c2", "denied"), result("c1", "ok"), DONE])
    assert [call.result.content for call in calls_made(sample.conversation)] == ["ok", "denied"]
    assert "[tool call] (id c1)" in sample.output[0]
    assert "[tool result] (id c2) denied" in sample.output[0]


def test_a_typed_call_is_not_a_call(cli):
    real = one(messages=[ASK, *FORMS["openai"], DONE])
    typed = [ASK, {"role": "assistant", "content": real.output[0]}]
    for fake in (one(messages=typed), one(input="Refund 7", output=real.output[0])):
        assert fake.output[0].count("typed as text") == 2 and fake.answer == real.output[0]
        assert not calls_made(fake.conversation)
    path = write("r.jsonl", {"messages": typed, "reference": {"refund": {"order": [7]}}})
    assert cli("score", path, "--bench", "tool-calls", "--json").json["counts"]["correct"] == 0


def test_tool_calls_counts_every_turn(cli):
    later = [{"role": "user", "content": "Thanks"}, {"role": "assistant", "content": "Bye."}]
    chat = [ASK, *FORMS["anthropic"], DONE, *later]
    path = write(
        "rows.jsonl",
        {"id": "right", "messages": chat, "reference": {"name": "refund", "arguments": REFUND}},
        {"id": "unwanted", "messages": chat, "reference": []},
        {"id": "unwanted-too", "messages": chat[:-1], "reference": []},
    )
    cli("score", path, "--bench", "tool-calls", "--out", "run")
    assert [row.scores["accuracy"] for row in Run("run").results()] == [1, 0, 0]


def test_a_conversation_may_end_with_the_user(cli, server):
    path = write("rows.jsonl", {"messages": [ASK, DONE, {"role": "user", "content": "Thanks!"}]})
    summary = cli("score", path, "--out", "run", "--json").json
    (sample,) = Run("run").samples()
    assert (sample.input, sample.answer) == (["Refund 7"], "Done.")
    assert sample.conversation[-1].content == "Thanks!"
    assert "1 conversation ends with the user" in summary["notes"][0]


def test_an_answer_in_parts_is_one_turn():
    parts = [{"type": "text", "text": "One."}, {"type": "text", "text": "Two."}]
    assert one(input="q", output=parts).output == ["One.\n\nTwo."]


def test_each_turn_has_its_own_messages():
    chat = [ASK, DONE, ASK, *FORMS["openai"], DONE]
    (first, second), _ = load([{"messages": chat}], options={"turns": "each"})
    assert (len(first.conversation), len(second.conversation)) == (2, 6)


def test_all_recorded_outputs_give_their_visible_text():
    rows = read_jsonl(shared("data/thinking_outputs/outputs.jsonl"))
    samples, _ = load([{"input": "q", "output": row["output"]} for row in rows])
    assert len(rows) == 43
    assert [sample.output[0] for sample in samples] == [row["visible"] for row in rows]


def test_thinking_is_left_out_kept_and_counted(cli, server):
    path = write(
        "rows.jsonl",
        {"id": "a", "input": "q", "output": "<think>SECRET</think>Paris", "baseline": "Lyon"},
        {"id": "b", "input": "q", "output": "<think>SECRET", "baseline": "<think>x</think>Nice"},
    )
    notes = cli("score", path, "--out", "run", "--json", status=None).json["notes"]
    assert not any("SECRET" in seen.prompt for seen in server.calls)
    assert "thinking was left out of the answers in 2 rows (--thinking strip)" in notes
    assert "1 answer is empty, as nothing follows the thinking: b" in notes
    assert list(Run("run").samples())[1].thinking == {"output": ["SECRET"], "baseline": ["x"]}
    assert "byte for byte" in cli("replay", "run").out
    cli("score", path, "--thinking", "keep", status=None)
    assert any("<think>SECRET</think>Paris" in seen.prompt for seen in server.calls)


def test_thinking_is_taken_from_each_message_and_never_from_a_tool():
    chat = [ASK, calling(("c", "read", {})) | {"content": "Hm.\n</think>"}]
    sample = one(messages=[*chat, result("c", "<think>file</think>"), DONE])
    assert sample.thinking == {"output": ["Hm."]}
    assert sample.output[0].startswith("[tool call]") and "<think>file</think>" in sample.output[0]


def test_generation_keeps_thinking_and_leaves_it_out_of_later_turns(cli, server):
    server.reply = lambda call: completion("<think>INLINE</think>Yes", reasoning="Apart.")
    questions = write("q.jsonl", {"turns": ["a", "b"]})
    cli("generate", "--data", questions, "--model", SPEC, "--out", "out.jsonl")
    assert server.calls[1].body["messages"][1] == {"role": "assistant", "content": "Yes"}
    (row,) = read_jsonl("out.jsonl")
    assert row["thinking"] == ["Apart."] * 2 and "INLINE" in row["output"][0]
