"""OpenTelemetry's GenAI attributes, and the numbered ones that came before them."""

from judge.inputs.logs.attributes import numbered
from judge.inputs.logs.traces import Kind, Span
from judge.inputs.message_forms import decoded
from judge.inputs.message_parts import are_parts, first_of, tool_call
from judge.jsontext import Json

_KINDS: dict[object, Kind] = {"execute_tool": "tool", "invoke_agent": "agent"}


def describe(span: Span, attributes: Json) -> None:
    """Fill in what the attributes tell of the span."""
    span.kind = _KINDS.get(attributes.get("gen_ai.operation.name"), span.kind)
    if id_ := attributes.get("gen_ai.response.id"):
        span.metadata["response_id"] = id_
    if span.kind == "tool":
        span.name = attributes.get("gen_ai.tool.name", span.name)
        span.call_id = attributes.get("gen_ai.tool.call.id", span.call_id)
        span.input = attributes.get("gen_ai.tool.call.arguments", span.input)
        span.output = attributes.get("gen_ai.tool.call.result", span.output)
        return
    asked = _messages(attributes, "gen_ai.input.messages", "gen_ai.prompt")
    said = _messages(attributes, "gen_ai.output.messages", "gen_ai.completion")
    if not said:
        return
    if system := decoded(attributes.get("gen_ai.system_instructions")):
        asked = [{"role": "system", "content": system}] + [
            message for message in asked if message.get("role") != "system"
        ]
    span.kind = "agent" if span.kind == "agent" else "model"
    span.input, span.output = asked, said
    span.tools = attributes.get("gen_ai.tool.definitions") or numbered(
        attributes, "llm.request.functions"
    )
    if model := first_of(attributes, "gen_ai.response.model", "gen_ai.request.model"):
        span.metadata["model"] = model


def _messages(attributes: Json, name: str, older: str) -> list[Json]:
    if name in attributes:
        if not isinstance(messages := decoded(attributes[name]), list):
            raise ValueError(f"{name} is not whole JSON. A limit on attributes may have cut it")
        return messages
    default = "user" if older.endswith("prompt") else "assistant"
    return [
        {
            "role": item.get("role", default),
            "content": _content(item.get("content")),
            "tool_call_id": item.get("tool_call_id"),
            "tool_calls": [
                tool_call(call.get("name"), call.get("arguments"), call.get("id"))
                for call in numbered(item, "tool_calls")
            ],
        }
        for item in numbered(attributes, older)
    ]


def _content(text: str | None) -> object:
    """A list of parts is written as its JSON."""
    return decoded(text) if are_parts(decoded(text)) else text or []
