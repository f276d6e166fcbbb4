"""Loads a job, whether it names a benchmark or brings the user's own rows."""

from dataclasses import replace
from typing import Any

from judge import entry_points
from judge.benchmarks.base import AddSample, Job, LoadedJob
from judge.benchmarks.plain import load_rows
from judge.benchmarks.recorded import RECORDED, load_recorded
from judge.benchmarks.registry import benchmark_for
from judge.errors import UsageError, counted
from judge.inputs.reading import Reading, keeps_thinking, reading_with
from judge.jsontext import Json
from judge.scorers.base import ScorerSpec
from judge.scorers.registry import scorer_class


def job_from(arguments: Json) -> Job:
    """From the arguments of the API, in which `rubric` and `group_by` are one value or a list."""
    rubric, columns = arguments.get("rubric"), arguments.get("group_by", ())
    rubrics: Any = rubric if isinstance(rubric, list | tuple) else [rubric]
    places = arguments.get("images_from", ())
    return replace(
        Job(**arguments),
        images_from=list(map(str, places if isinstance(places, list | tuple) else [places])),
        rubric=rubrics[0] if rubrics else None,
        more_rubrics=rubrics[1:],
        group_by=(columns,) if isinstance(columns, str) else tuple(columns),
    )


def load_job(job: Job, add: AddSample) -> LoadedJob:
    """Read and check all of the input, handing each sample to `add` in order."""
    _check_flags(job)
    with reading_with(
        Reading(keeps_thinking(job.thinking), job.images_from, job.images)
    ) as reading:
        loaded = _load(job, lambda sample: add(job.images.attached(sample)))
    if reading.unshown:
        count = counted(len(reading.unshown), "row is", "rows are")
        reading.notes.append(f"{count} judged without the picture that a column names")
    return loaded._replace(notes=[*loaded.notes, *reading.notes])


def _load(job: Job, add: AddSample) -> LoadedJob:
    if (kind := benchmark_for(job.bench)) is None:
        loaded = load_rows(job, add)
        scorers = [_with_version(spec, scorer_class(spec.kind)) for spec in loaded.scorers]
        return loaded._replace(scorers=tuple(scorers))
    setup = load_recorded(kind, job, add) if RECORDED in job.options else kind.load(job, add)
    spec = _with_version(ScorerSpec(kind=kind.name, setup=setup), kind)
    return LoadedJob((spec,), setup.digests, list(setup.notes), kind(setup).group_by)


def _with_version(spec: ScorerSpec, kind: type) -> ScorerSpec:
    """A plug-in's version and source are in the fingerprint: an edited one scores differently."""
    if kind.__module__.startswith("judge."):
        return spec
    constants = spec.setup.constants | {"plugin": entry_points.version_of(kind)}
    return replace(spec, setup=replace(spec.setup, constants=constants))


def flags_taken(bench: str | None) -> frozenset[str]:
    """Which of `rubric`, `baseline`, `data` and `prompts` a job with this `--bench` reads."""
    if kind := benchmark_for(bench):
        return kind.takes
    return frozenset({"baseline", "data", "app"} | (set() if bench else {"rubric"}))


def _check_flags(job: Job) -> None:
    taken = flags_taken(job.bench)
    for flag in ("rubric", "baseline", "data", "prompts", "app"):
        if getattr(job, flag) is not None and flag not in taken:
            where = f"with --bench {job.bench}" if job.bench else "without --bench"
            raise UsageError(f"--{flag} has no use {where}")
    if job.bench and job.more_rubrics:
        raise UsageError(f"--bench {job.bench} takes one --rubric")
    if job.bench and job.checks:
        raise UsageError(f"--bench {job.bench} has its own metrics, so it takes no checks")
    if job.app and job.options.get("turns") == "each":
        raise UsageError("the app answers only the last turn, so it cannot go with turns=each")
    if job.limit is not None and job.limit < 1:
        raise UsageError("--limit must be at least 1")
