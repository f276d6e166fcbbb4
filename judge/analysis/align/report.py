"""Runs an alignment: reads the labels, chooses a rubric, tests it once, and writes it."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Required, TypedDict

import numpy as np

from judge.analysis.align.agreement import Scale, compare, gain_outlasts_failures
from judge.analysis.align.calls import Calls
from judge.analysis.align.dataset import AlignDataset, is_run, read_datasets
from judge.analysis.align.search import METHODS, Search
from judge.benchmarks.checks_file import ChecksSource, read_checks
from judge.benchmarks.job import job_from
from judge.calls.caller import Caller
from judge.errors import RunStopped, UsageError, counted, unknown
from judge.files import write_bytes
from judge.inputs.rows import Source
from judge.jsontext import Json
from judge.rubrics.examples import learnt_rows, row_hash
from judge.rubrics.presets import preset_of
from judge.rubrics.schema import Aligned, Rubric
from judge.rubrics.writing import rubric_toml
from judge.runs.estimate import CallCounter, Estimate, estimate_of
from judge.runs.execute import OnProgress
from judge.scorers.base import JUDGE
from judge.settings import Settings
from judge.types import PathLike

ALIGN_FORMAT = 1
HOLDOUT = 0.4

_JOB_FIELDS = (
    "rubric",
    "checks",
    "baseline",
    "data",
    "fields",
    "options",
    "thinking",
    "images_from",
)


class AlignArguments(TypedDict, total=False):
    """Each is the flag of `judge align` with the same name."""

    labels: Required[Source]
    out: Required[PathLike]
    metric: str | None
    methods: Sequence[str]
    holdout: float
    rubric: PathLike | Sequence[PathLike] | None
    checks: ChecksSource | Sequence[ChecksSource]
    baseline: Source | None
    data: Source | None
    fields: Mapping[str, str]
    options: Mapping[str, Any]
    thinking: str | None
    images_from: Sequence[PathLike]


async def align(
    source: Source,
    arguments: AlignArguments,
    settings: Settings,
    caller: Caller,
    on_progress: OnProgress | None = None,
    *,
    judge_named: bool,
) -> Json:
    """Of one rubric, its report. Of several checks, their reports under `checks`."""
    datasets, paths = await asyncio.to_thread(_prepare, source, arguments, settings)
    fitted = await _fit_all(datasets, arguments, settings, caller, on_progress, judge_named)
    reports = {}
    for dataset, path, (rubric, report) in zip(datasets, paths, fitted, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, rubric_toml(rubric).encode(errors="replace"))
        reports[dataset.spec.name] = {"out": str(path), **report}
    whole = {"checks": reports} if len(reports) > 1 else reports.popitem()[1]
    return {"format": ALIGN_FORMAT, **whole, "usage": asdict(caller.usage)}


async def estimate_alignment(
    source: Source,
    arguments: AlignArguments,
    settings: Settings,
    caller: Caller,
    *,
    judge_named: bool,
) -> Estimate:
    datasets, _ = await asyncio.to_thread(_prepare, source, arguments, settings)
    counter = CallCounter(caller)
    await _fit_all(datasets, arguments, settings, counter.caller, None, judge_named)
    rows = {row.sample.id for each in datasets for row in (*each.learning, *each.held_out)}
    found = await estimate_of(counter, len(rows))
    if not found.calls:
        return found
    note = "this is for every method being tried and chosen; stand-ins take the place of drafts"
    return replace(found, notes=[note, *found.notes])


def _prepare(
    source: Source, arguments: AlignArguments, settings: Settings
) -> tuple[list[AlignDataset], list[Path]]:
    if strays := sorted(set(arguments.get("methods", ())) - set(METHODS)):
        raise UsageError(unknown("method", strays[0], METHODS))
    if not 0 < (holdout := arguments.get("holdout", HOLDOUT)) < 1:
        raise UsageError("--holdout is the share of the questions to test on, such as 0.4")
    given: Json = {name: value for name in _JOB_FIELDS if (value := arguments.get(name))}
    if is_run(source) and (flags := sorted(given.keys() - {"fields"})):
        flag = flags[0].replace("options", "option")
        raise UsageError(f"--{flag} has no use with a run, which brings its own rows and rubric")
    given["checks"] = read_checks(given.get("checks", ())).entries
    job = replace(job_from({"predictions": source, **given}), preset=preset_of(settings.judge))
    labels: Any = arguments["labels"]
    if not isinstance(labels, str | os.PathLike):
        labels = list(labels)  # they are read more than once
    datasets = read_datasets(job, settings.judge, labels, arguments.get("metric"), holdout)
    out = Path(arguments["out"]).expanduser()
    if len(datasets) > 1 and out.suffix:
        raise UsageError("several checks have labels: give --out a folder, or --metric one check")
    paths = [out / f"{each.spec.name}.toml" for each in datasets] if datasets[1:] else [out]
    for path in paths:
        _check_path(path)
    return datasets, paths


def _check_path(path: Path) -> None:
    """Only a rubric that an earlier alignment wrote is replaced."""
    if path.suffix != ".toml" or path.is_dir():
        raise UsageError(f"--out {path}: a rubric is written as TOML, so name a .toml file")
    if path.exists() and b"[aligned]" not in path.read_bytes():
        raise UsageError(f"--out {path} exists, and `judge align` did not write it. Name another")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"--out {path}: {folder} is not a folder that can be written")


async def _fit_all(
    datasets: list[AlignDataset],
    arguments: AlignArguments,
    settings: Settings,
    caller: Caller,
    on_progress: OnProgress | None,
    judge_named: bool,
) -> list[tuple[Rubric, Json]]:
    """Every judge is pinned before any is asked, so that a wrong setting costs nothing."""
    pinned = [await Calls.pinned(each.spec, settings, caller, on_progress) for each in datasets]
    for dataset, calls in zip(datasets, pinned, strict=True):
        # A folder may be someone else's, so it does not choose which model is loaded or paid.
        recorded = dataset.spec.method.pins.get(JUDGE)
        if recorded and recorded.spec != calls.judge and not judge_named:
            raise UsageError(
                f"the run was judged by {recorded.spec}, and the default judge is {calls.judge}. "
                f"Say with --judge which one the rubric is to be fitted to"
            )
    methods = arguments.get("methods") or METHODS
    return [await _fit(*pair, methods) for pair in zip(datasets, pinned, strict=True)]


async def _fit(dataset: AlignDataset, calls: Calls, methods: Sequence[str]) -> tuple[Rubric, Json]:
    given, held_out, notes = dataset.rubric, dataset.held_out, list(dataset.notes)
    scale = Scale.of(given, [*dataset.learning, *held_out])
    rubric, tried = await Search(given, dataset.learning, scale, calls).best(methods)
    before = await calls.scores(given, held_out)
    after = before if rubric is given else await calls.scores(rubric, held_out)
    both = ~np.isnan(before + after)
    if not both.any():
        raise RunStopped(f"no held-out row has a verdict ({', '.join(calls.failures)})")
    rows = [row for row, scored in zip(held_out, both, strict=True) if scored]
    found = compare(scale, rows, before[both], after[both])
    failed = {"before": int(np.isnan(before).sum()), "after": int(np.isnan(after).sum())}
    if not both.all():
        notes.append(
            f"{counted(int((~both).sum()), 'held-out row')} without a verdict ({failed['before']} "
            f"before, {failed['after']} after) had to be left out of both"
        )
    if found["improved"] and not gain_outlasts_failures(scale, held_out, before, after):
        found |= {"outcome": "undecided", "improved": False}
    report = {
        "name": dataset.spec.name or given.name,
        "judge": calls.judge,
        "labels": {"learnt_from": len(dataset.learning), "held_out": len(held_out)},
        **tried,
        **found,
        "failed": failed,
        "failures": dict(sorted(calls.failures.items())),
        "notes": notes,
    }
    return _self_contained(rubric, dataset, calls), report


def _self_contained(rubric: Rubric, dataset: AlignDataset, calls: Calls) -> Rubric:
    """With its options' values as their defaults, and a record of what it was fitted to."""
    values = dataset.spec.setup.options
    options = {
        name: option.model_copy(update={"default": values[name]})
        for name, option in rubric.options.items()
    }
    rows = learnt_rows(dataset.rubric)
    if rubric is not dataset.rubric:
        rows |= {row_hash(row.sample) for row in dataset.learning}
    weighted = (
        calls.spec.method.weighted if rubric.pass_mark is not None or rubric.mapping else None
    )
    aligned = Aligned(judge=calls.judge, weighted=weighted, rows=tuple(sorted(rows)))
    return rubric.model_copy(update={"options": options, "aligned": aligned, "version": None})
