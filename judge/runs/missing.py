"""What a run's metrics could have been, had its failed rows been scored."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from judge.runs.diagnostics.detector import measures_of
from judge.runs.options.registry import task_of
from judge.runs.run import Run
from judge.runs.task import Task
from judge.stats.intervals import limits_of
from judge.stats.table import TableBuilder
from judge.types import Metric, Result

_CORRECTED = "_corrected"


class Extremes(NamedTuple):
    """A metric with its missing rows at the bottom of the scale, and with them at the top."""

    missing: int
    lowest: Metric
    highest: Metric


def lacks(result: Result, metric: str) -> bool:
    """Whether a failure kept the row out of a metric. Another scorer's failure does not."""
    scorer = metric.partition("/")[0].removesuffix(_CORRECTED)
    return bool(result.failure) and result.scores.keys().isdisjoint((metric, scorer))


def extremes_of(run: Run, name: str) -> Extremes | None:
    """`None` if no row is missing from the metric. An end of the scale may be infinite."""
    metric = run.metrics.get(name) or run.diagnostics.get(name)
    if not run.failed or metric is None:
        return None
    task = task_of(run.manifest)
    of_rows = name in run.metrics
    missing = sum(lacks(row, name) and not (of_rows and row.is_variant) for row in run.results())
    if not missing or name in _labelled_metrics(run):
        return None
    measures = {**measures_of(run.manifest.diagnostics, task.headline[1]), **task.measures}
    ends = []
    for end, pick in zip(limits_of(measures[name]), (min, max), strict=True):
        # A share of the rows bounds a mean. Refitting also bounds what weighs rows unequally.
        found = [_mixed(metric, missing, end)]
        if of_rows and math.isfinite(end) and not name.endswith(_CORRECTED):
            found += filter(None, [_refitted(run.results(), task, name, end)])
        intervals = [each.ci95 for each in found if each.ci95]
        ci95 = metric.ci95 and (pick(e[0] for e in intervals), pick(e[1] for e in intervals))
        ends.append(replace(found[0], value=pick(each.value for each in found), ci95=ci95))
    return Extremes(missing, *ends)


def _labelled_metrics(run: Run) -> list[str]:
    """Those in which people's labels stand in for the failed rows."""
    fields = [about for name, about in run.summary.items() if name.endswith("labels")]
    return [name for about in fields if isinstance(about, dict) for name in about.get("covers", ())]


def _mixed(metric: Metric, missing: int, end: float) -> Metric:
    def mix(value: float) -> float:
        return (value * metric.n + end * missing) / (metric.n + missing)

    ci95 = metric.ci95 and (mix(metric.ci95[0]), mix(metric.ci95[1]))
    return Metric(value=mix(metric.value), stderr=None, ci95=ci95, n=metric.n + missing)


def _refitted(results: Iterable[Result], task: Task, name: str, end: float) -> Metric | None:
    """A failed row is given `end`, and takes its other values from a row that was scored."""
    builder, failed, model = TableBuilder(), [], None
    for result in results:
        if result.is_variant:
            continue
        if lacks(result, name):
            failed.append(replace(result, judgments=(), failure=None))
        else:
            builder.add(result)
            model = result if model is None or name in result.scores else model
    if model is None:
        return None
    scorer = task.parts and name.partition("/")[0]
    column = name if name in model.scores else scorer or task.headline[0]
    if task.measures.get(column) != task.measures[name]:
        return None
    for result in failed:
        scores, groups = model.scores | {column: end}, model.groups | result.groups
        builder.add(replace(result, scores=scores, groups=groups))
    return task.metrics(builder.build()).get(name)
