"""How many calls one model has in flight: the user's number, or one found from its replies.

The search goes in rounds. Each times as many calls as the limit allows at once, and compares their
latency with the server's when it is not busy. While more calls take no longer, throughput grows
with them, and the limit is raised. It settles where a call takes `_SLOWDOWN` times as long.
"""

import asyncio
import math
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple
from weakref import WeakSet

from judge.backends.base import Transient

MOST = 1024
USUAL = 16
"""Latency alone never takes the limit below this. Refusals and the time-out can."""

_SLOWDOWN = 4.0
"""A server that batches is then near its best, and the noise in a round's latency is well below."""
_LARGEST_STEP = 16
_FULL = 0.9
_SHARE_OF_TIMEOUT = 0.4
_RECENT_CALLS = 64
_ROUNDS_BETWEEN_DIPS = 6
_CALLS_IN_A_DIP = 8
_OVERLOADED_SHARE, _FEWEST_OVERLOADED = 0.2, 3
_FIRST_RECOVERY = 0.004
_SECONDS_A_NEW_SLOT = 0.001
_OTHER_FILES = 64


class Slots:
    """A first come, first served semaphore whose limit may change."""

    def __init__(self, limit: int) -> None:
        self.limit = self._open = limit
        self._opening = False
        self.taken = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @property
    def wanted(self) -> bool:
        """A call is waiting for a slot."""
        return bool(self._waiting)

    async def __aenter__(self) -> None:
        if self.taken < self._open and not self._waiting:
            self.taken += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # it was given a slot in the same instant
                self.taken -= 1
            self._admit()
            raise

    async def __aexit__(self, *_: object) -> None:
        self.taken -= 1
        self._admit()

    def resize(self, limit: int) -> None:
        """New slots open one by one, so that a 429 is seen before all their calls have left."""
        self.limit, self._open = limit, min(limit, self._open)
        if not self._opening:
            self._open_more(_now())

    def _open_more(self, since: float) -> None:
        now = _now()
        self._open = min(self.limit, self._open + max(1, int((now - since) / _SECONDS_A_NEW_SLOT)))
        self._opening = self._open < self.limit
        if self._opening:
            asyncio.get_running_loop().call_later(_SECONDS_A_NEW_SLOT, self._open_more, now)
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self.taken < self._open:
            if not (turn := self._waiting.popleft()).done():
                self.taken += 1
                turn.set_result(None)


@dataclass(slots=True, eq=False)
class _Try:
    sent: float
    load: int
    """The calls that the server had with it."""
    timeout: float


class _Latency(NamedTuple):
    """Of one round. It is taken in logarithms, so that a few long replies do not decide it."""

    log: float
    spread: float
    calls: int
    load: float
    peak: int

    def over(self, idle: "_Latency") -> float:
        """How many times as long as `idle` it is, beyond what chance would explain."""
        return math.exp(self.log - idle.log - self.spread / math.sqrt(idle.calls))


