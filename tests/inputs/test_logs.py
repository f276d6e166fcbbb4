"""Other tools' logs, against what `expected.json` says that they hold."""

import json

import pytest

from judge.benchmarks.base import Job
from judge.benchmarks.job import load_job
from judge.errors import InputError
from judge.inputs.formats import json as json_format
from judge.messages import calls_made
from judge.runs.run import Run
from tests.support.files import SHARED, read_json, shared

_EXPECTED = SHARED / "data/agent_logs/expected.json"
FILES = read_json(_EXPECTED)["files"] if _EXPECTED.is_file() else {}


def load(source, **job):
    samples = []
    notes = load_job(Job(predictions=source, **job), samples.append).notes
    return samples, notes


def write(path, *records):
    with open(path, "w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


@pytest.mark.parametrize("name", FILES)
def test_a_real_log_scores_with_no_field(name, cli, server):
    expected = FILES[name]
    summary = cli("score", shared(f"data/agent_logs/{name}"), "--out", "run", "--json").json
    assert summary["scored"] == expected["rows"]
    samples = list(Run("run").samples())
    first, wanted = samples[0], expected["first"]
    asked = next(m.content for m in first.conversation if m.role == "user")
    assert asked.removesuffix("".join(f"\n\n{i.marker}" for i in first.images)) == (
        wanted["user"] or ""
    )
    assert first.answer == wanted["answer"]
    calls = calls_made(first.conversation)
    assert [(c.id, c.name, c.arguments) for c in calls] == [
        (c["id"], c["name"], c["arguments"]) for c in wanted["tool_calls"]
    ]
    for call, same in zip(calls, wanted["tool_calls"], strict=True):
        assert call.result.content.startswith(same.get("result_starts", ""))
    assert len(first.images) == expected.get("first_images", 0)
    if "tool_calls_per_row" in expected:
        made = [len(calls_made(sample.conversation)) for sample in samples]
        assert made == expected["tool_calls_per_row"]
    for sample, scores in zip(samples, expected.get("scores", ()), strict=False):
        assert scores.items() <= sample.metadata.items()
    assert expected.get("first_scores", {}).items() <= first.metadata.items()
    assert first.context == expected.get("first_retrieval_context", first.context)
    passages = expected.get("first_contexts", expected.get("retrieved_documents"))
    assert passages in (None, len(first.context))
    if "passed" in expected:
        assert sum(sample.metadata["success"] for sample in samples) == expected["passed"]


@pytest.mark.parametrize(
    "name", ["tau_bench/tau2_grok-4-fast.json.gz", "agent_logs/inspect/browser.json.gz"]
)
def test_one_object_beyond_the_limit_on_a_row_is_read_in_pieces(name, monkeypatch):
    path = shared(f"data/{name}")
    whole, _ = load(path)
    size = len(json.dumps(read_json(path), indent=2))
    monkeypatch.setattr(
        json_format, "MAX_ROW_CHARS", size - 2000 if "inspect" in name else size // 2
    )
    monkeypatch.setattr(json_format, "_CHUNK", 4096)
    assert load(path)[0] == whole


def span(trace, id_, end, asked=None, said=None, parent=None, **attributes):
    if said:
        attributes["gen_ai.input.messages"] = json.dumps(asked)
        attributes["gen_ai.output.messages"] = json.dumps(said)
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    ids = {"traceId": trace, "spanId": id_, "parentSpanId": parent}
    return ids | {"name": id_, "endTimeUnixNano": str(end), "attributes": listed}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def text(role, content):
    return {"role": role, "parts": [{"type": "text", "content": content}]}


def test_traces_are_gathered_across_exports_and_empty_ones_are_counted():
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "delete"}
    path = write(
        "spans.jsonl",
        export(span("a", "1", 1, [text("user", "qa")], [text("assistant", "Let me see")])),
        export(span("health", "9", 1), span("b", "2", 2, [text("user", "qb")], [text("ai", "b")])),
        export(span("a", "3", 2, **tool) | {"status": {"code": 2}}),
        export(span("a", "4", 9, [text("user", "inner")], [text("assistant", "x")], parent="3")),
        export(span("a", "5", 3, [text("user", "qa")], [text("assistant", "Done")])),
    )
    (a, b), notes = load(path)
    assert (a.id, a.input, a.answer, b.answer) == ("a", ["qa"], "Done", "b")
    (call,) = calls_made(a.conversation)
    assert call.name == "delete" and call.result.is_error
    assert notes == [
        "left out of spans.jsonl, as the trace records no messages: 1 record (trace 2)"
    ]


