"""Anthropic's wire format: a Request to a body, a body to a Reply."""

from judge.backends.base import Transient, billed
from judge.backends.json_schemas import limits_in_words
from judge.backends.prompt_parts import EMPTY_TURN, Part, parts_of, plain_text
from judge.backends.usage import count_in
from judge.errors import CallFailed, UsageError
from judge.jsontext import Json, valid_unicode
from judge.types import Finish, Reply, Request

_FINISH: dict[object, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
}
_DEFAULT_MAX_TOKENS = 4096


def to_body(request: Request) -> Json:
    if request.kind != "chat":
        raise UsageError(f"anthropic: models do not serve {request.kind} requests")
    params = dict(request.params)
    body: Json = {
        "model": request.model,
        "max_tokens": params.pop("max_tokens", _DEFAULT_MAX_TOKENS),
        "messages": [
            {"role": role, "content": _content(parts_of(request, index, if_empty=EMPTY_TURN))}
            for index, (role, _) in enumerate(request.messages)
            if role != "system"
        ],
    }
    system = [index for index, (role, _) in enumerate(request.messages) if role == "system"]
    parts = [part for index in system for part in parts_of(request, index)]
    if any(part.ends_prefix for part in parts):
        body["system"] = _content(parts)
    elif system:
        body["system"] = "\n\n".join(request.messages[index].content for index in system)
    if stop := params.pop("stop", None):
        body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    output = dict(params.pop("output_config", {}))
    if effort := params.pop("reasoning_effort", None):
        output["effort"] = effort
    if schema := params.pop("json_schema", None):
        output["format"] = {"type": "json_schema", "schema": limits_in_words(schema)}
    return body | ({"output_config": output} if output else {}) | params


def _content(parts: list[Part]) -> str | list[Json]:
    return plain_text(parts) or [_block(part) for part in parts]


def _block(part: Part) -> Json:
    content = part.content
    mark = {"cache_control": {"type": "ephemeral"}} if part.ends_prefix else {}
    if isinstance(content, str):
        return {"type": "text", "text": content, **mark}
    source = {"type": "base64", "media_type": content.media_type, "data": content.base64}
    return {"type": "image", "source": source, **mark}


def to_reply(body: Json) -> Reply:
    """Raises Transient for a 200 that holds no answer, so that it is retried and never stored."""
    try:
        reason, blocks = body["stop_reason"], body["content"]
        text, thinking = (
            valid_unicode("".join(block[kind] for block in blocks if block["type"] == kind))
            for kind in ("text", "thinking")
        )
        usage, model = _usage(body.get("usage") or {}), body.get("model")
        finish = _FINISH.get(reason)
    except (LookupError, TypeError, AttributeError):
        reason = None
    if reason is None:
        raise billed(Transient("the server sent 200 with a malformed body"))
    if finish is None:
        raise billed(CallFailed("cut_off", f"the reply stopped early: {str(reason)[:60]}"))
    return Reply(
        text=text,
        finish=finish,
        served_model=model if isinstance(model, str) else None,
        thinking=thinking or None,
        usage=usage,
    )


def _usage(usage: object) -> dict[str, int]:
    read = count_in(usage, "cache_read_input_tokens")
    written = count_in(usage, "cache_creation_input_tokens")
    counts = {
        # Anthropic leaves cached tokens out of the input, and ours is the total.
        "input_tokens": count_in(usage, "input_tokens") + read + written,
        "output_tokens": count_in(usage, "output_tokens"),
        "cached_tokens": read,
        "cache_write_tokens": written,
        "cache_write_1h_tokens": count_in(usage, "cache_creation", "ephemeral_1h_input_tokens"),
        "reasoning_tokens": count_in(usage, "output_tokens_details", "thinking_tokens"),
    }
    return {name: count for name, count in counts.items() if count}
