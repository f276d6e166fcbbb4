"""Groups many small concurrent requests into a few round trips."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class MicroBatcher(Generic[T, R]):
    """Items that arrive while the `lanes` are busy go together in the next trip."""

    def __init__(
        self, trip: Callable[[list[T]], Awaitable[Sequence[R]]], *, most: int, lanes: int = 1
    ) -> None:
        self._trip = trip
        self._most = most
        self._lanes = lanes
        self._waiting: deque[tuple[T, asyncio.Future[R]]] = deque()
        self._running: set[asyncio.Task[None]] = set()

    async def __call__(self, item: T) -> R:
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if len(self._running) < self._lanes:
            self._running.add(asyncio.create_task(self._run()))
        return await future

    async def _run(self) -> None:
        try:
            while self._waiting:
                share = min(self._most, -(-len(self._waiting) // self._lanes))
                taken = [self._waiting.popleft() for _ in range(share)]
                if taken := [pair for pair in taken if not pair[1].done()]:
                    await self._carry(taken)
        finally:
            self._running.discard(asyncio.current_task())

    async def _carry(self, taken: list[tuple[T, asyncio.Future[R]]]) -> None:
        try:
            answers = await self._trip([item for item, _ in taken])
        except Exception as error:
            for _, future in taken:
                if not future.done():
                    future.set_exception(error)
            return
        for (_, future), answer in zip(taken, answers, strict=True):
            if not future.done():
                future.set_result(answer)
