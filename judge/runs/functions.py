"""Runs the checks that are plain functions, and stores their results in the samples."""

import asyncio
import hashlib
import inspect
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, Any

from judge import jsontext
from judge.benchmarks.base import Job
from judge.inputs.sample_lines import read_samples
from judge.jsontext import Json
from judge.runs.manifest import Manifest
from judge.scorers.base import ScorerSpec, together
from judge.scorers.check import YES
from judge.scorers.function import ARGUMENTS, PYTHON, stored_result
from judge.scorers.guard import describe_exception
from judge.settings import Settings
from judge.types import Sample
from judge.user_code.calling import UserFunction, in_thread

_ROWS_AT_ONCE = 1000


def functions_of(job: Job) -> dict[str, Callable[..., Any]]:
    return {entry.name: entry.keys[PYTHON] for entry in job.checks if PYTHON in entry.keys}


def without_running(manifest: Manifest, names: Collection[str]) -> Manifest:
    """For a dry run, which takes every function for a yes or no."""
    scorers = [_as_yes_or_no(spec) if spec.name in names else spec for spec in manifest.scorers]
    return replace(manifest, scorers=tuple(scorers))


async def run_functions(
    manifest: Manifest,
    functions: Mapping[str, Callable[..., Any]],
    samples: IO[bytes],
    settings: Settings,
) -> Manifest:
    """Rewrite `samples`. Sync functions run one at a time, and async ones side by side."""
    called = [
        (spec, UserFunction(functions[spec.name], ARGUMENTS))
        for spec in manifest.scorers
        if spec.name in functions
    ]
    with_numbers: set[str] = set()
    whole, of_results = hashlib.sha256(), hashlib.sha256()
    rows = read_samples(samples)
    with tempfile.TemporaryFile() as rewritten:
        while chunk := list(islice(rows, _ROWS_AT_ONCE)):
            waiting = iter(await in_thread(partial(_call_each, called, chunk)))
            await together(_await_each(waiting, settings) for _ in range(settings.concurrency))
            for sample in chunk:
                line = jsontext.line(sample.to_json())
                rewritten.write(line)
                whole.update(line)
                if manifest.stable_sha256:
                    of_results.update(jsontext.line(sample.computed))
                for name, result in sample.computed.items():
                    if isinstance(result.get("value"), float):
                        with_numbers.add(name)
        rewritten.seek(0)
        samples.seek(0)
        samples.truncate()
        await asyncio.to_thread(shutil.copyfileobj, rewritten, samples)
    stable = manifest.stable_sha256
    return replace(
        manifest,
        scorers=tuple(
            _as_yes_or_no(spec) if spec.name in functions.keys() - with_numbers else spec
            for spec in manifest.scorers
        ),
        samples_sha256=whole.hexdigest(),
        stable_sha256=stable and jsontext.digest([stable, of_results.hexdigest()]),
    )


def _as_yes_or_no(spec: ScorerSpec) -> ScorerSpec:
    """A function that returns bools is a pass rate, and needs no pass mark."""
    assert spec.check
    check = spec.check if spec.check.has_pass_mark else replace(spec.check, above=YES.above)
    setup = replace(spec.setup, constants=spec.setup.constants | {"returns": "bool"})
    return replace(spec, setup=setup, check=check)


def _call_each(
    called: list[tuple[ScorerSpec, UserFunction]], chunk: list[Sample]
) -> list[tuple[Sample, str, Any]]:
    """Gives what is still to be awaited."""
    waiting = []
    for sample in chunk:
        for spec, function in called:
            if sample.why_unanswered or not (spec.check and spec.check.applies_to(sample)):
                continue
            try:
                returned = function(sample)
                if inspect.isawaitable(returned):
                    sample.computed[spec.name] = {}  # its place must not depend on timing
                    waiting.append((sample, spec.name, returned))
                else:
                    sample.computed[spec.name] = stored_result(returned)
            except (Exception, SystemExit) as error:
                sample.computed[spec.name] = _raised(error)
    return waiting


async def _await_each(waiting: Iterator[tuple[Sample, str, Any]], settings: Settings) -> None:
    for sample, name, awaitable in waiting:
        try:
            async with asyncio.timeout(settings.timeout) as limit:
                result = stored_result(await awaitable)
        except (Exception, SystemExit) as error:
            late = {"error": f"the function took over {settings.timeout:g} s (--timeout)"}
            result = late if limit.expired() else _raised(error)
        sample.computed[name] = result


def _raised(error: BaseException) -> Json:
    return {"error": f"the function raised {describe_exception(error)}"}
