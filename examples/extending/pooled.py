"""A metric that is not the mean of a row's value.

An aggregator is given the scored rows as columns: those of the whole run, then each group's.
"""

from judge.metrics.base import Aggregator
from judge.stats.sampling import ratio_of_sums
from judge.types import RATE


class PooledCapitals(Aggregator):
    measures = {"pooled_capitals": RATE}

    def metrics(self, table):
        return {"pooled_capitals": ratio_of_sums(table, "capitals", "characters", RATE)}
