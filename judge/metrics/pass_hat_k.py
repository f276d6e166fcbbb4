"""pass^k: the chance that all of k trials of a task pass."""

import math

import numpy as np

from judge.errors import counted
from judge.metrics.base import Aggregator, SummaryPart
from judge.stats.intervals import Integers, mean_metric
from judge.stats.table import ScoreTable
from judge.types import RATE, Metric


class PassHatK(Aggregator):
    """A trial passes if its `column` is 1. The trials of a task share a cluster."""

    def __init__(self, column: str, most: int) -> None:
        self._column = column
        self._most = most
        self.measures = {f"pass^{k}": RATE for k in range(1, most + 1)}

    def metrics(self, table: ScoreTable) -> dict[str, Metric | None]:
        """Each is a mean over the tasks that have at least k scored trials."""
        tasks = list(zip(*self._trials_and_passes(table), strict=True))
        metrics: dict[str, Metric | None] = {}
        for k, name in enumerate(self.measures, 1):
            chances = [math.comb(won, k) / math.comb(n, k) for n, won in tasks if n >= k]
            metrics[name] = mean_metric(np.array(chances), RATE) if chances else None
        return metrics

    def summarize(self, table: ScoreTable) -> SummaryPart:
        notes = [f"pass^k is the chance that all of k trials of a task score 1 on {self._column}"]
        if short := int((self._trials_and_passes(table)[0] < self._most).sum()):
            count = counted(short, "task has", "tasks have")
            notes.append(f"{count} fewer than {self._most} scored trials, so no pass^{self._most}")
        return SummaryPart(notes)

    def _trials_and_passes(self, table: ScoreTable) -> tuple[Integers, Integers]:
        values = table.columns.get(self._column, np.full(len(table), np.nan))
        scored = ~np.isnan(values)
        tasks = np.unique(table.clusters[scored], return_inverse=True)[1]
        return np.bincount(tasks), np.bincount(tasks, values[scored] == 1).astype(np.int64)
