"""`Judge`: a pinned model, a cache and a scheduler, wired together."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from types import TracebackType
from typing import IO, TYPE_CHECKING, Any, Literal, Self, Unpack, cast

from judge.backends.base import Backend, KeySource, Spec
from judge.backends.registry import default_spec
from judge.cache.memory import MemoryStore
from judge.calls.budget import Budget
from judge.calls.caller import Caller
from judge.calls.gateway import Gateway
from judge.calls.model_checks import ModelChecks
from judge.calls.named_judges import connection_of, resolve_judge
from judge.calls.open_batches import collecting
from judge.errors import RunStopped, UsageError, unknown
from judge.inputs.rows import Source
from judge.jsontext import Json, parsed
from judge.runs.arguments import Planned, RowScoreArguments, ScoreArguments, planned
from judge.runs.batch import fetch_in_batches
from judge.runs.estimate import Estimate, estimate
from judge.runs.execute import Execution, OnProgress
from judge.runs.folder import scratch_file
from judge.runs.gates import Allowance
from judge.runs.history import baseline_name, checked_tags
from judge.runs.options.registry import option_flags, task_of
from judge.runs.run import Run
from judge.runs.running import announced
from judge.runs.single import (
    Comparison,
    Rating,
    RowArguments,
    SingleRows,
    Turns,
    comparison_of,
    rating_of,
)
from judge.runs.stream import Stream
from judge.settings import load_settings
from judge.types import PathLike, Result, Usage
from judge.wiring import open_gateway

if TYPE_CHECKING:  # imported on use, so that a plain run starts sooner
    from judge.analysis.align.report import AlignArguments
    from judge.analysis.audit.report import AuditArguments
    from judge.runs.generation.arguments import GenerateArguments
    from judge.runs.generation.predictions import Generation
    from judge.runs.suites.execute import SuiteRun
    from judge.runs.suites.plan import SuiteArguments

_GRACE = 30.0
_GRACE_WHEN_CANCELLED = 1.0


class Judge:
    """Use it as `async with Judge(...) as judge`.

    A setting that is not given comes from its `JUDGE_*` variable, then from `judge.toml`, which is
    looked for beside `settings_near` and then from the working folder up. A `settings_file` takes
    its place, and only that may name keys and commands. `api_key` may be a function, which is
    asked again when its key is refused.
    """

    def __init__(
        self,
        judge: str | None = None,
        *,
        base_url: str | None = None,
        api_key: str | KeySource | None = None,
        key_command: str | None = None,
        headers: Mapping[str, str] | None = None,
        temperature: float | Literal["unset"] | None = None,
        system_prompt: str | None = None,
        max_tokens: int | None = None,
        params: Mapping[str, Any] | None = None,
        weighted: bool | None = None,
        repeats: int | Literal["auto"] | None = None,
        cache: PathLike | Literal[False] | None = None,
        offline: bool | None = None,
        concurrency: int | None = None,
        timeout: float | None = None,
        device: str | None = None,
        rpm: float | None = None,
        tpm: float | None = None,
        max_cost: float | None = None,
        price: str | tuple[float, float] | Mapping[str, float] | None = None,
        share: str | None = None,
        ray: str | None = None,
        settings_near: PathLike | None = None,
        settings_file: PathLike | None = None,
    ) -> None:
        arguments = {
            "judge": judge,
            "base_url": base_url,
            "key_command": key_command,
            "headers": headers,
            "temperature": temperature,
            "system_prompt": system_prompt,
            "max_tokens": max_tokens,
            "params": params,
            "weighted": weighted,
            "repeats": repeats,
            "cache": None if cache is False else cache and os.fspath(cache),
            "offline": offline,
            "concurrency": concurrency,
            "timeout": timeout,
            "device": device,
            "rpm": rpm,
            "tpm": tpm,
            "max_cost": max_cost,
            "price": price,
            "share": share,
            "ray": ray,
        }
        near, named = (Path(path) if path else None for path in (settings_near, settings_file))
        settings = load_settings(arguments, near, named)
        self._named = bool(settings.judge)
        spec = settings.judge or default_spec(has_key=bool(api_key))
        self._settings = settings.model_copy(update={"judge": spec})
        self._own_settings = self._settings
        """With a named judge's settings over the rest, once the gateway is open."""
        self._connection = connection_of(settings, api_key)
        self._budget = None if settings.max_cost is None else Budget(settings.max_cost)
        self._gateway: Gateway | None = None
        self._closer: AsyncGenerator[None] | None = None
        self._uncached = cache is False
        self._local_models: dict[Spec, Backend] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._opening = asyncio.Lock()
        self._forget_pins()

    async def __aenter__(self) -> Self:
        await self._open()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        cancelled = isinstance(error, asyncio.CancelledError | KeyboardInterrupt)
        await self._close(_GRACE_WHEN_CANCELLED if cancelled else _GRACE)

    async def aclose(self) -> None:
        """Wait for the calls that are already paid for, and release the cache and the models."""
        await self._close(_GRACE)

    async def rate(self, *, input: Turns, output: Turns, **row: Unpack[RowArguments]) -> Rating:
        """Judge one answer. Raises CallFailed if no verdict can be had."""
        return rating_of(await self._judge_row({"input": input, "output": output}, row))

    async def compare(
        self, *, input: Turns, output: Turns, baseline: Turns, **row: Unpack[RowArguments]
    ) -> Comparison:
        """Judge an answer against a baseline, in both orders. Raises CallFailed as `rate` does."""
        texts = {"input": input, "output": output, "baseline": baseline}
        return comparison_of(await self._judge_row(texts, row))

    async def score(
        self,
        predictions: Source,
        *,
        on_progress: OnProgress | None = None,
        **arguments: Unpack[ScoreArguments],
    ) -> Run:
        """Score a file, or any iterable of dicts, and write a run folder.

        Failed rows are counted in the run and raise nothing. Each `require` is checked for sense
        before any call, and those that the run does not meet are in `run.unmet`.
        """
        history: Json = {"tags": checked_tags(arguments.get("tags") or {})}
        async with self._planned(predictions, arguments) as ready:
            history["git"] = ready.git
            history["baseline"] = baseline_name(arguments.get("baseline"), ready.manifest)
            history["require"] = [requirement.text for requirement in ready.requirements]
            with scratch_file(ready.folder) as results:
                # With `cache=False`, nothing may be written to the user's cache folder.
                followed = announced(ready.folder, ready.manifest, on_progress)
                async with nullcontext(on_progress) if self._uncached else followed as noting:
                    execution = await self._execute(ready, arguments, results, noting)
                run = await execution.write(
                    ready.folder,
                    {name: part for name, part in history.items() if part},
                    overwrite=arguments.get("overwrite", False),
                )
        run.unmet = [why for requirement in ready.requirements if (why := requirement.unmet(run))]
        run.undecided = [why for each in ready.requirements if (why := each.undecided(run))]
        run.incomplete = (ready.allowance or Allowance()).exceeded(run)
        if ready.allowance and run.incomplete:
            run.unmet.append(run.incomplete)
        return run

    async def scores(
        self, rows: Source, *, metric: str | None = None, **arguments: Unpack[RowScoreArguments]
    ) -> list[float | None]:
        """Each row's value of `metric`, in order, and no run folder. A failure gives `None`.

        The default metric is the headline: the rubric's, or `passed` for checks.
        """
        _refuse_unknown(arguments, RowScoreArguments)
        if isinstance(rows, list | tuple) and not rows:
            return []
        async with self._planned(rows, cast(ScoreArguments, arguments), writes=False) as ready:
            task = task_of(ready.manifest)
            if (metric := metric or task.headline[0]) not in task.measures:
                raise UsageError(unknown("metric", metric, task.measures))
            with scratch_file(None) as results:
                await self._execute(ready, arguments, results, None)
                results.seek(0)
                return [parsed(line).get("scores", {}).get(metric) for line in results]

    async def _execute(
        self,
        ready: Planned,
        arguments: RowScoreArguments,
        results: IO[bytes],
        on_progress: OnProgress | None,
    ) -> Execution:
        manifest, caller, samples, *_ = ready
        if arguments.get("batch"):
            if self._uncached:
                raise UsageError("a batch's replies are collected into the cache, so it needs one")
            await fetch_in_batches(manifest, caller, samples)
        else:
            collecting(caller)
        execution = Execution(manifest, caller, samples, results)
        # Twice the slots, so that rows waiting to retry leave none of them idle.
        await execution.score(2 * self._own_settings.concurrency, on_progress)
        await execution.explain_misses()
        return execution

    async def estimate(self, predictions: Source, **arguments: Unpack[ScoreArguments]) -> Estimate:
        """What `score` would call and cost. It makes the same checks, but no call and no folder."""
        async with self._planned(predictions, arguments, dry=True) as ready:
            manifest, caller, samples, *_ = ready
            return await estimate(manifest, caller, samples, arguments.get("batch", False))

    @asynccontextmanager
    async def _planned(
        self, rows: Source, arguments: ScoreArguments, **how: bool
    ) -> AsyncIterator[Planned]:
        _refuse_unknown(arguments, ScoreArguments, [flag.name for flag in option_flags()])
        async with planned(rows, arguments, self._settings, await self._open(), **how) as ready:
            if any(spec.setup.rubrics and not spec.judge for spec in ready.manifest.scorers):
                self._announce_default(ready.caller)
            yield ready

    async def generate(self, model: str, **arguments: "Unpack[GenerateArguments]") -> "Generation":
        """Put questions to `model`, through this Judge's connection, cache and budget."""
        from judge.runs.generation.arguments import GenerateArguments, generate_from

        _refuse_unknown(arguments, GenerateArguments)
        return await generate_from(model, arguments, self._settings, await self._open())

    async def estimate_generation(
        self, model: str, **arguments: "Unpack[GenerateArguments]"
    ) -> Estimate:
        """What `generate` would call and cost."""
        from judge.runs.generation.arguments import GenerateArguments, estimate_from

        _refuse_unknown(arguments, GenerateArguments)
        return await estimate_from(model, arguments, self._settings, await self._open())

    async def suite(self, suite: PathLike, **arguments: "Unpack[SuiteArguments]") -> "SuiteRun":
        """Generate what is missing, and score each model on each benchmark of a suite."""
        from judge.analysis.comparison import compare_runs
        from judge.runs.suites.execute import run_suite
        from judge.runs.suites.plan import SuiteArguments

        _refuse_unknown(arguments, SuiteArguments)
        steps = self.score, self.estimate, compare_runs
        return await run_suite(suite, arguments, self._settings, await self._open(), *steps)

    async def estimate_suite(
        self, suite: PathLike, **arguments: "Unpack[SuiteArguments]"
    ) -> Estimate:
        """What `suite` would call and cost."""
        from judge.runs.suites.estimate import estimate_suite
        from judge.runs.suites.plan import SuiteArguments

        _refuse_unknown(arguments, SuiteArguments)
        gateway = await self._open()
        return await estimate_suite(suite, arguments, self._settings, gateway, self.estimate)

    async def audit(
        self,
        *sources: Source,
        on_progress: OnProgress | None = None,
        **arguments: "Unpack[AuditArguments]",
    ) -> Json:
        """This judge's report card on predictions, runs or a label set: `judge audit --json`."""
        from judge.analysis.audit import report

        _refuse_unknown(arguments, report.AuditArguments)
        async with self._analysing() as caller:
            return await report.audit(sources, arguments, self._settings, caller, on_progress)

    async def estimate_audit(
        self, *sources: Source, **arguments: "Unpack[AuditArguments]"
    ) -> Estimate:
        """What `audit` would call and cost."""
        from judge.analysis.audit import report

        _refuse_unknown(arguments, report.AuditArguments)
        caller = Caller(await self._open())
        return await report.estimate_audit(sources, arguments, self._settings, caller)

    async def align(
        self,
        source: Source,
        *,
        on_progress: OnProgress | None = None,
        **arguments: "Unpack[AlignArguments]",
    ) -> Json:
        """Fit a rubric to people's labels and write it to `out`: `judge align --json`."""
        from judge.analysis.align import report

        _refuse_unknown(arguments, report.AlignArguments)
        async with self._analysing() as caller:
            self._announce_default(caller)
            return await report.align(
                source, arguments, self._settings, caller, on_progress, judge_named=self._named
            )

    async def estimate_alignment(
        self, source: Source, **arguments: "Unpack[AlignArguments]"
    ) -> Estimate:
        """What `align` would call and cost, if it tried and chose every method."""
        from judge.analysis.align import report

        _refuse_unknown(arguments, report.AlignArguments)
        caller = Caller(await self._open())
        return await report.estimate_alignment(
            source, arguments, self._settings, caller, judge_named=self._named
        )

    @asynccontextmanager
    async def _analysing(self) -> AsyncIterator[Caller]:
        caller = collecting(Caller(await self._open()))
        try:
            yield caller
        except RunStopped as stop:
            stop.calls_made = caller.usage.calls_made
            raise

    async def doctor(self) -> Json:
        """Make a few tiny calls, and report what works and the settings to use: `judge doctor`."""
        from judge.analysis.doctor import check_judge

        gateway = await self._open()
        return await check_judge(self._own_settings, gateway.with_store(MemoryStore()))

    def stream(self, predictions: Source, **arguments: Unpack[ScoreArguments]) -> Stream:
        """`score`, giving each result as it finishes."""
        return Stream(lambda each: self.score(predictions, on_progress=each, **arguments))

    async def _judge_row(self, texts: Json, row: RowArguments) -> Result:
        _refuse_unknown(row, RowArguments)
        # One Judge's single calls are checked for drift together, as one run's are.
        caller = Caller(await self._open(), budget=row.get("budget"), checks=self._row_checks)
        self._announce_default(caller)
        try:
            return await self._single_rows.judge(texts, row, caller)
        finally:
            self._count_usage(caller.usage)

    def _count_usage(self, usage: Usage) -> None:
        """Called with what each `rate` or `compare` spent. The service keeps totals."""

    def _announce_default(self, caller: Caller) -> None:
        if not self._named:
            spec = self._settings.judge
            caller.warn(f"no judge was named, so {spec} is the judge. --judge names another")

    def _forget_pins(self) -> None:
        """A pin is routed through one gateway, so it ends when that is closed."""
        self._single_rows = SingleRows(self._settings)
        self._row_checks = ModelChecks()

    async def _open(self) -> Gateway:
        if (loop := asyncio.get_running_loop()) is not self._loop:
            self._leave_loop()
            self._loop, self._opening = loop, asyncio.Lock()
        async with self._opening:
            if self._gateway is None:
                self._gateway = await asyncio.to_thread(
                    open_gateway, self._settings, self._connection, self._budget, self._uncached
                )
                self._gateway.adopt(self._local_models)
                self._own_settings = resolve_judge(self._settings, self._gateway)
                self._closer = self._close_with_loop(self._gateway)
                await anext(self._closer)
        # Without a cache, each call of a method has replies of its own, which its run folder needs.
        return self._gateway.with_store(MemoryStore()) if self._uncached else self._gateway

    async def _close_with_loop(self, gateway: Gateway) -> AsyncGenerator[None]:
        """Connections end with their event loop. `asyncio.run` closes generators just before it."""
        try:
            yield
        finally:
            if self._gateway is gateway:
                self._leave_loop()
                await gateway.aclose(_GRACE_WHEN_CANCELLED)

    def _leave_loop(self) -> None:
        """The next call opens a gateway of its own. Local models stay loaded for it."""
        gateway, self._gateway = self._gateway, None
        if gateway:
            self._local_models = gateway.release_local_models()
            self._forget_pins()

    async def _close(self, grace: float) -> None:
        if asyncio.get_running_loop() is not self._loop:
            self._leave_loop()
        gateway, self._gateway = self._gateway, None
        self._forget_pins()
        closer, self._closer = self._closer, None
        if closer:
            await closer.aclose()
        if gateway:
            await gateway.aclose(grace)
        while self._local_models:
            await self._local_models.popitem()[1].aclose()


def _refuse_unknown(arguments: Mapping[str, object], known: type, more: Iterable[str] = ()) -> None:
    if strays := sorted(arguments.keys() - known.__annotations__.keys() - set(more)):
        raise TypeError(f"unexpected keyword argument {strays[0]!r}")
