"""Fetches a run's cache misses through a provider's batch API, under the usual keys."""

import asyncio
import json
import logging
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from judge.backends.base import Transient, UnknownRefusal
from judge.backends.batches import BatchApi, BatchStatus
from judge.cache.entry import Entry
from judge.calls.batch_ledger import Ledger, Order
from judge.calls.budget import over_budget
from judge.calls.caller import Caller
from judge.calls.gateway import host_hash
from judge.calls.refusals import REJECTED
from judge.calls.scheduler import Scheduler
from judge.errors import CallFailed, JudgeError, ProviderError, RequestRejected, counted
from judge.files import SpillStore
from judge.jsontext import Json
from judge.types import Request

log = logging.getLogger(__name__)

MOST_TRIES = 3
FIRST_POLL = 1.0
LONGEST_POLL = 60.0
LOOKS_FOR_A_LOST_ORDER = 4
"""A batch whose answer was lost may take a moment to show in the provider's list."""

_ORDERING = "batch-orders"
_SECONDS_TO_BE_LISTED = 60


@dataclass
class _OpenBatch:
    """An order that this run waits for. Another process may collect and close it meanwhile."""

    order: Order
    unanswered: SpillStore = field(default_factory=SpillStore)
    held: float = 0.0
    """Of the budget. A batch that another run ordered holds none."""
    spent: float = 0.0
    is_own: bool = False
    done: int = 0


