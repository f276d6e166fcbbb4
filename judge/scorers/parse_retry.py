"""Asks the judge again when its verdict cannot be parsed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from judge.calls.caller import NOT_CACHED, Caller, first_failure
from judge.calls.thinking_room import call_or_reuse, with_room
from judge.errors import CallFailed
from judge.rubrics.verdicts import Reading
from judge.types import Failure, Judgment, Message, Order, Reply, Request

ATTEMPTS = 2


class Answer(NamedTuple):
    judgment: Judgment
    failure: CallFailed | None = None


async def ask(
    caller: Caller,
    request: Request,
    read: Callable[[Reply], Reading],
    *,
    order: Order | None = None,
    follow_up: str | None = None,
) -> Answer:
    """Walk the attempts until one reads. Each is a request of its own, so the walk replays.

    The first two may be paid for. Later ones are used if cached, so a bad reply never sticks, and
    a run that retries failed rows may pay for two more. A call that was cut off is never paid for
    again under the same limit: a default limit gets room to think, and the user's own stands.
    """
    last: Answer | None = None
    extra_calls = ATTEMPTS if caller.retry_failed else 0
    bought = 0
    cut_off: tuple[Request, Reply] | None = None
    while True:
        try:
            reply = await caller.cached(request) if request.attempt else None
            if reply is None and last and cut_off:
                roomier = with_room(*cut_off)
                reply = await caller.cached(roomier) if roomier else None
                if roomier and (reply or roomier.default_limit):
                    request = roomier
                elif not follow_up:  # which would ask the judge to go on from where it was cut
                    return last
            if reply is None and last:
                bought += 1
                if request.attempt >= ATTEMPTS and bought > extra_calls:
                    return last
            if reply is None:
                request, reply = await call_or_reuse(caller, request)
        except CallFailed as lost:
            if last and lost.cause == NOT_CACHED and not caller.defers:
                return last
            return Answer(Judgment(key=request.key, order=order, repeat=request.repeat), lost)
        reading, failure = None, None
        imported = reply.data.get("imported")
        try:
            reading = Reading(**imported) if imported else read(reply)
        except CallFailed as unreadable:
            failure = unreadable
        last = Answer(
            Judgment(
                key=request.key,
                verdict=reading and reading.verdict,
                value=reading and reading.value,
                mass=reading and reading.mass,
                reasoning=reply.text,
                order=order,
                repeat=request.repeat,
                imported=bool(imported),
            ),
            failure,
        )
        if reading:
            return last
        cut_off = (request, reply) if reply.finish == "length" else None
        request = _next_attempt(request, reply, follow_up)


def _next_attempt(request: Request, reply: Reply, follow_up: str | None) -> Request:
    messages = request.messages
    if follow_up:
        messages = (*messages, Message("assistant", reply.text), Message("user", follow_up))
    return replace(request, messages=messages, attempt=request.attempt + 1)


def failure_among(answers: Sequence[Answer]) -> Failure | None:
    """A row is scored on all of its judgments or not at all: half of a pair would be biased."""
    failures = [answer.failure for answer in answers if answer.failure]
    if not failures:
        return None
    first = first_failure(failures)
    return Failure(first.cause, first.message, tuple(answer.judgment for answer in answers))
