"""`suite.json`: each model's results, by benchmark, by template and by skill."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from judge.benchmarks.reference.loader import CUT_OFF
from judge.errors import UsageError, counted, unknown
from judge.jsontext import Json, rounded
from judge.runs.diagnostics.detector import EVERY_DIAGNOSTIC, measures_of
from judge.runs.run import Run
from judge.runs.sample_writer import ONLY_THINKING
from judge.runs.suites.folder import REPORT_FORMAT
from judge.runs.suites.gains import Compare, gains_of
from judge.runs.suites.plan import Cell, Plan
from judge.runs.suites.schema import Entry
from judge.runs.suites.skills import Breakdown, per_question
from judge.stats.sampling import mean_over_datasets
from judge.types import Measure, Metric

_UNFINISHED_ANSWERS = re.compile(f"{ONLY_THINKING}|{CUT_OFF}")
"""A run's notes that the table repeats: a gain may be only that the other model ran out of room."""


def report(plan: Plan, folder: Path, compare: Compare) -> Json:
    suite = plan.suite
    columns = [column for entry in suite.benchmarks for column in _columns(entry, plan.cells)]
    breakdown = Breakdown(plan)
    gains, unpaired = gains_of(plan, columns, compare)
    results: Json = {}
    for model in suite.models:
        results[model.title] = {
            column["name"]: _result(
                [
                    c
                    for c in plan.cells
                    if c.model is model and c.entry.title == column["benchmark"]
                ],
                column["metric"],
            )
            for column in columns
        }
    return {
        "format": REPORT_FORMAT,
        "suite": suite.name,
        "columns": columns,
        "results": results,
        **({"gains": gains} if gains else {}),
        **breakdown.to_json(),
        "runs": [_listed(cell, folder) for cell in plan.cells],
        "notes": [*suite.notes, *_notes(plan), *unpaired, *breakdown.notes],
    }


def _columns(entry: Entry, cells: Sequence[Cell]) -> list[Json]:
    runs = [cell.run for cell in cells if cell.entry is entry and cell.run and cell.run.metrics]
    known = [name for run in runs for name in run.metrics]
    # A diagnostic may be absent, as the cost is for a model with no known price.
    possible = {*known, *measures_of(EVERY_DIAGNOSTIC, Measure())}
    for name in entry.metrics:
        if known and name not in possible:
            raise UsageError(f"{entry.title}: {unknown('metric', name, possible)}")
    return [
        {
            "name": f"{entry.title} {name}".strip(),
            "benchmark": entry.title,
            "metric": name,
            "rate": any(_is_marked(run, "rates", name) for run in runs),
        }
        for name in entry.metrics or known[:1] or [""]
    ]


def _result(cells: Sequence[Cell], name: str) -> Json | None:
    """Over templates: the mean, and the best."""
    runs = {
        cell.template: cell.run for cell in cells if cell.run and name in _every_metric(cell.run)
    }
    if len(runs) < len(cells):
        return None
    metrics = {template: _every_metric(run)[name] for template, run in runs.items()}
    complete = {"complete": not any(map(is_incomplete, cells))}
    if len(metrics) == 1:
        return metrics[cells[0].template].to_json() | complete
    value = rounded(fmean(metric.value for metric in metrics.values()))
    lower = _is_marked(runs[cells[0].template], "lower_is_better", name)
    best = (min if lower else max)(metrics, key=lambda template: metrics[template].value)
    # The interval is that of the questions' means, where the metric is their mean.
    rate = name in runs[best].summary["rates"]
    pooled = mean_over_datasets(
        [per_question(list(runs.values()), name)], Measure(0, 1) if rate else Measure()
    )
    plain = pooled is not None and abs(pooled.value - value) < 1e-9
    whole = {"value": value, "stderr": None, "ci95": None, "n": metrics[best].n}
    return (
        (pooled.to_json() if pooled and plain else whole)
        | complete
        | {
            "best": metrics[best].value,
            "best_template": best,
            "templates": {template: metric.to_json() for template, metric in metrics.items()},
        }
    )


def _every_metric(run: Run) -> dict[str, Metric]:
    return run.diagnostics | run.metrics


def _is_marked(run: Run, mark: str, name: str) -> bool:
    holder: Mapping[str, Any] = (
        run.summary if name in run.metrics else run.summary.get("diagnostics", {})
    )
    return name in holder.get(mark, ())


def is_incomplete(cell: Cell) -> bool:
    return bool(not cell.run or cell.run.failed or (cell.generation and cell.generation.failures))


def _listed(cell: Cell, folder: Path) -> Json:
    return {
        "model": cell.model.title,
        "benchmark": cell.entry.title,
        "template": cell.template,
        "run": cell.run and Path(os.path.relpath(cell.run.folder, folder)).as_posix(),
        "fingerprint": cell.run and cell.run.fingerprint,
        "scored": cell.run.scored if cell.run else 0,
        "failed": cell.run.failed if cell.run else 0,
        "not_generated": len(cell.generation.failures) if cell.generation else 0,
    }


def _notes(plan: Plan) -> list[str]:
    notes = []
    runs = [(cell, cell.run) for cell in plan.cells if cell.run]
    if judges := sorted({run.summary["judge"] for _, run in runs if run.summary["judge"]}):
        notes.append(f"judged by {', '.join(judges)}")
    for what, test in (
        (
            "a subset of the questions",
            lambda run: any("a subset" in n for n in run.summary["notes"]),
        ),
        ("not the official protocol, so not comparable with published numbers", _is_unofficial),
    ):
        if titles := dict.fromkeys(cell.entry.title for cell, run in runs if test(run)):
            notes.append(f"{what}: {', '.join(titles)}")
    for cell in plan.cells:
        made, parts = cell.generation, []
        if made and made.failures:
            causes = ", ".join(sorted({failure.cause for failure in made.failures.values()}))
            parts.append(
                f"{len(made.failures):,} of {made.rows:,} answers not generated ({causes})"
            )
        if cell.run and cell.run.failed:
            causes = ", ".join(cell.run.summary["failures"])
            parts.append(
                f"{cell.run.failed:,} of {counted(cell.run.rows, 'row')} failed ({causes})"
            )
        notes += [f"* {cell.title}: {'; '.join(parts)}"] if parts else []
        if cell.run and not made:  # those that the suite generated are counted by model, below
            unfinished = filter(_UNFINISHED_ANSWERS.search, cell.run.summary["notes"])
            notes += [f"{cell.title}: {note}" for note in unfinished]
    for model in plan.suite.models:
        own = [cell.generation for cell in plan.cells if cell.model is model and cell.generation]
        if cut := sum(made.cut_off for made in own):
            rows = sum(made.rows for made in own)
            notes.append(f"{model.title}: {cut:,} of {rows:,} answers reached the token limit")
    return notes


def _is_unofficial(run: Run) -> bool:
    return run.summary.get("official") is False
