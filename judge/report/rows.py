"""The rows of one or more runs, joined, in the form that the page's script reads.

Memory holds ids, numbers and file offsets. A row's texts are read when they are asked for.
"""

import threading
from array import array
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import TypeVar

import numpy as np

from judge import jsontext
from judge.cache.bundle_index import BundleIndex
from judge.errors import InputError
from judge.jsontext import Json
from judge.report.cells import Cells
from judge.report.row_detail import call_detail, excerpt, row_detail, searched_text
from judge.report.run_view import RunView
from judge.runs.groups import groups_of
from judge.runs.row_index import ABSENT, RowIndex, hashes_of, id_array, numbered, with_occurrence
from judge.runs.row_scores import asked_in
from judge.runs.run import CALLS, RESULTS, SAMPLES, Run, read_lines, result_from, sample_from
from judge.types import Result, Sample

T = TypeVar("T")
Groups = tuple[tuple[str, str], ...]
"""A row's groups, each a column and a label."""

_LINES_A_MARK = 8
"""Memory holds the offset of one line in so many."""


class RunRows:
    """One run's rows, by their position in its files."""

    def __init__(self, shown: RunView) -> None:
        self.shown = shown
        self.cells = Cells(shown)
        self.cell_of = array("i")
        self.groups: list[Groups] = []
        self._calls: BundleIndex | None = None
        self._opening = threading.Lock()
        groups: dict[object, Groups] = {}

        def add(stored: Json) -> str:
            self.cell_of.append(self.cells.number_of(stored))
            labels = tuple(stored.get("groups", {}).items())
            if labels not in groups:
                groups[labels] = self._each_group(labels)
            self.groups.append(groups[labels])
            return str(stored["id"])

        self.ids = id_array(read_lines(shown.run.folder / RESULTS, add))

    def sample(self, position: int) -> Sample:
        return self._read(SAMPLES, self._sample_starts, position, sample_from)

    def result(self, position: int) -> Result:
        return self._read(RESULTS, self._result_starts, position, result_from)

    def calls(self) -> BundleIndex:
        path = self.shown.run.folder / CALLS
        with self._opening:
            if self._calls is None:
                if not path.is_file():
                    raise InputError(f"{path.parent} is not a whole run: it has no {CALLS}")
                self._calls = BundleIndex(path)
            return self._calls

    def close(self) -> None:
        if self._calls:
            self._calls.close()

    def _each_group(self, labels: Iterable[tuple[str, str]]) -> Groups:
        lists = self.shown.run.manifest.list_columns
        return tuple(
            (column, item)
            for column, label in labels
            for item in (groups_of(label) if column in lists else [label])
        )

    @cached_property
    def _sample_starts(self) -> Sequence[int]:
        return self._line_starts(SAMPLES)

    @cached_property
    def _result_starts(self) -> Sequence[int]:
        return self._line_starts(RESULTS)

    def _line_starts(self, name: str) -> Sequence[int]:
        with (self.shown.run.folder / name).open("rb", buffering=1 << 20) as file:
            return array("q", islice(accumulate(map(len, file), initial=0), 0, None, _LINES_A_MARK))

    def _read(
        self, name: str, starts: Sequence[int], position: int, build: Callable[[Json], T]
    ) -> T:
        path = self.shown.run.folder / name
        try:
            with path.open("rb") as file:
                mark, after = divmod(position, _LINES_A_MARK)
                file.seek(starts[mark])
                return build(jsontext.parsed(next(islice(file, after, None), b"")))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path}, line {position + 1}: damaged ({error})") from None


