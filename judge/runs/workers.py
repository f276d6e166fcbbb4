"""Works through rows, with as many at once as keep the models' slots full."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

_ROWS_BETWEEN_YIELDS = 32


async def for_each(
    rows: Iterable[T],
    do: Callable[[int, T], Awaitable[None]],
    least: int,
    wanted: Callable[[], int],
) -> None:
    """Rows are started in order: `least` at once, or `wanted()` while that is more.

    The first error cancels the rest, and is raised bare.
    """
    queue, exhausted, working = enumerate(rows), False, 0
    tasks: set[asyncio.Task[None]] = set()
    over: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()

    async def work() -> None:
        nonlocal exhausted, working
        for index, row in queue:
            # One at a time, so that the first new calls leave before the last rows are rendered.
            if working < wanted() and not exhausted:
                start()
            await do(index, row)
            if working > least and working > wanted():
                break
            if index % _ROWS_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)  # cached rows never wait, and would hold the event loop
        else:
            exhausted = True
        working -= 1

    def start() -> None:
        nonlocal working
        if not over.done():
            working += 1
            tasks.add(task := asyncio.create_task(work()))
            task.add_done_callback(ended)

    def ended(task: asyncio.Task[None]) -> None:
        tasks.remove(task)
        error = asyncio.CancelledError() if task.cancelled() else task.exception()
        if (error or not tasks) and not over.done():
            over.set_result(error)

    for _ in range(max(1, least)):
        start()
    try:
        if error := await over:
            raise error
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
