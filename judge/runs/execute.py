"""Executes a planned run: scores every sample, then writes the folder."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO

from judge import jsontext
from judge.cache.entry import Entry
from judge.cache.nearest import explain_misses
from judge.calls.caller import NOT_CACHED, Caller
from judge.errors import CacheError, counted, some
from judge.jsontext import Json
from judge.runs.folder import write_folder
from judge.runs.manifest import Manifest
from judge.runs.options.registry import task_of
from judge.runs.pipeline import score_samples
from judge.runs.resuming import fetch_least_tried_first, rehearse
from judge.runs.run import STATISTICS_VERSION, Run, Summary
from judge.runs.schedule import Keep
from judge.runs.summary import SummaryBuilder
from judge.scorers.base import Scorer
from judge.scorers.guard import SCORER_ERROR
from judge.types import Result, Sample, Usage
from judge.version import __version__


@dataclass(frozen=True, slots=True)
class Progress:
    """A result that has just finished, and how far the run is."""

    result: Result
    done: int
    rows: int
    usage: Usage
    bound_by: str = ""
    """What keeps the run from going faster, in words for a person. It may be empty."""


OnProgress = Callable[[Progress], None]


def _scorer_of(manifest: Manifest) -> Scorer:
    return task_of(manifest).make_scorer()


class Execution:
    """One pass over a run's samples, live or replayed."""

    def __init__(
        self, manifest: Manifest, caller: Caller, samples: IO[bytes], results: IO[bytes]
    ) -> None:
        self._manifest = manifest
        self._caller = caller
        self._samples = samples
        self._results = results
        self._started = time.time()
        self._done = 0
        self._warned = False
        self.summary: Summary = {}

    async def score(self, workers: int, on_progress: OnProgress | None = None) -> None:
        """Fill the results file and `summary`."""
        manifest, caller = self._manifest, self._caller
        task = task_of(manifest)
        builder = SummaryBuilder(manifest, task)

        def finished(result: Result) -> None:
            self._done += 1
            if result.failure and result.failure.cause == SCORER_ERROR and not self._warned:
                self._warned = True
                caller.warn(f"row {result.id}: {result.failure.message}")
            if on_progress:
                bound = caller.gateway.bound()
                on_progress(Progress(result, self._done, manifest.rows, caller.usage, bound))

        def in_order(result: Result) -> None:
            self._results.write(jsontext.line(result.to_json()))
            builder.add(result)

        scorer = task.make_scorer()
        if cluster := caller.gateway.cluster:
            scorer = cluster.scorer(partial(_scorer_of, manifest))
            # A run that may stop early must not have paid for rows far ahead.
            workers = workers if task.stops_early else max(workers, cluster.rows_in_flight)

        async def score_rows(samples: Iterable[Sample], keep: Keep, other: Scorer | None) -> None:
            await score_samples(
                samples,
                other or scorer,
                caller,
                group_by=manifest.group_by,
                diagnostics=manifest.diagnostics,
                workers=min(workers, manifest.rows),
                finished=finished if other is None else lambda _: None,
                in_order=keep,
            )

        await fetch_least_tried_first(caller, partial(rehearse, manifest, self._samples, workers))
        schedule = task.schedule(manifest, self._samples)
        self._manifest = await schedule.score(score_rows, in_order)
        self.summary = await asyncio.to_thread(builder.summary, self._manifest)
        await asyncio.to_thread(schedule.describe, self.summary)

    async def explain_misses(self) -> None:
        if (missed := self.summary["failures"].get(NOT_CACHED)) is None:
            return
        store = self._caller.gateway.store
        reasons = await asyncio.to_thread(explain_misses, store, self._caller.record.misses)
        self._caller.warn(
            f"offline miss for {counted(missed['count'], 'row')} ({some(missed['ids'][:8])}). "
            f"Against the nearest stored request: {' | '.join(dict.fromkeys(reasons))}"
        )

    async def write(self, folder: Path, history: Json, *, overwrite: bool = False) -> Run:
        """`history` is the run's tags and git state."""
        caller = self._caller
        usage = asdict(caller.usage) | {
            "started": datetime.fromtimestamp(self._started, UTC).isoformat(timespec="seconds"),
            "seconds": round(time.time() - self._started, 3),
            "prices": caller.prices,
            "version": __version__,
            "statistics": STATISTICS_VERSION,
            "warnings": caller.checks.warnings,
            **history,
        }
        written = await asyncio.to_thread(
            write_folder,
            folder,
            replace(
                self._manifest,
                served_models=caller.checks.served,
                failed_calls=caller.record.failed,
                budget_reached=caller.record.budget_reached,
            ),
            samples=self._samples,
            results=self._results,
            summary=self.summary,
            calls=self._entries(),
            images=caller.images,
            usage=usage,
            overwrite=overwrite,
        )
        return Run(written)

    def _entries(self) -> Iterator[Entry]:
        for key, entry in self._caller.gateway.store.get_many(sorted(self._caller.record.keys)):
            if entry is None:
                raise CacheError(f"cache entry {key} was removed during the run")
            yield entry
