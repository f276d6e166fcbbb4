"""What one part of a message's content is, whichever provider or framework wrote it."""

import json
from typing import Any, Literal, NamedTuple

from judge.jsontext import Json

_TEXTS = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
_THINKING = {"thinking", "redacted_thinking", "reasoning"}
_CALLS = {"tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "tool-call"}
_RESULTS = {"tool_result", "tool_call_response", "tool-result"}
_OTHER_MEDIA = ("audio", "video", "file", "document")
_PAYLOADS = {"source", "data", "file", "file_id", "file_data", "file_url", "input_audio", "uri"}
_NO_CONTENT = {"cachePoint", "thoughtSignature", "thought_signature"}
_UNTYPED = {
    *("toolUse", "toolResult", "reasoningContent", "functionCall", "functionResponse"),
    *("function_call", "function_response", "inlineData", "inline_data", "fileData", "file_data"),
}


class Part(NamedTuple):
    kind: Literal["text", "thinking", "image", "call", "result"]
    value: Any
    """A text, an image's source, or a call or a result as OpenAI's chat would hold it."""


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def first_of(record: Json, *names: str) -> Any:
    return next((record[name] for name in names if record.get(name) is not None), None)


def tool_call(name: Any, arguments: Any, id_: Any) -> Json:
    if not isinstance(name, str):
        raise ValueError("has a tool call with no name")
    arguments = {} if arguments is None else arguments
    return {"id": id_, "function": {"name": name, "arguments": arguments}}


def tool_result(content: Any, id_: Any, name: Any = None, failed: Any = False) -> Json:
    content = "" if content is None else content
    return {
        "role": "tool",
        "content": content,
        "tool_call_id": id_,
        "name": name,
        "is_error": bool(failed),
    }


def are_parts(value: Any) -> bool:
    """Whether a list is the content of one message, and not one text a turn."""
    return isinstance(value, list) and any(isinstance(p, dict) and _is_part(p) for p in value)


def _is_part(part: Json) -> bool:
    kind = part.get("type")
    if not isinstance(kind, str):
        return bool(part.keys() & _UNTYPED) or part.keys() - _NO_CONTENT - {"thought"} == {"text"}
    return kind in _TEXTS | _THINKING | _CALLS | _RESULTS or _is_image(part)


def parts_of(content: Any, *, is_result: bool = False) -> list[Part]:
    """Anything of no known form is its JSON text. Raises ValueError for sound and other media.

    A tool may return any JSON, so in its result only texts and media are parts.
    """
    items = content if isinstance(content, list) else [] if content is None else [content]
    parts = [_part(item, is_result) for item in items if item is not None]
    return [part for part in parts if part]


def _part(part: Any, is_result: bool) -> Part | None:
    if not isinstance(part, dict):
        return Part("text", as_text(part))
    kind = str(part.get("type", ""))
    if kind in _TEXTS and (text := first_of(part, "text", "content", "refusal")) is not None:
        return Part("text", as_text(text))
    if source := _is_image(part) and _image_source(part):
        return Part("image", source)
    if medium := _other_medium(part, is_result):
        raise ValueError(f"holds a part of type {medium!r}, and only text and images can be judged")
    if not kind and part.keys() - _NO_CONTENT - {"thought"} in ({"text"}, {"json"}):
        text = as_text(part.get("text", part.get("json")))
        return Part("thinking" if part.get("thought") else "text", text)
    if not is_result and part and part.keys() <= _NO_CONTENT:
        return None
    found = None if is_result else _typed(kind, part) if kind else _untyped(part)
    return found or Part("text", as_text(part["text"] if kind and "text" in part else part))


def _typed(kind: str, part: Json) -> Part | None:
    if kind in _THINKING:
        return Part("thinking", thought_in(part))
    id_ = first_of(part, "tool_use_id", "tool_call_id", "toolCallId", "id")
    name = first_of(part, "name", "toolName")
    if kind in _CALLS:
        return Part("call", tool_call(name, first_of(part, "input", "arguments", "args"), id_))
    if kind in _RESULTS or kind.endswith("_tool_result"):
        content = first_of(part, "content", "response", "result", "output")
        return Part("result", tool_result(content, id_, name, part.get("is_error")))
    return None


def _untyped(part: Json) -> Part | None:
    """Bedrock and Gemini name a part by its key."""
    if call := first_of(part, "toolUse", "functionCall", "function_call"):
        id_ = first_of(call, "toolUseId", "id")
        return Part("call", tool_call(call.get("name"), first_of(call, "input", "args"), id_))
    if result := part.get("toolResult"):
        failed = result.get("status") == "error"
        return Part("result", tool_result(result.get("content"), result["toolUseId"], None, failed))
    if result := first_of(part, "functionResponse", "function_response"):
        said = result.get("response")
        failed = isinstance(said, dict) and said.get("error")
        return Part(
            "result", tool_result(as_text(said), result.get("id"), result.get("name"), failed)
        )
    if thought := part.get("reasoningContent"):
        return Part("thinking", thought.get("reasoningText", {}).get("text", ""))
    return None


def thought_in(block: Json) -> str:
    """Empty if the provider gave it only encrypted."""
    names = () if block.get("redacted") else ("thinking", "reasoning", "content", "text")
    thought = next(filter(None, map(block.get, (*names, "summary"))), "")
    return "\n\n".join(part.value for part in parts_of(thought, is_result=True))


def _blob(part: Json) -> Json:
    """Where Gemini and OpenTelemetry hold media of any kind."""
    if part.get("type") in ("blob", "uri"):
        return part
    blob = first_of(part, "inlineData", "inline_data", "fileData", "file_data")
    return blob if isinstance(blob, dict) else {}


def _is_image(part: Json) -> bool:
    kind = str(part.get("type", ""))
    return (
        kind in ("image", "image_url", "input_image", "output_image", "computer_screenshot")
        or (not kind and isinstance(part.get("image"), dict) and "source" in part["image"])
        or _medium(_blob(part)).startswith("image")
    )


def _medium(blob: Json) -> str:
    return str(first_of(blob, "modality", "mimeType", "mime_type") or "")


def _image_source(part: Json) -> str | None:
    """A data URL, an address or a path."""
    holder: Any = _blob(part) or part
    while isinstance(holder, dict):
        if isinstance(data := first_of(holder, "data", "bytes", "base64", "content"), str):
            return data if data.startswith("data:") else f"data:;base64,{data}"
        holder = first_of(
            holder, "image_url", "image", "source", "url", "uri", "fileUri", "file_uri", "path"
        )
    return holder if isinstance(holder, str) else None


def _other_medium(part: Json, is_result: bool) -> str | None:
    kind = str(part.get("type", ""))
    if blob := _blob(part):
        return _medium(blob) or "file"
    if not kind:
        holders = (name for name in _OTHER_MEDIA if isinstance(part.get(name), dict))
        return next((name for name in holders if "source" in part[name]), None)
    if is_result and not part.keys() & _PAYLOADS:
        return None
    if _is_image(part):
        raise ValueError("holds an image without its data, and only text and images can be judged")
    named = any(medium in kind for medium in _OTHER_MEDIA) and not kind.endswith("_tool_result")
    return kind if named else None
