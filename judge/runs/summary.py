"""Builds `summary.json`: a run's metrics, groups, failures and notes."""

import re
from typing import Any, cast

from judge.jsontext import Json, rounded
from judge.runs.diagnostics.summary import Diagnostics
from judge.runs.group_names import spelling_notes
from judge.runs.groups import split
from judge.runs.manifest import RUN_FORMAT, Manifest
from judge.runs.run import FailedRows, Summary
from judge.runs.task import Task
from judge.scorers.base import JUDGE
from judge.stats.table import ScoreTable, TableBuilder
from judge.types import Result

LOW_MASS = 0.5

_FAILED_IDS_LISTED = 100


class SummaryBuilder:
    """Takes results in input order, and keeps only their numbers."""

    def __init__(self, manifest: Manifest, task: Task) -> None:
        self._task = task
        self._diagnostics = Diagnostics(manifest.diagnostics, task.measures)
        self._scored = 0
        self._table = TableBuilder()
        self._failures: dict[str, FailedRows] = {}
        self._weighed = 0
        self._low_mass = 0
        self._imported = 0

    def add(self, result: Result) -> None:
        self._diagnostics.add(result)
        self._scored += not result.failure
        if not result.is_variant:
            self._table.add(result)
        if result.failure:
            listed = self._failures.setdefault(result.failure.cause, {"count": 0, "ids": []})
            listed["count"] += 1
            if listed["count"] <= _FAILED_IDS_LISTED:
                listed["ids"].append(result.id)
        imported = False
        for judgment in result.judgments:
            imported |= judgment.imported
            if judgment.mass is not None:
                self._weighed += 1
                self._low_mass += judgment.mass < LOW_MASS
        self._imported += imported

    def summary(self, manifest: Manifest) -> Summary:
        task, table = self._task, self._table.build()
        judge = next(filter(None, (spec.method.pins.get(JUDGE) for spec in manifest.scorers)), None)
        added = task.summarize(table)
        notes = [*manifest.notes, *added.notes]
        if self._imported:
            notes.append(
                f"the verdicts of {self._imported:,} of {manifest.rows:,} rows were imported "
                f"without the judge's replies, and are taken as recorded"
            )
        if self._low_mass:
            notes.append(
                f"in {self._low_mass:,} of {self._weighed:,} judgments the verdicts held under "
                f"{LOW_MASS:.0%} of the judge's probability: it preferred to say something else"
            )
        metrics = _metrics(task, table)
        marked = {
            "headlines": list(task.headlines),
            "lower_is_better": [n for n in metrics if task.measures[n].lower_is_better],
        }
        summary: Json = {
            "format": RUN_FORMAT,
            "bench": manifest.bench,
            "fingerprint": manifest.fingerprint,
            "judge": judge and judge.spec,
            "rows": manifest.rows,
            "scored": self._scored,
            "failed": manifest.rows - self._scored,
            "metrics": metrics,
            "rates": [name for name in metrics if task.measures[name].rate],
            **{name: listed for name, listed in marked.items() if listed},
            "counts": _counts(task, table),
            "groups": {
                column: {
                    label: _metrics(task, rows)
                    for label, rows in sorted(
                        split(table, column, manifest), key=lambda p: natural_order(p[0])
                    )
                }
                for column in manifest.group_by
            },
            "failures": dict(sorted(self._failures.items())),
            "notes": notes,
            **added.fields,
        }
        if manifest.parser > 1:
            for column, groups in summary["groups"].items():
                summary["notes"] += spelling_notes(column, groups)
        if manifest.diagnostics and (found := self._diagnostics.summary(table, summary["groups"])):
            summary["diagnostics"] = found
            summary["notes"] += self._diagnostics.notes
        return cast(Summary, summary)


def _metrics(task: Task, table: ScoreTable) -> Json:
    metrics = task.metrics(table) if len(table) else {}
    return {name: metric.to_json() for name, metric in metrics.items()}


def _counts(task: Task, table: ScoreTable) -> Json:
    counts = {}
    for column, name in task.counts.items():
        if column in table.columns:
            values = table.columns[column]
            total = rounded(values[values > 0].sum())
            counts[name] = int(total) if total.is_integer() else total
    return counts


def natural_order(label: str) -> tuple[list[Any], str]:
    """`turn 2` sorts before `turn 10`."""
    parts = re.split(r"([0-9]{1,18})", label)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], label
