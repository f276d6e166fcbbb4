"""Reads the user's own rows, and chooses their scorers: `judge score` without a benchmark."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

from judge.benchmarks.app_answers import AnsweredColumns
from judge.benchmarks.base import AddSample, Job, LoadedJob
from judge.benchmarks.checks import as_check, check_specs
from judge.benchmarks.common.detection import suggest_benchmark
from judge.benchmarks.row_validator import RowValidator
from judge.errors import InputError, UsageError, counted, some
from judge.inputs.columns import Columns
from judge.inputs.join import QUESTIONS, SAME_ROWS, ContentHash, RecordIndex
from judge.inputs.records import read_records
from judge.inputs.rows import source_name
from judge.inputs.samples import each_turn, last_turn, to_sample
from judge.rubrics.loading import load_rubric
from judge.rubrics.schema import Rubric
from judge.scorers.base import ScorerSpec, parse_options
from judge.scorers.check import PASSED, WEIGHTED_SCORE
from judge.scorers.registry import RUBRIC, scorer_class
from judge.scorers.rubric import Options, rubric_spec
from judge.types import Sample

ROUND = "round"
"""The column of a test set that has grown. Results are always broken down by it."""


def load_rows(job: Job, add: AddSample) -> LoadedJob:
    """Hand each sample to `add`, once every scorer has checked that it can score it."""
    digests: dict[str, str] = {}
    notes: list[str] = []
    samples = joined_samples(job, Columns(job.fields), digests, notes)
    first = next(samples)
    specs = choose_scorers(job, has_baseline=bool(first.baseline))
    validator = RowValidator(specs)
    judged = [spec.setup for spec in specs if spec.kind == RUBRIC]
    rubrics = [rubric for setup in judged for rubric in setup.rubrics.values()]
    pairwise = any(rubric.kind == "pairwise" for rubric in rubrics)
    by_turn = not job.bench and job.options.get("turns") == "each"

    named = bool(job.rubric or job.checks)
    has_rounds = False
    baselines = ContentHash()
    for whole in chain([first], samples):
        if whole.baseline and pairwise:
            baselines.add(whole.id, whole.baseline)
        elif whole.baseline and rubrics and (job.baseline is not None or not named):
            raise InputError(
                f"{whole.origin}: the row has a baseline, but "
                + (f"{rubrics[0].name} is not pairwise" if named else "the first row has none")
            )
        for sample in each_turn(whole) if by_turn else [last_turn(whole) if judged else whole]:
            validator.validate(sample)
            has_rounds = has_rounds or ROUND in sample.metadata
            add(sample)
    notes += validator.finish()
    if pairwise:
        digests.setdefault("baseline", baselines.hexdigest())
    specs = [replace(spec, setup=replace(spec.setup, digests=digests)) for spec in specs]
    group_by = tuple(name for name, used in (("turn", by_turn), (ROUND, has_rounds)) if used)
    return LoadedJob(tuple(specs), digests, notes, group_by)


def choose_scorers(job: Job, *, has_baseline: bool) -> list[ScorerSpec]:
    """The scorer that `--bench` names, else one for each check and rubric, else the default."""
    if job.bench:
        return [ScorerSpec(kind=job.bench, setup=scorer_class(job.bench).setup_for(job.options))]
    names = [job.rubric, *job.more_rubrics] if job.rubric else []
    if not (names or job.checks):
        names = [job.preset.default(has_baseline=has_baseline)]
    specs = _rubric_specs([load_rubric(name) for name in names], job.options)
    if len(specs) == 1 and not job.checks:
        return specs
    whole = job.options.get("turns") == "all"
    checks = [*check_specs(job.checks, whole=whole), *map(as_check, specs)]
    _check_names([spec.name for spec in checks])
    # Rubrics alone are checks if each is a yes or no. Otherwise `passed` would leave some out.
    all_marked = all(spec.check and spec.check.has_pass_mark for spec in checks)
    return checks if job.checks or all_marked else specs


def _rubric_specs(rubrics: Sequence[Rubric], options: Mapping[str, Any]) -> list[ScorerSpec]:
    """An option goes to every rubric that takes it, and is an error if none does."""
    parse_options(Options, options, [name for rubric in rubrics for name in rubric.options])
    return [
        rubric_spec(
            rubric,
            {n: v for n, v in options.items() if n in rubric.options or n in Options.model_fields},
        )
        for rubric in rubrics
    ]


def _check_names(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise UsageError(f"two scorers are called {name!r}, so their metrics would clash")
        if name in (PASSED, WEIGHTED_SCORE):
            raise UsageError(f"{name!r} is a metric of all the checks. Give this one another name")
        if "/" in name:
            raise UsageError(f"{name!r}: among several scorers, a name may not hold a slash")


def joined_samples(
    job: Job,
    columns: Columns,
    digests: dict[str, str],
    notes: list[str],
    data_columns: Columns | None = None,
) -> Iterator[Sample]:
    """The predictions with their rows of `--data` and `--baseline`; fills in digests and notes."""
    with ExitStack() as stack:
        indexes = {
            role: stack.enter_context(
                RecordIndex(
                    source_name(source),
                    read_records(source, data_columns or columns, joined=True),
                    policy,
                )
            )
            for role, source, policy in (
                ("data", job.data, QUESTIONS),
                ("baseline", job.baseline, SAME_ROWS),
            )
            if source is not None
        }
        if job.app:
            columns = AnsweredColumns(columns, job.app)
        for record in read_records(job.predictions, columns, joined="data" in indexes):
            if record.position == 0 and not (job.bench or job.rubric or job.checks):
                suggest_benchmark(record)
            yield to_sample(
                record,
                **{role: index.match(record, record.position) for role, index in indexes.items()},
            )
        for role, index in indexes.items():
            digests[role] = index.digest
            if left := index.unmatched():
                notes.append(
                    f"a subset: no prediction for {counted(len(left), 'row')} of the {role} file "
                    f"({some(sorted(left))})"
                )
