"""What a suite would call and cost: each model's answers, and the judging of them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

from judge.calls.caller import Caller
from judge.calls.gateway import Gateway
from judge.jsontext import rounded
from judge.perturbations.families import families_of
from judge.runs.estimate import Estimate
from judge.runs.generation.estimate import draft
from judge.runs.suites.batch import answers_in_batches, check_suite_batchable, takes_batches
from judge.runs.suites.plan import (
    Cell,
    Plan,
    SuiteArguments,
    connect_models,
    errors_named,
    plan_suite,
)
from judge.settings import Settings
from judge.types import PathLike

_GUESSED = (
    "answers that are still to be written are judged as stand-ins, so the judge's input tokens "
    "are a guess too. Run with --limit 20 first, and the stand-ins are as long as those answers"
)


async def estimate_suite(
    name: PathLike,
    arguments: SuiteArguments,
    settings: Settings,
    gateway: Gateway,
    estimate: Callable[..., Awaitable[Estimate]],
) -> Estimate:
    plan = await asyncio.to_thread(plan_suite, name, arguments)
    connect_models(plan, settings, gateway)
    if arguments.get("batch"):
        check_suite_batchable(plan, settings, gateway)
    return await _estimate_cells(plan.cells, arguments, settings, gateway, estimate)


async def try_benchmarks(
    plan: Plan, settings: Settings, gateway: Gateway, estimate: Callable[..., Awaitable[Estimate]]
) -> None:
    """A dry run of each, so that what it cannot score shows before any answer is paid for."""
    tried = {c.entry.title: c for c in plan.cells if c.asked or c.scoring.get("require")}
    for cell in tried.values():
        if cell.asked and not cell.scoring.get("require"):  # a condition may be on any row's metric
            few = copy(cell.asked)
            few.questions = next(iter(families_of(few.questions).values()))
            cell = replace(cell, asked=few)
        await _estimate_cells([cell], {}, settings, gateway, estimate)


async def _estimate_cells(
    cells: Sequence[Cell],
    arguments: SuiteArguments,
    settings: Settings,
    gateway: Gateway,
    estimate: Callable[..., Awaitable[Estimate]],
) -> Estimate:
    shared, parts, rows = Caller(gateway), [], 0
    batch, retry_failed = arguments.get("batch", False), arguments.get("retry_failed", False)
    for cell in cells:
        made = cell.asked and await draft(
            cell.asked,
            cell.model,
            settings,
            shared.sibling(),
            batch=batch and answers_in_batches(cell, gateway),
        )
        parts += [made.estimate] if made else []
        if predictions := made.rows if made else cell.predictions:
            with errors_named(cell.title):
                dry_run = partial(estimate, predictions, **cell.scoring, retry_failed=retry_failed)
                judged = await dry_run()
                if batch and judged.input_tokens and takes_batches(settings.judge, gateway):
                    judged = await dry_run(batch=True)
            if made and made.stand_ins and judged.calls:
                judged = replace(judged, most_cost_usd=None, notes=[*judged.notes, _GUESSED])
            parts.append(judged)
        rows += made.estimate.rows if made else parts[-1].rows
    return Estimate(
        rows=rows,
        calls=sum(part.calls for part in parts),
        calls_cached=sum(part.calls_cached for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        cost_usd=_total([part.cost_usd for part in parts]),
        most_cost_usd=_total([part.most_cost_usd for part in parts]),
        cached_tokens=sum(part.cached_tokens for part in parts),
        prompt_cache_saved_usd=_total([part.prompt_cache_saved_usd for part in parts]) or 0.0,
        prices={model: price for part in parts for model, price in part.prices.items()},
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _total(costs: list[float | None]) -> float | None:
    return None if None in costs else rounded(sum(cost or 0.0 for cost in costs))