class BatchRunner:
    """One model's batches in one run. Each round takes the misses, then `fetch` gets them."""

    def __init__(
        self, scheduler: Scheduler, api: BatchApi, caller: Caller, *, only_collects: bool = False
    ) -> None:
        """With `only_collects` it orders nothing, and what no batch answers stays a miss."""
        self._only_collects = only_collects
        self._scheduler, self._api, self._caller = scheduler, api, caller
        self._store = caller.gateway.store
        self._ledger = Ledger(self._store.batches())
        self._model = scheduler.backend.spec.model
        self._host = host_hash(scheduler.backend.host)
        self._misses = SpillStore()
        self._tries: Counter[str] = Counter()
        self._ranks: dict[str, int] = {}
        self._open: dict[str, _OpenBatch] = {}
        self._collected: set[str | None] = set()
        self._queue_room: int | None = None

    def __len__(self) -> int:
        return len(self._misses)

    def take(self, request: Request, rank: int = 0) -> None:
        """Under a cap, the misses of the lowest `rank` are ordered first."""
        if rank:
            self._ranks[request.key] = rank
        if request.key not in self._misses:
            # Not `canonical`, which sorts a schema's fields: a judge writes them in their order.
            images = [image.to_json() | {"base64": image.base64} for image in request.images]
            whole = request.to_json() | {"images": images}
            self._misses.put(request.key, json.dumps(whole).encode() + b"\n")

    def close(self) -> None:
        self._misses.close()

    async def fetch(self) -> None:
        """Afterwards each miss is cached, lost for good, or left for another round."""
        try:
            # While this is held, a call is either in the ledger, or cached, or not yet bought.
            async with self._store.lease(_ORDERING):
                await self._join_earlier_orders()
                await self._drop_cached()
                # Earlier orders count against the cap, and what they leave is known when they end.
                if not (self._only_collects or (self._open and self._caller.budgets)):
                    await self._order_misses()
            if not (self._open or self._only_collects):
                for request in self._unordered():
                    self._caller.record.add_failure(request, over_budget())
            await self._await_all()
        finally:
            self._misses.close()
            self._misses = SpillStore()
            for batch in list(self._open.values()):  # it will be billed, whoever collects it
                await self._settle(batch, max(batch.held, batch.spent))

    def _unordered(self) -> Iterator[Request]:
        keys = sorted(self._misses, key=lambda key: self._ranks.get(key, 0))
        return (_spilled(self._misses, key) for key in keys)

    async def _join_earlier_orders(self) -> None:
        """Those of an interrupted run, or of another process, that hold any of the misses."""
        for order in self._ledger.orders():
            if (order.model, order.host) != (self._model, self._host):
                continue
            keys = [r.key for r in self._ledger.requests(order) if r.key in self._misses]
            if keys and order.id is None:
                order.id = await self._look_for(order)
                (self._ledger.update if order.id else self._ledger.close)(order)
            if keys and order.id:
                log.info("collecting batch %s, which an earlier run ordered", order.id)
                batch = self._open[order.tag] = _OpenBatch(order)
                for request in self._ledger.requests(order):
                    batch.unanswered.put(request.key, request.canonical + b"\n")
                for key in keys:
                    self._misses.remove(key)

    async def _drop_cached(self) -> None:
        """Another process may have collected some since they were missed."""

        def cached() -> list[str]:
            return [key for key in self._misses if self._store.has(key)]

        for key in await asyncio.to_thread(cached):
            self._misses.remove(key)

    async def _look_for(self, order: Order) -> str | None:
        """The id of an order whose answer was lost. `None` means that it was not taken."""
        for look in range(1, LOOKS_FOR_A_LOST_ORDER + 1):
            try:
                found = await self._scheduler.persist(
                    self._api.find, order.tag, order.time, order.size
                )
            except (RequestRejected, CallFailed) as refusal:
                raise ProviderError(
                    f"a batch may have been ordered, and cannot be looked up: {refusal}. The same "
                    f"command looks again; removing {self._ledger.path_of(order)} gives it up"
                ) from None
            taken = self._collected | {other.id for other in self._ledger.orders()}
            if batch_id := next((each for each in found if each not in taken), None):
                return batch_id
            if look == LOOKS_FOR_A_LOST_ORDER or time.time() > order.time + _SECONDS_TO_BE_LISTED:
                break
            await asyncio.sleep(FIRST_POLL * look)
        return None

    async def _order_misses(self) -> None:
        while self._misses and not (self._open and self._queue_room):
            self._store.check_writable()
            if not await self._order_next():
                break

    async def _order_next(self) -> bool:
        """Order as many of the misses as fit one batch and the budget."""
        order = Order(model=self._model, host=self._host, size=0)
        batch = _OpenBatch(order, is_own=True)
        with tempfile.TemporaryFile() as lines:
            try:
                await self._fill(lines, batch)
                if not (keys := list(batch.unanswered)):
                    return False
                upload = await self._scheduler.persist(self._api.upload, lines)
                order.size, order.time = len(keys), time.time()
                self._ledger.open(order, filter(None, map(batch.unanswered.get, keys)))
                self._open[order.tag] = batch
            finally:
                if order.tag not in self._open:
                    await self._settle(batch, 0.0)
            await self._create(batch, lines, upload)
        for key in keys:
            self._misses.remove(key)
        log.info(
            "ordered batch %s of %s. If this is interrupted, the same command collects it",
            order.id,
            counted(order.size, "call"),
        )
        return True

    async def _fill(self, lines: IO[bytes], batch: _OpenBatch) -> None:
        budgets, backend = self._caller.budgets, self._scheduler.backend
        for request in self._unordered():
            line = self._api.line(request)
            full = len(batch.unanswered) >= (self._queue_room or self._api.most_requests)
            if batch.unanswered and (full or lines.tell() + len(line) > self._api.most_bytes):
                break
            if budgets:
                prices = self._caller.gateway.prices
                price = await prices.require(backend, request.params, batch=True)
                if (most := self._scheduler.holds.most(request, price)) > budgets.limit:
                    continue
                if not await budgets.reserve(most, wait=False):
                    break
                batch.held += most
            lines.write(line)
            batch.unanswered.put(request.key, request.canonical + b"\n")

    async def _create(self, batch: _OpenBatch, lines: IO[bytes], upload: str) -> None:
        """The order stays in the ledger unless the provider is known not to have it."""
        order, in_doubt = batch.order, False

        async def create() -> str:
            nonlocal in_doubt
            if in_doubt and (found := await self._look_for(order)):
                return found
            try:
                return await self._api.create(lines, upload, order.tag)
            except Transient as fault:
                in_doubt |= not (fault.rate_limited or fault.unreachable)
                raise
            except (ProviderError, CallFailed) as refusal:
                if not (in_doubt or refusal.billed or _may_have_passed(refusal)):
                    self._ledger.close(order)
                    await self._settle(batch, 0.0)
                if isinstance(refusal, RequestRejected | CallFailed):
                    raise RequestRejected(f"the batch was not taken: {refusal}") from None
                raise

        order.id = await self._scheduler.persist(create)
        self._ledger.update(order)

    async def _await_all(self) -> None:
        pause = FIRST_POLL
        while self._open:
            for batch in list(self._open.values()):
                order, status = batch.order, await self._status(batch.order)
                if status.ended:
                    await self._collect(batch, status)
                elif batch.done != status.done:
                    batch.done = status.done
                    log.info("batch %s: %d of %d done", order.id, status.done, order.size)
            if self._open:
                await asyncio.sleep(pause)
                pause = min(LONGEST_POLL, pause * 1.5)

    async def _status(self, order: Order) -> BatchStatus:
        try:
            return await self._scheduler.persist(self._api.status, str(order.id))
        except RequestRejected as refusal:
            raise self._unreadable(order, refusal) from None

    def _unreadable(self, order: Order, refusal: RequestRejected) -> RequestRejected:
        return RequestRejected(
            f"cannot read batch {order.id}: {refusal}. Use the key that ordered it, or remove "
            f"{self._ledger.path_of(order)} to give it up and pay again"
        )

    async def _collect(self, batch: _OpenBatch, status: BatchStatus) -> None:
        order, unanswered = batch.order, batch.unanswered
        keys, rejections, strangers = list(unanswered), list[JudgeError](), 0
        refused: dict[str, UnknownRefusal] = {}

        def pop(key: str) -> Request:
            request = _spilled(unanswered, key)
            unanswered.remove(key)
            return request

        async def download() -> None:
            nonlocal strangers
            async for key, outcome in self._api.results(status):
                if key not in unanswered:
                    strangers += 1
                elif error := await self._keep(pop(key), outcome, batch):
                    if isinstance(error, UnknownRefusal):
                        refused[key] = error
                    else:
                        rejections[:] = [error]

        try:
            await self._scheduler.persist(download)
        except RequestRejected as refusal:
            raise self._unreadable(order, refusal) from None
        self._collected.add(order.id)
        if keys and strangers and len(unanswered) == len(keys):
            # It was taken for ours by its time and size, so ours is still to be found.
            async with self._store.lease(_ORDERING):
                order.id = await self._look_for(order)
                if order.id:
                    self._ledger.update(order)
                    return
        why = f"its batch {'was cancelled' if status.cancelled else 'expired'} before it ran"
        for key in () if status.refusal else unanswered:
            self._try_again(pop(key), why, at_all=not status.cancelled)
        # What waits in this machine's outbox is not yet safe from being ordered by another.
        if not any(map(self._store.is_unsent, keys)):
            self._ledger.close(order)
        await self._settle(batch, batch.spent)
        if status.queue_full and order.size > 1:
            self._queue_room = order.size // 2
            log.info("the provider's queue is full, so smaller batches go one at a time")
        elif status.refusal:
            raise RequestRejected(f"the provider refused batch {order.id} ({status.refusal})")
        if rejections:
            raise rejections[0]
        self._fail_refused_rows(refused)
        self._store.check_writable()

    def _fail_refused_rows(self, refused: dict[str, UnknownRefusal]) -> None:
        """If no call of the run has been answered, it is the settings that are refused."""
        usage, record = self._caller.usage, self._caller.record
        if refused and not (usage.calls_made or record.keys):
            raise next(iter(refused.values()))
        for key, refusal in refused.items():
            record.failed.setdefault(key, CallFailed(REJECTED, str(refusal)))

    async def _keep(
        self, request: Request, outcome: Json | JudgeError, batch: _OpenBatch
    ) -> JudgeError | None:
        """Store one result. An error that would stop a run is returned, for when all are stored."""
        caller, holds = self._caller, self._scheduler.holds
        price = await caller.gateway.prices.find(
            self._scheduler.backend, request.params, batch=True
        )
        try:
            if isinstance(outcome, JudgeError):
                raise outcome
            reply = self._api.read(outcome, request)
        except JudgeError as error:
            if error.billed:
                batch.spent += holds.most(request, price) if price else 0.0
                await caller.note_lost(request)
            if isinstance(error, Transient):
                self._try_again(request, str(error))
            elif isinstance(error, CallFailed):
                caller.record.add_failure(request, error)
            else:
                return error
            return None
        entry = Entry.of(request, reply, {"time": int(time.time()), "host": self._host})
        is_first = await self._store.save(entry) is entry
        if is_first:  # of the processes that collect one batch, one counts each call
            await caller.count(request, reply, batch=True)
            caller.record.add_prefetched(request)
        if price and (is_first or batch.is_own):
            batch.spent += holds.charge(request, reply, price)
        return None

    def _try_again(self, request: Request, why: str, *, at_all: bool = True) -> None:
        if self._only_collects:
            return
        self._tries[request.key] += 1
        if not at_all or self._tries[request.key] >= MOST_TRIES:
            self._caller.record.add_failure(request, CallFailed("transport", why))

    async def _settle(self, batch: _OpenBatch, spent: float) -> None:
        self._open.pop(batch.order.tag, None)
        batch.unanswered.close()
        if self._caller.budgets:
            await self._caller.budgets.settle(batch.held, spent)


def _may_have_passed(refusal: JudgeError) -> bool:
    """A server's own error says nothing of the order, even if it asks for no retry."""
    return isinstance(refusal, CallFailed) and refusal.cause == "transport"


def _spilled(spill: SpillStore, key: str) -> Request:
    return Request.from_json(json.loads(spill.get(key) or b""))
