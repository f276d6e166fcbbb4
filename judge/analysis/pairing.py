"""Pairs two runs' rows, and gives a metric's differences, those of failed rows as a range."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from judge.errors import UsageError, counted, some
from judge.runs.missing import lacks
from judge.runs.row_index import Ids, RowIndex
from judge.runs.row_scores import (
    RowScores,
    cluster_codes,
    describe_changed,
    jackknife,
    protocol_differences,
    reading_differences,
    shared_ids,
)
from judge.stats.differences import difference_range
from judge.stats.intervals import Floats, Integers, span_of
from judge.types import Measure


@dataclass(frozen=True, kw_only=True)
class Gaps:
    """One metric, first run minus second. The rows that both scored come before the missing."""

    lowest: Floats
    highest: Floats
    """A row's difference lies between the two, which are equal if both runs scored it."""
    clusters: Integers
    first: Floats
    """The first run's values on the rows that both scored."""
    measure: Measure
    """The range of a row's value. It is unbounded for the pseudo-values of a fitted metric."""

    @property
    def scored(self) -> int:
        return len(self.first)

    @property
    def missing(self) -> int:
        return len(self.lowest) - self.scored


class Pairing:
    """Raises UsageError if the runs cannot be compared."""

    def __init__(self, a: RowScores, b: RowScores, force: bool = False) -> None:
        self.a, self.b = a, b
        differences = protocol_differences(a.manifest, b.manifest)
        differences = differences or reading_differences(a.manifest, a, b)
        self.notes = b.take_ids_from(a)
        changed = a.inputs.changed_in(b.inputs)
        problems = differences + ([describe_changed(changed)] if changed else [])
        if problems and not force:
            raise UsageError(
                f"{a.run.folder} and {b.run.folder} did not measure the same thing:\n  "
                + "\n  ".join(problems)
                + "\n--force compares them all the same, on the rows whose inputs match"
            )
        self.notes += [f"forced: {problem}" for problem in problems]
        shared, unlike = shared_ids([a, b]), RowIndex(changed)
        self.ids = shared[~unlike.has(shared)]
        """The rows that have scores in both runs."""
        if not len(self.ids):
            raise UsageError(
                f"no row was scored in both {a.run.folder} and {b.run.folder}"
                + ("" if a.index.has(b.index.ids).any() else ": they share no id and no input")
            )
        failed = sorted(a.failed.keys() | b.failed.keys())
        asked_of_both = a.index.has(failed) & b.index.has(failed) & ~unlike.has(failed)
        self.failed = list(compress(failed, asked_of_both))
        for run, other in ((a, b), (b, a)):
            left_out = {
                "failed in": list(run.failed),
                "only in": list((ids := run.scored_ids)[~other.index.has(ids)]),
            }
            self.notes += [
                f"left out: {counted(len(rows), 'row')} {why} {run.run.folder} ({some(rows)})"
                for why, rows in left_out.items()
                if rows
            ]

    def gaps(self, names: Sequence[str], ids: Ids, unscored: Sequence[str]) -> dict[str, Gaps]:
        """On the rows of `ids`. Those of `unscored` are missing from the metrics that they lack."""
        a, b = self.a, self.b
        tables = a.rows(ids), b.rows(ids)
        codes = cluster_codes([a, b], ids, unscored)
        clusters, found = codes[: len(ids)], {}
        fitted = [name for name in names if not (a.is_mean(name) and b.is_mean(name))]
        if fitted:
            ours, blocks = jackknife(a.task, tables[0], clusters)
            theirs, _ = jackknife(b.task, tables[1], clusters)
        for name in names:
            scale = _covering(a.task.measures[name], b.task.measures[name])
            missing = self._are_missing(unscored, name)
            others = codes[len(ids) :][missing]
            if name not in fitted:
                first, second, own = tables[0].columns[name], tables[1].columns[name], clusters
            elif name in ours and name in theirs:
                first, second, own = ours[name], theirs[name], blocks
                others = others + blocks.max() + 1
            else:
                continue
            column = None if name in fitted else name
            lowest, highest = self._ranges(list(compress(unscored, missing)), column, scale)
            if (both := ~np.isnan(gaps := first - second)).any():
                found[name] = Gaps(
                    lowest=np.append(gaps[both], lowest),
                    highest=np.append(gaps[both], highest),
                    clusters=np.append(own[both], others),
                    first=first[both],
                    measure=Measure() if name in fitted else scale,
                )
        return found

    def _are_missing(self, ids: Sequence[str], name: str) -> NDArray[np.bool_]:
        missing = np.zeros(len(ids), dtype=bool)
        for run in (self.a, self.b):
            failed = [id_ in run.failed and lacks(run.failed[id_], name) for id_ in ids]
            missing |= ~run.index.has(ids) | np.array(failed, dtype=bool)
        return missing

    def _ranges(
        self, ids: Sequence[str], column: str | None, scale: Measure
    ) -> tuple[Floats, Floats]:
        """What the difference on each missing row could have been."""
        if column is None:
            lowest, highest = np.full(len(ids), -span_of(scale)), np.full(len(ids), span_of(scale))
        else:
            ours, theirs = self.a.values(ids, column), self.b.values(ids, column)
            lowest, highest = difference_range(ours, theirs, scale)
        for n, id_ in enumerate(ids):
            answer = self.a.unscored_answers.get(id_)
            if answer and answer == self.b.unscored_answers.get(id_):
                lowest[n] = highest[n] = 0.0  # whatever one answer deserves, it does in both runs
        return lowest, highest


def _covering(a: Measure, b: Measure) -> Measure:
    """A forced comparison may be of two scales."""
    if a.low is None or a.high is None or b.low is None or b.high is None:
        return Measure()
    return Measure(min(a.low, b.low), max(a.high, b.high))
