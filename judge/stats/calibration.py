"""How well a model's stated confidence matches how often it is right."""

from dataclasses import dataclass

import numpy as np

from judge.stats.contrasts import total_size
from judge.stats.intervals import Floats, Integers, mean_metric
from judge.types import RATE, Metric

BINS = 10


@dataclass(frozen=True)
class Confidences:
    stated: Floats
    right: Floats
    clusters: Integers

    @property
    def _bins(self) -> Integers:
        """Of equal width. Each holds its lower edge, and the last one holds 1 as well."""
        return np.minimum(np.floor(np.round(self.stated * BINS, 9)), BINS - 1).astype(np.int64)

    def calibration_error(self) -> Metric:
        n, bins, misses = len(self.stated), self._bins, self.right - self.stated
        members = np.unique(self.clusters, return_inverse=True)[1]
        sums = np.bincount(members * BINS + bins, misses, (members.max() + 1) * BINS)
        gaps = np.bincount(bins, misses, BINS) / n
        influence = (sums.reshape(-1, BINS) - np.outer(np.bincount(members), gaps)) / n
        return total_size(gaps, influence, n)

    def brier(self) -> Metric:
        return mean_metric((self.stated - self.right) ** 2, RATE, self.clusters)

    def most_confident(self, tenths: int) -> tuple[float, Metric]:
        """The least confidence among that many tenths of the rows, and the accuracy from there
        up. Ties are all kept, so that the order of the rows does not matter."""
        count = -(-len(self.stated) * tenths // 10)
        least = float(np.partition(self.stated, -count)[-count])
        return least, self._accuracy(self.stated >= least)

    def reliability(self) -> list[tuple[int, float, Metric]]:
        """Each bin that has rows: its number, its mean confidence and its accuracy."""
        bins = self._bins
        return [
            (each, float(self.stated[bins == each].mean()), self._accuracy(bins == each))
            for each in np.unique(bins).tolist()
        ]

    def _accuracy(self, rows: np.typing.NDArray[np.bool_]) -> Metric:
        return mean_metric(self.right[rows], RATE, self.clusters[rows])
