"""The wire format of Bedrock's Converse API: a Request to a body, a body to a Reply."""

import json

from judge.backends.base import Transient, billed
from judge.backends.finish_reasons import finish_of
from judge.backends.json_schemas import limits_in_words
from judge.backends.prompt_parts import EMPTY_TURN, Part, parts_of
from judge.backends.usage import count_in
from judge.errors import UsageError
from judge.jsontext import Json, valid_unicode
from judge.types import Reply, Request

_INFERENCE = {"max_tokens": "maxTokens", "temperature": "temperature", "top_p": "topP"}
_OF_THE_API = ("guardrailConfig", "performanceConfig", "requestMetadata", "serviceTier")


def to_body(request: Request, family: str) -> Json:
    """`family` is the maker's name of the model. Parameters that Converse lacks go to the model."""
    if request.kind != "chat":
        raise UsageError(f"bedrock: models do not serve {request.kind} requests")
    body: Json = {"messages": []}
    for index, (role, _) in enumerate(request.messages):
        blocks = _blocks(parts_of(request, index, if_empty=EMPTY_TURN))
        if role == "system":
            body.setdefault("system", []).extend(blocks)
        elif body["messages"] and body["messages"][-1]["role"] == role:  # roles must alternate
            body["messages"][-1]["content"] += blocks
        else:
            body["messages"].append({"role": role, "content": blocks})
    params = dict(request.params)
    config = {theirs: params.pop(ours) for ours, theirs in _INFERENCE.items() if ours in params}
    if stop := params.pop("stop", None):
        config["stopSequences"] = [stop] if isinstance(stop, str) else stop
    body["inferenceConfig"] = config
    body |= {name: params.pop(name) for name in _OF_THE_API if name in params}
    if schema := params.pop("json_schema", None):
        text = json.dumps(limits_in_words(schema))
        structure = {"jsonSchema": {"name": "verdict", "schema": text}}
        body["outputConfig"] = {"textFormat": {"type": "json_schema", "structure": structure}}
    params |= params.pop("additionalModelRequestFields", {})
    if effort := params.pop("reasoning_effort", None):
        params = _thinking(effort, family) | params
    return body | ({"additionalModelRequestFields": params} if params else {})


def _blocks(parts: list[Part]) -> list[Json]:
    blocks: list[Json] = []
    for content, marked in parts:
        if isinstance(content, str):
            blocks.append({"text": content})
        else:
            blocks.append(
                {"image": {"format": content.format, "source": {"bytes": content.base64}}}
            )
        if marked:
            blocks.append({"cachePoint": {"type": "default"}})
    return blocks


def _thinking(effort: object, family: str) -> Json:
    """Each maker has its own field."""
    if family.startswith("claude"):
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
    if family.startswith("nova"):
        on = {"type": "enabled", "maxReasoningEffort": effort}
        return {"reasoningConfig": {"type": "disabled"} if effort == "none" else on}
    if family.startswith("gpt-") and not family.startswith("gpt-oss"):
        return {"reasoning": {"effort": effort}}
    return {"reasoning_effort": effort}


def to_reply(body: Json) -> Reply:
    """Raises Transient for a 200 that holds no answer, so that it is retried and never stored."""
    try:
        blocks, reason = body["output"]["message"]["content"], body["stopReason"]
        thoughts = (block.get("reasoningContent", {}).get("reasoningText", {}) for block in blocks)
        text = "".join(block.get("text", "") for block in blocks)
        thinking = "".join(thought.get("text", "") for thought in thoughts)
    except (LookupError, TypeError, AttributeError):
        raise billed(Transient("the server sent 200 with a malformed body")) from None
    return Reply(
        text=valid_unicode(text),
        finish=finish_of(reason),
        thinking=valid_unicode(thinking) or None,
        usage=_usage(body.get("usage")),
    )


def _usage(usage: object) -> dict[str, int]:
    read = count_in(usage, "cacheReadInputTokens")
    written = count_in(usage, "cacheWriteInputTokens")
    counts = {
        # Converse leaves cached tokens out of the input, and ours is the total.
        "input_tokens": count_in(usage, "inputTokens") + read + written,
        "output_tokens": count_in(usage, "outputTokens"),
        "cached_tokens": read,
        "cache_write_tokens": written,
    }
    return {name: count for name, count in counts.items() if count}
