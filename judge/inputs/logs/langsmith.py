"""LangSmith's runs, whole or as the `post` and `patch` halves in which its SDK sends them."""

from judge.inputs.logs.base import LogFormat, Records, has, picked
from judge.inputs.logs.traces import Kind, Span, by_trace, messages_in, seconds, trace_row
from judge.inputs.message_parts import first_of
from judge.jsontext import Json

_KINDS: dict[object, Kind] = {"llm": "model", "tool": "tool"}


class LangSmith(LogFormat):
    title = "LangSmith"

    @classmethod
    def recognises(cls, first: Json) -> bool:
        return has(first, "id", "trace_id") and bool(first.keys() & {"run_type", "dotted_order"})

    def records(self) -> Records:
        return by_trace(self.log.name, self.log.records, lambda run: run["trace_id"])

    def row(self, record: list[Json]) -> Json:
        runs: dict[str, Json] = {}
        for half in record:
            runs.setdefault(half["id"], {}).update(picked(half, list(half)))
        scores = {
            name: stats.get("avg")
            for run in runs.values()
            if not run.get("parent_run_id")
            for name, stats in run.get("feedback_stats", {}).items()
        }
        return trace_row(record[0]["trace_id"], list(map(_span, runs.values())), scores)


def _span(run: Json) -> Span:
    span = Span(
        id=run["id"],
        parent=run.get("parent_run_id"),
        kind=_KINDS.get(run.get("run_type"), "other"),
        end=seconds(first_of(run, "end_time", "start_time")),
        name=run.get("name", ""),
        input=_bare(run.get("inputs")),
        output=_bare(run.get("outputs")),
        failed="error" in run,
    )
    if span.kind == "model":
        prompts = [{"role": "user", "content": p} for p in run.get("inputs", {}).get("prompts", ())]
        span.input, span.output = messages_in(span.input) or prompts, messages_in(span.output)
        settings = run.get("extra", {}).get("invocation_params") or run.get("inputs", {})
        span.tools, span.metadata = settings.get("tools"), picked(settings, ["model"])
    elif span.kind == "tool" and has(span.output, "content", "tool_call_id"):
        span.call_id, span.output = span.output["tool_call_id"], span.output["content"]
    elif run.get("run_type") == "retriever" and isinstance(span.output, list):
        found = (document.get("kwargs", document) for document in span.output)
        span.documents = [document.get("page_content", document) for document in found]
    return span


def _bare(value: Json | None) -> object:
    """A run's inputs and outputs are always objects, even around one value."""
    if value and len(value) == 1 and value.keys() & {"input", "output", "query", "documents"}:
        return next(iter(value.values()))
    return value
