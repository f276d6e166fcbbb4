"""What all traces share: finding the outer agent's conversation among a trace's spans."""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from judge.inputs.conversation import typed_call
from judge.inputs.logs.base import LeftOut, Records
from judge.inputs.message_forms import decoded, is_chat, reply_in, uniform
from judge.inputs.message_parts import as_text, first_of, tool_call, tool_result
from judge.jsontext import Json

Kind = Literal["model", "tool", "agent", "retriever", "other"]


@dataclass(kw_only=True)
class Span:
    id: str
    parent: str | None
    kind: Kind
    end: float
    name: str = ""
    """Of a tool's span: the tool's name."""
    input: Any = None
    output: Any = None
    """Of a model's span, these two are messages."""
    tools: Any = None
    documents: list[Any] = field(default_factory=list)
    call_id: str | None = None
    failed: bool = False
    metadata: Json = field(default_factory=dict)
    """Columns for the row, if this is the call that answered."""
    labels: Json = field(default_factory=dict)
    """Columns for the row, if this is the trace's root or its agent."""


def by_trace(name: str, records: Records, trace_of: Callable[[Json], Any]) -> Records:
    """Each trace's records as a list. They may lie anywhere in the file, so they wait on disk."""
    with closing(sqlite3.connect("", check_same_thread=False)) as disk:
        disk.execute("CREATE TABLE spans (trace TEXT, record TEXT)")
        disk.execute("CREATE INDEX by_trace ON spans (trace)")
        rows = ((str(trace_of(record)), json.dumps(record)) for _, record in records)
        disk.executemany("INSERT INTO spans VALUES (?, ?)", rows)
        traces = disk.execute("SELECT trace FROM spans GROUP BY trace ORDER BY MIN(rowid)")
        for number, trace in enumerate(traces, 1):
            found = disk.execute("SELECT record FROM spans WHERE trace = ? ORDER BY rowid", trace)
            yield f"{name}, trace {number}", [json.loads(record) for (record,) in found]


def seconds(time: Any) -> float:
    """From nanoseconds since 1970, or from an ISO date. Only the order of times matters."""
    if str(time or 0).isdecimal() or isinstance(time, float):
        return float(time or 0) / 1e9
    moment = datetime.fromisoformat(time)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def messages_in(value: Any) -> list[Any]:
    """The messages that a span's input or output holds, in its framework's own wrapping."""
    value = decoded(value)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]  # LangChain's batch of one
    if is_chat(value):
        return list(value)
    if not isinstance(value, dict):
        return []
    if generations := value.get("generations"):
        first = generations[0][0] if isinstance(generations[0], list) else generations[0]
        return [first.get("message") or {"role": "assistant", "content": first["text"]}]
    messages = reply_in(value) or messages_in(first_of(value, "messages", "contents", "input"))
    if messages and (system := first_of(value, "system", "instructions")):
        return [{"role": "system", "content": system}, *messages]
    return messages


def trace_row(id_: str, spans: Sequence[Span], metadata: Json) -> Json:
    """The last model call holds the conversation, unless the trace's root holds more of it."""
    trace = _Trace(spans)
    calls = [span for span in trace.outer if span.kind == "model" and span.output]
    root = trace.root
    whole = _joined(uniform(messages_in(root.input)), uniform(messages_in(root.output)))
    messages = _history(calls) if calls else []
    if _is_whole(whole) and len(_calls_in(whole)) >= len(_calls_in(messages)):
        messages = (_of_role("system", whole) or _of_role("system", messages)) + [
            message for message in whole if message["role"] != "system"
        ]
    elif not messages:
        if not (root.input and root.output):
            raise LeftOut("the trace records no messages")
        asked = messages_in(root.input) or [{"role": "user", "content": as_text(root.input)}]
        said = messages_in(root.output) or [{"role": "assistant", "content": as_text(root.output)}]
        messages = uniform(asked + said)
    messages, earlier = _own_turn(messages, root.input)
    agent = trace.agent_of(calls[-1]) if calls else trace.agent_of(root)
    used = [
        s for s in trace.outer if s.kind == "tool" and (not calls or trace.agent_of(s) is agent)
    ]
    retrievals = [span for span in trace.outer if span.documents]
    messages = _with_tool_spans(messages, used)
    if retrievals and not _calls_in(messages):
        messages = _with_the_query(messages, retrievals[0].input)
    own = root.labels | (agent.labels if agent else {})
    return {
        "id": id_,
        "messages": messages,
        "tools": next((span.tools for span in reversed(calls) if span.tools), None),
        "context": earlier + [text for span in retrievals for text in span.documents],
        "metadata": own | {"trace_id": id_, **(calls[-1].metadata if calls else {}), **metadata},
    }


