"""For a ranking: a metric that is fitted to the rows of all its models at once."""

from collections.abc import Sequence

import numpy as np

from judge.benchmarks.registry import benchmark_for
from judge.runs.row_scores import RowScores, jackknife_of
from judge.stats.intervals import Floats, Integers
from judge.stats.table import ScoreTable


def joint_values(
    runs: Sequence[RowScores], tables: Sequence[ScoreTable], name: str
) -> tuple[Floats, Integers] | None:
    """Rows by models, whose means are the fit, and their clusters. `None` for other metrics."""
    benchmark = benchmark_for(runs[0].manifest.bench)
    if benchmark is None or (fit := benchmark.joint_metrics.get(name)) is None:
        return None

    def estimates(rows: Integers) -> dict[str, float]:
        return {str(n): value for n, value in enumerate(fit([t.take(rows) for t in tables]))}

    values, blocks = jackknife_of(estimates, tables[0].clusters)
    return np.column_stack(list(values.values())), blocks
