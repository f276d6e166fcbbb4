"""Langfuse's traces: as downloaded, as its API gives them, or as a list of observations."""

from judge.inputs.logs.base import LeftOut, LogFormat, Records, has, picked
from judge.inputs.logs.traces import Kind, Span, by_trace, messages_in, seconds, trace_row
from judge.inputs.message_forms import decoded
from judge.jsontext import Json

_KINDS: dict[object, Kind] = {"GENERATION": "model", "TOOL": "tool", "AGENT": "agent"}


class Langfuse(LogFormat):
    title = "Langfuse"

    @classmethod
    def recognises(cls, first: Json) -> bool:
        is_trace = has(first.get("trace", first), "id", "timestamp", "observations")
        return is_trace or has(first, "trace", "observations") or _is_observation(first)

    def records(self) -> Records:
        if not _is_observation(self.log.first):
            return self.log.records
        traces = by_trace(self.log.name, self.log.records, lambda each: each["traceId"])
        return (
            (origin, {"id": found[0]["traceId"], "observations": found}) for origin, found in traces
        )

    def row(self, record: Json) -> Json:
        trace = record.get("trace", record)
        # A list of traces names their observations and scores by id alone.
        spans = [_span(each) for each in record["observations"] if isinstance(each, dict)]
        scores = {
            score["name"]: score.get("stringValue") or score.get("value")
            for score in trace.get("scores") or ()
            if isinstance(score, dict)
        }
        if trace.get("output"):
            asked, said = decoded(trace.get("input")), decoded(trace["output"])
            whole = Span(
                id="", parent=None, kind="other", end=float("inf"), input=asked, output=said
            )
            spans.append(whole)
        if not spans:
            raise LeftOut("the trace records no messages")
        named = picked(trace, ["name", "sessionId", "environment", "release", "tags"])
        return trace_row(trace["id"], spans, named | scores)


def _is_observation(record: Json) -> bool:
    return has(record, "traceId", "parentObservationId", "type")


def _span(observation: Json) -> Span:
    span = Span(
        id=observation["id"],
        parent=observation.get("parentObservationId"),
        kind=_KINDS.get(observation["type"], "other"),
        end=seconds(observation.get("endTime") or observation.get("startTime")),
        name=observation.get("name") or "",
        input=observation.get("input"),
        output=observation.get("output"),
        failed=observation.get("level") == "ERROR",
        metadata={"span_id": observation["id"]} | picked(observation, ["model"]),
    )
    if span.kind == "model":
        asked, said = decoded(span.input), span.output
        messages = messages_in(asked) or [{"role": "user", "content": asked or ""}]
        span.input = [message for message in messages if not _is_definition(message)]
        span.output = messages_in(said) or (said and [{"role": "assistant", "content": said}])
        span.tools = [message["content"] for message in messages if _is_definition(message)] or [
            holder["tools"] for holder in (asked, decoded(said)) if has(holder, "tools")
        ][:1]
    return span


def _is_definition(message: Json) -> bool:
    """Its LangChain handler lists the tools' definitions among the messages."""
    return message.get("role") == "tool" and has(message.get("content"), "type", "function")
