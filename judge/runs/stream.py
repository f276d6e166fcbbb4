"""A run's results, one by one as they finish."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress
from typing import Any

from judge.errors import UsageError
from judge.runs.execute import OnProgress
from judge.runs.run import Run
from judge.types import Result


class Stream:
    """Results as they finish: `async for result in stream`. Afterwards, `run` is the whole run.

    Leaving the loop early cancels the run; what was paid for stays in the cache.
    """

    def __init__(self, score: Callable[[OnProgress], Coroutine[Any, Any, Run]]) -> None:
        self._score = score
        self._run: Run | None = None

    @property
    def run(self) -> Run:
        if self._run is None:
            raise UsageError("the run exists once the stream has been read to its end")
        return self._run

    async def __aiter__(self) -> AsyncIterator[Result]:
        results: asyncio.Queue[Result | None] = asyncio.Queue()
        scoring = asyncio.create_task(self._score(lambda step: results.put_nowait(step.result)))
        scoring.add_done_callback(lambda _: results.put_nowait(None))
        try:
            while result := await results.get():
                yield result
            self._run = await scoring
        finally:
            if scoring.cancel():
                with suppress(asyncio.CancelledError):
                    await scoring
