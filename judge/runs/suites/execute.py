"""Executes a suite. Every call is cached, so running it again resumes it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from judge import jsontext
from judge.backends.registry import parse_spec
from judge.cache.bundle import write_bundle
from judge.cache.leases import only_long_writer
from judge.calls.caller import Caller, DeferringCaller
from judge.calls.gateway import Gateway
from judge.calls.open_batches import collecting
from judge.errors import RunStopped
from judge.files import write_bytes
from judge.jsontext import Json, rounded
from judge.runs.arguments import planned
from judge.runs.estimate import Estimate
from judge.runs.folder import DEFAULT_PARENT, WRITING
from judge.runs.generation.predictions import file_name, generate
from judge.runs.options.registry import task_of
from judge.runs.resuming import fetch_least_tried_first, rehearse
from judge.runs.run import CALLS, Run
from judge.runs.suites import batch
from judge.runs.suites.estimate import try_benchmarks
from judge.runs.suites.folder import REPORT, UNPLACED, claim, place_runs, write_plan
from judge.runs.suites.gains import Compare
from judge.runs.suites.plan import Cell, Plan, SuiteArguments, connect_models, plan_suite
from judge.runs.suites.report import report
from judge.settings import Settings
from judge.types import PathLike, Usage


@dataclass(frozen=True, kw_only=True)
class SuiteRun:
    folder: Path
    summary: Json
    """What `suite.json` holds."""
    cells: list[Cell]
    usage: Usage

    @property
    def unmet(self) -> list[str]:
        """The `require` conditions that a model does not meet."""
        return [f"{c.title}: {why}" for c in self.cells if c.run for why in c.run.unmet]


async def run_suite(
    name: PathLike,
    arguments: SuiteArguments,
    settings: Settings,
    gateway: Gateway,
    score: Callable[..., Awaitable[Run]],
    estimate: Callable[..., Awaitable[Estimate]],
    compare: Compare,
) -> SuiteRun:
    plan = await asyncio.to_thread(plan_suite, name, arguments)
    out = arguments.get("out") or DEFAULT_PARENT / f"suite-{file_name(plan.suite.name)}"
    folder, usage = Path(out).expanduser(), Usage()
    connect_models(plan, settings, gateway)
    if arguments.get("batch"):
        batch.check_suite_batchable(plan, settings, gateway)
    await try_benchmarks(plan, settings, gateway, estimate)
    claim(folder, plan.suite.name)
    # The same suite, started twice, would move runs from under itself. The second one waits.
    async with only_long_writer(folder / WRITING):
        try:
            shared = Caller(gateway)
            retried = await _fetch_ahead(plan, arguments, settings, shared, folder, usage)
            await _generate(plan, arguments, settings, shared, folder / "predictions", usage)
            await _score(plan, arguments, settings, gateway, score, folder, usage, retried)
        except RunStopped as stop:
            stop.calls_made += usage.calls_made
            raise

        def write() -> Json:
            summary = report(plan, folder, compare)
            calls = gateway.store.get_many(sorted(shared.record.keys))
            write_bundle(folder / CALLS, (entry for _, entry in calls if entry))
            write_plan(folder, plan)
            write_bytes(folder / REPORT, jsontext.document(summary))
            return summary

        await asyncio.to_thread(place_runs, folder, plan.cells)
        summary = await asyncio.to_thread(write)
    return SuiteRun(folder=folder, summary=summary, cells=plan.cells, usage=usage)


async def _fetch_ahead(
    plan: Plan,
    arguments: SuiteArguments,
    settings: Settings,
    shared: Caller,
    folder: Path,
    usage: Usage,
) -> list[Cell]:
    """Under a cap, no cell's failing calls may keep the others from their first try.

    Gives the cells whose failed rows have had their retries.
    """
    if arguments.get("batch"):
        return []
    gateway, retry_failed = shared.gateway, arguments.get("retry_failed", False)
    caller = collecting(Caller(gateway, retry_failed=retry_failed, checks=shared.checks))
    retried = []

    async def ask_all(ahead: DeferringCaller) -> None:
        await _generate(plan, {}, settings, ahead, folder / UNPLACED, Usage())
        for cell in plan.cells:
            if cell.predictions:
                given = cell.predictions, cell.arguments(), settings, gateway
                async with planned(*given, writes=False) as run:
                    caller.images = ahead.images = run.caller.images
                    await rehearse(run.manifest, run.samples, 2 * settings.concurrency, ahead)
                if not task_of(run.manifest).stops_early:
                    retried.append(cell)

    try:
        await fetch_least_tried_first(caller, ask_all, last=retry_failed)
    finally:
        _add(usage, caller.usage)
        usage.calls_cached -= caller.usage.calls_made  # the cells will find them in the cache
    shared.record.failed |= caller.record.failed
    return retried


async def _generate(
    plan: Plan,
    arguments: SuiteArguments,
    settings: Settings,
    shared: Caller,
    under: Path,
    usage: Usage,
) -> None:
    """The calls that wrote the answers go into `shared`'s record."""
    if arguments.get("batch"):
        await batch.fetch_answers(plan.cells, settings, shared)
        _add(usage, shared.usage)
    for model in plan.suite.models:
        for cell in plan.cells:
            if cell.model is model and cell.asked:
                own = Caller(shared.gateway, record=shared.record, checks=shared.checks)
                cell.generation = made = await generate(
                    cell.asked,
                    model,
                    settings,
                    shared if shared.defers else collecting(own),
                    under=under,
                    on_progress=arguments.get("on_progress"),
                    timed="latency" in cell.entry.metrics,
                )
                cell.predictions = made.path if len(made.failures) < made.rows else None
                _add(usage, made.usage)
        if model.model and (backend := shared.gateway.backend(parse_spec(model.model))).local:
            await backend.aclose()  # one model's weights at a time


async def _score(
    plan: Plan,
    arguments: SuiteArguments,
    settings: Settings,
    gateway: Gateway,
    score: Callable[..., Awaitable[Run]],
    folder: Path,
    usage: Usage,
    retried: list[Cell],
) -> None:
    retry_failed, batched = arguments.get("retry_failed", False), []
    if arguments.get("batch"):
        caller = Caller(gateway, retry_failed=retry_failed)
        batched = await batch.fetch_verdicts(plan.cells, settings, caller)
        _add(usage, caller.usage)
        usage.calls_cached -= caller.usage.calls_made  # the runs will find them in the cache
    for cell in plan.cells:
        if cell.predictions:
            in_batch = any(cell is each for each in batched)
            cell.run = await score(
                cell.predictions,
                **cell.scoring,
                batch=in_batch,
                retry_failed=retry_failed and not any(cell is c for c in (*batched, *retried)),
                on_progress=arguments.get("on_progress"),
                under=folder / UNPLACED,
            )
            _add(usage, cell.run.usage)


def _add(total: Usage, more: Usage) -> None:
    for name, value in asdict(more).items():
        before = getattr(total, name)
        added = None if before is None or value is None else before + value
        setattr(total, name, rounded(added) if isinstance(added, float) else added)
