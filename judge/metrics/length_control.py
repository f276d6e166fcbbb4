"""AlpacaEval's length-controlled win rate."""

import numpy as np

from judge.metrics.base import Aggregator
from judge.stats.logistic import FEWEST_ROWS, Rows, controlled_rate
from judge.stats.table import ScoreTable
from judge.types import RATE, Metric

DIFFICULTY = "difficulty"

_FIXED_WEIGHT = 0.1


class LengthControl(Aggregator):
    """`fixed_rows` regularise the fit: each is a length gap, a difficulty and a label."""

    measures = {"lc_win_rate": RATE}

    def __init__(self, fixed_rows: list[list[float]]) -> None:
        self._fixed_rows = fixed_rows

    def metrics(self, table: ScoreTable) -> dict[str, Metric | None]:
        return {"lc_win_rate": length_controlled(table, self._fixed_rows)}


def length_controlled(table: ScoreTable, fixed_rows: list[list[float]]) -> Metric | None:
    """The win rate that the fit predicts if both answers were always of one length."""
    if len(table) < FEWEST_ROWS:
        return None
    shares, ones = table.columns["win_rate"], np.ones(len(table))
    gaps = table.columns["baseline_chars"] - table.columns["output_chars"]
    if not gaps.any():
        return table.mean("win_rate", RATE)
    if not (spread := gaps.std(ddof=1)):
        return None  # one side is always longer by the same, so length and quality cannot be parted
    others, fixed = [ones], None
    if DIFFICULTY in table.columns:
        others.insert(0, table.columns[DIFFICULTY])
        gap, difficulty, labels = np.array(fixed_rows).T
        features = np.column_stack([np.tanh(gap), difficulty, np.zeros(len(gap))])
        fixed = Rows(features, labels, np.full(len(gap), _FIXED_WEIGHT))
    return controlled_rate(
        Rows(np.column_stack([np.tanh(gaps / spread), *others]), shares, ones),
        np.column_stack([0 * ones, *others]),
        table.clusters,
        fixed,
    )
