"""How fast calls may leave: under the user's limits, the provider's headers and its 429s."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from judge.backends.base import Quota, Quotas

CLIENT: ContextVar[str | None] = ContextVar("client", default=None)
"""In a service, the account whose call this is. Clients get equal shares of a limit."""

_MARGIN = 0.99
"""Calls do not arrive as evenly as they leave."""
_BURST_SECONDS = 0.25
_SPARE_SECONDS = 2.0
_LEARNING_SECONDS = 10.0
_LONGEST_WAIT_ASIDE = 60.0
_LATELY = 1.0
_FIRST_GAP = 0.001
"""Between calls until the first answer, so that a 429 is seen before the whole wave has left."""


class Limiter(Protocol):
    """What the scheduler needs of a rate limiter, wherever its state is kept."""

    async def acquire(self, tokens: int) -> Any:
        """Wait until a call of this size may be sent. What it returns comes back to `report`."""
        ...

    async def report(self, permit: Any, quotas: Quotas, *, pause: float | None = None) -> None:
        """The provider answered. With a `pause` it was a 429, and every call waits that long."""
        ...

    async def wait_for_share(self, tokens: int) -> None:
        """Before `acquire`: the part of the client's wait that need not hold up the others."""
        ...

    def give_back(self, permit: Any) -> None:
        """The provider refused the call outright, so it used no tokens."""
        ...

    def is_pacing(self) -> bool:
        """A call has lately had to wait for a limit."""
        ...


class _Bucket:
    """Refills evenly. A draw larger than the bucket waits until it is full and leaves a debt."""

    def __init__(self, per_second: float, size: float, now: float) -> None:
        self.per_second = per_second
        self.size = self.level = size
        self._filled_at = now

    def wait(self, amount: float, now: float) -> float:
        self.level = min(self.size, self.level + (now - self._filled_at) * self.per_second)
        self._filled_at = now
        return (min(amount, self.size) - self.level) / self.per_second


class _SharedBucket(_Bucket):
    """What a client draws beyond the bucket's size is its own debt, which only it waits for.

    The refill is split evenly between the bucket and each debt, so the rate holds for the whole.
    """

    def __init__(self, per_second: float, size: float, now: float) -> None:
        super().__init__(per_second, size, now)
        self.debts: dict[str, float] = {}

    def draw(self, amount: float, client: str | None) -> None:
        if client is not None and amount > self.size:
            self.debts[client] = self.debts.get(client, 0.0) + amount - self.size
            amount = self.size
        self.level -= amount

    def wait(self, amount: float, now: float) -> float:
        refill, self._filled_at = (now - self._filled_at) * self.per_second, now
        needs = sorted(
            [(self.size - self.level, None), *((debt, c) for c, debt in self.debts.items())],
            key=lambda need: need[0],
        )
        for place, (need, client) in enumerate(needs):
            share = min(need, refill / (len(needs) - place))
            refill -= share
            if client is None:
                self.level += share
            elif need - share > 1e-6:
                self.debts[client] = need - share
            else:
                del self.debts[client]
        return (min(amount, self.size) - self.level) / self.per_second


class _Mirror:
    """Our copy of one of the provider's buckets, put right by each answer's headers.

    A header is old news when it comes, so it is compared with what the copy held at the time of
    that call. A difference that keeps coming back, from others' use of the key or from tokens
    that we miscount, lowers the share of the limit that the copy refills at.
    """

    def __init__(self) -> None:
        self.bucket: _Bucket | None = None
        self._drawn = 0.0
        self._corrected = 0.0
        self._latest = -1
        self._share = 1.0
        self._most = 0.0
        self._per_minute = math.inf

    def counted(self, amount: int) -> int:
        """A call that is larger than the whole limit is refused, or else the header is nonsense."""
        return amount if amount <= self._per_minute else 0

    def draw(self, amount: float) -> tuple[float, float | None]:
        self._drawn += amount
        if self.bucket is None:
            return self._drawn, None
        self.bucket.level -= amount
        return self._drawn, self.bucket.level - self._corrected

    def correct(self, quota: Quota, permit: "_Permit", which: int, now: float) -> None:
        self._per_minute = quota.per_minute
        drawn, expected = permit.marks[which]
        amount, rate = permit.amounts[which], quota.per_minute / 60 * _MARGIN
        bucket = self.bucket = self.bucket or _Bucket(rate, max(1, rate * _BURST_SECONDS), now)
        bucket.wait(0, now)
        bucket.per_second = rate * self._share
        if quota.remaining is None:
            return
        self._most = max(self._most, quota.remaining)
        spare = int(min(self._most / 4, rate * _SPARE_SECONDS))  # left alone, to take up errors
        usable = quota.remaining - spare
        bucket.size = max(bucket.size, self._most - spare + amount)
        if permit.number < self._latest:
            return
        self._latest = permit.number
        if expected is None:
            level = usable + (now - permit.time) * rate - (self._drawn - drawn)
            level = max(level, -rate)  # most of an unpaced first wave was refused, not drawn
        else:
            error = usable - (expected + self._corrected)
            level = bucket.level + error
            self._share = min(1, max(0.1, self._share + error / (rate * _LEARNING_SECONDS)))
        level = min(level, bucket.size)
        self._corrected += level - bucket.level
        bucket.level = level


@dataclass(slots=True)
class _Permit:
    number: int
    time: float
    amounts: tuple[int, int]
    marks: list[tuple[float, float | None]]
    client: str | None = None
    refused: bool = False


