"""OpenInference's attributes, as Phoenix and Arize's instrumentations write them."""

from judge.inputs.logs.attributes import numbered
from judge.inputs.logs.traces import Kind, Span, messages_in
from judge.inputs.message_parts import first_of, tool_call
from judge.jsontext import Json

KIND = "openinference.span.kind"

_KINDS: dict[object, Kind] = {"LLM": "model", "TOOL": "tool", "AGENT": "agent"}


def describe(span: Span, attributes: Json) -> None:
    """Fill in what the attributes tell of the span."""
    span.kind = _KINDS.get(attributes.get(KIND), "other")
    span.input, span.output = attributes.get("input.value"), attributes.get("output.value")
    span.name = attributes.get("tool.name", span.name)
    span.call_id = first_of(attributes, "tool.id", "tool_call.id")
    documents = numbered(attributes, "retrieval.documents", "document")
    span.documents = [document["content"] for document in documents if "content" in document]
    if span.kind != "model":
        return
    span.input = _messages(attributes, "llm.input_messages") or messages_in(span.input)
    span.output = _messages(attributes, "llm.output_messages") or messages_in(span.output)
    span.tools = [tool.get("json_schema") for tool in numbered(attributes, "llm.tools", "tool")]
    if model := attributes.get("llm.model_name"):
        span.metadata["model"] = model


def _messages(attributes: Json, prefix: str) -> list[Json]:
    return [
        {
            "role": item["role"],
            "content": item.get("content")
            or list(map(_part, numbered(item, "contents", "message_content"))),
            "tool_call_id": item.get("tool_call_id"),
            "name": item.get("name"),
            "tool_calls": [
                tool_call(call.get("function.name"), call.get("function.arguments"), call.get("id"))
                for call in numbered(item, "tool_calls", "tool_call")
            ],
        }
        for item in numbered(attributes, prefix, "message")
    ]


def _part(part: Json) -> Json:
    url = part.get("image.image.url")
    return {"type": "image", "image": url} if url else {"type": "text"} | part
