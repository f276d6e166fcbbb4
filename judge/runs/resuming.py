"""Under a cap, spends first on what has been tried least, so that each rerun gets further.

In row order, every rerun would spend its cap on the same rows that never give a verdict.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import IO

from judge.calls.caller import Caller, DeferringCaller
from judge.calls.lost_calls import times_lost
from judge.runs.manifest import Manifest
from judge.runs.options.registry import task_of
from judge.runs.pipeline import walk
from judge.runs.schedule import Keep
from judge.scorers.base import Scorer
from judge.scorers.parse_retry import ATTEMPTS
from judge.types import Request, Sample


async def lost_before(caller: Caller) -> Mapping[str, int]:
    """By key: how many runs paid for the call and got no reply. It matters only under a cap."""
    return await asyncio.to_thread(times_lost, caller.gateway.store) if caller.budgets else {}


def times_tried(request: Request, lost: Mapping[str, int]) -> int:
    """0 for a call that any first run would make."""
    return request.attempt // ATTEMPTS + lost.get(request.key, 0)


async def fetch_least_tried_first(
    caller: Caller, ask_all: Callable[[DeferringCaller], Awaitable[object]], *, last: bool = False
) -> bool:
    """Make a run's calls ahead of it if their order matters, and say whether it does.

    `ask_all` goes once through the run's work. The most tried calls are left to the run itself,
    unless `last`.
    """
    if not caller.budgets or caller.gateway.offline or caller.defers:
        return False
    if not ((lost := await lost_before(caller)) or caller.retry_failed):
        return False
    most, deferred = 0, set[int]()

    def defer(request: Request) -> bool:
        if (tried := times_tried(request, lost)) > most:
            deferred.add(tried)
        return tried > most

    while True:
        await ask_all(DeferringCaller(caller, defer))
        if caller.budgets.empty or len(deferred) < (1 if last else 2):
            return True
        most = min(deferred)
        deferred.clear()


async def rehearse(
    manifest: Manifest, samples: IO[bytes], workers: int, ahead: DeferringCaller
) -> None:
    """Ask for each call that scoring the samples would."""
    task, retry_failed = task_of(manifest), ahead.retry_failed

    async def walk_rows(rows: Iterable[Sample], keep: Keep, other: Scorer | None) -> None:
        await walk(rows, other or task.make_scorer(), ahead, workers=workers, in_order=keep)

    # A row that waits for a retry would look like a failure to a rule that stops early.
    ahead.retry_failed &= not task.stops_early
    await task.schedule(manifest, samples).rehearse(walk_rows)
    ahead.retry_failed = retry_failed
