"""Recomputing a run from its folder alone."""

import asyncio
import hashlib
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from judge import jsontext
from judge.backends.base import Connection
from judge.cache.bundle_store import BundleStore
from judge.calls.caller import Caller
from judge.calls.gateway import Gateway
from judge.calls.record import CallRecord
from judge.errors import InputError, UsageError, counted, some
from judge.images import ImageStore
from judge.rubrics.verdicts import PARSER_VERSION
from judge.runs.clusters import finder_of, with_clusters
from judge.runs.corrections import (
    FAILURE_MESSAGES,
    corrections_to_rows,
    explain,
    is_reworded_failure,
)
from judge.runs.execute import Execution
from judge.runs.folder import check_folder, scratch_file
from judge.runs.manifest import MANIFEST, Manifest
from judge.runs.run import CALLS, RESULTS, SAMPLES, SUMMARY, Run


@dataclass(frozen=True, kw_only=True)
class Replay:
    differences: list[str]
    """Empty if the results and the summary came out the same, but for `corrections`."""
    run: Run
    """The rescored run if one was written, else the stored one."""
    corrections: list[str] = field(default_factory=list)
    """The methods that were corrected since the run was written, and that bear on it."""
    bytes_corrected: bool = False
    """One of them changed the summary, or the wording of a result."""

    @property
    def identical(self) -> bool:
        """The results and the summary came out byte for byte."""
        return not self.differences and not self.bytes_corrected


async def replay(
    folder: str | os.PathLike[str], *, out: str | os.PathLike[str] | None = None
) -> Replay:
    """It needs no cache, key, model or network. `out` receives the run as it reads today."""
    stored = Run(folder)
    manifest, target = stored.manifest, None if out is None else Path(out)
    for name in (SAMPLES, RESULTS, CALLS):
        if not (stored.folder / name).is_file():
            raise InputError(f"{stored.folder} is not a whole run: it has no {name}")
    if target and target.resolve() == stored.folder.resolve():
        raise UsageError("--out must not be the run that is replayed")

    differences = await asyncio.to_thread(_edits, stored)
    store = await asyncio.to_thread(BundleStore, stored.folder / CALLS)
    with (
        store,
        (stored.folder / SAMPLES).open("rb") as stored_samples,
        scratch_file(target) as regrouped,
        scratch_file(target) as results,
    ):

        async def score(manifest: Manifest, samples: IO[bytes] = stored_samples) -> Execution:
            record = CallRecord(
                keys=set(store.keys()),
                failed=dict(manifest.failed_calls),
                budget_reached=manifest.budget_reached,
            )
            caller = Caller(Gateway(store, Connection(), offline=True), record=record)
            caller.images = ImageStore(stored.folder)
            results.seek(0)
            results.truncate()
            execution = Execution(manifest, caller, samples, results)
            await execution.score(workers=1)
            return execution

        execution = await score(manifest)
        found, corrected = await asyncio.to_thread(_compare, stored, results, execution)
        differences += found
        corrections = list(corrected)
        if not differences:
            corrections += await asyncio.to_thread(corrections_to_rows, stored)
        if differences and manifest.parser != PARSER_VERSION:
            differences.append(
                f"the run was read by parser version {manifest.parser}, and this is version "
                f"{PARSER_VERSION}. `--out DIR` writes the run as it reads now"
            )
            manifest = manifest.with_parser(PARSER_VERSION)
            execution = await score(manifest)
        run = stored
        if target:
            if stored.statistics_version < 2 and "until" not in manifest.run_options:
                stored_samples.seek(0)
                shutil.copyfileobj(stored_samples, regrouped)
                finder = finder_of(stored.samples(), manifest)
                if (clustered := with_clusters(manifest, regrouped, finder)) is not manifest:
                    manifest, execution = clustered, await score(clustered, regrouped)
            check_folder(target, manifest)
            run = await execution.write(target, stored.history)
        return Replay(
            differences=differences,
            run=run,
            corrections=corrections,
            bytes_corrected=bool(corrected),
        )


def rescored_rows(stored: Run) -> list[str]:
    """The ids of the rows to which today's parser gives other scores than the run holds."""
    # A thread of its own, as the caller may be inside an event loop.
    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
        again = thread.submit(asyncio.run, replay(stored.folder, out=Path(folder, "run"))).result()
        now = {result.id: result.scores for result in again.run.results()}
    return [
        old.id
        for old in stored.results()
        if (new := now.get(old.id, {})) != old.scores
        and not (old.scores and old.scores.items() <= new.items())  # only a count was added
    ]


def _as_written(stored: bytes) -> bytes:
    """Git on Windows checks text out with other line endings, which is no edit."""
    return stored.replace(b"\r\n", b"\n")


def _edits(stored: Run) -> list[str]:
    """Changes to what the run was made from. Reading every sample also finds damaged lines."""
    edits = []
    rows = sum(1 for _ in stored.samples())
    sha256 = hashlib.sha256()
    with (stored.folder / SAMPLES).open("rb") as file:
        for line in file:
            sha256.update(_as_written(line))
    if (rows, sha256.hexdigest()) != (stored.manifest.rows, stored.manifest.samples_sha256):
        edits.append(f"{SAMPLES} is not the file that {MANIFEST} describes")
    return edits


def _compare(stored: Run, results: IO[bytes], execution: Execution) -> tuple[list[str], list[str]]:
    """The differences, and the corrections that account for the other changes."""
    differences: list[str] = []
    corrections: list[str] = []
    changed: list[str] = []
    results.seek(0)
    with (stored.folder / RESULTS).open("rb") as before:
        for old, new in zip_longest(before, results):
            if old == new or (old and _as_written(old)) == new:
                continue
            if old and new and is_reworded_failure(stored, old, new):
                corrections = [FAILURE_MESSAGES]
            else:
                changed.append(json.loads(new)["id"] if new else "(an extra line)")
    if changed:
        differences.append(f"{RESULTS} differs in {counted(len(changed), 'row')}: {some(changed)}")
    summary = jsontext.document(execution.summary)
    if summary != _as_written((stored.folder / SUMMARY).read_bytes()):
        of_summary, unexplained = explain(stored, json.loads(summary))
        corrections += of_summary
        if unexplained or not of_summary:
            names = list(dict.fromkeys(change.path[0] for change in unexplained))
            differences.append(f"{SUMMARY} differs in {some(names) or 'its layout'}")
    return differences, corrections