class ConcurrencySearch:
    """Sets the limit of `slots` for one server.

    It starts from `first`, and falls below `least` only if the server refuses.
    """

    _all: WeakSet["ConcurrencySearch"] = WeakSet()

    def __init__(self, first: int, *, least: int, open_files: float) -> None:
        self.slots, self._least, self._open_files = Slots(first), least, open_files
        self._first = first
        self._load = self._sockets = 0
        self._recent: deque[tuple[int, float]] = deque(maxlen=_RECENT_CALLS)
        self._served: deque[int] = deque([0], maxlen=_RECENT_CALLS)
        """How many calls the server had at each of its latest replies."""
        self._idle: _Latency | None = None
        self._before_dip: _Latency | None = None
        self._slow_rounds = 0
        self._ceiling, self._recovery = math.inf, _FIRST_RECOVERY
        self._answers = self._queues = False
        self.bound = "the provider's latency"
        """What keeps the limit where it is."""
        self._new_round(first)
        self._all.add(self)

    @contextmanager
    def timing(self, timeout: float) -> Iterator[None]:
        """Around one try, from when it is sent until it is answered or has failed."""
        self._load += 1
        self._sockets = max(self._sockets, self._load)
        call = _Try(_now(), self._load, timeout)
        if len(self._pending) + len(self._answered) < self._size:
            self._pending.add(call)
        try:
            yield
        except BaseException as fault:
            if (seconds := _now() - call.sent) >= timeout:
                self._recent.append((0, seconds))
                self._least = 1
            if self._ended(call) and isinstance(fault, Transient) and self._too_many(fault):
                self._overloaded += 1
                if self._overloaded >= max(_FEWEST_OVERLOADED, self._size * _OVERLOADED_SHARE):
                    self._back_off()
            raise
        self._answers, seconds = True, _now() - call.sent
        self._recent.append((call.load, seconds))
        self._served.append(self._load)
        if self._ended(call):
            self._answered.append((call, seconds))
            if len(self._answered) >= max(1, self._size * 3 // 4):  # the slowest are not waited for
                self._adjust()

    def close(self) -> None:
        """Its sockets are closed, so other searches may count on them."""
        self._all.discard(self)

    def _ended(self, call: _Try) -> bool:
        """Whether the call is one of this round's."""
        self._load -= 1
        timed = call in self._pending
        self._pending.discard(call)
        return timed

    def _too_many(self, fault: Transient) -> bool:
        """A 429 with fewer calls than the server has just served at once is about their rate."""
        return fault.overloaded and not (
            fault.rate_limited and self._load < _FULL * max(self._served) - 1
        )

    def _begin(self, limit: float, calls: int = 0) -> None:
        self.slots.resize(max(1, int(limit)))
        self._new_round(max(calls, self.slots.limit))

    def _new_round(self, calls: int) -> None:
        self._size = calls
        self._pending: set[_Try] = set()
        self._answered: list[tuple[_Try, float]] = []
        self._overloaded = 0

    def _back_off(self) -> None:
        limit = self.slots.limit
        lower = max(limit // 2, min(self._load, limit * 9 // 10))
        # A server that answers nothing is down and not busy. Fewer calls would be slower to tell.
        self._ceiling = lower if self._answers else max(lower, min(limit, self._first))
        self._recovery, self._answers, self._before_dip = _FIRST_RECOVERY, False, None
        self.bound = "the provider's refusals"
        self._begin(self._ceiling)

    def _adjust(self) -> None:
        limit, latency, after_dip = self.slots.limit, self._latency(), bool(self._before_dip)
        if self._before_dip:
            self._idle, latency, self._before_dip = latency, self._before_dip, None
        elif self._idle is None or latency.log < self._idle.log or limit <= self._idle.load:
            self._idle = latency
        slowdown = max(1.0, latency.over(self._idle))
        wanted = latency.load * _SLOWDOWN / slowdown
        if not self._queues:  # a large step, which shrinks at the first sign of a queue
            wanted = max(wanted, latency.peak * _LARGEST_STEP / slowdown**4)
        if latency.peak < _FULL * limit and not after_dip:  # something else holds the calls back
            wanted = min(wanted, limit)
        if not self._overloaded:
            self._ceiling += self._ceiling * self._recovery
            self._recovery = min(1, 1.5 * self._recovery)
        self._queues = queues = slowdown > _SLOWDOWN / 2
        bounds = {
            "the provider's slots" if queues else "the provider's latency": max(USUAL, wanted),
            "the provider's refusals": self._ceiling,
            "--timeout": max(self._within_timeout(), min(limit, self._least)),
            "the limit on open files": self._room_for_sockets(),
            "the default --concurrency": MOST,
        }
        self.bound = min(bounds, key=bounds.__getitem__)
        self._slow_rounds += queues
        sudden = slowdown > 2 * _SLOWDOWN and limit > USUAL and not after_dip
        if sudden or self._slow_rounds >= _ROUNDS_BETWEEN_DIPS:
            # Longer prompts look just like a queue. One round with few calls tells them apart.
            self._slow_rounds, self._before_dip = 0, latency
            few = min(bounds[self.bound], latency.load) / (1.5 * _SLOWDOWN)
            self._begin(math.ceil(few), _CALLS_IN_A_DIP)
        else:
            self._begin(bounds[self.bound])

    def _latency(self) -> _Latency:
        now = _now()
        calls = [*self._answered, *((call, now - call.sent) for call in self._pending)]
        logs = [math.log(max(seconds, 1e-6)) for _, seconds in calls]
        mean = fmean(logs)
        spread = math.sqrt(fmean((log - mean) ** 2 for log in logs))
        loads = [call.load for call, _ in calls]
        return _Latency(mean, spread, len(self._answered), fmean(loads), max(loads))

    def _within_timeout(self) -> float:
        """So many calls would be answered in time even if the server can go no faster than now."""
        loads, seconds = zip(*self._recent, strict=True)
        per_second = sum(loads) / max(sum(seconds), 1e-6)
        sure = len(loads) / (len(loads) + 4)  # the first replies may have been short ones
        timeout = min(call.timeout for call, _ in self._answered)
        return float(per_second * sure * timeout * _SHARE_OF_TIMEOUT)

    def _room_for_sockets(self) -> float:
        """Half of what the process's other models have left, since their sockets stay open."""
        others = sum(search._sockets for search in list(self._all) if search is not self)
        return max(USUAL, (self._open_files - _OTHER_FILES - others) / 2)


def _now() -> float:
    return asyncio.get_running_loop().time()


def open_files(*, raise_to: int = 0) -> float:
    """The most that the process may have. The limit is raised as far as the system lets it be."""
    if sys.platform == "win32":
        return math.inf
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < raise_to and soft != hard:
        higher = raise_to if hard < 0 else min(raise_to, hard)
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (higher, hard))
            soft = higher
    return math.inf if soft < 0 else soft
