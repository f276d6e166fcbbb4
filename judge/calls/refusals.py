"""Tells a provider's refusal of one prompt from its refusal of the settings.

Providers word content filters and overflows in ways of their own, so the message cannot decide
it. Other calls with the same settings do.
"""

import asyncio
import re
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TypeVar

from judge.backends.base import UnknownRefusal
from judge.errors import CallFailed
from judge.types import Request

T = TypeVar("T")

REJECTED = "rejected"
LONGEST_STREAK = 20

_CACHED_FOR_ONE_MORE = 4
_MOST_WAITING = 200
_MOST_SETTINGS = 1000
_POLL = 0.05


@dataclass(slots=True)
class _History:
    worked: bool = False
    cached: int = 0
    """Cache hits since the last call that was answered."""
    streak: int = 0
    in_flight: int = 0
    waiting: int = 0


class Refusals:
    """One backend's."""

    def __init__(self) -> None:
        self._by_settings: dict[str, _History] = {}

    def note_cached(self, request: Request) -> None:
        history = self._history(request)
        history.worked = True
        history.cached += 1

    def in_doubt(self, request: Request, error: Exception) -> bool:
        """It may be of this row alone. One that names a setting which never worked is not."""
        if not isinstance(error, UnknownRefusal):
            return False
        settings = request.params.keys() - {"max_tokens"}  # an overflow names that one too
        named = any(re.search(rf"\b{re.escape(name)}\b", str(error)) for name in settings)
        return self._history(request).worked or not named

    async def sorted_out(self, request: Request, call: Awaitable[T]) -> T:
        """The call's reply. An unknown refusal fails the row, unless all calls seem to get it."""
        history = self._history(request)
        history.in_flight += 1
        try:
            reply = await call
        except UnknownRefusal as error:
            refusal = error
        else:
            history.worked, history.streak, history.cached = True, 0, 0
            return reply
        finally:
            history.in_flight -= 1
        if history.worked:
            history.streak += 1
        elif self.in_doubt(request, refusal):
            await _wait_for_others(history)
        if not history.worked:
            raise refusal
        # A resumed run sends only the rows that were refused before, one after another.
        if history.streak >= LONGEST_STREAK + history.cached // _CACHED_FOR_ONE_MORE:
            streak, history.streak = history.streak, 0
            raise UnknownRefusal(f"{streak} calls in a row were refused: {refusal}")
        raise CallFailed(REJECTED, str(refusal))

    def _history(self, request: Request) -> _History:
        settings = f"{request.kind} {request.params}"
        if settings not in self._by_settings:
            if len(self._by_settings) >= _MOST_SETTINGS:  # a service's clients choose their own
                del self._by_settings[next(iter(self._by_settings))]
            self._by_settings[settings] = _History()
        return self._by_settings[settings]


async def _wait_for_others(history: _History) -> None:
    """Until one is answered, or none has been in flight for a moment."""
    history.waiting += 1
    try:
        idle_polls = 0
        while not history.worked and idle_polls < 3 and history.waiting < _MOST_WAITING:
            await asyncio.sleep(_POLL)
            idle_polls = 0 if history.in_flight else idle_polls + 1
    finally:
        history.waiting -= 1
