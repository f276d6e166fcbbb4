"""One run's calls: each goes through the gateway, and is counted and recorded here."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from judge.cache.entry import Entry
from judge.calls.budget import OVER_BUDGET, BudgetSet, Cap, over_budget
from judge.calls.gateway import Gateway
from judge.calls.lost_calls import note_lost
from judge.calls.model_checks import ModelChecks
from judge.calls.record import CallRecord
from judge.errors import CallFailed, RequestRejected
from judge.images import ImageStore
from judge.jsontext import Json, rounded
from judge.types import Failure, Reply, Request, Usage

FailureT = TypeVar("FailureT", Failure, CallFailed)

NOT_CACHED = "not_cached"
NO_IMAGES = "text_only"
NOT_TRIED = (NOT_CACHED, OVER_BUDGET)
"""Failures that say nothing of their row, so no `--allow-failed` covers them."""
_MISSES_KEPT = 3


class Caller:
    defers = False
    """A miss may be made later, so it is no final answer."""

    def __init__(
        self,
        gateway: Gateway,
        *,
        retry_failed: bool = False,
        budget: Cap | None = None,
        record: CallRecord | None = None,
        checks: ModelChecks | None = None,
    ) -> None:
        """`budget` is a cap beside the gateway's. A replay gives the stored run's `record`."""
        self.gateway = gateway
        self.retry_failed = retry_failed
        """Unreadable verdicts may be paid for again."""
        caps = (budget, gateway.budget)
        self.budgets = BudgetSet(caps) if any(cap is not None for cap in caps) else None
        self.record = record or CallRecord()
        self.checks = checks or ModelChecks()
        self.images = ImageStore()
        """Those of the run's samples."""
        self.usage = Usage()
        self.prices: Json = {}
        """The rates behind `usage.cost_usd`, by model."""
        self.collect: Callable[[Request], Awaitable[bool]] | None = None
        """Tried before a miss is paid for. It says whether the call may now be cached."""

    def sibling(self, budget: Cap | None = None) -> "Caller":
        """A caller with its own calls and budget, which shares this one's checks and warnings."""
        return Caller(self.gateway, budget=budget, checks=self.checks)

    async def call(self, request: Request) -> Reply:
        """The cached reply, or else a new one. Raises CallFailed if there is neither."""
        if not request.images and self.images.shown_in(request.texts):
            raise CallFailed(NO_IMAGES, "the row has an image, and this scorer reads only text")
        return await self._stored(request) or await self._on_miss(request)

    async def cached(self, request: Request) -> Reply | None:
        """The reply if it costs nothing. A call that this run lost fails again."""
        if request.key in self.record.prefetched_retries:
            return None
        return await self._stored(request)

    def warn(self, message: str) -> None:
        self.checks.warn(message)

    async def count(self, request: Request, reply: Reply, *, batch: bool = False) -> float | None:
        """Add a call that was made to the usage, and give its cost."""
        self.usage.calls_made += 1
        self.usage.input_tokens += reply.usage.get("input_tokens", 0)
        self.usage.output_tokens += reply.usage.get("output_tokens", 0)
        scheduler = self.gateway.routed(request)
        self.usage.cached_tokens += reply.usage.get("cached_tokens", 0)
        price = await self.gateway.prices.for_reply(scheduler.backend, request, reply, batch=batch)
        if price and (saved := price.saved_by_cache(reply.usage)):
            self.usage.prompt_cache_saved_usd = rounded(self.usage.prompt_cache_saved_usd + saved)
        cost = price.of_reply(request, reply) if price else reply.cost_usd
        total = self.usage.cost_usd
        self.usage.cost_usd = None if cost is None or total is None else rounded(total + cost)
        if price and not scheduler.backend.local and request.model not in self.prices:
            self.prices[request.model] = price.to_json()
        return cost

    async def note_lost(self, request: Request) -> None:
        """The call was billed and gave no reply. Reruns under a cap will try others first."""
        if self.budgets:
            await asyncio.to_thread(note_lost, self.gateway.store, request.key)

    async def _stored(self, request: Request) -> Reply | None:
        self.record.raise_if_failed(request)
        entry = await self.gateway.look_up(request.key)
        if entry is None:
            return None
        self._count_hit(request)
        if scheduler := self.gateway.scheduler(request):
            scheduler.refusals.note_cached(request)
        self.checks.check_host(request, entry.provenance.get("host"), self.gateway)
        return self._use(request, entry, cached=True)

    def _count_hit(self, request: Request) -> None:
        if request.key in self.record.prefetched:
            self.record.prefetched.remove(request.key)
        else:
            self.usage.calls_cached += 1

    async def _on_miss(self, request: Request) -> Reply:
        if self.gateway.offline:
            if self.record.budget_reached:
                raise over_budget()
            if request.attempt == 0 and len(self.record.misses) < _MISSES_KEPT:
                self.record.misses.append(request)
            raise CallFailed(NOT_CACHED, "the call is not in the cache, and the run is offline")
        if request.images and not self.gateway.routed(request).backend.reads_images:
            raise RequestRejected(f"{request.provider}: models cannot be shown images")
        if self.collect and await self.collect(request) and (reply := await self._stored(request)):
            return reply
        try:
            fetched = await self.gateway.fetch(request, self.budgets)
        except CallFailed as failure:
            self.record.add_failure(request, failure)
            if failure.billed:
                await self.note_lost(request)
            raise
        if fetched.claimed:
            self.usage.calls_cached += 1
        else:
            fetched.claimed = True
            await self.count(request, fetched.paid_for)
        return self._use(request, fetched.entry, cached=False)

    def _use(self, request: Request, entry: Entry, *, cached: bool) -> Reply:
        self.record.keys.add(entry.key)
        reply = entry.reply
        if reply.served_model:
            self.checks.check_version(request, reply, cached)
        return reply


class DeferringCaller(Caller):
    """Goes through a run ahead of its scoring, for a dry run or to gather a batch.

    Each miss is offered to `defer`. One that it takes fails as not cached, and any other is made
    by the run's own caller. The hits are counted apart from the run's.
    """

    defers = True

    def __init__(self, run: Caller, defer: Callable[[Request], bool]) -> None:
        super().__init__(
            run.gateway, retry_failed=run.retry_failed, record=run.record, checks=run.checks
        )
        self.images = run.images
        self._run = run
        self._defer = defer

    def _count_hit(self, request: Request) -> None:
        self.usage.calls_cached += 1

    async def _on_miss(self, request: Request) -> Reply:
        if self._defer(request):
            raise CallFailed(NOT_CACHED, "the call is not in the cache")
        reply = await self._run._on_miss(request)
        self.record.add_prefetched(request)
        return reply


def first_failure(failures: Sequence[FailureT]) -> FailureT:
    """The one to report for a row. A call that was not tried goes first, so that none hides it."""
    return next((failure for failure in failures if failure.cause in NOT_TRIED), failures[0])
