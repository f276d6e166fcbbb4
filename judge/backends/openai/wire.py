"""OpenAI's wire format: a Request to a body, a body to a Reply."""

import math

import numpy as np

from judge.backends.base import Transient
from judge.backends.finish_reasons import finish_of
from judge.backends.json_schemas import is_strict
from judge.backends.openai.quirks import within_logprob_limits
from judge.backends.prompt_parts import Part, parts_of, plain_text
from judge.backends.usage import count_in
from judge.errors import RequestRejected, UsageError
from judge.jsontext import Json, valid_unicode
from judge.types import Reply, Request

ROUTES = {"chat": "/chat/completions", "completion": "/completions"}
CACHE_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}

_IMPOSSIBLE = -9999.0


def to_body(request: Request, token_limit_name: str) -> Json:
    if request.kind not in ROUTES:
        raise UsageError(f"{request.provider}: models do not serve {request.kind} requests")
    chat = request.kind == "chat"
    params = within_logprob_limits(request)
    body: Json = {"model": request.model}
    if chat:
        body["messages"] = [
            {"role": role, "content": _content(parts_of(request, index))}
            for index, (role, _) in enumerate(request.messages)
        ]
    else:
        body["prompt"] = request.prompt
    if "max_tokens" in params:
        body[token_limit_name if chat else "max_tokens"] = params.pop("max_tokens")
    if "top_logprobs" in params:
        body["logprobs"] = True if chat else params.pop("top_logprobs")
    if schema := params.pop("json_schema", None):
        body["response_format"] = {"type": "json_schema", "json_schema": schema_format(schema)}
    return body | params


def _content(parts: list[Part]) -> str | list[Json]:
    if (text := plain_text(parts)) is not None:
        return text
    return [
        (
            {"type": "text", "text": content}
            if isinstance(content, str)
            else {"type": "image_url", "image_url": {"url": content.data_url}}
        )
        | (CACHE_MARK if marked else {})
        for content, marked in parts
    ]


def schema_format(schema: Json) -> Json:
    return {"name": "verdict", "schema": schema, "strict": is_strict(schema)}


def to_reply(body: Json, request: Request) -> Reply:
    """Raises Transient for a 200 that holds no answer, so that it is retried and never stored."""
    try:
        reply = _read(body, request.kind == "chat")
    except (LookupError, TypeError, AttributeError, ValueError):
        raise Transient("the server sent 200 with a malformed body") from None
    # With no reason given, a reply that used its whole limit was cut off, unless it is one token.
    limit = count_in(request.params, "max_tokens")
    gave_reason = body["choices"][0].get("finish_reason")
    if not gave_reason and 1 < limit <= reply.usage.get("output_tokens", 0):
        reply.finish = "length"
    return checked_for_logprobs(reply, request)


def checked_for_logprobs(reply: Reply, request: Request) -> Reply:
    if "top_logprobs" in request.params and reply.text and not reply.tokens:
        raise RequestRejected(
            "the server ignored the request for log-probabilities, which a weighted verdict "
            "needs. Use a server that gives them, or a rubric and run that are not weighted"
        )
    return reply


def _read(body: Json, chat: bool) -> Reply:
    choice = body["choices"][0]
    finish = finish_of(choice.get("finish_reason"))
    # Gemini may leave the message out.
    message = choice.get("message") or {} if chat else {"content": choice["text"]}
    text = message.get("content")
    thinking = message.get("reasoning") or message.get("reasoning_content")
    if isinstance(text, list):  # Mistral's, with its thinking as parts within a part
        thoughts = (part for outer in text for part in outer.get("thinking") or ())
        thinking = thinking or "".join(part.get("text", "") for part in thoughts) or None
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    if message.get("refusal"):
        text, finish = message["refusal"], "refused"
    if text is None and finish == "stop" and not (thinking or message.get("tool_calls")):
        raise ValueError("no content")
    logprobs = choice.get("logprobs") or {}
    return Reply(
        text=valid_unicode(text or ""),
        finish=finish,
        served_model=_name(body.get("model")),
        system_fingerprint=_name(body.get("system_fingerprint")),
        upstream=_name(body.get("provider")),
        cost_usd=_cost(body.get("usage")),
        thinking=valid_unicode(thinking) if isinstance(thinking, str) else None,
        usage=_usage(body.get("usage") or {}),
        tokens=chat_tokens(logprobs) if "content" in logprobs else _completion_tokens(logprobs),
    )


def _name(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _cost(usage: object) -> float | None:
    """OpenRouter's charge. With the user's own key at the host, it is only OpenRouter's fee."""
    if not isinstance(usage, dict) or usage.get("is_byok") is not False:
        return None
    cost = usage.get("cost")
    return float(cost) if isinstance(cost, int | float) and 0 <= cost < 10_000 else None


def _usage(usage: object) -> dict[str, int]:
    read, written, total = (
        count_in(usage, f"{part}_tokens") for part in ("prompt", "completion", "total")
    )
    if read:
        written = max(written, total - read)  # some servers count thinking in the total alone
    counts = {
        "input_tokens": read,
        "output_tokens": written,
        "cached_tokens": count_in(usage, "prompt_tokens_details", "cached_tokens"),
        "cache_write_tokens": count_in(usage, "prompt_tokens_details", "cache_write_tokens"),
        "reasoning_tokens": count_in(usage, "completion_tokens_details", "reasoning_tokens"),
    }
    return {name: count for name, count in counts.items() if count}


def chat_tokens(logprobs: Json) -> list[Json]:
    return [
        scored_token(
            item["token"],
            item["logprob"],
            [(rival["token"], rival["logprob"]) for rival in item.get("top_logprobs") or ()],
        )
        for item in logprobs["content"] or ()
    ]


def _completion_tokens(logprobs: Json) -> list[Json]:
    columns = (logprobs.get(name) or () for name in ("tokens", "token_logprobs", "top_logprobs"))
    return [
        scored_token(text, logprob, list((rivals or {}).items()))
        for text, logprob, rivals in zip(*columns, strict=False)
    ]


def scored_token(text: str, logprob: float | None, rivals: list[tuple[str, float | None]]) -> Json:
    top: dict[str, float] = {}
    for rival, value in reversed(rivals):
        # Two tokens can have one text, which then has the probability of both.
        own = _finite(value)
        top[rival] = float(np.logaddexp(top[rival], own)) if rival in top else own
    return {"text": str(text), "logprob": _finite(logprob), "top": top}


def _finite(logprob: float | None) -> float:
    return _IMPOSSIBLE if logprob is None or not math.isfinite(logprob) else float(logprob)