class _Trace:
    def __init__(self, spans: Sequence[Span]) -> None:
        self._by_id = {span.id: span for span in spans}  # an export may repeat a span
        in_order = sorted(self._by_id.values(), key=lambda span: span.end)
        self.outer = [s for s in in_order if all(a.kind != "tool" for a in self._above(s))]
        """Without what happened inside a tool, such as a sub-agent's work."""
        tops = [span for span in in_order if span.parent not in self._by_id] or in_order
        self.root = tops[-1]

    def agent_of(self, span: Span) -> Span | None:
        return next((above for above in self._above(span) if above.kind == "agent"), None)

    def _above(self, span: Span) -> Iterator[Span]:
        seen = {span.id}
        while span.parent in self._by_id and span.parent not in seen:
            span = self._by_id[span.parent]
            seen.add(span.id)
            yield span


def _history(calls: Sequence[Span]) -> list[Json]:
    """Some frameworks record only what is new since the call before."""
    messages: list[Json] = []
    for call in reversed(calls):
        own = uniform(call.input or []) + uniform(call.output)
        if _of_role("system", own):
            messages = [message for message in messages if message["role"] != "system"]
        messages = own + messages
        if _of_role("user", messages):
            break
    first = next((n for n, m in enumerate(messages) if m["role"] != "system"), 0)
    # A Responses reply repeats its instructions, which came first.
    late = [m for m in uniform(calls[-1].output) if m["role"] == "system"]
    rest = [message for message in messages[first:] if message not in late]
    return (messages[:first] or late) + rest


def _joined(asked: list[Json], said: list[Json]) -> list[Json]:
    """An agent's output may be its whole state, with the input in it."""
    return said if _of_role("user", said) else asked + said if said else []


def _is_whole(messages: list[Json]) -> bool:
    return bool(_of_role("user", messages) and _of_role("assistant", messages))


def _of_role(role: str, messages: list[Json]) -> list[Json]:
    return [message for message in messages if message["role"] == role]


def _calls_in(messages: list[Json]) -> list[Any]:
    return [call for message in messages for call in message.get("tool_calls", ())]


def _text(message: Json) -> str:
    calls = [as_text(typed_call(call).to_json()) for call in message.get("tool_calls", ())]
    return "\n\n".join([*(part for part in message["content"] if isinstance(part, str)), *calls])


def _own_turn(messages: list[Json], request: Any) -> tuple[list[Json], list[str]]:
    """A session's earlier turns have traces of their own, so here they are only context."""
    asked = [n for n, message in enumerate(messages) if message["role"] == "user"]
    own = [n for n in asked if _text(messages[n]) == request]
    if not own or not _of_role("assistant", messages[: own[-1]]):
        return messages, []
    before = messages[: own[-1]]
    lines = [f"{m['role']}: {_text(m)}" for m in before if m["role"] != "system"]
    earlier = "\n\n".join(["Earlier in the session:", *lines])
    return _of_role("system", before) + messages[own[-1] :], [earlier]


def _with_the_query(messages: list[Json], query: Any) -> list[Json]:
    """In place of the prompt into which a RAG chain filled the query and the passages."""
    query = first_of(query, "query", "input") if isinstance(query, dict) else query
    asked = _of_role("user", messages)
    if not (asked and query and isinstance(query, str) and query in _text(asked[-1])):
        return messages
    images = [part for part in asked[-1]["content"] if not isinstance(part, str)]
    return [m | {"content": [*images, query]} if m is asked[-1] else m for m in messages]


def _with_tool_spans(messages: list[Json], spans: Sequence[Span]) -> list[Json]:
    """Add what only the tools' own spans tell: failures, last results, and calls out of sight."""
    failed = {span.call_id for span in spans if span.failed and span.call_id}
    messages = [m | {"is_error": True} if m.get("tool_call_id") in failed else m for m in messages]
    known = list(map(typed_call, _calls_in(messages)))
    names = Counter(call.name for call in known)
    pending = [typed_call(call) for call in messages[-1].get("tool_calls", ())]
    unseen: list[Json] = []
    results: list[Json] = []
    for span in reversed(spans):  # a history that was shortened lacks the oldest calls
        result = tool_result(span.output, span.call_id, span.name, span.failed)
        if call := next((call for call in reversed(pending) if call.name == span.name), None):
            pending.remove(call)
            results.insert(0, result | {"tool_call_id": span.call_id or call.id})
        if names[span.name] > 0:
            names[span.name] -= 1
        else:
            made = tool_call(span.name, decoded(span.input), span.call_id)
            unseen[:0] = [{"role": "assistant", "tool_calls": [made]}, result]
    if len(known) >= len(spans):  # none is missing, whatever the spans are named
        unseen = []
    after_user = max((n for n, m in enumerate(messages, 1) if m["role"] == "user"), default=0)
    return messages[:after_user] + uniform(unseen) + messages[after_user:] + uniform(results)
