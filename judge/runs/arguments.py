"""From the arguments of `Judge.score` to a run that is checked and ready for its first call."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple, TypedDict

from judge.benchmarks.base import Job
from judge.benchmarks.checks_file import ChecksSource, read_checks
from judge.benchmarks.job import job_from
from judge.calls.budget import Cap
from judge.calls.caller import Caller
from judge.calls.gateway import Gateway
from judge.errors import RunStopped
from judge.inputs.rows import Source
from judge.inputs.sample_lines import read_samples
from judge.jsontext import Json
from judge.runs.app import App, rereadable
from judge.runs.app_journal import AppJournal
from judge.runs.folder import check_folder, default_folder, scratch_file
from judge.runs.functions import functions_of
from judge.runs.gates import Allowance, Requirement
from judge.runs.history import git_state
from judge.runs.manifest import Manifest
from judge.runs.options.registry import option_flags, task_of
from judge.runs.plan import plan
from judge.settings import Settings
from judge.types import PathLike
from judge.user_code.importing import Importer


class RowScoreArguments(TypedDict, total=False):
    """What decides a row's scores. Each is the flag of `judge score` with the same name."""

    bench: str | None
    rubric: PathLike | Sequence[PathLike] | None
    """Several are scored in one run, each as a metric of its own name."""
    checks: ChecksSource | Sequence[ChecksSource] | None
    """A checks file, or a dict from each check's name to its keys or to a function."""
    baseline: Source | None
    data: Source | None
    prompts: PathLike | None
    fields: Mapping[str, str]
    options: Mapping[str, Any]
    thinking: str | None
    images_from: PathLike | Sequence[PathLike] | None
    panel: str | Sequence[str]
    retry_failed: bool
    batch: bool
    budget: Cap | None
    """A `Budget` for this run, which others may share. The Judge's `max_cost` holds as well."""


class ScoreArguments(RowScoreArguments, total=False):
    """The same, with what concerns a run as a whole."""

    app: Callable[..., Any] | str | None
    """The app under test, which answers each row: a function, or `MODULE:FUNCTION`."""
    group_by: str | Sequence[str]
    limit: int | None
    labels: Source | None
    cascade: str | None
    calibration: PathLike | None
    agreement: float | None
    spot_check: float | None
    pass_k: str | None
    until: str | None
    against: PathLike | None
    earlier: PathLike | Sequence[PathLike] | None
    seed: int | None
    require: Sequence[str]
    allow_failed: int | str | None
    """A count, or a share such as "2%". A run with more failed rows is `incomplete`."""
    tags: Mapping[str, Any]
    out: PathLike | None
    overwrite: bool
    under: PathLike | None
    """Without `out`: the folder in which the run gets one of its own, in place of judge-runs."""


class Planned(NamedTuple):
    manifest: Manifest
    caller: Caller
    samples: IO[bytes]
    folder: Path
    requirements: list[Requirement]
    allowance: Allowance | None
    git: Json
    """As it was before the app ran, for a run that is written."""


@asynccontextmanager
async def planned(
    predictions: Source,
    arguments: ScoreArguments,
    settings: Settings,
    gateway: Gateway,
    *,
    writes: bool = True,
    dry: bool = False,
) -> AsyncIterator[Planned]:
    """A `dry` plan calls neither the app nor the checks that are functions."""
    given: Json = {name: value for name, value in arguments.items() if value is not None}
    for name in ("batch", "tags"):
        given.pop(name, None)
    overwrite = given.pop("overwrite", False)
    under = given.pop("under", None)
    folder = Path(given.pop("out")).expanduser() if "out" in given else None
    importer = Importer()
    checks = read_checks(given.pop("checks", ()), importer)
    app = App(given.pop("app"), importer) if "app" in given else None
    given["checks"] = checks.entries
    given["require"] = [*checks.require, *given.get("require", ())]
    requirements = [Requirement.parse(text) for text in given.pop("require", ())]
    allowed = given.pop("allow_failed", checks.allow_failed)
    allowance = None if allowed is None else Allowance.parse(str(allowed))
    caller = Caller(
        gateway, retry_failed=given.pop("retry_failed", False), budget=given.pop("budget", None)
    )
    for_options = {flag.name: given.pop(flag.name) for flag in option_flags() if flag.name in given}
    job = job_from({"predictions": predictions, **given})
    git = await asyncio.to_thread(git_state) if writes and not dry else {}

    async def checked_plan(job: Job, options: Json, samples: IO[bytes], dry: bool) -> Manifest:
        manifest = await plan(job, options, settings, caller, samples, dry=dry)
        # The range of a function's metric is known only once it has run.
        unknown = functions_of(job) if dry else {}
        for requirement in requirements if options == for_options else ():
            if requirement.metric not in unknown:
                requirement.check_against(task_of(manifest).measures, manifest.diagnostics)
        return manifest

    try:
        with scratch_file(folder) as samples, closing(AppJournal()) as journal, closing(job.images):
            caller.images = job.images
            if app:
                job = replace(job, predictions=rereadable(job.predictions), app=journal.find)
            if app and not dry:
                # All that can be checked without its answers is, before the app is asked.
                with scratch_file(folder) as questions:
                    unanswered = await checked_plan(job, {}, questions, dry=True)
                    key = [unanswered.samples_sha256, str(folder), str(arguments.get("tags") or {})]
                    await app.answer(read_samples(questions), journal, key, settings, caller)
            manifest = await checked_plan(job, for_options, samples, dry)
            if app and dry:
                manifest = manifest.with_notes(
                    "the app was not asked, so its answers count as short"
                )
            folder = folder or default_folder(manifest, Path(under) if under else None)
            if writes:
                check_folder(folder, manifest, overwrite=overwrite)
            yield Planned(manifest, caller, samples, folder, requirements, allowance, git)
            if not caller.record.budget_reached:  # otherwise the same command goes on from here
                journal.discard()
    except RunStopped as stop:
        stop.calls_made = caller.usage.calls_made
        raise
    except OSError as error:
        raise RunStopped(f"cannot write the run: {error}") from error
