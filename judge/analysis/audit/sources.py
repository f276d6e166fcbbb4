"""An audit's dataset, built from the user's own predictions and runs."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from judge.analysis.audit.dataset import AuditDataset, JudgeRecord, Row, Verdict
from judge.benchmarks.base import Job, LoadedJob
from judge.benchmarks.job import load_job
from judge.errors import UsageError, unknown
from judge.inputs.columns import label, look_up
from judge.inputs.labels import labelled_checks, without_label
from judge.inputs.rows import Source, source_name, source_stem
from judge.jsontext import digest
from judge.rubrics.examples import learnt_rows
from judge.runs.clusters import clustered
from judge.runs.diagnostics.detector import question_of
from judge.runs.manifest import Manifest
from judge.runs.one_check import check_name_of, one_check, pass_mark_of
from judge.runs.options.label_correction import labels_for, stored_labels
from judge.runs.pins import for_judge
from judge.runs.run import Run
from judge.runs.task import scorer_task
from judge.scorers.base import JUDGE, ScorerSpec
from judge.scorers.check import PASSED
from judge.stats.intervals import span_of
from judge.types import Sample

_AUTHORS = ("model", "model_id", "generator")


def own_dataset(
    sources: Sequence[Source],
    job: Job,
    labels: Sequence[Source],
    metric: str | None,
    judge: str | None = None,
) -> AuditDataset:
    """`job` says how to read those sources that are files of predictions."""
    fields = job.fields
    job = replace(job, fields=without_label(fields)) if labels else job
    dataset: AuditDataset | None = None
    answer_sets: dict[str, dict[str, Row]] = {}
    """The rows of each different set of answers, by id."""
    records: dict[str, JudgeRecord] = {}
    check: str | None = None
    for source in sources:
        is_run = isinstance(source, str | os.PathLike) and os.path.isdir(source)
        run = Run(os.fspath(source)) if is_run else None  # type: ignore[arg-type]
        if run:
            run, own_metric = one_check(run, metric or _labelled_check(run, labels))
            (scorer,), samples = run.manifest.scorers, list(run.samples())
            check = check or check_name_of(run)
        else:
            own_metric = metric
            loaded, samples = _loaded(replace(job, predictions=source))
            (scorer,) = (for_judge(spec, judge) for spec in loaded.scorers)
        new = empty_dataset(scorer, own_metric, source_name(source))
        new.pass_mark = None if own_metric else pass_mark_of(run)
        dataset = dataset or new
        dataset.learnt |= learnt_rows(*scorer.setup.rubrics.values())
        if (new.metric, new.measure) != (dataset.metric, dataset.measure):
            raise UsageError(f"{source_name(source)} is scored on another scale than the first")
        answer_set = digest(sorted(digest([s.id, s.input, s.output, s.baseline]) for s in samples))
        if answer_set not in answer_sets:
            name = run.manifest.name if run else source_stem(source)
            if any(row.model == name for row in dataset.rows.values()):
                name = source_name(source)
            rival = None if run or job.baseline is None else source_stem(job.baseline)
            answer_sets[answer_set] = {s.id: _row(s, scorer, name, rival) for s in samples}
            dataset.rows |= {
                f"{answer_set}/{id_}": row for id_, row in answer_sets[answer_set].items()
            }
        if not run:
            dataset.notes += [f"{source_name(source)}: {note}" for note in loaded.notes]
        else:
            _record(run, answer_set, dataset, records)
            for id_, vote in stored_labels(run.manifest).items():
                answer_sets[answer_set][id_].votes = [vote]
    assert dataset
    if check:
        dataset.notes.append(f"this is the audit of the check {check}. --metric names another")
    dataset.records = list(records.values())
    if labels and len(labels) != len(answer_sets):
        raise UsageError(
            f"there are {len(answer_sets)} sets of answers, "
            "so give --labels once for each, in order"
        )
    for file, rows in zip(labels, answer_sets.values(), strict=False):
        judged_by = next(iter(rows.values())).scorer
        assert judged_by
        labelled = (row.sample for row in rows.values() if row.sample)
        for id_, votes in labels_for(
            file, fields, scorer_task(judged_by), labelled, dataset.metric, check
        ).items():
            rows[id_].votes = votes
    return dataset


def _labelled_check(run: Run, labels: Sequence[Source]) -> str | None:
    """The check to audit if none is named: the first that is judged, and has labels if any do."""
    if not run.manifest.has_named_scorers:
        return None
    names = [spec.name for spec in run.manifest.scorers]
    judged = [spec.name for spec in run.manifest.scorers if spec.setup.rubrics]
    if labels:
        labelled = labelled_checks(labels[0], [PASSED, *names])
        return next((name for name in judged if name in labelled), None)
    return next(
        (name for name in judged if stored_labels(run.manifest, name)), (judged or names)[0]
    )


def empty_dataset(scorer: ScorerSpec, metric: str | None, origin: str) -> AuditDataset:
    task = scorer_task(scorer)
    measures = task.measures
    if not task.rubrics:
        raise UsageError(f"{origin}: no judge scores these rows, so there is none to audit")
    if metric is not None and metric not in measures:
        raise UsageError(unknown("metric", metric, measures))
    metric = metric or task.headline[0]
    if math.isinf(span_of(measures[metric])):
        raise UsageError(f"{metric} has no range. Name a value that each row has with --metric")
    return AuditDataset(
        metric=metric,
        measure=measures[metric],
        pairwise=task.is_preference(metric),
        empty_is_wrong=not measures[metric].lower_is_better,
    )


def _loaded(job: Job) -> tuple[LoadedJob, list[Sample]]:
    samples: list[Sample] = []
    loaded = load_job(job, samples.append)
    return loaded, samples if job.bench else clustered(samples, job.fields)


def _row(sample: Sample, scorer: ScorerSpec, name: str, rival: str | None) -> Row:
    authors = (label(look_up(sample.metadata, column)) for column in _AUTHORS)
    return Row(
        question=question_of(sample),
        model=next(filter(None, authors), name),
        rival=label(look_up(sample.metadata, "baseline_model")) or rival,
        sample=sample,
        scorer=scorer,
    )


def _record(
    run: Run, answer_set: str, dataset: AuditDataset, records: dict[str, JudgeRecord]
) -> None:
    """Runs that were judged in one way share a record."""
    manifest = run.manifest
    spec = replace(manifest.scorers[0], setup=replace(manifest.setup, constants={}))
    way = replace(manifest, scorers=(spec,), digests={}).fingerprint
    if way not in records:
        name = _title(manifest)
        if any(record.name == name for record in records.values()):
            name += f" ({Path(run.folder).name})"
        records[way] = JudgeRecord(name=name, model=manifest.method.pins[JUDGE].model, cost_usd=0.0)
    record, usage = records[way], run.usage
    record.verdicts |= {
        f"{answer_set}/{r.id}": Verdict.of(r, dataset.metric) for r in run.results()
    }
    # A run knows only what it paid, and a call that it found in the cache cost it nothing.
    if usage.calls_cached or usage.cost_usd is None or record.cost_usd is None:
        record.cost_usd = None
    else:
        record.cost_usd += usage.cost_usd


def _title(manifest: Manifest) -> str:
    method = manifest.method
    others = " and its panel" if method.panel else " in a cascade" if method.cascade else ""
    return method.pins[JUDGE].spec + others