def reply(content):
    return {"choices": [{"message": {"role": "assistant", "content": content}}]}


def test_a_failed_line_of_a_batch_is_counted_and_the_rest_are_joined():
    body = {"messages": [{"role": "user", "content": "q"}]}
    write("asked.jsonl", *({"custom_id": id_, "body": body} for id_ in "ab"))
    path = write(
        "replies.jsonl",
        {"id": "1", "custom_id": "a", "response": None, "error": {"code": "batch_expired"}},
        {"id": "2", "custom_id": "b", "response": {"status_code": 200, "body": reply("yes")}},
    )
    (sample,), notes = load(path, data="asked.jsonl")
    assert (sample.id, sample.input, sample.output) == ("b", ["q"], ["yes"])
    assert any("the call failed: 1 record (line 1)" in note for note in notes)


def test_fields_that_point_into_a_log_read_it_as_a_table():
    row = {"doc_id": 0, "doc": {"q": "bare"}, "arguments": [["full", {}]], "filtered_resps": ["a"]}
    assert load([row])[0][0].input == ["full"]
    assert load([row], fields={"input": "doc.q"})[0][0].input == ["bare"]
    (sample,), _ = load([row], fields={"input": "doc.q", "output": "filtered_resps.0"})
    assert (sample.id, sample.output) == ("1", ["a"])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"request": {"input": "q", "previous_response_id": "r"}, "response": {}}, "lacks the con"),
        ({"request": {"input": "q"}, "response": {"what": 1}}, "no provider's form"),
        ({"doc": {}, "arguments": [], "filtered_resps": [[-1, False]] * 2}, "lm-eval.*likelihoods"),
        ({"task_id": 1, "reward": 0, "traj": [{}]}, "line 1.*tau-bench: it has no 'info'"),
        (export(span("a", "1", 1)), "OpenTelemetry has nothing to judge"),
        (export(span("a", "1", 1, **{"gen_ai.input.messages": '[{"ro'})), "not whole JSON"),
    ],
)
def test_what_cannot_be_read_faithfully_is_refused_by_name(record, cause):
    with pytest.raises(InputError, match=cause):
        load(write("log.jsonl", record))


def test_a_trace_s_own_attributes_are_columns():
    own = {"task.id": "t7", "cluster": "eu-1", "http.request.header.authorization": "Bearer x"}
    answered = span("a", "2", 1, [text("user", "q")], [text("assistant", "a")], "1", retry="1")
    path = write("spans.jsonl", export(span("a", "1", 2, **own), answered))
    (sample,), _ = load(path, fields={"id": "task.id"})
    assert (sample.id, sample.cluster) == ("t7", None)
    assert sample.metadata.keys() == {"task.id", "cluster", "id", "trace_id", "span_id"}


def test_two_runs_of_tau_bench_are_compared_whatever_the_user_said(cli):
    for name, reward in (("new", 0), ("old", 1)):
        said = [{"role": "user", "content": f"Hi, {name}"}, {"role": "assistant", "content": "Hi"}]
        info = {"task": {"instruction": "You want a refund"}}
        write(f"{name}.jsonl", {"task_id": 0, "reward": reward, "info": info, "traj": said})
        write("checks.json", {"checks": {"solved": {"score_column": "reward"}}})
        cli("score", f"{name}.jsonl", "--checks", "checks.json", "--out", name)
    assert cli("compare", "new", "old", "--json").json["metrics"]["solved"]["difference"] == -1
