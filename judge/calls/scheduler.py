"""Sends calls within the limits, and retries them. No other layer retries."""

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from judge.backends.base import NO_QUOTAS, Backend, Transient, billed
from judge.calls.budget import BudgetSet, over_budget
from judge.calls.cluster import Sender
from judge.calls.concurrency import USUAL, ConcurrencySearch, Slots, open_files
from judge.calls.holds import Holds
from judge.calls.limiter import CLIENT, Limiter
from judge.calls.prices import Price, PriceList
from judge.calls.prompt_cache import PromptCache
from judge.calls.refusals import Refusals
from judge.calls.waiting import WaitNotices
from judge.errors import CallFailed, ProviderError, RunStopped, UsageError
from judge.types import Reply, Request

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_FAULTS = 9
MAX_FAULTS_BEFORE_FIRST_CONTACT = 3
MAX_RATE_LIMITS = 40
SLOW_FAULT = 120.0
"""A try that fails after so many seconds was probably billed, so it counts as three."""
MAX_LOST_CALLS_IN_A_ROW = 25
FIRST_BACKOFF = 0.25
LONGEST_BACKOFF = 5.0
LONGEST_RETRY_AFTER = 600.0


@dataclass(slots=True)
class CallState:
    """One call on its way through the scheduler."""

    budgets: BudgetSet | None = None
    check: Callable[[], None] | None = None
    """Raises, just before a try is sent, if it should not be."""
    on_wire: bool = False
    """Sent and not yet stored: it will be billed, so it is worth waiting for."""
    abandoned: bool = False
    """Nobody waits for it any more, so it is not sent again."""
    charged: bool = False
    """A try that gave no reply may have been billed."""
    latency: float = 0.0
    faults: int = 0
    rate_limits: int = 0


@dataclass(slots=True)
class _Hold:
    price: Price | None = None
    held: float = 0.0
    spent: float = 0.0


