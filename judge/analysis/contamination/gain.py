"""A run's score on all items and on the clean ones."""

from collections.abc import Sequence

import numpy as np

from judge.analysis.contamination.items import Item
from judge.analysis.contamination.tokens import fold
from judge.errors import InputError, some
from judge.jsontext import Json
from judge.runs.options.registry import task_of
from judge.runs.run import Run
from judge.stats.contrasts import difference
from judge.stats.intervals import Floats, mean_metric
from judge.stats.table import ScoreTable

THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class ScoredItems:
    """A run's rows joined to the items. Made before the scan, so that a mismatch costs no time."""

    def __init__(self, run: Run, items: Sequence[Item], metric: str | None) -> None:
        table = ScoreTable.of(result for result in run.results() if not result.is_variant)
        measures = task_of(run.manifest).measures
        usable = [name for name in measures if name in table.columns]
        if not usable or (metric and metric not in usable):
            raise InputError(
                f"{run.folder} has no per-row values of {metric or 'any metric'}. "
                f"It has: {', '.join(usable) or 'none'}"
            )
        self._name = metric or usable[0]
        self._measure = measures[self._name]
        self._run = run
        self._values, self._clusters = table.columns[self._name], table.clusters
        self._items = _item_of_each_row(run, items)

    def summary(self, coverage: Floats) -> Json:
        """`coverage` is NaN for an item that was too short to check. Its rows are left out."""
        shares = np.append(coverage, np.nan)[self._items]
        kept = ~np.isnan(shares) & ~np.isnan(self._values)
        if not kept.any():
            raise InputError(
                f"{self._run.folder}: no scored row belongs to an item that was checked"
            )
        shares, values, clusters = shares[kept], self._values[kept], self._clusters[kept]
        thresholds = []
        for threshold in THRESHOLDS:
            clean, dirty = (
                mean_metric(values[rows], self._measure, clusters[rows]) if rows.any() else None
                for rows in (shares < threshold, shares >= threshold)
            )
            # All minus clean is the contaminated share times the gap between the two parts.
            gain = clean and dirty and difference(dirty, clean, scale=dirty.n / len(values))
            parts = {"clean": clean, "contaminated": dirty, "gain": gain}
            thresholds.append(
                {"threshold": threshold} | {k: v and v.to_json() for k, v in parts.items()}
            )
        return {
            "metric": self._name,
            "rate": self._measure.rate,
            "rows": self._run.rows,
            "failed": self._run.failed,
            "left_out": int((~kept).sum()),
            "all": mean_metric(values, self._measure, clusters).to_json(),
            "thresholds": thresholds,
        }


def _item_of_each_row(run: Run, items: Sequence[Item]) -> list[int]:
    """For each scored row, its item or -1. An id counts only where the question agrees, as a
    file without ids may be numbered from 0 by a benchmark and from 1 here."""
    questions = [_words(item.question) for item in items]
    by_id = {item.id: number for number, item in enumerate(items)}
    by_text = {question: number for number, question in enumerate(questions)}
    numbers, lost = [], []
    for sample, result in zip(run.samples(), run.results(), strict=True):
        if result.failure or result.is_variant:
            continue
        asked = _words("\n".join(sample.input))
        named = (by_id.get(name or "", -1) for name in (sample.id, sample.cluster))
        agreeing = (n for n in named if n >= 0 and (questions[n] in asked or asked in questions[n]))
        numbers.append(next(agreeing, by_text.get(asked, -1)))
        if numbers[-1] < 0:
            lost.append(sample.id)
    if len(lost) == len(numbers):
        raise InputError(
            f"{run.folder}: no row matches an item of the data by id and question ({some(lost)}). "
            "Give the run folder as DATA to look for the run's own questions"
        )
    return numbers


def _words(text: str) -> bytes:
    return b" ".join(fold(text).split())
