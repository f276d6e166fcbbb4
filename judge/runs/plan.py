"""Plans a run: checks all input and pins the models before the first call."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

from judge.benchmarks.base import Job
from judge.benchmarks.job import load_job
from judge.benchmarks.row_validator import pass_mark_notes
from judge.calls.caller import Caller
from judge.inputs.columns import CLUSTER
from judge.inputs.rows import source_stem
from judge.inputs.sample_lines import read_samples
from judge.rubrics.presets import preset_of
from judge.runs.chance import chance_notes
from judge.runs.clusters import ClusterFinder, with_clusters
from judge.runs.functions import functions_of, run_functions, without_running
from judge.runs.manifest import Manifest
from judge.runs.options.base import Planning
from judge.runs.options.registry import run_options, task_of
from judge.runs.pins import choose_method, for_judge
from judge.runs.sample_writer import SampleWriter
from judge.scorers.base import Method, ScorerSpec
from judge.settings import Settings
from judge.types import Sample


async def plan(
    job: Job,
    given: Mapping[str, Any],
    settings: Settings,
    caller: Caller,
    samples: IO[bytes],
    *,
    dry: bool = False,
) -> Manifest:
    """Read the whole input into `samples`, and pin the models. `given` is for the run options.

    The checks that are functions are run as well, unless the plan is `dry`.
    """
    options = run_options().values()
    taken = {role for each in options for role in each.roles if each.flags[0].name in given}
    fields = {role: name for role, name in job.fields.items() if role.lower() not in taken}
    writer = SampleWriter(samples, job.limit, job.group_by, timed=job.app is not None)
    column = next((name for role, name in fields.items() if role.lower() == CLUSTER), None)
    finder = ClusterFinder.for_bench(job.bench, column)

    def add(sample: Sample) -> None:
        if writer.add(sample):
            finder.add(sample)

    rows_job = replace(job, fields=fields, preset=preset_of(settings.judge))
    loaded = await asyncio.to_thread(load_job, rows_job, add)
    loaded = loaded._replace(scorers=tuple(for_judge(s, settings.judge) for s in loaded.scorers))
    row_notes = writer.finish(
        judged=any(spec.setup.rubrics for spec in loaded.scorers),
        stand_ins=dry and job.app is not None,
    )
    group_by = tuple(dict.fromkeys([*loaded.group_by, *job.group_by]))
    manifest = Manifest(
        name=source_stem(job.predictions),
        scorers=loaded.scorers,
        digests=loaded.digests,
        group_by=group_by,
        list_columns=tuple(filter(writer.holds_lists, group_by)),
        rows=writer.rows,
        samples_sha256=writer.sha256,
        stable_sha256=writer.stable_sha256,
        notes=(*loaded.notes, *row_notes),
    )

    async def method_with(spec: ScorerSpec, judge: str | None) -> Method:
        return await choose_method(spec.setup, settings.model_copy(update={"judge": judge}), caller)

    pinned = [
        replace(s, method=await method_with(s, s.judge or settings.judge)) for s in loaded.scorers
    ]
    manifest = replace(manifest, scorers=tuple(pinned))
    if functions := functions_of(job):
        manifest = (
            without_running(manifest, functions)
            if dry
            else await run_functions(manifest, functions, samples, settings)
        )
    diagnostics, notes = writer.diagnostics_detector.finish(
        task_of(manifest).measures, grouped=bool(manifest.group_by)
    )
    manifest = replace(manifest, diagnostics=tuple(diagnostics))
    manifest = manifest.with_notes(
        *notes, *pass_mark_notes(manifest.scorers), *chance_notes(pinned)
    )
    manifest = await asyncio.to_thread(with_clusters, manifest, samples, finder)
    planning = Planning(
        given=given,
        fields=job.fields,
        samples=lambda: read_samples(samples),
        method_with=method_with,
        task_of=task_of,
    )
    for option in options:
        manifest = await option.plan(manifest, planning)
    return manifest
