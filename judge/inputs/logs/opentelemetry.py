"""Spans as OTLP's JSON, Tempo, Phoenix or an SDK's exporter writes them."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from judge.inputs.logs import gen_ai, openinference
from judge.inputs.logs.base import LogFormat, Records, has
from judge.inputs.logs.traces import Span, by_trace, seconds, trace_row
from judge.inputs.message_parts import first_of
from judge.jsontext import Json

_ENVELOPE = (
    *("resourceSpans|resource_spans|batches", "*"),
    *("scopeSpans|scope_spans|instrumentationLibrarySpans", "*", "spans", "*"),
)
_BASE64_ID_LENGTHS = (12, 24)
_INSTRUMENTED = (
    *("gen_ai.", "llm.", "input.", "output.", "openinference.", "retrieval.", "tool."),
    *("traceloop.", "logfire.", "pydantic_ai.", "http.", "url.", "rpc.", "db.", "exception."),
)
"""Attributes under these names hold the conversation over again, or headers and addresses."""
_LONGEST_LABEL = 2000


class OpenTelemetry(LogFormat):
    title = "OpenTelemetry"

    @classmethod
    def recognises(cls, first: Json) -> bool:
        context = first.get("context")
        names = {*first, *(context if isinstance(context, dict) else ())}
        is_span = bool(names & {"span_id", "spanId", "context.span_id"}) and any(
            name.startswith("attributes") for name in names
        )
        return is_span or _is_envelope(first)

    def records(self) -> Records:
        spans = self.log.items(*_ENVELOPE) if _is_envelope(self.log.first) else self.log.records
        return by_trace(self.log.name, spans, lambda span: _id(span, "trace"))

    def row(self, record: list[Json]) -> Json:
        return trace_row(_id(record[0], "trace"), list(map(_span, record)), {})


def _is_envelope(first: Json) -> bool:
    lists = (first.get(name) for name in _ENVELOPE[0].split("|"))
    inner = {"resource", *_ENVELOPE[2].split("|")}
    return any(
        isinstance(found, list) and found and any(has(found[0], name) for name in inner)
        for found in lists
    )


def _span(record: Json) -> Span:
    attributes = _attributes(record)
    status = record.get("status")
    code = first_of(status, "code", "status_code") if isinstance(status, dict) else status
    span = Span(
        id=_id(record, "span"),
        parent=_hex(first_of(record, "parentSpanId", "parent_span_id", "parent_id")),
        kind="other",
        end=seconds(first_of(record, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
        name=record.get("name", ""),
        failed=str(code or record.get("status_code")).endswith(("ERROR", "2")),
    )
    span.metadata["span_id"] = span.id
    if kind := record.get("span_kind"):
        attributes.setdefault(openinference.KIND, kind)
    span.labels = {
        name: value
        for name, value in attributes.items()
        if not name.startswith(_INSTRUMENTED) and len(str(value)) <= _LONGEST_LABEL
    }
    openinference.describe(span, attributes)
    gen_ai.describe(span, attributes)
    return span


def _id(record: Json, of: str) -> str:
    holder = record | (record.get("context") or {})
    if (found := _hex(first_of(holder, f"{of}Id", f"{of}_id", f"context.{of}_id"))) is None:
        raise ValueError(f"a span has no {of} id")
    return found


def _hex(id_: Any) -> str | None:
    """Protobuf's own JSON writes ids in base64, and Python's console exporter with `0x`."""
    if isinstance(id_, str) and id_.endswith("=") and len(id_) in _BASE64_ID_LENGTHS:
        with suppress(ValueError):
            return base64.b64decode(id_).hex()
    return str(id_).removeprefix("0x") if id_ else None


def _attributes(record: Json) -> Json:
    """By their dotted names, whether they are listed, nested, or a table's columns."""
    found = record.get("attributes") or {}
    if isinstance(found, list):
        return _any_value({"kvlistValue": {"values": found}})  # type: ignore[no-any-return]
    columns = {
        name.removeprefix("attributes."): value
        for name, value in record.items()
        if name.startswith("attributes.") and value is not None
    }
    return dict(_flattened("", found | columns))


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if name.endswith((".messages", ".definitions", "_instructions", ".arguments", ".result")):
        yield name, value
    elif isinstance(value, dict | list) and not name.endswith((".value", ".json_schema")):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{name}.{key}" if name else str(key), item)
    else:
        yield name, value


def _any_value(value: Json | None) -> Any:
    kind, inner = next(iter((value or {"": None}).items()))
    if kind.startswith("kvlist"):
        return {pair["key"]: _any_value(pair.get("value")) for pair in inner.get("values", ())}
    if kind.startswith("array"):
        return list(map(_any_value, inner.get("values", ())))
    return int(inner) if kind.startswith("int") else inner