class _Search:
    """Finds a limit that no header states: go at the rate that got through, then ever faster.

    A lone 429 says little, so it takes a run of them to begin.
    """

    _CYCLE = 100
    _FORGOTTEN_AFTER = 120.0

    def __init__(self) -> None:
        self.bucket: _Bucket | None = None
        self._recent: deque[_Permit] = deque(maxlen=self._CYCLE)
        self._refused: deque[int] = deque(maxlen=5)
        self._rate = 0.0
        self._set_at = 0
        self._last_refusal = 0.0

    def sent(self, permit: _Permit) -> None:
        self._recent.append(permit)
        if self.bucket and permit.time - self._last_refusal > self._FORGOTTEN_AFTER:
            self.bucket = None
        if self.bucket:
            self.bucket.level -= 1
            since = (permit.number - self._set_at) / (3 * self._CYCLE)
            self.bucket.per_second = self._rate * (1 + since**2)

    def refused(self, permit: _Permit, pause: float, now: float) -> None:
        self._last_refusal = now
        if permit.number <= self._set_at:
            return
        self._refused.append(permit.number)
        dense = len(self._refused) == 5 and max(self._refused) - min(self._refused) < 12
        due = self.bucket and permit.number - self._set_at >= self._CYCLE
        if not (dense or due):
            return
        window = [p for p in self._recent if p.number > self._set_at and now - p.time < 60]
        seconds = max(1.0, now - (window or [permit])[0].time + pause)
        rate = 0.97 * max(1, sum(not p.refused for p in window)) / seconds
        # Before the first pace, the calls in flight may have been few until a moment ago.
        lately = 0.97 * sum(not p.refused and now - p.time < 1 for p in window) / max(1.0, pause)
        self._rate = max(rate, self.bucket.per_second / 2 if self.bucket else lately)
        self.bucket = _Bucket(self._rate, max(1, self._rate * _BURST_SECONDS), now)
        self.bucket.level = 0
        self._set_at = self._recent[-1].number
        self._refused.clear()


class LocalLimiter:
    """The limiter of one model in one process."""

    def __init__(
        self,
        rpm: float | None = None,
        tpm: float | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._clock = clock
        self._own = [self._fixed(limit) if limit else None for limit in (rpm, tpm)]
        self._mirrors = _Mirror(), _Mirror()
        self._search = _Search()
        self._turn = asyncio.Lock()
        self._paused_until = self._paced_until = -math.inf
        self._answered = False
        self._sent = 0

    def _fixed(self, per_minute: float) -> _SharedBucket:
        rate = per_minute / 60 * _MARGIN
        return _SharedBucket(rate, max(1, rate * _BURST_SECONDS), self._clock())

    async def acquire(self, tokens: int) -> _Permit:
        amounts = 1, tokens
        async with self._turn:
            if self._sent and not self._answered:
                await asyncio.sleep(_FIRST_GAP)
            while (wait := self._wait(amounts)) > 1e-6:
                await self._pace(min(wait, 1))  # an answer may show that there is room
            for bucket, amount in zip(self._own, amounts, strict=True):
                if bucket:
                    bucket.draw(amount, CLIENT.get())
            self._sent += 1
            marks = [m.draw(m.counted(n)) for m, n in zip(self._mirrors, amounts, strict=True)]
            permit = _Permit(self._sent, self._clock(), amounts, marks, CLIENT.get())
            self._search.sent(permit)
            return permit

    async def wait_for_share(self, tokens: int) -> None:
        own, mirror, since = self._own[1], self._mirrors[1], self._clock()
        while True:
            now, wait = self._clock(), 0.0
            if own:
                own.wait(0, now)
                wait = own.debts.get(CLIENT.get() or "", 0.0) / own.per_second
            # Smaller calls pass a large one that waits for room, but not for ever.
            if mirror.bucket and mirror.counted(tokens) and now - since < _LONGEST_WAIT_ASIDE:
                wait = max(wait, mirror.bucket.wait(tokens, now))
            if wait <= 1e-6:
                return
            await self._pace(min(wait, 1))

    def is_pacing(self) -> bool:
        return self._clock() < self._paced_until

    async def _pace(self, seconds: float) -> None:
        if seconds:
            self._paced_until = max(self._paced_until, self._clock() + seconds + _LATELY)
        await asyncio.sleep(seconds)

    def give_back(self, permit: _Permit) -> None:
        tokens = permit.amounts[1]
        if own := self._own[1]:
            if permit.client is None:
                own.level = min(own.size, own.level + tokens)
            elif permit.client in own.debts:
                own.debts[permit.client] = max(0.0, own.debts[permit.client] - tokens)

    def _wait(self, amounts: tuple[int, int]) -> float:
        now = self._clock()
        buckets = (*self._own, *(m.bucket for m in self._mirrors), self._search.bucket)
        mirrored = (m.counted(n) for m, n in zip(self._mirrors, amounts, strict=True))
        draws = zip(buckets, (*amounts, *mirrored, 1), strict=True)
        return max([self._paused_until - now, *(b.wait(n, now) for b, n in draws if b and n)])

    async def report(self, permit: _Permit, quotas: Quotas, *, pause: float | None = None) -> None:
        now, explained = self._clock(), False
        self._answered = True
        for which, quota in enumerate(quotas):
            if quota:
                self._mirrors[which].correct(quota, permit, which, now)
                # An empty bucket explains a 429 if it refills as soon as a minute's limit would.
                empty = quota.remaining is not None and quota.remaining < permit.amounts[which]
                refill = 60 * permit.amounts[which] / quota.per_minute
                explained |= empty and (pause or 0) <= max(1, 2 * refill)
        if pause is not None:
            permit.refused = True
            self._paused_until = max(self._paused_until, now + pause)
            if not explained:
                self._search.refused(permit, pause, now)