class Scheduler:
    """Feeds one backend."""

    def __init__(
        self,
        backend: Backend,
        limiter: Limiter | None,
        prices: PriceList,
        sender: Sender | None = None,
    ) -> None:
        self.backend = backend
        self.sender = sender or backend
        self.holds = Holds(backend)
        self.refusals = Refusals()
        self._limiter = limiter
        self._notices = WaitNotices(backend.host or str(backend.spec))
        least = backend.cache_minimum
        self._prompt_cache = PromptCache(least) if least else None
        self._prices = prices
        self._search = _search_for(backend) if backend.concurrency_grows else None
        self._slots = self._search.slots if self._search else Slots(self.sender.concurrency)
        self._waiting_for_money = 0
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._contacted = False
        self._lost_in_a_row = 0
        self._stop: Exception | None = None

    @property
    def calls_wanted(self) -> int:
        """How many calls at once would keep it busy. A search that is idle asks for none."""
        if self._search:
            return self._slots.limit if self._slots.taken else 0
        connection = self.backend.connection
        return 0 if connection.concurrency_grows else connection.concurrency

    def bound(self) -> tuple[int, str]:
        """The calls that it has, and what keeps them from being answered sooner."""
        slots = self._slots
        if self.backend.local:
            why = "the speed of " + (
                "the cluster" if self.sender is not self.backend else "this machine"
            )
        elif self._waiting_for_money:
            why = "the cost cap"
        elif self._limiter and self._limiter.is_pacing():
            why = "the rate limit"
        elif slots.taken - self._notices.sent > max(USUAL, slots.taken / 2):
            why = "this machine's CPU or the cache"  # most calls wait to be sent, or to be stored
        else:
            why = "the provider's latency"
            if slots.wanted:
                why = self._search.bound if self._search else "--concurrency"
            why += f" ({self._notices.sent:,} in flight)"
        return slots.taken, why

    async def aclose(self) -> None:
        await self.sender.aclose()
        if self._search:
            self._search.close()

    async def send(
        self, request: Request, state: CallState, keep: Callable[[Reply], Awaitable[T]]
    ) -> T:
        """Raises CallFailed when this call is lost, and RunStopped when every call would be.

        The call has its slot until `keep` has stored the reply, so that a kill loses no more
        replies than there are slots.
        """
        try:
            with (
                nullcontext() if self.backend.local else self._notices.call(),
                self._prompt_cache.expecting(request) if self._prompt_cache else nullcontext(),
            ):
                tries = self._retry(state, self._send_once, request, state, keep, self._stop)
                kept: T = await self.refusals.sorted_out(request, tries)
        except Transient as fault:
            raise self._given_up(fault) from None
        self._lost_in_a_row = 0
        return kept

    async def persist(self, operation: Callable[..., Awaitable[T]], *arguments: object) -> T:
        """Retry something that is not a model call, such as asking after a batch."""
        state = CallState()

        async def once() -> T:
            try:
                result = await operation(*arguments)
            except Transient as fault:
                self._note(fault, state)
                raise
            self._contacted = True
            return result

        try:
            return await self._retry(state, once)
        except Transient as fault:
            raise ProviderError(f"{self.backend.host} keeps failing: {fault}") from None

    async def _retry(
        self, state: CallState, once: Callable[..., Awaitable[T]], *given: object
    ) -> T:
        try:
            return await once(*given)  # most calls need no second try, and tenacity is not cheap
        except Transient as fault:
            first = [fault]

        async def attempt() -> T:
            if first:
                raise first.pop()
            return await once(*given)

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Transient),
            stop=lambda _: self._should_give_up(state),
            wait=_wait,
            reraise=True,
        )
        result: T = await retrying(attempt)
        return result

    async def _send_once(
        self,
        request: Request,
        state: CallState,
        keep: Callable[[Reply], Awaitable[T]],
        earlier_stop: Exception | None,
    ) -> T:
        try:
            async with AsyncExitStack() as taken:
                async with self._turn_of_client(request):
                    await taken.enter_async_context(self._slots)
                    self._check_stop(earlier_stop)
                    await self.backend.connect()
                    if self._prompt_cache:
                        request = await taken.enter_async_context(
                            self._prompt_cache.marked(request)
                        )
                    hold = await self._hold(request, state, taken)
                    weight = self.backend.weight(request)
                    permit = self._limiter and await self._limiter.acquire(weight)
                self._check_stop(earlier_stop)
                if state.check:
                    state.check()
                return await keep(await self._send_now(request, state, hold, permit))
        except Transient as fault:
            self._note(fault, state)
            raise
        except (RunStopped, UsageError) as stop:
            if not (self.backend.connection.shared or self.refusals.in_doubt(request, stop)):
                self._stop = stop
            raise

    @asynccontextmanager
    async def _turn_of_client(self, request: Request) -> AsyncIterator[None]:
        """Each of a service's clients has one call in the queues, so they are served in turn."""
        if (client := CLIENT.get()) is None:
            yield
            return
        async with self._turns[client]:
            if self._limiter:
                await self._limiter.wait_for_share(self.backend.weight(request))
            yield

    async def _hold(self, request: Request, state: CallState, taken: AsyncExitStack) -> _Hold:
        """Each try holds the most that it could cost, and gives back what it did not use."""
        if not (budgets := state.budgets):
            return _Hold()
        price = await self._prices.require(self.backend, request.params)
        hold = _Hold(price, self.holds.most(request, price))
        self._waiting_for_money += 1
        try:
            if hold.held and not await budgets.reserve(hold.held):
                raise billed(over_budget()) if state.charged else over_budget()
        finally:
            self._waiting_for_money -= 1
        taken.push_async_callback(lambda: budgets.settle(hold.held, hold.spent))
        return hold

    async def _send_now(
        self, request: Request, state: CallState, hold: _Hold, permit: object
    ) -> Reply:
        backend, limiter = self.backend, self._limiter
        # A local call costs nothing and may wait long for its batch, so it can be cancelled.
        state.on_wire, started, pause, refused = not backend.local, time.monotonic(), None, False
        self._notices.sent += 1
        try:
            with (
                self._search.timing(backend.time_limit(request)) if self._search else nullcontext()
            ):
                reply = await self.sender.send(request)
        except BaseException as fault:
            state.on_wire = False
            if getattr(fault, "billed", True):
                hold.spent, state.charged = hold.held, True
            else:
                refused = not isinstance(fault, Transient)
            if isinstance(fault, Transient) and fault.rate_limited:
                # The limit is shared, so one refusal slows every worker.
                pause = fault.retry_after or _backoff(state.rate_limits + 1)
            raise
        finally:
            self._notices.sent -= 1
            state.latency = time.monotonic() - started
            quotas, backend.quotas = backend.quotas, NO_QUOTAS
            if limiter and refused:
                limiter.give_back(permit)
            if limiter and (pause or 0) <= LONGEST_RETRY_AFTER:
                await limiter.report(permit, quotas, pause=pause)
        self._contacted = True
        if hold.price:
            hold.spent = self.holds.charge(request, reply, hold.price)
            if reply.service_tier and (
                price := await self._prices.for_reply(backend, request, reply)
            ):
                hold.spent = self.holds.charge(request, reply, price)
        return reply

    def _check_stop(self, earlier_stop: Exception | None) -> None:
        # A stop ends the calls that were waiting at the time, and not those of later runs.
        if self._stop is not earlier_stop and self._stop:
            raise self._stop

    def _note(self, fault: Transient, state: CallState) -> None:
        log.debug("will retry: %s", fault)
        self._contacted |= not fault.unreachable
        if (fault.retry_after or 0) > LONGEST_RETRY_AFTER:
            self._stop = ProviderError(
                f"the provider asks for a wait of {fault.retry_after:.0f} s ({fault})"
            )
            raise self._stop
        self._notices.note(fault)
        if fault.rate_limited:
            state.rate_limits += 1
        else:
            state.faults += 3 if state.latency >= SLOW_FAULT else 1

    def _should_give_up(self, state: CallState) -> bool:
        allowed = MAX_FAULTS if self._contacted else MAX_FAULTS_BEFORE_FIRST_CONTACT
        return state.abandoned or state.faults >= allowed or state.rate_limits >= MAX_RATE_LIMITS

    def _given_up(self, fault: Transient) -> Exception:
        self._lost_in_a_row += 1
        if not self._contacted:
            self._stop = ProviderError(f"cannot reach {self.backend.host}: {fault}")
        elif self._lost_in_a_row >= MAX_LOST_CALLS_IN_A_ROW:
            self._lost_in_a_row = 0
            self._stop = ProviderError(f"every call to {self.backend.host} is failing: {fault}")
        else:
            lost = CallFailed("transport", str(fault))
            lost.billed = fault.billed
            return lost
        return self._stop


def _search_for(backend: Backend) -> ConcurrencySearch:
    # A server without TLS is the user's own, and may work on one slow call at a time.
    own = (backend.base_url or "").lower().startswith("http://")
    files = open_files() / (2 if backend.connection.shared else 1)  # a service's clients have half
    return ConcurrencySearch(2 if own else USUAL, least=1 if own else USUAL, open_files=files)


def _wait(retry: RetryCallState) -> float:
    fault = retry.outcome.exception() if retry.outcome else None
    if isinstance(fault, Transient) and fault.retry_after:
        return fault.retry_after + random.uniform(0, FIRST_BACKOFF / 2)
    return _backoff(retry.attempt_number) * random.uniform(0.5, 1)


def _backoff(attempt: int) -> float:
    return min(LONGEST_BACKOFF, FIRST_BACKOFF * 2.0 ** (attempt - 1))
