"""The API for code that is not async. It has its own event loop, so it works in a notebook too."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from judge.api import Judge
from judge.errors import UsageError

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Judge, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingJudge", P], T]:
    def call(self: "BlockingJudge", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._wait(lambda: method(self._judge, *args, **kwargs))

    call.__name__, call.__doc__ = method.__name__, method.__doc__
    call.__wrapped__ = method  # type: ignore[attr-defined]
    return call


class BlockingJudge:
    """Takes the arguments of `Judge`. Use it as `with BlockingJudge(...) as judge`."""

    def __init__(self, judge: str | None = None, **settings: Any) -> None:
        self._judge = Judge(judge, **settings)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="judge", daemon=True)
        self._thread.start()

    rate = _blocking(Judge.rate)
    compare = _blocking(Judge.compare)
    score = _blocking(Judge.score)
    scores = _blocking(Judge.scores)
    estimate = _blocking(Judge.estimate)
    audit = _blocking(Judge.audit)
    estimate_audit = _blocking(Judge.estimate_audit)
    align = _blocking(Judge.align)
    estimate_alignment = _blocking(Judge.estimate_alignment)
    generate = _blocking(Judge.generate)
    estimate_generation = _blocking(Judge.estimate_generation)
    suite = _blocking(Judge.suite)
    estimate_suite = _blocking(Judge.estimate_suite)

    def close(self) -> None:
        if self._loop.is_closed():
            return
        try:
            self._wait(self._judge.aclose)
            self._wait(self._loop.shutdown_default_executor)
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait(self, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if self._loop.is_closed():
            raise UsageError("this BlockingJudge is closed")
        future = asyncio.run_coroutine_threadsafe(start(), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # an interrupted cell stops its run
