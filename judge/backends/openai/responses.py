"""The wire format of OpenAI's Responses route, for the models that have no other."""

from judge.backends.base import Transient
from judge.backends.finish_reasons import finish_of
from judge.backends.openai import wire
from judge.backends.openai.quirks import within_logprob_limits
from judge.backends.prompt_parts import Part, parts_of, plain_text
from judge.backends.usage import count_in
from judge.errors import CallFailed
from judge.jsontext import Json, valid_unicode
from judge.types import Reply, Request

ROUTE = "/responses"

_LEAST_LIMIT = 16


def to_body(request: Request) -> Json:
    params = within_logprob_limits(request)
    body: Json = {
        "model": request.model,
        "input": [
            {"role": role, "content": _content(parts_of(request, index), role)}
            for index, (role, _) in enumerate(request.messages)
        ],
        "store": False,  # unlike the chat route, this one keeps every reply unless told not to
    }
    if "max_tokens" in params:
        body["max_output_tokens"] = max(_LEAST_LIMIT, params.pop("max_tokens"))
    if "top_logprobs" in params:
        body["include"] = ["message.output_text.logprobs"]
    if effort := params.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort} | params.pop("reasoning", {})
    text = dict(params.pop("text", {}))
    if schema := params.pop("json_schema", None):
        text["format"] = {"type": "json_schema", **wire.schema_format(schema)}
    if verbosity := params.pop("verbosity", None):
        text["verbosity"] = verbosity
    return body | ({"text": text} if text else {}) | params


def _content(parts: list[Part], role: str) -> str | list[Json]:
    if role == "assistant":  # a past reply is one text, and takes no mark
        return "".join(content for content, _ in parts if isinstance(content, str))
    if (text := plain_text(parts)) is not None:
        return text
    return [
        (
            {"type": "input_text", "text": content}
            if isinstance(content, str)
            else {"type": "input_image", "image_url": content.data_url, "detail": "auto"}
        )
        | (wire.CACHE_MARK if marked else {})
        for content, marked in parts
    ]


def to_reply(body: Json, request: Request) -> Reply:
    """Raises Transient for a 200 that holds no answer, so that it is retried and never stored."""
    try:
        return wire.checked_for_logprobs(_read(body), request)
    except (LookupError, TypeError, AttributeError, ValueError):
        raise Transient("the server sent 200 with a malformed body") from None


def _read(body: Json) -> Reply:
    status = body["status"]
    if status not in ("completed", "incomplete"):
        raise CallFailed("cut_off", f"the reply is not finished: its status is {str(status)[:60]}")
    reason = (body.get("incomplete_details") or {}).get("reason") or status
    finish = "stop" if status == "completed" else finish_of(reason)
    said: list[Json] = []
    thoughts: list[Json] = []
    for item in body["output"]:
        if item["type"] == "message":
            said += item["content"]
        elif item["type"] == "reasoning":
            thoughts += item.get("content") or item.get("summary") or ()
    texts = [part for part in said if part["type"] == "output_text"]
    refusal = "".join(part["refusal"] for part in said if part["type"] == "refusal")
    logprobs = [token for part in texts for token in part.get("logprobs") or ()]
    model = body.get("model")
    return Reply(
        text=valid_unicode(refusal or "".join(part["text"] for part in texts)),
        finish="refused" if refusal else finish,
        served_model=model if isinstance(model, str) else None,
        thinking=valid_unicode("\n\n".join(part["text"] for part in thoughts)) or None,
        usage=_usage(body.get("usage")),
        tokens=wire.chat_tokens({"content": logprobs}),
    )


def _usage(usage: object) -> dict[str, int]:
    counts = {
        "input_tokens": count_in(usage, "input_tokens"),
        "output_tokens": count_in(usage, "output_tokens"),
        "cached_tokens": count_in(usage, "input_tokens_details", "cached_tokens"),
        "cache_write_tokens": count_in(usage, "input_tokens_details", "cache_write_tokens"),
        "reasoning_tokens": count_in(usage, "output_tokens_details", "reasoning_tokens"),
    }
    return {name: count for name, count in counts.items() if count}
