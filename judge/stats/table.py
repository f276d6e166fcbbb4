"""The scored rows of a run as columns of numbers: all that metrics need, and none of the text."""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from judge.stats.intervals import Floats, Integers, mean_metric
from judge.types import Measure, Metric, Result


@dataclass(frozen=True)
class ScoreTable:
    columns: dict[str, Floats]
    """One value a row for each name in the rows' scores; NaN where a row has none."""
    clusters: Integers
    groups: dict[str, tuple[list[str], Integers]]
    """For each grouping column: its labels, and each row's index into them."""
    failed: Sequence[Result] = ()
    """The whole run's rows that a scorer failed, without their text. A subset has none."""

    def __len__(self) -> int:
        return len(self.clusters)

    @classmethod
    def of(cls, results: Iterable[Result]) -> "ScoreTable":
        builder = TableBuilder()
        for result in results:
            builder.add(result)
        return builder.build()

    def take(self, rows: Integers) -> Self:
        return type(self)(
            {name: column[rows] for name, column in self.columns.items()},
            self.clusters[rows],
            {name: (labels, codes[rows]) for name, (labels, codes) in self.groups.items()},
        )

    def select(self, rename: Callable[[str], str | None]) -> Self:
        """The columns to which `rename` gives a name, and the rows that have a value in one."""
        columns = {new: column for name, column in self.columns.items() if (new := rename(name))}
        present = np.zeros(len(self), dtype=bool)
        for column in columns.values():
            present |= ~np.isnan(column)
        failed = [row for row in self.failed if not any(map(rename, row.scores))]
        rows = replace(self, columns=columns).take(np.flatnonzero(present))
        return replace(rows, failed=failed)

    def split(self, group: str) -> Iterator[tuple[str, Self]]:
        """The rows of each label of a grouping column."""
        if group not in self.groups:
            return
        labels, codes = self.groups[group]
        order = np.argsort(codes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
            if len(rows):
                yield labels[codes[rows[0]]], self.take(rows)

    def split_by_item(
        self, group: str, items_of: Callable[[str], list[str]]
    ) -> Iterator[tuple[str, Self]]:
        """For labels that stand for lists: the rows of each item. A row may be in several."""
        if group not in self.groups:
            return
        labels, codes = self.groups[group]
        items = [items_of(label) for label in labels]
        rows: dict[str, list[int]] = {}
        for row, code in enumerate(codes.tolist()):
            for item in items[code]:
                rows.setdefault(item, []).append(row)
        for item, members in rows.items():
            yield item, self.take(np.array(members, dtype=np.int64))

    def mean(self, name: str, measure: Measure) -> Metric | None:
        """The mean of a column over the rows that have it, or `None` if no row does."""
        column = self.columns.get(name, np.empty(0))
        present = ~np.isnan(column)
        if not present.any():
            return None
        return mean_metric(column[present], measure, self.clusters[present])


class TableBuilder:
    """Collects results one at a time, at a few bytes a row. Rows with no score are skipped."""

    def __init__(self) -> None:
        self._columns: dict[str, array[float]] = {}
        self._failed: list[Result] = []
        self._clusters = array("q")
        self._cluster_codes: dict[str, int] = {}
        self._groups: dict[str, tuple[dict[str, int], array[int]]] = {}

    def add(self, result: Result) -> None:
        if result.failure:
            self._failed.append(Result(id=result.id, scores=result.scores, cluster=result.cluster))
        if not result.has_scores:
            return
        row = len(self._clusters)
        for name in result.scores:
            if name not in self._columns:
                self._columns[name] = array("d", [math.nan]) * row
        for name, column in self._columns.items():
            column.append(result.scores.get(name, math.nan))
        shared = result.cluster is not None
        self._clusters.append(
            self._cluster_codes.setdefault(str(result.cluster), row) if shared else row
        )
        for name, label in result.groups.items():
            if name not in self._groups:
                self._groups[name] = {}, array("q")
            labels, codes = self._groups[name]
            codes.append(labels.setdefault(label, len(labels)))

    def build(self) -> ScoreTable:
        return ScoreTable(
            {name: np.array(column) for name, column in self._columns.items()},
            np.array(self._clusters, dtype=np.int64),
            {
                name: (list(labels), np.array(codes, dtype=np.int64))
                for name, (labels, codes) in self._groups.items()
            },
            self._failed,
        )
