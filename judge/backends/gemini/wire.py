"""Gemini's wire format: a Request to a body, a body to a Reply."""

import re

from judge.backends.base import Transient, billed
from judge.backends.finish_reasons import finish_of
from judge.backends.openai.wire import checked_for_logprobs, scored_token
from judge.backends.prompt_parts import EMPTY_TURN, parts_of
from judge.backends.usage import count_in, reply_limit_in
from judge.errors import JudgeError, UsageError, unknown
from judge.jsontext import Json, valid_unicode
from judge.types import Reply, Request

_RENAMED = {"max_tokens": "maxOutputTokens", "json_schema": "responseJsonSchema"}
_RENAMED |= {"top_logprobs": "logprobs"}
_OUTSIDE_CONFIG = ("safetySettings", "cachedContent", "labels", "modelArmorConfig", "serviceTier")
_NUMBERED_REASONS = {1: "STOP", 2: "MAX_TOKENS", 3: "SAFETY", 4: "RECITATION"}
"""Vertex can give an enum by its number."""
_BUDGETS = {"none": 0, "minimal": 512, "low": 1024, "medium": 8192, "high": 16_384}
"""Gemini 2.5 takes a number of tokens where later models take a level."""


def to_body(request: Request) -> Json:
    if request.kind != "chat":
        raise UsageError(f"{request.provider}: models do not serve {request.kind} requests")
    body: Json = {"contents": []}
    for index, (role, _) in enumerate(request.messages):
        parts = [
            {"text": content}
            if isinstance(content, str)
            else {"inlineData": {"mimeType": content.media_type, "data": content.base64}}
            for content, _ in parts_of(request, index, if_empty=EMPTY_TURN)
        ]
        if role == "system":
            body.setdefault("systemInstruction", {"parts": []})["parts"] += parts
        else:
            body["contents"].append(
                {"role": "model" if role == "assistant" else role, "parts": parts}
            )
    config = {_RENAMED.get(name) or _camel(name): value for name, value in request.params.items()}
    body |= {name: config.pop(name) for name in _OUTSIDE_CONFIG if name in config}
    config |= config.pop("generationConfig", {})
    if stop := config.pop("stop", None):
        config["stopSequences"] = [stop] if isinstance(stop, str) else stop
    if "responseJsonSchema" in config:
        config["responseMimeType"] = "application/json"
    if "logprobs" in config:
        config["responseLogprobs"] = True
    if effort := config.pop("reasoningEffort", None):
        config["thinkingConfig"] = _thinking(effort, request.model) | config.get(
            "thinkingConfig", {}
        )
    return body | {"generationConfig": config}


def reply_limit(request: Request) -> int:
    config = to_body(request)["generationConfig"]
    return reply_limit_in(
        {"max_tokens": config.get("maxOutputTokens"), "n": config.get("candidateCount")}
    )


def _camel(name: str) -> str:
    return re.sub(r"_([a-z])", lambda letter: letter[1].upper(), name)


def _thinking(effort: object, model: str) -> Json:
    if not model.startswith("gemini-2") and effort != "none":
        return {"thinkingLevel": str(effort).upper()}
    if str(effort) not in _BUDGETS:
        raise UsageError(f"{model}: {unknown('reasoning_effort', str(effort), _BUDGETS)}")
    return {"thinkingBudget": _BUDGETS[str(effort)]}


def to_reply(body: Json, request: Request) -> Reply:
    """Raises Transient for a 200 that holds no answer, so that it is retried and never stored."""
    try:
        return checked_for_logprobs(_read(body), request)
    except (LookupError, TypeError, AttributeError, ValueError):
        raise billed(Transient("the server sent 200 with a malformed body")) from None
    except JudgeError as error:
        raise billed(error) from None


def _read(body: Json) -> Reply:
    model = body.get("modelVersion")
    reply = Reply(
        served_model=model if isinstance(model, str) else None,
        usage=_usage(body.get("usageMetadata")),
    )
    if (body.get("promptFeedback") or {}).get("blockReason"):
        reply.finish = "filtered"
        return reply
    candidate = body["candidates"][0]
    reason = candidate["finishReason"]
    reply.finish = finish_of(_NUMBERED_REASONS.get(reason, reason))
    parts = (candidate.get("content") or {}).get("parts") or ()
    said, thought = (
        valid_unicode("".join(p.get("text", "") for p in parts if bool(p.get("thought")) == kind))
        for kind in (False, True)
    )
    reply.text, reply.thinking = said, thought or None
    reply.tokens = _tokens(candidate.get("logprobsResult") or {})
    return reply


def _tokens(result: Json) -> list[Json]:
    def pair(token: Json) -> tuple[str, float]:
        return token.get("token", ""), token.get("logProbability", 0.0)  # zeros are left out

    chosen = result.get("chosenCandidates") or ()
    tops = result.get("topCandidates") or [{}] * len(chosen)
    return [
        scored_token(*pair(token), [pair(rival) for rival in top.get("candidates", ())])
        for token, top in zip(chosen, tops, strict=False)
    ]


def _usage(usage: object) -> dict[str, int]:
    thoughts = count_in(usage, "thoughtsTokenCount")
    counts = {
        "input_tokens": count_in(usage, "promptTokenCount"),
        "output_tokens": count_in(usage, "candidatesTokenCount") + thoughts,
        "cached_tokens": count_in(usage, "cachedContentTokenCount"),
        "reasoning_tokens": thoughts,
    }
    return {name: count for name, count in counts.items() if count}
