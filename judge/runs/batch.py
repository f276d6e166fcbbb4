"""`--batch`: fetches a run's calls through providers' batch APIs before it is scored.

The scorer itself is run, so what is ordered is exactly what the run would ask for.
"""

from collections.abc import Awaitable, Callable
from typing import IO

from judge.calls.batch_runner import BatchRunner
from judge.calls.caller import Caller, DeferringCaller
from judge.calls.scheduler import Scheduler
from judge.errors import UsageError
from judge.inputs.sample_lines import read_samples
from judge.runs.manifest import Manifest
from judge.runs.options.registry import task_of
from judge.runs.pipeline import walk
from judge.runs.resuming import lost_before, times_tried
from judge.scorers.base import JUDGE, together
from judge.types import Request


async def fetch_in_batches(manifest: Manifest, caller: Caller, samples: IO[bytes]) -> None:
    check_batchable(manifest, caller)
    scorer = task_of(manifest).make_scorer()
    await in_batches(caller, lambda deferring: walk(read_samples(samples), scorer, deferring))


async def in_batches(
    caller: Caller, ask_all: Callable[[DeferringCaller], Awaitable[object]]
) -> None:
    """Round after round until nothing misses: a reply can lead to a further call."""
    runners: dict[Scheduler, BatchRunner | None] = {}
    lost = await lost_before(caller)

    def take(request: Request) -> bool:
        scheduler = caller.gateway.routed(request)
        if scheduler not in runners:
            api = scheduler.backend.batches()
            runners[scheduler] = BatchRunner(scheduler, api, caller) if api else None
        if (runner := runners[scheduler]) is None or request.kind != "chat":
            return False
        runner.take(request, times_tried(request, lost))
        return True

    try:
        while True:
            await ask_all(DeferringCaller(caller, take))
            if not (waiting := [runner for runner in runners.values() if runner]):
                break
            await together(runner.fetch() for runner in waiting)
    finally:
        for runner in runners.values():
            if runner is not None:
                runner.close()


def check_batchable(manifest: Manifest, caller: Caller) -> None:
    if caller.gateway.offline:
        raise UsageError("--batch makes calls, so it cannot go with --offline")
    if task_of(manifest).stops_early:
        raise UsageError(
            "--batch orders every row at once, so it cannot stop early with --until, or choose "
            "among a prompt's answers with --repeats auto"
        )
    pins = manifest.method.pins
    if not any(caller.gateway.routed(pin.request()).backend.batches() for pin in manifest.pins()):
        what = pins[JUDGE].spec if JUDGE in pins else "this benchmark"
        raise UsageError(f"--batch is for openai: and anthropic: judges, not for {what}")
