"""A call that waits in a batch is already paid for, so an ordinary run collects it from there."""

import asyncio
from contextlib import closing, suppress

from judge.calls.batch_ledger import Ledger, Order
from judge.calls.batch_runner import BatchRunner
from judge.calls.caller import Caller
from judge.calls.gateway import host_hash
from judge.errors import CacheError, RequestRejected, counted
from judge.types import Request


class OpenBatches:
    """Those that were open at the caller's first miss. It orders none."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._orders: dict[str, Order] | None = None
        """By the key of each call."""
        self._dealt_with: set[str] = set()
        self._turn = asyncio.Lock()

    async def collect(self, request: Request) -> bool:
        """Wait for the batch that holds the call, and say whether there was one."""
        if self._orders is None:
            async with self._turn:
                if self._orders is None:
                    self._orders = await asyncio.to_thread(self._read)
        if not (order := self._orders.get(request.key)):
            return False
        async with self._turn:
            if order.tag not in self._dealt_with:
                await self._wait_for(order, request)
                self._dealt_with.add(order.tag)
        return True

    async def _wait_for(self, order: Order, request: Request) -> None:
        caller, calls = self._caller, counted(order.size, "call")
        scheduler = caller.gateway.routed(request)
        api = scheduler.backend.batches()
        if not api or order.host != host_hash(scheduler.backend.host):
            caller.warn(f"a batch of {calls} waits at another address, so they are paid for again")
            return
        caller.warn(
            f"this run waits for an open batch of {calls}, so as not to pay for them again. To "
            f"have them made at once, cancel the batch at the provider"
        )
        with closing(BatchRunner(scheduler, api, caller, only_collects=True)) as runner:
            runner.take(request)
            try:
                await runner.fetch()
            except RequestRejected as refusal:  # such as a batch of another account
                caller.warn(f"its calls are made one by one: {refusal}")

    def _read(self) -> dict[str, Order]:
        store, orders = self._caller.gateway.store, dict[str, Order]()
        with suppress(CacheError):  # the run finds for itself whether it can do without the store
            ledger = Ledger(store.batches())
            for order in ledger.orders():
                keys = [request.key for request in ledger.requests(order)]
                orders |= dict.fromkeys(keys, order)
                if all(map(store.read, keys)):  # nothing would ever collect it
                    ledger.close(order)
        return orders


def collecting(caller: Caller) -> Caller:
    """The same caller, which from now on takes what open batches hold before it pays."""
    caller.collect = OpenBatches(caller).collect
    return caller
