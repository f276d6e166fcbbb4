"""OpenAI's chat protocol as a server speaks it: a body to Requests, and Replies to a body."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from judge.jsontext import Json, valid_unicode
from judge.service.schemas import Body
from judge.types import Message, Pin, Reply, Request

MOST_CHOICES = 32

_FINISH = {"stop": "stop", "length": "length", "filtered": "content_filter", "refused": "stop"}
_PASSED_ON = (
    "temperature",
    "top_p",
    "seed",
    "stop",
    "presence_penalty",
    "frequency_penalty",
    "logit_bias",
    "response_format",
    "reasoning_effort",
    "verbosity",
)
_NO_STREAMS = "a reply is cached whole, so it is not streamed"
_NO_TOOLS = "the cache holds text replies, and not tool calls"
_REFUSED = {
    "stream": _NO_STREAMS,
    "stream_options": _NO_STREAMS,
    **dict.fromkeys(("tools", "tool_choice", "functions", "function_call"), _NO_TOOLS),
    "store": "a cached reply never reaches the provider, which could not store it",
}

Penalty = Annotated[float | None, Field(ge=-2, le=2)]
TokenLimit = Annotated[int | None, Field(ge=1, le=10_000_000)]


def _given(fields: Any) -> Any:
    """Clients send null, false or an empty list for what they do not use."""
    if not isinstance(fields, dict):
        return fields
    return {k: v for k, v in fields.items() if not (v is None or v is False or v == [])}


class ChatMessage(Body):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[str, Field(description="Text, or a list that holds one text part")]

    @model_validator(mode="before")
    @classmethod
    def _text_only(cls, fields: Any) -> Any:
        match fields := _given(fields):
            case {"content": [{"type": "text", "text": str(text), **others}]} if not others:
                return fields | {"content": text}
            case {"content": list()}:
                raise ValueError("only text is served: a string, or a single text part")
            case {"role": "tool" | "function"} | {"tool_calls": _}:
                raise ValueError(_NO_TOOLS)
        return fields


class ChatBody(Body):
    model: Annotated[str, Field(description="From /v1/models")]
    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    temperature: Annotated[float | None, Field(ge=0, le=2)] = None
    top_p: Annotated[float | None, Field(ge=0, le=1)] = None
    max_tokens: TokenLimit = None
    max_completion_tokens: TokenLimit = None
    n: Annotated[int, Field(ge=1, le=MOST_CHOICES)] = 1
    seed: int | None = None
    stop: str | list[str] | None = None
    presence_penalty: Penalty = None
    frequency_penalty: Penalty = None
    logit_bias: dict[str, float] | None = None
    logprobs: bool = False
    top_logprobs: Annotated[int | None, Field(ge=0, le=20)] = None
    response_format: dict[str, Any] | None = None
    reasoning_effort: str | None = None
    verbosity: str | None = None
    # These cannot change a reply, so they are in no key and are not sent on.
    user: str | None = None
    metadata: dict[str, str] | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _servable(cls, fields: Any) -> Any:
        if isinstance(fields := _given(fields), dict) and (
            strays := sorted(fields.keys() & _REFUSED.keys())
        ):
            raise ValueError(f"`{strays[0]}` is not served: {_REFUSED[strays[0]]}")
        return fields

    @model_validator(mode="after")
    def _consistent(self) -> "ChatBody":
        if self.max_tokens and self.max_completion_tokens:
            raise ValueError("give max_tokens or max_completion_tokens, not both")
        if self.top_logprobs is not None and not self.logprobs:
            raise ValueError("top_logprobs needs logprobs: true")
        if self.n > 1 and self.seed is not None:
            raise ValueError("each of `n` choices is a call, and one `seed` would make them equal")
        return self

    def requests(self, pin: Pin, repeat: int) -> list[Request]:
        """One for each choice. Raises ValueError for a number that JSON has no form for."""
        params = {name: value for name in _PASSED_ON if (value := getattr(self, name)) is not None}
        if limit := self.max_tokens or self.max_completion_tokens:
            params["max_tokens"] = limit
        if self.logprobs:
            params["top_logprobs"] = self.top_logprobs or 0
        messages = tuple(Message(m.role, valid_unicode(m.content)) for m in self.messages)
        return [
            pin.request(messages=messages, params=params, repeat=repeat * self.n + choice)
            for choice in range(self.n)
        ]


def completion(requests: list[Request], replies: list[Reply]) -> Json:
    """It holds no time and no random id, so a replay gives the same bytes."""

    def total(name: str) -> int:
        return sum(reply.usage.get(name, 0) for reply in replies)

    wants_logprobs = "top_logprobs" in requests[0].params
    return {
        "id": f"chatcmpl-{requests[0].key[:32]}",
        "object": "chat.completion",
        "created": 0,
        "model": replies[0].served_model or requests[0].model,
        "system_fingerprint": replies[0].system_fingerprint,
        "choices": [
            {
                "index": index,
                "message": _message(reply),
                "finish_reason": _FINISH[reply.finish],
                "logprobs": {"content": list(map(_token, reply.tokens))}
                if wants_logprobs
                else None,
            }
            for index, reply in enumerate(replies)
        ],
        "usage": {
            "prompt_tokens": total("input_tokens"),
            "completion_tokens": total("output_tokens"),
            "total_tokens": total("input_tokens") + total("output_tokens"),
            "prompt_tokens_details": {"cached_tokens": total("cached_tokens")},
            "completion_tokens_details": {"reasoning_tokens": total("reasoning_tokens")},
        },
    }


def _message(reply: Reply) -> Json:
    content, refusal = (None, reply.text) if reply.finish == "refused" else (reply.text, None)
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return message | ({"reasoning_content": reply.thinking} if reply.thinking else {})


def _token(token: Json) -> Json:
    rivals = sorted(token["top"].items(), key=lambda rival: -rival[1])
    top = [{"token": text, "logprob": logprob, "bytes": None} for text, logprob in rivals]
    return {"token": token["text"], "logprob": token["logprob"], "bytes": None, "top_logprobs": top}
