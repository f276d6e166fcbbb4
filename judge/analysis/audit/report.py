"""Runs an audit: builds its dataset, asks the judges, and writes the report."""

import asyncio
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, TypedDict

import numpy as np

from judge.analysis.audit.agreement import order_agreement, shift, with_people
from judge.analysis.audit.checks import checks_of
from judge.analysis.audit.dataset import AuditDataset, JudgeRecord
from judge.analysis.audit.label_sets import LABEL_SETS, label_set_dataset
from judge.analysis.audit.probes import Prober, drawn
from judge.analysis.audit.sources import own_dataset
from judge.analysis.audit.variants import Variant
from judge.benchmarks.job import job_from
from judge.calls.caller import Caller
from judge.errors import UsageError, counted
from judge.inputs.rows import Source
from judge.jsontext import Json, rounded
from judge.rubrics.examples import learnt_note, learnt_rows, row_hash
from judge.runs.estimate import CallCounter, Estimate, estimate_of
from judge.runs.execute import OnProgress
from judge.settings import Settings
from judge.stats.intervals import mean_metric

AUDIT_FORMAT = 1
PROBES = 60

_JOB_FIELDS = (
    *("bench", "rubric", "baseline", "data", "prompts", "fields", "options"),
    *("thinking", "images_from"),
)


class AuditArguments(TypedDict, total=False):
    """Each is the flag of `judge audit` with the same name."""

    label_set: str | None
    labels: Sequence[Source]
    vary: Sequence[tuple[str, Any]]
    ask: bool
    """Ask this judge even though the sources record another's verdicts."""
    metric: str | None
    limit: int | None
    probes: int
    bench: str | None
    rubric: str | os.PathLike[str] | None
    baseline: Source | None
    data: Source | None
    prompts: str | os.PathLike[str] | None
    thinking: str | None
    images_from: Sequence[str] | None
    fields: Mapping[str, str]
    options: Mapping[str, Any]


async def audit(
    sources: Sequence[Source],
    arguments: AuditArguments,
    settings: Settings,
    caller: Caller,
    on_progress: OnProgress | None = None,
) -> Json:
    dataset = await _asked(sources, arguments, settings, caller, on_progress)
    return await asyncio.to_thread(report_of, dataset) | {"usage": asdict(caller.usage)}


async def estimate_audit(
    sources: Sequence[Source], arguments: AuditArguments, settings: Settings, caller: Caller
) -> Estimate:
    counter = CallCounter(caller)
    dataset = await _asked(sources, arguments, settings, counter.caller, None)
    found = await estimate_of(counter, len({key for r in dataset.records for key in r.verdicts}))
    return replace(found, notes=[*dataset.notes, *found.notes])


async def _asked(
    sources: Sequence[Source],
    arguments: AuditArguments,
    settings: Settings,
    caller: Caller,
    on_progress: OnProgress | None,
) -> AuditDataset:
    """The dataset with every judge's verdicts in it."""
    variants = [Variant.of(settings, *change) for change in arguments.get("vary", ())]
    dataset = await asyncio.to_thread(_dataset, sources, arguments, settings.judge)
    _forget_learnt_labels(dataset, variants)
    recorded = {key for record in dataset.records for key in record.verdicts}
    with_text = [key for key, row in dataset.rows.items() if row.sample]
    # Changing a setting needs the same judge without the change beside it.
    ask = arguments.get("ask") or any(each.title for each in variants) or set(with_text) - recorded
    if judges := ([Variant(settings)] if ask else []) + variants:
        if not with_text:
            raise UsageError("these files hold votes and no text, so no judge can be asked")
        limit, name = arguments.get("limit"), arguments.get("label_set")
        keys = drawn(dataset, with_text, limit or (LABEL_SETS[name].limit if name else None))
        if len(keys) < len(with_text):
            dataset.notes.append(
                f"a random subset: {len(keys):,} of {len(with_text):,} rows (--limit)"
            )
        probed = drawn(dataset, keys, arguments.get("probes", PROBES))
        prober = Prober(dataset, caller, 2 * settings.concurrency, on_progress)
        for each in judges:
            await prober.add_judge(each, keys, probed)
        await prober.ask()
    if not dataset.records:
        raise UsageError("these files hold no judge's verdicts")
    return dataset


