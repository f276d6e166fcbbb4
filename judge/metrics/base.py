"""The interface of an aggregator."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from judge.jsontext import Json
from judge.stats.table import ScoreTable
from judge.types import Measure, Metric


@dataclass(frozen=True)
class SummaryPart:
    """What an aggregator adds to `summary.json` beside its metrics."""

    notes: Sequence[str] = ()
    fields: Json = field(default_factory=dict)


class Aggregator:
    """Computes metrics from the scores of many rows."""

    measures: Mapping[str, Measure] = {}
    """The metrics that it reports."""

    def metrics(self, table: ScoreTable) -> Mapping[str, Metric | None]:
        """Called for the whole run, for each group, and for the subsets that `compare` needs.

        A metric that these rows cannot give is `None`.
        """
        return {}

    def summarize(self, table: ScoreTable) -> SummaryPart:
        """Called once, for the whole run."""
        return SummaryPart()


def aggregate(
    aggregators: Iterable[Aggregator], table: ScoreTable, order: Iterable[str] = ()
) -> dict[str, Metric]:
    """The metrics of all the aggregators, with those in `order` first. A later one wins."""
    found = {
        name: metric
        for aggregator in aggregators
        for name, metric in aggregator.metrics(table).items()
        if metric
    }
    return {name: found[name] for name in (*order, *found) if name in found}
