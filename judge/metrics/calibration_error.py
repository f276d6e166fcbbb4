"""Humanity's Last Exam's calibration error: a root mean square over bins of 100 rows."""

import math

import numpy as np

from judge.metrics.base import Aggregator
from judge.stats.table import ScoreTable
from judge.types import FAULT_RATE, Metric

_BIN = 100


class CalibrationError(Aggregator):
    """`official` leaves out the most confident bin, and splits ties in the order of the rows."""

    measures = {"calibration_error": FAULT_RATE}

    def __init__(self, confidence: str, correct: str, *, official: bool) -> None:
        self._columns, self._official = (confidence, correct), official

    def metrics(self, table: ScoreTable) -> dict[str, Metric | None]:
        stated, right = (table.columns[name] for name in self._columns)
        if not self._official:  # rows of one confidence share their mean, so order changes nothing
            levels = np.unique(stated, return_inverse=True)[1]
            right = (np.bincount(levels, right) / np.bincount(levels))[levels]
        gaps = (stated - right)[np.argsort(stated, kind="stable")]
        bins = np.split(gaps, range(_BIN, len(gaps) - _BIN + 1, _BIN))
        if not (counted := bins[:-1] if self._official else bins):
            return {}
        error = math.sqrt(math.fsum(len(each) * each.mean() ** 2 for each in counted) / len(gaps))
        return {"calibration_error": Metric(value=error, stderr=None, ci95=None, n=len(gaps))}
