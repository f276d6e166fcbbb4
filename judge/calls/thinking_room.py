"""Room for a model's thinking, which counts against the token limit of its reply."""

from dataclasses import replace

from judge.calls.caller import Caller
from judge.thinking import split_thinking
from judge.types import Reply, Request

THINKING_ROOM = 16_384

_EARLIER_ATTEMPTS = 2


async def call_or_reuse(caller: Caller, request: Request) -> tuple[Request, Reply]:
    """A reply, and the request that it answers: one under earlier defaults, if that is cached."""
    if request.earlier_defaults and not request.attempt:
        if reply := await caller.cached(request):
            return request, reply
        params = request.params | request.earlier_defaults
        for attempt in range(_EARLIER_ATTEMPTS):
            earlier = replace(request, params=params, earlier_defaults={}, attempt=attempt)
            if not (reply := await caller.cached(earlier)):
                break
            # The reply to a request for one token is whole, although it ends at the limit.
            is_verdict = params.get("max_tokens") == 1 and not was_thinking(reply)
            if reply.finish != "length" or is_verdict:
                return earlier, reply
    return request, await caller.call(request)


def was_thinking(reply: Reply) -> bool:
    said_nothing = not reply.text.strip()
    thought = (
        reply.thinking or reply.usage.get("reasoning_tokens") or split_thinking(reply.text).end
    )
    return said_nothing or bool(thought)


def with_room(request: Request, cut_off: Reply) -> Request | None:
    """The request with room to think, if it had none and thinking is what filled its reply."""
    limit = request.params.get("max_tokens")
    if not limit or limit > THINKING_ROOM or not was_thinking(cut_off):
        return None
    params = request.params | {"max_tokens": limit + THINKING_ROOM}
    return replace(request, params=params, earlier_defaults={}, attempt=request.attempt + 1)
