"""The cache and the schedulers that every run of one Judge shares."""

import asyncio
import copy
import hashlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from judge.backends.base import Backend, Connection, Spec
from judge.backends.registry import create_backend
from judge.cache.entry import DamagedEntry, Entry
from judge.cache.store import Store
from judge.calls.budget import OVER_BUDGET, BudgetSet, Cap, over_budget
from judge.calls.cluster import Cluster
from judge.calls.limiter import Limiter, LocalLimiter
from judge.calls.prices import PriceList
from judge.calls.scheduler import CallState, Scheduler
from judge.errors import CallFailed, counted
from judge.types import Pin, Reply, Request

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 1.0
_BUSY = 0.8
"""The share of its time that the event loop computes when it is what the calls wait for."""


@dataclass(slots=True)
class Fetched:
    """A call that was made. `entry` is what the cache holds: another writer may have won."""

    entry: Entry
    paid_for: Reply
    claimed: bool = False
    """Of the callers that waited for one call, only the first counts it as made."""


@dataclass(slots=True)
class _Flight:
    task: asyncio.Task[Fetched]
    state: CallState
    waiters: int = 0


def local_limiter(backend: Backend) -> Limiter:
    return LocalLimiter(backend.connection.rpm, backend.connection.tpm)


class Gateway:
    def __init__(
        self,
        store: Store,
        connection: Connection,
        *,
        offline: bool = False,
        budget: Cap | None = None,
        prices: PriceList | None = None,
        limiter_for: Callable[[Backend], Limiter] = local_limiter,
        cluster: Cluster | None = None,
    ) -> None:
        self.cluster = cluster
        self.budget = budget
        """The cap on all that goes through here."""
        self.prices = prices or PriceList()
        self._limiter_for = limiter_for
        self.store = store
        self.offline = offline
        self.connection = connection
        self._by_spec: dict[Spec, Scheduler] = {}
        self._by_pin: dict[tuple[str, str, str | None], Scheduler] = {}
        self._flights: dict[str, _Flight] = {}
        self._loaded: dict[Spec, Backend] = {}
        self._bound, self._looked = "", (time.monotonic(), time.thread_time())

    def with_store(self, store: Store) -> "Gateway":
        """The same models and limits in front of another store. It need not be closed."""
        other = copy.copy(self)
        other.store, other._flights = store, {}
        return other

    def adopt(self, models: dict[Spec, Backend]) -> None:
        """Take these models out of the dict when they are needed, and do not load them again."""
        self._loaded = models

    def release_local_models(self) -> dict[Spec, Backend]:
        """Give up the models that hold nothing of the event loop, so that `aclose` leaves them."""
        own = [] if self.cluster else [spec for spec in self._by_spec if spec.provider == "hf"]
        return self._loaded | {spec: self._by_spec.pop(spec).backend for spec in own}

    def backend(self, spec: Spec, connection: Connection | None = None) -> Backend:
        """The backend of a model. The first use may give it a connection of its own."""
        if spec not in self._by_spec:
            loaded = self._loaded.pop(spec, None)
            backend = loaded or create_backend(spec, connection or self.connection)
            if not (backend.local or connection or self.connection.provider):
                # With no hosted judge, the URL and the key are the first hosted model's.
                self.connection = replace(self.connection, provider=spec.provider)
            limiter = None if backend.local else self._limiter_for(backend)
            replicas = self.cluster.replicas(backend) if self.cluster and backend.local else None
            self._by_spec[spec] = Scheduler(backend, limiter, self.prices, replicas)
        return self._by_spec[spec].backend

    def connect(self, spec: Spec, base_url: str) -> None:
        """Reach a model at an address that a file gave. It is sent none of the user's keys."""
        own = replace(self.connection, base_url=base_url, api_key=None, headers={}, untrusted=True)
        self.backend(spec, own)

    def route(self, pin: Pin, spec: Spec) -> None:
        """Send the pin's requests to the spec's backend: a resolved pin may name it otherwise."""
        self.backend(spec)
        self._by_pin[pin.provider, pin.model, pin.revision] = self._by_spec[spec]

    def scheduler(self, request: Request) -> Scheduler | None:
        """`None` in a replay, where no model was ever named."""
        return self._by_pin.get((request.provider, request.model, request.revision))

    def routed(self, request: Request) -> Scheduler:
        """The scheduler of a request whose model has been pinned."""
        return self._by_pin[request.provider, request.model, request.revision]

    def rows_wanted(self) -> int:
        """Twice the widest model's slots, so that rows waiting to retry leave none of them idle."""
        return 2 * max([each.calls_wanted for each in self._by_spec.values()], default=0)

    def bound(self) -> str:
        """What has lately kept the work from going faster, in words. It may be empty."""
        now, (then, cpu_then) = time.monotonic(), self._looked
        if now - then >= _SECONDS_BETWEEN_LOOKS:
            cpu = time.thread_time()
            calls, why = max((each.bound() for each in self._by_spec.values()), default=(0, ""))
            busy = cpu - cpu_then > _BUSY * (now - then)
            self._bound = "this machine's CPU" if busy else why if calls else ""
            self._looked = now, cpu
        return self._bound

    async def look_up(self, key: str) -> Entry | None:
        try:
            return await self.store.fetch(key)
        except DamagedEntry as damage:
            log.warning("%s; it counts as missing", damage)
            return None

    async def fetch(self, request: Request, budgets: BudgetSet | None = None) -> Fetched:
        """Make the call and store it. Identical requests in flight are sent once."""
        while flight := self._flights.get(request.key):
            try:
                return await self._await(request, flight)
            except CallFailed as failure:
                # Another run's empty budgets is no reason to fail this one's row.
                if failure.cause != OVER_BUDGET or flight.state.budgets is budgets:
                    raise
                self._landed(request.key, flight.task)
        if budgets and budgets.empty and not self.routed(request).backend.local:
            raise over_budget()
        state = CallState(budgets, check=self.store.check_writable)
        flight = _Flight(asyncio.create_task(self._send_and_save(request, state)), state)
        flight.task.add_done_callback(lambda task: self._landed(request.key, task))
        self._flights[request.key] = flight
        return await self._await(request, flight)

    async def _await(self, request: Request, flight: _Flight) -> Fetched:
        flight.waiters += 1
        flight.state.abandoned = False
        try:
            return await asyncio.shield(flight.task)
        finally:
            flight.waiters -= 1
            if not flight.waiters and not flight.task.done():
                flight.state.abandoned = True
                if not flight.state.on_wire:
                    del self._flights[request.key]
                    flight.task.cancel()

    async def _send_and_save(self, request: Request, state: CallState) -> Fetched:
        async with self.store.lease(request.key) as theirs:
            if theirs:
                return Fetched(theirs, Reply(), claimed=True)
            return await self._pay(request, state)

    async def _pay(self, request: Request, state: CallState) -> Fetched:
        scheduler = self.routed(request)

        async def keep(reply: Reply) -> Fetched:
            state.on_wire = True  # answered, and not yet safe
            provenance = {
                "time": int(time.time()),
                "latency": round(state.latency, 3),
                "host": host_hash(scheduler.backend.host),
            }
            return Fetched(await self.store.save(Entry.of(request, reply, provenance)), reply)

        return await scheduler.send(request, state, keep)

    def _landed(self, key: str, task: asyncio.Task[Fetched]) -> None:
        if key in self._flights and self._flights[key].task is task:
            del self._flights[key]
        if not task.cancelled():
            task.exception()  # an abandoned call's error has nobody to go to

    async def aclose(self, grace: float) -> None:
        """Give the calls that are already paid for `grace` seconds to arrive, then close."""
        tasks = [flight.task for flight in self._flights.values()]
        try:
            if tasks and (late := (await asyncio.wait(tasks, timeout=min(1, grace)))[1]):
                log.warning("waiting for %s in flight", counted(len(late), "paid call"))
                await asyncio.wait(late, timeout=max(0, grace - 1))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for scheduler in self._by_spec.values():
                await scheduler.aclose()
            await asyncio.to_thread(self.store.close)
            if self.cluster:
                await asyncio.to_thread(self.cluster.close)


@cache
def host_hash(host: str | None) -> str | None:
    return host and hashlib.sha256(host.encode()).hexdigest()[:12]
