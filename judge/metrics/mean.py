"""The mean of a row score, with its interval."""

from collections.abc import Mapping
from dataclasses import replace

from judge.metrics.base import Aggregator
from judge.stats.table import ScoreTable
from judge.types import Measure, Metric


class Mean(Aggregator):
    """The mean of each measure, over the rows that have a value for it."""

    def __init__(self, measures: Mapping[str, Measure]) -> None:
        self.measures = measures

    def metrics(self, table: ScoreTable) -> dict[str, Metric | None]:
        return {name: table.mean(name, measure) for name, measure in self.measures.items()}


class ClippedMean(Mean):
    """The mean and its interval are held between `low` and `high`, though rows may lie outside."""

    def __init__(self, measures: Mapping[str, Measure], low: float, high: float) -> None:
        super().__init__(measures)
        self._low, self._high = float(low), float(high)

    def metrics(self, table: ScoreTable) -> dict[str, Metric | None]:
        return {name: mean and self._clipped(mean) for name, mean in super().metrics(table).items()}

    def _clipped(self, mean: Metric) -> Metric:
        def clip(value: float) -> float:
            return min(self._high, max(self._low, value))

        ends = mean.ci95 and (clip(mean.ci95[0]), clip(mean.ci95[1]))
        return replace(mean, value=clip(mean.value), ci95=ends)
