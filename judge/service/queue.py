"""Submitted runs: checked, queued and carried out.

There is no checkpoint. After a restart a run simply starts again, and the cache holds every call
that it had paid for.
"""

import asyncio
import logging
import os
import secrets
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy
from datetime import UTC, datetime
from pathlib import Path

from judge.benchmarks.base import Job
from judge.benchmarks.checks_file import read_checks
from judge.benchmarks.job import flags_taken, load_job
from judge.calls.limiter import CLIENT
from judge.errors import JudgeError, UsageError
from judge.inputs.columns import Columns
from judge.inputs.records import read_records
from judge.jsontext import Json
from judge.runs.execute import Progress
from judge.runs.sample_writer import SampleWriter
from judge.service.accounts import Account, Accounts
from judge.service.catalog import Catalog
from judge.service.config import Limits
from judge.service.metrics import Metrics
from judge.service.refusals import Refusal, too_many
from judge.service.schemas import RunBody, RunChoices, State
from judge.service.submissions import RECORD, Submission
from judge.types import Usage

log = logging.getLogger(__name__)


class RunQueue:
    def __init__(
        self, folder: Path, catalog: Catalog, accounts: Accounts, limits: Limits, metrics: Metrics
    ) -> None:
        self._folder = folder
        self._catalog = catalog
        self._accounts = accounts
        self._limits = limits
        self._metrics = metrics
        self._slots = asyncio.Semaphore(limits.running_runs)
        # With several tokens, none may fill every slot with long runs.
        share = max(1, limits.running_runs - (1 if len(accounts.by_name) > 1 else 0))
        self._shares = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(share))
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._unfinished: Counter[str] = Counter()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        found = [Submission.read(record.parent) for record in folder.glob(f"*/{RECORD}")]
        self.runs = {run.id: run for run in sorted(found, key=lambda run: run.created)}

    def resume(self) -> None:
        for run in self.runs.values():
            if not run.over:
                self._start(run)

    async def stop(self) -> None:
        """Their records still say `queued`, so the next start resumes them."""
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def find(self, run_id: str, account: Account) -> Submission:
        run = self.runs.get(run_id)
        if run is None or run.owner != account.name:
            raise Refusal(404, "not_found", "there is no such run")
        return run

    async def submit(self, body: RunBody, account: Account) -> Submission:
        if self._unfinished[account.name] >= (most := self._limits.queued_runs):
            raise too_many("queue_full", f"the limit is {most:,} runs that are not finished", 5)
        judge = self._catalog.judge(body.judge)
        choices = {name: getattr(body, name) for name in RunChoices.model_fields}
        run = Submission(
            folder=self._folder / secrets.token_hex(8),
            owner=account.name,
            created=datetime.now(UTC).isoformat(timespec="microseconds"),
            choices=RunChoices.model_validate(choices | {"judge": judge.name}),
            spec=str(judge.spec),
        )
        self._unfinished[run.owner] += 1  # its place is held while its rows are read
        try:
            await asyncio.to_thread(self._accept, run, body)
        finally:
            self._unfinished[run.owner] -= 1
        self.runs[run.id] = run
        self._start(run)
        return run

    async def wait(self, run: Submission, seconds: float | None) -> None:
        if seconds != 0 and (task := self._tasks.get(run.id)):
            await asyncio.wait([task], timeout=seconds)

    async def cancel(self, run: Submission) -> None:
        if not run.over:
            self._end(run, "cancelled")
            self._tasks[run.id].cancel()
            await self.wait(run, None)

    async def delete(self, run: Submission) -> None:
        await self.cancel(run)
        self.runs.pop(run.id, None)
        await asyncio.to_thread(run.remove)

    def _accept(self, run: Submission, body: RunBody) -> None:
        """Read all of the input now, so that a bad row is an answer to the request."""
        try:
            run.write_inputs(body)
            if not (body.bench or body.rubric or body.checks):
                first = next(read_records(run.inputs["rows"], Columns(body.fields)))
                paired = bool(body.baseline or first.baseline)
                run.choices.rubric = self._catalog.default_rubric(body.judge, has_baseline=paired)
            arguments = self._arguments(run)
            checks = read_checks(arguments.pop("checks", ())).entries
            if checks and body.bench:
                raise UsageError("a benchmark has its own metrics, so it takes no checks")
            job = Job(**arguments, checks=checks)
            if job.baseline and "baseline" not in flags_taken(job.bench):
                raise UsageError(f"a baseline has no use with {body.bench}")
            with open(os.devnull, "wb") as nowhere:
                writer = SampleWriter(nowhere, job.limit, job.group_by)
                load_job(job, writer.add)
                writer.finish(judged=False)
            run.rows = writer.rows
            run.save()
        except BaseException as error:
            run.remove()
            if isinstance(error, UsageError):
                raise UsageError(run.without_paths(str(error))) from None
            raise

    def _arguments(self, run: Submission) -> Json:
        choices = run.choices
        offered = self._catalog.score_arguments(choices.bench, choices.rubric, choices.options)
        sent = {role: path for role, path in run.inputs.items() if path.exists()}
        if choices.bench and ("data" in sent or sent.keys() & offered.keys()):
            raise UsageError("this benchmark's data and baseline are set by the service's operator")
        own: Json = {
            "fields": choices.fields,
            "group_by": tuple(choices.group_by),
            "limit": choices.limit,
            "thinking": choices.thinking,
        }
        if choices.checks:
            own["checks"] = self._catalog.checks(choices.checks)
        return {"predictions": sent.pop("rows", run.inputs["rows"]), **sent, **offered, **own}

    def _start(self, run: Submission) -> None:
        def forget(_: object) -> None:
            del self._tasks[run.id]
            self._unfinished[run.owner] -= 1

        self._unfinished[run.owner] += 1
        self._tasks[run.id] = asyncio.create_task(self._carry_out(run))
        self._tasks[run.id].add_done_callback(forget)

    @asynccontextmanager
    async def _slot_for(self, owner: str) -> AsyncIterator[None]:
        """Each token has one run in the queue for a slot, so tokens are served in turn."""
        async with self._shares[owner], AsyncExitStack() as taken:
            async with self._turns[owner]:
                await taken.enter_async_context(self._slots)
            yield

    async def _carry_out(self, run: Submission) -> None:
        CLIENT.set(run.owner)
        async with self._slot_for(run.owner):
            run.state = "running"
            try:
                await self._score(run)
            except JudgeError as error:
                self._end(run, "failed", run.without_paths(str(error)))
            except Exception:
                log.exception("run %s failed", run.id)
                self._end(run, "failed", "a fault in the service. Its log has the details")

    async def _score(self, run: Submission) -> None:
        judge = self._catalog.judge(run.choices.judge)
        if str(judge.spec) != run.spec:
            raise UsageError(f"the judge {judge.name} was {run.spec}, and is now {judge.spec}")
        if (account := self._accounts.by_name.get(run.owner)) is None:
            raise UsageError("the token that submitted it is gone")

        def note(done: int, usage: Usage) -> None:
            self._metrics.count_usage(judge.name, usage, run.usage)
            run.done, run.usage = done, copy(usage)

        def on_progress(progress: Progress) -> None:
            note(progress.done, progress.usage)

        finished = await judge.score(
            **self._arguments(run),
            retry_failed=run.choices.retry_failed,
            out=run.run_folder,
            budget=account.cap(),
            on_progress=on_progress,
        )
        note(finished.rows, finished.usage)
        run.warnings = [run.without_paths(warning) for warning in finished.warnings]
        self._end(run, "incomplete" if finished.failed else "done")

    def _end(self, run: Submission, state: State, error: str | None = None) -> None:
        run.state, run.error = state, error
        try:
            run.save()
        except OSError as fault:
            log.warning("cannot record that run %s is %s: %s", run.id, state, fault.strerror)
