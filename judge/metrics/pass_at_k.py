"""pass@k: the chance that at least one of k samples of a problem passes."""

from collections.abc import Iterable

from judge.metrics.base import Aggregator
from judge.stats.sampling import mean_pass_at_k
from judge.stats.table import ScoreTable
from judge.types import RATE, Metric


class PassAtK(Aggregator):
    """`column` is 1 for a sample that passes. The samples of a problem share a cluster."""

    def __init__(self, column: str, ks: Iterable[int]) -> None:
        self._column = column
        self._ks = {f"pass@{k}": k for k in ks}
        self.measures = dict.fromkeys(self._ks, RATE)

    def metrics(self, table: ScoreTable) -> dict[str, Metric | None]:
        return {name: mean_pass_at_k(table, self._column, k) for name, k in self._ks.items()}