class Rows:
    """Runs share a row if its id and its input are the same. Rows are numbered from 0.

    If the first run has no id in common with the others, the input alone decides.
    """

    def __init__(
        self, runs: Sequence[RunView], read: MutableMapping[Run, RunRows] | None = None
    ) -> None:
        """`read` holds the runs that other views have read, and gains these."""
        read = {} if read is None else read
        self._runs = [read.get(shown.run) or RunRows(shown) for shown in runs]
        read.update((each.shown.run, each) for each in self._runs)
        self._positions = self._join() if len(runs) > 1 else [range(len(self._runs[0].ids))]
        """For each run and row: where the run has that row, or ABSENT."""

    def __len__(self) -> int:
        return len(self._positions[0])

    def index(self) -> Json:
        """What the list needs to filter and sort. Values that many rows share are given once."""
        ids = [""] * len(self)
        own_groups: list[Groups] = [()] * len(self)
        for run, positions in zip(self._runs, self._positions, strict=True):
            for row, position in enumerate(positions):
                if position != ABSENT:
                    ids[row] = ids[row] or run.ids[position]
                    own_groups[row] += run.groups[position]
        numbers = {each: n for n, each in enumerate(dict.fromkeys(own_groups))}
        scales = [run.shown.scale for run in self._runs]
        return {
            "ids": ids,
            "groups": [list(dict.fromkeys(each)) for each in numbers],
            "groups_of": [numbers[each] for each in own_groups],
            "runs": [
                {
                    "name": run.shown.name,
                    "metric": run.shown.row_metric,
                    "lower_is_better": run.shown.measure(run.shown.row_metric).lower_is_better,
                    "scale": scales.index(run.shown.scale),
                    "baseline": run.shown.baseline_name,
                    "writes_code": run.shown.writes_code,
                    "checks": run.cells.checks,
                    "cells": run.cells.distinct,
                    "cell_of": [ABSENT if p == ABSENT else run.cell_of[p] for p in positions],
                }
                for run, positions in zip(self._runs, self._positions, strict=True)
            ],
        }

    def excerpts(self, rows: Iterable[int]) -> list[str]:
        firsts = (next(self._holders(row)) for row in rows)
        return [excerpt(run.sample(position)) for run, position in firsts]

    def details(self, row: int) -> list[Json | None]:
        """For each run, or `None` where it lacks the row."""
        found = {
            run: row_detail(run.shown, run.sample(position), run.result(position))
            for run, position in self._holders(row)
        }
        return [found.get(run) for run in self._runs]

    def calls(self, row: int) -> Json:
        """The row's exact prompts, by key. The first call reads the runs' whole bundles."""
        return {
            judgment.key: call_detail(entry)
            for run, position in self._holders(row)
            for calls in [run.calls()]
            for judgment in run.result(position).judgments
            if (entry := calls.get(judgment.key))
        }

    def search(self, terms: Sequence[str]) -> list[int]:
        """The rows that hold every term, in one run or another."""
        wanted = [term.lower() for term in terms]
        every = (1 << len(wanted)) - 1
        found = [0] * len(self)
        for run, positions in zip(self._runs, self._positions, strict=True):
            folder = run.shown.run.folder
            samples, results = (read_lines(folder / name, dict) for name in (SAMPLES, RESULTS))
            held = [
                sum(1 << bit for bit, term in enumerate(wanted) if term in text)
                for text in map(str.lower, map(searched_text, samples, results))
            ]
            for row, position in enumerate(positions):
                if ABSENT < position < len(held):
                    found[row] |= held[position]
        return [row for row, bits in enumerate(found) if bits == every]

    def close(self) -> None:
        for run in self._runs:
            run.close()

    def _holders(self, row: int) -> Iterator[tuple[RunRows, int]]:
        for run, positions in zip(self._runs, self._positions, strict=True):
            if positions[row] != ABSENT:
                yield run, positions[row]

    def _join(self) -> list[Sequence[int]]:
        def asked(stored: Json) -> int:
            return hash(tuple(asked_in(stored["input"], stored.get("metadata", {}))))

        first = RowIndex(self._runs[0].ids)
        by_input = not any(first.has(run.ids).any() for run in self._runs[1:])
        keys = []
        for run in self._runs:
            inputs = read_lines(run.shown.run.folder / SAMPLES, asked)
            pairs = zip(run.ids, inputs, strict=False)
            keys.append(
                with_occurrence(hashes_of(input_ for _, input_ in pairs))
                if by_input
                else hashes_of(pairs)
            )
        rows = numbered(np.concatenate(keys))
        positions = np.full((len(keys), rows.max(initial=ABSENT) + 1), ABSENT, dtype=np.intc)
        ends = np.cumsum([len(each) for each in keys])
        for places, own in zip(positions, np.split(rows, ends[:-1]), strict=True):
            places[own] = np.arange(len(own))
        return [array("i", places.tobytes()) for places in positions]