def _dataset(
    sources: Sequence[Source], arguments: AuditArguments, judge: str | None
) -> AuditDataset:
    given: Json = {name: value for name in _JOB_FIELDS if (value := arguments.get(name))}
    job, labels = job_from({"predictions": [], **given}), arguments.get("labels", ())
    if job.more_rubrics:
        raise UsageError("an audit takes one --rubric")
    if name := arguments.get("label_set"):
        flags = {*given, *(flag for flag in ("labels", "metric") if arguments.get(flag))}
        if strays := sorted(flags - ({"data"} if name == "truthfulqa" else {"rubric", "options"})):
            raise UsageError(f"--{strays[0]} has no use with --label-set {name}")
        return label_set_dataset(name, sources, job)
    if not sources:
        raise UsageError("name predictions or runs to audit a judge on, or give --label-set")
    if labels and job.fields.keys() <= {"id", "label"}:  # they name the labels' columns
        given.pop("fields", None)
    if given and all(isinstance(s, str | os.PathLike) and os.path.isdir(s) for s in sources):
        flag = min(given).replace("fields", "field").replace("options", "option")
        raise UsageError(f"--{flag} has no use with runs, which bring their own rows and rubric")
    return own_dataset(sources, job, labels, arguments.get("metric"), judge)


def _forget_learnt_labels(dataset: AuditDataset, variants: Sequence[Variant]) -> None:
    """For every card alike, so that they stay comparable."""
    scorers = {id(row.scorer): row.scorer for row in dataset.rows.values() if row.scorer}
    rubrics = [rubric for scorer in scorers.values() for rubric in scorer.setup.rubrics.values()]
    learnt = dataset.learnt | learnt_rows(*rubrics, *(v.rubric for v in variants if v.rubric))
    labelled = (row for row in dataset.rows.values() if learnt and row.votes)
    if rows := [row for row in labelled if row.sample and row_hash(row.sample) in learnt]:
        dataset.notes.append(learnt_note(len(rows)))
    for row in rows:
        row.votes = ()


def report_of(dataset: AuditDataset) -> Json:
    first, *others = dataset.records
    notes = list(dataset.notes)
    for record in dataset.records:
        if lacking := sum(v.value is None and not v.failure for v in record.verdicts.values()):
            notes.append(
                f"{record.name}: {counted(lacking, 'row')} have no {dataset.metric} of their own"
            )
    if dataset.counts_unreadable and any(
        v.failure for s in dataset.records for v in s.verdicts.values()
    ):
        notes.append(
            "as in the published figures, the measures of the two orders count an unreadable "
            "verdict as not correct, and two of them as the same. The rest leave such rows out"
        )
    asked = [record for record in dataset.records if not record.recorded]
    # A varied setting is set against the judge that it varies, and any other against the first.
    pairs = [
        (asked[0] if s in asked[1:] and s.model == asked[0].model else first, s) for s in others
    ]
    return {
        "format": AUDIT_FORMAT,
        "metric": dataset.metric,
        "rate": dataset.measure.rate,
        "judges": [_card(dataset, record) for record in dataset.records],
        "shifts": [found for old, new in pairs if (found := shift(dataset, old, new))],
        "notes": notes,
    }


def _card(dataset: AuditDataset, record: JudgeRecord) -> Json:
    scored = record.scored()
    values = np.array(list(scored.values()))
    every = [
        v for verdicts in (record.verdicts, *record.probes.values()) for v in verdicts.values()
    ]
    cost, rows = record.cost_usd, len(record.verdicts)
    return {
        "name": record.name,
        "recorded": record.recorded,
        "rows": rows,
        "failed": sum(bool(verdict.failure) for verdict in record.verdicts.values()),
        "failures": dict(sorted(Counter(v.failure for v in every if v.failure).items())),
        "mean": mean_metric(values, dataset.measure, dataset.clusters(scored)).to_json()
        if scored
        else None,
        "cost_usd_per_1000_rows": None if cost is None else rounded(1000 * cost / rows),
        "order_agreement": order_agreement(dataset, record),
        "checks": checks_of(dataset, record),
        "labels": with_people(dataset, record),
        **({"best_of_n": dataset.best_of_n(record)} if dataset.best_of_n else {}),
    }
