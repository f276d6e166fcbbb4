"""`--labels`: people's labels on a random subset of the rows correct the judge's mean."""

import asyncio
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from judge.calls.caller import Caller
from judge.errors import InputError, counted
from judge.inputs.labels import (
    FROM_REVIEW,
    PREFERENCES,
    YES_OR_NO,
    Labels,
    Texts,
    label_columns,
    labelled_checks,
    read_labels,
)
from judge.inputs.rows import Source, source_name
from judge.jsontext import Json, rounded
from judge.metrics.base import Aggregator, SummaryPart
from judge.rubrics.examples import learnt_note, learnt_rows, row_hash
from judge.runs.display import in_words
from judge.runs.manifest import Manifest
from judge.runs.options.base import Flag, Planning, RunOption
from judge.runs.task import Task
from judge.scorers.base import Scorer
from judge.scorers.check import PASSED
from judge.stats.agreement import spearman
from judge.stats.ppi import FEWEST_LABELS, Corrected, corrected_mean
from judge.stats.table import ScoreTable
from judge.types import Failure, Measure, Metric, Result, Sample, Score

LABELS = "labels"
HUMAN_LABEL = "human_label"

_UNUSUAL = 3.0
"""Standard errors between the judge's scores of the labelled rows and of all."""
_UNUSUAL_LENGTH = 0.1
"""The share by which their mean length must differ as well."""


class LabelCorrection(RunOption):
    flags = (Flag(LABELS, "FILE", "people's labels on random rows, to correct the judge"),)
    roles = ("label",)

    async def plan(self, manifest: Manifest, planning: Planning) -> Manifest:
        if LABELS not in planning.given:
            return manifest
        task, by_metric, notes = planning.task_of(manifest), {}, []
        for metric in await asyncio.to_thread(_labelled_metrics, planning, task):
            labels, own = await asyncio.to_thread(_read, planning, task, metric)
            notes += own + await asyncio.to_thread(_unusual_lengths, planning.samples(), labels)
            by_metric[metric] = labels
        stored = by_metric if task.parts else by_metric[task.headline[0]]
        return manifest.with_option(LABELS, stored).with_notes(*dict.fromkeys(notes))

    def for_run(self, task: Task, stored: Mapping[str, Any]) -> Task:
        """With several scorers, `stored` holds the labels of each by its name."""
        if not task.parts:
            return _corrected(task, task.headline[0], next(iter(task.measures)), stored, "")
        for metric, labels in stored.items():
            task = _corrected(task, metric, metric, labels, f"{metric}/")
        return task


def _corrected(
    task: Task, metric: str, after: str, labels: Mapping[str, float], prefix: str
) -> Task:
    correction = _Correction(metric, task.measures[metric], labels, prefix)
    extended = task.extended(lambda: _WithLabels(task.make_scorer(), labels, prefix), correction)
    order = list(task.measures)
    order.insert(order.index(after) + 1, *correction.measures)
    return replace(extended, measures={name: extended.measures[name] for name in order})


def stored_labels(manifest: Manifest, metric: str | None = None) -> Mapping[str, float]:
    """With several scorers: those of the one that `metric` names."""
    stored = manifest.run_options.get(LABELS, {})
    labels: Mapping[str, float] = stored.get(metric, {}) if manifest.has_named_scorers else stored
    return labels


def _labelled_metrics(planning: Planning, task: Task) -> list[str]:
    """Labels that name no check are about the only one, or else about the row as a whole."""
    names = [named.name for named in task.parts]
    if not names:
        return [task.headline[0]]
    if (column := planning.fields.get("label")) in names:
        return [str(column)]
    whole = [PASSED] if PASSED in task.measures else []
    if named := labelled_checks(planning.given[LABELS], [*whole, *names]):
        return named
    if len(names) > 1 and not whole:
        raise InputError(
            f"{source_name(planning.given[LABELS])}: put the labels in a column named after what "
            f"they are about: {', '.join(names)}"
        )
    return names if len(names) == 1 else whole


def labels_for(
    source: Source,
    fields: Mapping[str, str],
    task: Task,
    samples: Iterable[Sample],
    metric: str | None = None,
    check: str | None = None,
) -> Labels:
    """Labels on the scale of one of a task's metrics, by default its headline.

    `check` is the task's name, if it is one check of a run.
    """
    check = (metric or task.headline[0]) if task.parts else check
    task, metric = task.part_for(metric or task.headline[0])
    measure = task.measures[metric]
    words: dict[str, float] = {}
    if task.is_preference(metric):
        words = PREFERENCES
    elif (measure.low, measure.high) == (0, 1):
        words = YES_OR_NO
    if len(task.rubrics) == 1 and task.rubrics[0].kind == "single":
        verdict = task.rubrics[0].verdict
        own = verdict.choices if verdict.bounds == (measure.low, measure.high) else None
        words = words | (own or {})
    known = {sample.id: Texts.of(sample) for sample in samples}
    return read_labels(source, measure, words, known, fields, check)


def _read(planning: Planning, task: Task, metric: str) -> tuple[dict[str, float], list[str]]:
    source = planning.given[LABELS]
    if FROM_REVIEW in label_columns(source):
        raise InputError(
            f"{source_name(source)} holds labels from a review, whose rows were picked for their "
            f"verdicts. A correction needs a random sample: use the file without them"
        )
    questions = {sample.id: sample.cluster or sample.id for sample in planning.samples()}
    labels = labels_for(source, planning.fields, task, planning.samples(), metric)
    notes = []
    if learnt := learnt_rows(*task.part_for(metric)[0].rubrics):
        # The judge is closer to people on these rows than on the rest, which would hide its bias.
        ids = [s.id for s in planning.samples() if s.id in labels and row_hash(s) in learnt]
        labels = {id_: labels[id_] for id_ in labels.keys() - set(ids)}
        notes = [learnt_note(len(ids))] if ids else []
    if (labelled := len({questions[id_] for id_ in labels})) < FEWEST_LABELS:
        raise InputError(
            f"{source_name(source)}: a correction needs labels on {FEWEST_LABELS} questions at "
            f"the least, and there are {labelled}" + "".join(f" (it {note})" for note in notes)
        )
    return {id_: rounded(fmean(labels[id_])) for id_ in sorted(labels)}, notes


