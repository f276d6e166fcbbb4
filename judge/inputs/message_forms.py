"""Every provider's and framework's messages, rewritten in one form: that of OpenAI's chat.

A message comes out with `role`, `content` (a list of texts and `image_url` parts), `reasoning` and
`tool_calls`; a tool's result with `tool_call_id`, `name` and `is_error`. Rewriting it again changes
nothing. Each function raises ValueError with the cause.
"""

import json
import math
from contextlib import suppress
from typing import Any

from judge.inputs.message_parts import (
    Part,
    as_text,
    first_of,
    parts_of,
    thought_in,
    tool_call,
    tool_result,
)
from judge.jsontext import Json

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "ai", "bot"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
}
_ITEM_ENDINGS = ("_call", "_call_output")
_MOST_ENCODINGS = 3


def decoded(value: Any) -> Any:
    """The list or object that a text holds as JSON, perhaps encoded twice. Else the value."""
    inner = value
    for _ in range(_MOST_ENCODINGS):
        if isinstance(inner, str) and inner.lstrip().startswith(("[", "{", '"')):
            with suppress(ValueError, RecursionError):
                inner = json.loads(inner, parse_float=_finite, parse_constant=lambda _: None)
    return inner if isinstance(inner, list | dict) else value


def _finite(number: str) -> float | None:
    return float(number) if math.isfinite(float(number)) else None


def is_chat(value: Any) -> bool:
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return False
    return bool(value[0].keys() & {"role", "from"}) or any(map(is_message, value))


def is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    item = _unwrapped(item)
    kind = str(item.get("type"))
    is_item = kind == "function_call" or (kind.endswith(_ITEM_ENDINGS) and "call_id" in item)
    return "role" in item or is_item or (_role_named(kind) is not None and "content" in item)


def reply_in(body: Any) -> list[Any] | None:
    """The messages in a provider's whole reply. `None` if it is not one."""
    if not isinstance(body, dict):
        return None
    output = body.get("output")
    if isinstance(output, list) and (body.get("object") == "response" or is_chat(output)):
        return output
    if isinstance(output, dict) and is_message(output.get("message")):
        return [output["message"]]
    for name, key in (("choices", "message"), ("candidates", "content")):
        choices = body.get(name)
        if isinstance(choices, list) and choices and isinstance(choices[0], dict):
            if len(choices) > 1:
                raise several_choices(len(choices), name)
            if isinstance(message := choices[0].get(key), dict):
                return [{"role": "assistant"} | message]
    if isinstance(body.get("message"), dict):
        return [{"role": "assistant"} | body["message"]]
    return [body] if is_message(body) else None


def several_choices(count: int, name: str = "choices") -> ValueError:
    return ValueError(
        f"holds {count} choices. Give each its own row, or pick one with --field output={name}.0"
    )


def uniform(messages: Any) -> list[Json]:
    if not isinstance(messages, list) or not all(isinstance(m, dict) for m in messages):
        raise ValueError("is not a list of messages")
    try:
        return [each for message in messages for each in _rewritten(_unwrapped(message))]
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"has a message of no known form ({error!r})") from None


def _unwrapped(message: Json) -> Json:
    """LangChain wraps a message when it serialises one."""
    if "lc" in message and isinstance(message.get("kwargs"), dict):
        return {"type": (message.get("id") or [""])[-1], **message["kwargs"]}
    if message.keys() == {"type", "data"} and isinstance(message["data"], dict):
        return {"type": message["type"], **message["data"]}
    return message


def _role_named(name: str) -> str | None:
    return _ROLES.get(name.lower().removesuffix("chunk").removesuffix("message"))


def _rewritten(message: Json) -> list[Json]:
    named = first_of(message, "role", "from", "type")
    if named is None and "parts" in message:
        named = "user"  # Gemini's default
    if (role := _role_named(str(named))) is None:
        if items := "role" not in message and _responses_item(str(named), message):
            return [each for item in items for each in _rewritten(item)]
        raise ValueError(f"has a message with the unknown role {named!r}")
    if message.get("audio"):
        raise ValueError("holds a part of type 'audio', and only text and images can be judged")
    content = first_of(message, "content", "value", "parts")
    if role == "tool" and "parts" not in message:
        return [_result(message, content)]
    extra = message.get("additional_kwargs") or {}
    thought = first_of(extra | message, "reasoning", "reasoning_content", "thinking")
    parts = [Part("thinking", thought)] if thought and isinstance(thought, str) else []
    parts += parts_of(content)
    if refusal := message.get("refusal"):
        parts.append(Part("text", as_text(refusal)))
    if not any(part.kind == "call" for part in parts):  # LangChain may list them in both places
        parts += [Part("call", call) for call in _calls(message) or _calls(extra)]
    if content is None and not parts:
        raise ValueError('has a message with no content. Write "" for an empty one')
    return _grouped(role, parts)


