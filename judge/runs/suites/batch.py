"""`judge suite --batch`: all answers are ordered together, and then all verdicts."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

from judge.backends.registry import parse_spec
from judge.calls.caller import Caller, DeferringCaller
from judge.calls.gateway import Gateway
from judge.errors import UsageError
from judge.inputs.sample_lines import read_samples
from judge.runs.arguments import planned
from judge.runs.batch import check_batchable, in_batches
from judge.runs.generation.answerer import Answerer
from judge.runs.options.registry import task_of
from judge.runs.pipeline import walk
from judge.runs.suites.plan import Cell, Plan
from judge.settings import Settings


def check_suite_batchable(plan: Plan, settings: Settings, gateway: Gateway) -> None:
    if gateway.offline:
        raise UsageError("--batch makes calls, so it cannot go with --offline")
    specs = [settings.judge, *(model.model for model in plan.suite.models)]
    if not any(takes_batches(spec, gateway) for spec in specs):
        raise UsageError("--batch needs a judge or a model whose provider has a batch API")


def takes_batches(spec: str | None, gateway: Gateway) -> bool:
    return bool(spec and gateway.backend(parse_spec(spec)).batches())


def answers_in_batches(cell: Cell, gateway: Gateway) -> bool:
    return bool(cell.asked and cell.model.chat and takes_batches(cell.model.model, gateway))


async def fetch_answers(cells: Sequence[Cell], settings: Settings, caller: Caller) -> None:
    async def ask_all(deferring: DeferringCaller) -> None:
        for cell in cells:
            if cell.asked and answers_in_batches(cell, caller.gateway):
                answerer = Answerer(cell.asked, cell.model, deferring)
                await answerer.pin(settings)
                await answerer.ask_all(workers=1)

    await in_batches(caller, ask_all)


async def fetch_verdicts(cells: Sequence[Cell], settings: Settings, caller: Caller) -> list[Cell]:
    """Gives the cells whose judge takes batches."""
    async with AsyncExitStack() as stack:
        ready = []
        for cell in cells:
            if cell.predictions:
                planning = planned(
                    cell.predictions, cell.arguments(), settings, caller.gateway, writes=False
                )
                run = await stack.enter_async_context(planning)
                with suppress(UsageError):
                    check_batchable(run.manifest, caller)
                    ready.append((cell, task_of(run.manifest).make_scorer(), run.samples))

        async def score_all(deferring: DeferringCaller) -> None:
            for _, scorer, samples in ready:
                await walk(read_samples(samples), scorer, deferring)

        await in_batches(caller, score_all)
    return [cell for cell, *_ in ready]