def _unusual_lengths(samples: Iterable[Sample], labelled: Container[str]) -> list[str]:
    """Short rows are the quickest to label, and a judge's error often depends on length."""
    rows = [(s.id in labelled, len("".join(s.output)), len("".join(s.input))) for s in samples]
    chosen, *columns = np.array(rows, dtype=float).T
    notes = []
    for what, lengths in zip(("answers", "questions"), columns, strict=True):
        own, whole = lengths[chosen > 0].mean(), lengths.mean()
        by_chance = (spearman(chosen, lengths) or 0.0) * np.sqrt(len(rows) - 1)
        if abs(by_chance) > _UNUSUAL and abs(own - whole) > _UNUSUAL_LENGTH * whole:
            notes.append(
                f"the labelled rows do not look like a random subset (their {what} have "
                f"{own:,.0f} characters on average, against {whole:,.0f}), and the correction "
                f"holds only for one"
            )
    return notes


class _WithLabels:
    """Adds a person's label to the rows that have one."""

    def __init__(self, scorer: Scorer, labels: Mapping[str, float], prefix: str) -> None:
        self._scorer = scorer
        self._prefix = prefix
        self._labels = labels

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        outcome = await self._scorer.score(sample, caller)
        score = outcome.partial if isinstance(outcome, Failure) else outcome
        if score is None or sample.id not in self._labels:
            return outcome
        if self._prefix and self._prefix.removesuffix("/") not in score.values:
            return outcome
        labelled = score.values | {self._prefix + HUMAN_LABEL: self._labels[sample.id]}
        score = replace(score, values=labelled)
        return replace(outcome, partial=score) if isinstance(outcome, Failure) else score


class _Correction(Aggregator):
    def __init__(
        self, metric: str, measure: Measure, labels: Mapping[str, float], prefix: str
    ) -> None:
        """`prefix` goes before its column and its field of the summary, such as `tone/`."""
        self._metric, self._measure, self._labels = metric, measure, labels
        self._column, self._field = prefix + HUMAN_LABEL, prefix + LABELS
        self._given = len(labels)
        self._name = f"{metric}_corrected"
        self.measures = {self._name: measure}

    def metrics(self, table: ScoreTable) -> dict[str, Metric | None]:
        corrected = self._correct(table)
        return {self._name: corrected.metric if corrected else None}

    def summarize(self, table: ScoreTable) -> SummaryPart:
        if not (corrected := self._correct(table)):
            return SummaryPart(
                [f"no correction: under {FEWEST_LABELS} labelled questions were scored"],
                {self._field: {"given": self._given, "used": 0, "worth": None, "bias": None}},
            )
        judged, measure = table.columns[self._metric], self._measure
        labelled = judged[~np.isnan(judged + table.columns[self._column])]
        bias, worth = float(np.nanmean(judged)) - corrected.metric.value, corrected.worth
        on_failed = sum(row.id in self._labels for row in self._failed(table))
        count = len(labelled) + on_failed
        notes = [
            f"{self._name} is what people would give, from {counted(count, 'label')}"
            + (f" that are worth {worth:,.0f} with the judge's help" if worth else "")
            + f". The judge is {in_words(abs(bias), measure)} {'below' if bias < 0 else 'above'} it"
        ]
        whole = table.mean(self._metric, measure)
        if whole and whole.stderr and len(labelled) < whole.n:
            chance = whole.stderr * np.sqrt(whole.n / len(labelled) - 1)
            if abs(labelled.mean() - whole.value) > _UNUSUAL * chance:
                notes.append(
                    f"the labelled rows do not look like a random subset (the judge gives them "
                    f"{in_words(labelled.mean(), measure)}), and the correction holds only for one"
                )
        used: Json = {"used": count, "worth": worth and round(worth, 1), "bias": rounded(bias)}
        if on_failed:
            notes.append(f"{self._name} covers the failed rows too, from {on_failed:,} labelled")
            used["covers"] = [self._name]
        return SummaryPart(notes, {self._field: {"given": self._given, **used}})

    def _correct(self, table: ScoreTable) -> Corrected | None:
        if not table.columns.keys() >= {self._column, self._metric}:
            return None
        rows = table.take(np.flatnonzero(~np.isnan(table.columns[self._metric])))
        judged, labels = rows.columns[self._metric], rows.columns[self._column]
        if len(np.unique(rows.clusters[~np.isnan(labels)])) < FEWEST_LABELS:
            return None
        clusters, failed = rows.clusters, self._failed(table)
        if any(row.id in self._labels for row in failed):
            # The judge fails where answers are unusual, so those rows go by their own labels.
            questions = np.unique([row.cluster or row.id for row in failed], return_inverse=True)[1]
            clusters = np.append(clusters, questions + clusters.max() + 1)
            judged = np.append(judged, np.full(len(failed), np.nan))
            labels = np.append(labels, [self._labels.get(row.id, np.nan) for row in failed])
        return corrected_mean(judged, labels, self._measure, clusters)

    def _failed(self, table: ScoreTable) -> list[Result]:
        return [row for row in table.failed if self._metric not in row.scores]