def _grouped(role: str, parts: list[Part]) -> list[Json]:
    """Some providers put results inside other messages. Each becomes a message of its own."""
    messages: list[Json] = []
    current: Json | None = None
    for kind, value in parts:
        if kind == "result":
            messages.append(_result(value, value["content"]))
            current = None
            continue
        if current is None:
            current = _empty(role)
            messages.append(current)
        if kind == "thinking":
            current["reasoning"] = "\n\n".join(filter(None, [current["reasoning"], value]))
        elif kind == "call":
            current["tool_calls"].append(value)
        else:
            current["content"].append(_content(Part(kind, value)))
    return messages or [_empty(role)]


def _empty(role: str) -> Json:
    return {"role": role, "content": [], "reasoning": "", "tool_calls": []}


def _content(part: Part) -> str | Json:
    if part.kind == "image":
        return {"type": "image_url", "image_url": part.value}
    return str(part.value)


def _result(message: Json, content: Any) -> Json:
    error = message.get("error")
    if isinstance(error, dict) and not content:  # Inspect keeps a failure's text apart
        content = error.get("message")
    return tool_result(
        [_content(part) for part in parts_of(content, is_result=True)],
        first_of(message, "tool_call_id", "id"),
        first_of(message, "name", "function"),
        error or message.get("is_error") or message.get("status") == "error",
    )


def _calls(message: Json) -> list[Any]:
    calls = message.get("tool_calls") or message.get("function_call") or []
    calls = [*(calls if isinstance(calls, list) else [calls])]
    return [
        # Inspect gives the tool's name as the `function`.
        tool_call(call["function"], call.get("arguments"), call.get("id"))
        if isinstance(call, dict) and isinstance(call.get("function"), str)
        else call
        for call in calls + (message.get("invalid_tool_calls") or [])
    ]


def _responses_item(kind: str, item: Json) -> list[Json]:
    """An item of OpenAI's Responses API that is not a message."""
    id_ = first_of(item, "call_id", "id")
    if kind == "reasoning":
        return [{"role": "assistant", "content": [], "reasoning": thought_in(item)}]
    if kind == "mcp_list_tools":
        return [{"role": "assistant", "content": []}]
    if kind.endswith("_call_output"):
        return [tool_result(item.get("output"), id_)]
    if kind == "image_generation_call" and item.get("result"):
        return [{"role": "assistant", "content": [{"type": "image", "data": item["result"]}]}]
    if not kind.endswith("_call"):
        return []
    arguments = first_of(item, "arguments", "input", "action", "queries", "code")
    call = tool_call(item.get("name") or kind.removesuffix("_call"), arguments, id_)
    items: list[Json] = [{"role": "assistant", "tool_calls": [call]}]
    failed = item.get("error") or item.get("status") == "failed"
    if (said := first_of(item, "output", "outputs", "results", "error")) is not None or failed:
        items.append(tool_result(said, id_, None, failed))  # a tool that the provider ran
    return items


def tool_definitions(tools: Any) -> list[Json]:
    """Each with its `name`, and its `description` and `parameters` if it has them."""
    tools = decoded(tools)
    if isinstance(tools, list):
        return [definition for tool in tools for definition in tool_definitions(tool)]
    if not isinstance(tools, dict):
        return []
    inner = ("function", "toolSpec", "functionDeclarations", "function_declarations", "tools")
    if wrapped := first_of(tools, *inner):
        return tool_definitions(wrapped)
    schema = first_of(tools, "parameters", "input_schema", "inputSchema", "parametersJsonSchema")
    schema = schema["json"] if isinstance(schema, dict) and schema.keys() == {"json"} else schema
    name = first_of(tools, "name", "type")
    parts = {"name": name, "description": tools.get("description"), "parameters": decoded(schema)}
    return [{key: part for key, part in parts.items() if part}] if name else []
