"""Writes a run folder. It overwrites only the same run, or on request another run."""

import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from judge import jsontext
from judge.cache.bundle import write_bundle
from judge.cache.entry import Entry
from judge.cache.leases import only_writer
from judge.errors import InputError, RunStopped, UsageError
from judge.files import TEMPORARY_SUFFIX, check_format, is_empty, replacing, write_bytes
from judge.images import ImageStore
from judge.jsontext import Json
from judge.runs.diagnostics.plot import RELIABILITY, reliability_plot
from judge.runs.manifest import MANIFEST, RUN_FORMAT, Manifest, read_json
from judge.runs.run import CALLS, RESULTS, SAMPLES, SUMMARY, USAGE, Summary

log = logging.getLogger(__name__)

DEFAULT_PARENT = Path("judge-runs")
WRITING = f".writing{TEMPORARY_SUFFIX}"
"""Holds the lease of whoever is writing a folder."""


def default_folder(manifest: Manifest, parent: Path | None = None) -> Path:
    name = re.sub(r"[^\w.-]+", "-", manifest.name).strip(".-")[:60] or "run"
    return (parent or DEFAULT_PARENT) / f"{name}-{manifest.run_id[:8]}"


def scratch_file(out: Path | None) -> IO[bytes]:
    """Nameless, so a killed run leaves nothing; beside the run, as /tmp may be held in memory."""
    target = (out or DEFAULT_PARENT).absolute()
    nearest = next(folder for folder in (target, *target.parents) if os.path.isdir(folder))
    return tempfile.TemporaryFile(
        buffering=1 << 18,
        suffix=TEMPORARY_SUFFIX,  # on Windows it has a name, and may lie in the run's folder
        dir=nearest if os.access(nearest, os.W_OK) else None,
    )


def check_folder(folder: Path, manifest: Manifest, *, overwrite: bool = False) -> None:
    """Raise UsageError, before anything is spent, unless the run may be written there."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write the run to {folder}: {nearest} is not a writable folder")
    if not folder.exists() or is_empty(folder):
        return
    try:
        stored = read_json(folder / MANIFEST)
    except InputError:
        stored = {}
    if "run_id" in stored:
        check_format(stored.get("format"), RUN_FORMAT, folder / MANIFEST)
    if "run_id" not in stored:
        raise UsageError(f"{folder} holds other files, and was left as it is. Choose another --out")
    if stored["run_id"] != manifest.run_id and not overwrite:
        raise UsageError(
            f"{folder} holds another run, and was left as it is. Choose another --out, "
            f"or add --overwrite"
        )


def write_folder(
    folder: Path,
    manifest: Manifest,
    *,
    samples: IO[bytes],
    results: IO[bytes],
    summary: Summary,
    calls: Iterable[Entry],
    images: ImageStore,
    usage: Json,
    overwrite: bool = False,
) -> Path:
    """Return where the run was written: beside `folder`, if that holds more of the same run."""

    def write_into(folder: Path) -> None:
        """The manifest claims the folder, and the summary marks it whole."""
        whole = jsontext.document(summary)
        _clear(folder, keep_summary=None if overwrite else whole)
        write_bytes(folder / MANIFEST, jsontext.document(manifest.to_json()))
        for name, source in ((SAMPLES, samples), (RESULTS, results)):
            source.seek(0)
            with replacing(folder / name) as file:
                shutil.copyfileobj(source, file, 1 << 20)
        images.write(folder)
        write_bundle(folder / CALLS, calls)
        if "reliability" in summary.get("diagnostics", ()):
            write_bytes(folder / RELIABILITY, reliability_plot(summary["diagnostics"]))
        write_bytes(folder / USAGE, jsontext.document(usage))
        write_bytes(folder / SUMMARY, whole)

    try:
        # Of runs that end together, one writes at a time, and the next is checked against it.
        with only_writer(folder / WRITING):
            check_folder(folder, manifest, overwrite=overwrite)
            if overwrite or not _holds_more(folder, summary):
                write_into(folder)
                return folder
        log.warning("%s holds this run with more rows scored, and was left as it is", folder)
        folder = folder.absolute().with_name(f"{folder.absolute().name}.incomplete")
        with only_writer(folder / WRITING):
            check_folder(folder, manifest)
            write_into(folder)
    except OSError as error:
        raise RunStopped(f"cannot write the run to {folder}: {error}") from None
    return folder


def _clear(folder: Path, keep_summary: bytes | None) -> None:
    """Remove what a killed writer left, and a summary that a crash would leave on other rows."""
    for leftover in folder.glob(f".*.*{TEMPORARY_SUFFIX}"):
        leftover.unlink()
    if (folder / SUMMARY).exists() and (folder / SUMMARY).read_bytes() != keep_summary:
        for name in (SUMMARY, RELIABILITY):
            (folder / name).unlink(missing_ok=True)


def _holds_more(folder: Path, summary: Summary) -> bool:
    """More scores alone do not show it: failed rows can keep `--until` going for longer."""
    try:
        stored = read_json(folder / SUMMARY)
    except InputError:
        return False
    scored, rows = int(stored.get("scored", 0)), int(stored.get("rows", 0))
    return bool(scored > summary["scored"] and rows - scored < summary["rows"] - summary["scored"])
