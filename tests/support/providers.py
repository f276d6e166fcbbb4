"""Sending one request through a backend, and made-up replies in each provider's format."""

import json
from pathlib import Path

from judge.backends.base import Connection
from judge.backends.registry import create_backend, parse_spec
from judge.types import Message, Request
from tests.support.server import Raw, completion


async def send(spec, url, *, connection=None, **fields):
    parsed = parse_spec(spec)
    backend = create_backend(parsed, Connection(base_url=url, **connection or {"api_key": "k3y"}))
    fields.setdefault("messages", (Message("user", "Hello"),))
    names = {"provider": parsed.provider, "model": parsed.model, "revision": parsed.revision}
    try:
        await backend.connect()
        return await backend.send(Request(**names, **fields))
    finally:
        await backend.aclose()


def in_its_format(call, text="Rating: [[7]]", **usage):
    """A reply of the kind that the call's route gives."""
    route = call.path.partition("?")[0]
    if route.endswith(":generateContent"):
        candidate = {"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}
        counts = {"promptTokenCount": 100, "candidatesTokenCount": 10}
        return Raw(200, {"candidates": [candidate], "usageMetadata": counts})
    if route.endswith("/converse"):
        body = {"output": {"message": {"content": [{"text": text}]}}, "stopReason": "end_turn"}
        return Raw(200, body | {"usage": {"inputTokens": 100, "outputTokens": 10}})
    counts = {"input_tokens": 100, "output_tokens": 10} | usage
    if route.endswith("/responses"):
        message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
        body = {"object": "response", "status": "completed", "output": [message]}
        return Raw(200, body | {"usage": counts})
    if route.endswith(("/messages", ":rawPredict")):
        body = {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
        return Raw(200, body | {"usage": counts})
    return completion(text, model=call.body["model"])


def write_rows(count, name="rows.jsonl"):
    rows = ({"id": f"r{n}", "input": f"Question {n}?", "output": f"<{n}>"} for n in range(count))
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name
