"""A run's numbers by row id, and the checks that two runs can be set side by side."""

import hashlib
import json
import math
import os
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from judge import jsontext
from judge.errors import InputError, UsageError, counted, some, unknown
from judge.runs.clusters import finder_of
from judge.runs.diagnostics.detector import question_of
from judge.runs.groups import groups_of
from judge.runs.manifest import Manifest
from judge.runs.missing import lacks
from judge.runs.options.registry import task_of
from judge.runs.row_index import (
    ABSENT,
    IdArray,
    Ids,
    RowIndex,
    hashes_of,
    numbered,
    with_occurrence,
)
from judge.runs.run import SAMPLES, Run
from judge.runs.task import Task
from judge.stats.intervals import Floats, Integers
from judge.stats.table import ScoreTable, TableBuilder
from judge.types import NOT_GENERATED, USER_SCENARIO, Result, Sample

RunLike = Run | str | os.PathLike[str]

_JACKKNIFE_BLOCKS = 40
_KEY_BYTES = 12
_SHOWN = 60


class RowScores:
    """The scored rows of a run, without their text."""

    def __init__(self, run: RunLike, beside: "RowScores | None" = None) -> None:
        """If it has the same ids as the run `beside` it, the two hold them once."""
        self.run = run if isinstance(run, Run) else Run(run)
        self.manifest = self.run.manifest
        self.task = task_of(self.manifest)
        self.failed: dict[str, Result] = {}
        """With several scorers, a row can be here and have a position too."""
        self.unscored_answers: dict[str, bytes] = {}
        """A hash of each failed row, unless it failed for want of an answer."""
        self.is_chosen_subset = "until" in self.manifest.run_options or any(
            "(--limit)" in note for note in self.manifest.notes
        )
        """Where it lacks rows, that is by a rule which does not look at their answers."""
        clusters = {}
        if self.run.statistics_version < 2:
            clusters = finder_of(self.run.samples(), self.manifest).clusters_for(self.manifest)
        self.regrouped = bool(clusters)
        """The run was written before the rows of one prompt were made a cluster."""
        self._read_results(clusters)
        if beside and np.array_equal(self.index.ids, beside.index.ids):
            self.index: RowIndex = beside.index
        asked = Inputs.of(self._noted(self.run.samples()))
        if ABSENT in (found := asked.rows.find(self.index.ids)):
            lost = some(list(self.index.ids[found == ABSENT]))
            raise InputError(f"{self.run.folder / SAMPLES}: damaged (it lacks the rows {lost})")
        self.inputs = Inputs(self.index, asked.keys[found])
        """What each row was asked, failed rows included."""

    def _read_results(self, clusters: Mapping[str, str]) -> None:
        builder, questions, scored = TableBuilder(), array("q"), array("b")
        clustered = False

        def add(result: Result) -> str:
            nonlocal clustered
            if cluster := clusters.get(question_of(result)):
                result = replace(result, cluster=cluster)
            clustered |= result.cluster is not None
            questions.append(hash(question_of(result)))
            scored.append(result.has_scores)
            builder.add(result)
            if result.failure:
                self.failed[result.id] = replace(result, judgments=())
            return result.id

        # A run's metrics are of its originals.
        self.index = RowIndex(add(each) for each in self.run.results() if not each.is_variant)
        """Every row but the variants, in the file's order."""
        self.table = builder.build()
        self._questions = np.asarray(questions) if clustered else None
        self._scored = np.array(scored, dtype=bool)
        # The last is what `find` leads to for a row that the run lacks.
        self._positions = np.append(
            np.where(self._scored, self._scored.cumsum() - 1, ABSENT), ABSENT
        ).astype(np.int32)

    def _noted(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        for sample in samples:
            self.is_chosen_subset |= sample.metadata.get("subset") is True
            if sample.id in self.failed and not sample.metadata.get(NOT_GENERATED):
                self.unscored_answers[sample.id] = jsontext.digest(sample.to_json()).encode()
            yield sample

    def take_ids_from(self, other: "RowScores") -> list[str]:
        """If the two have no id in common, rows take the ids that their inputs have in the other.

        Traces and logged calls get new ids on every run. Gives a note if any row was renamed.
        """
        if self.index.has(other.index.ids).any():
            return []
        found = self.inputs.places_in(other.inputs)
        if not (paired := found != ABSENT).any():
            return []
        ids = self.index.ids.copy()
        ids[paired] = other.index.ids[found[paired]]
        self.failed = dict(
            zip(ids[self.index.find(list(self.failed))], self.failed.values(), strict=True)
        )
        self.index = RowIndex(ids)
        self.inputs = Inputs(self.index, self.inputs.keys)
        repeats = len(np.unique(self.inputs.keys[paired])) < paired.sum()
        return [
            f"{other.run.folder} and {self.run.folder} have no id in common, so rows are paired by "
            f"their input{', and its repeats in order' if repeats else ''}. "
            f"Pairs go by their id in {other.run.folder}"
        ]

    @property
    def scored_ids(self) -> IdArray:
        """Those of the table's rows."""
        return self.index.ids.compress(self._scored)

    def positions(self, ids: Ids) -> Integers:
        """Each one's row in the table, or ABSENT."""
        return self._positions[self.index.find(ids)].astype(np.int64)

    def questions(self, ids: Ids) -> Integers:
        """A hash of each one's cluster, or else of its own id."""
        if self._questions is None:
            return hashes_of(ids)
        found = self.index.find(ids)
        return np.where(found == ABSENT, hashes_of(ids), self._questions[found])

    @property
    def stopped_on_its_result(self) -> bool:
        """Its rows were chosen by `--until decided`, so plain intervals do not hold on them."""
        until = self.run.summary.get("until", {})
        return "verdict" in until and (until["stopped_early"] or "estimate" not in until)

    def mixes_judges(self, name: str) -> bool:
        """The metric comes from a cascade, and nothing corrects it for the cheap judge's errors."""
        if not isinstance(cascade := self.run.summary.get("cascade"), dict):
            return False
        if "spot_check" not in cascade:
            return name != "escalated" and self.task.measures[name].rate
        return name in cascade["uncorrected"]

    def failed_for(self, name: str) -> set[str]:
        return {id_ for id_, result in self.failed.items() if lacks(result, name)}

    def values(self, ids: Ids, column: str) -> Floats:
        """NaN for a row that has none."""
        positions, values = self.positions(ids), np.full(len(ids), np.nan)
        if column in self.table.columns:
            scored = positions != ABSENT
            values[scored] = self.table.columns[column][positions[scored]]
        return values

    def by_group(self, ids: Ids, column: str) -> dict[str, list[str]]:
        """The ids in each group of one of the table's grouping columns."""
        (labels, codes), groups = self.table.groups[column], defaultdict(list)
        for id_, position in zip(ids, self.positions(ids), strict=True):
            failed = self.failed.get(id_)
            own = failed.groups.get(column, "") if failed else labels[codes[position]]
            for label in groups_of(own) if column in self.manifest.list_columns else [own]:
                groups[label].append(id_)
        return groups

    @cached_property
    def rescored(self) -> list[str]:
        """The ids of the rows that today's parser reads differently."""
        from judge.runs.replay import rescored_rows  # a replay needs the run options that use this

        return rescored_rows(self.run)

    def rows(self, ids: Ids) -> ScoreTable:
        positions = self.positions(ids)
        assert ABSENT not in positions
        return self.table.take(positions)

    def metric(self, name: str | None) -> str:
        """The named metric, or the headline."""
        known = [each for each in self.run.metrics if each in self.task.measures]
        if not known:
            raise UsageError(f"{self.run.folder} has no scored row")
        if name is not None and name not in known:
            raise UsageError(f"{self.run.folder}: {unknown('metric', name, known)}")
        return name or known[0]

    def is_mean(self, name: str) -> bool:
        """The metric is the mean of a value that rows have, and not a fit or a ratio."""
        column = self.table.columns.get(name)
        return column is not None and math.isclose(
            np.nanmean(column), self.run.metrics[name].value, abs_tol=1e-9
        )

    def row_value(self, name: str) -> str | None:
        """The column that says how well a row did: the metric's own, else the first measure's."""
        names = (name, *self.task.measures, *self.table.columns)
        return next((each for each in names if each in self.table.columns), None)


def asked_in(turns: Sequence[str], metadata: Mapping[str, Any]) -> Sequence[str]:
    """A simulated user puts one request in new words each time, so its scenario stands for them."""
    scenario = metadata.get(USER_SCENARIO)
    return [json.dumps(scenario, sort_keys=True)] if scenario else turns


def input_key(sample: Sample) -> bytes:
    return _key_of(sample.input)


def _key_of(turns: Sequence[str]) -> bytes:
    words = [" ".join(turn.split()) for turn in turns]
    return hashlib.sha256(jsontext.canonical(words, has_floats=False)).digest()[:_KEY_BYTES]


class Inputs(NamedTuple):
    """A hash of what each row was asked."""

    rows: RowIndex
    keys: NDArray[np.void]

    @classmethod
    def of(cls, samples: Iterable[Sample]) -> Self:
        keys = bytearray()

        def add(sample: Sample) -> str:
            keys.extend(_key_of(asked_in(sample.input, sample.metadata)))
            return sample.id

        return cls(RowIndex(map(add, samples)), np.frombuffer(keys, f"V{_KEY_BYTES}"))

    def places_in(self, other: "Inputs") -> Integers:
        """Where the other has each row's input, or ABSENT. An empty input tells nothing."""
        ours, theirs = (with_occurrence(hashes_of(each.keys.tolist())) for each in (self, other))
        places = numbered(np.append(theirs, ours))[len(theirs) :]
        known = (places < len(theirs)) & (self.keys != np.void(_key_of([""])))
        return np.where(known, places, ABSENT)

    def changed_in(self, other: "Inputs") -> list[str]:
        """The ids under which the other holds another input."""
        found = other.rows.find(self.rows.ids)
        both = np.flatnonzero(found != ABSENT)
        return list(self.rows.ids[both[self.keys[both] != other.keys[found[both]]]])


def shared_ids(runs: Sequence[RowScores]) -> IdArray:
    """The rows that every run scored. Sorted, so that the order of a file changes nothing."""
    ids = runs[0].scored_ids
    for run in runs[1:]:
        ids = ids[run.positions(ids) != ABSENT]
    return np.sort(ids, kind="stable")


def cluster_codes(runs: Sequence[RowScores], *parts: Ids) -> Integers:
    """A number for each row's cluster, as the run that has the fewest clusters groups them."""
    options = (numbered(np.concatenate([run.questions(ids) for ids in parts])) for run in runs)
    return min(options, key=lambda each: each.max(initial=0))


def describe_changed(changed: Sequence[str]) -> str:
    return f"{counted(len(changed), 'id has', 'ids have')} different inputs: {some(changed)}"


def protocol_differences(first: Manifest, second: Manifest) -> list[str]:
    """Such as `judge.temperature: 0.0 and 0.7`. Empty if the fingerprints are equal."""
    if first.fingerprint == second.fingerprint:
        return []
    if first.bench and second.bench and first.bench != second.bench:
        return [f"bench: {first.bench!r} and {second.bench!r}"]  # all else follows from that
    found = list(_differences("", first.compared_protocol, second.compared_protocol))
    # Two rubrics differ in every part, and their names say it all.
    renamed = [line for line in found if line.startswith("rubrics.") and ".name: " in line]
    return renamed + [line for line in found if not (renamed and line.startswith("rubrics."))]


def reading_differences(other: Manifest, *runs: RowScores) -> list[str]:
    """A run of an older parser is like a newer one only if it still reads as it did."""
    newest = max(other.parser, *(run.manifest.parser for run in runs))
    return [
        f"{run.run.folder} was read by parser version {run.manifest.parser}, and "
        f"{counted(len(run.rescored), 'row reads', 'rows read')} differently now: "
        f"{some(run.rescored)}. `judge replay {run.run.folder} --out DIR` rescores it at no cost"
        for run in runs
        if run.manifest.parser < newest and run.rescored
    ]


def _differences(path: str, first: Any, second: Any) -> Iterator[str]:
    if isinstance(first, list) and isinstance(second, list):
        first, second = dict(enumerate(first, 1)), dict(enumerate(second, 1))
    if isinstance(first or {}, dict) and isinstance(second or {}, dict) and (first or second):
        first, second = first or {}, second or {}
        for name in first | second:
            yield from _differences(f"{path}.{name}", first.get(name), second.get(name))
    elif first != second:
        a, b = ("unset" if value is None else repr(value) for value in (first, second))
        long = max(len(a), len(b)) > _SHOWN
        yield f"{path[1:]} differs" if long else f"{path[1:]}: {a} and {b}"


def jackknife(
    task: Task, table: ScoreTable, clusters: Integers
) -> tuple[dict[str, Floats], Integers]:
    """For metrics that are not means: a value a row whose mean and spread stand in for theirs.

    Blocks of questions are left out in turn. The blocks come back too, to be used as clusters.
    """

    def estimates(rows: Integers) -> dict[str, float]:
        return {name: metric.value for name, metric in task.metrics(table.take(rows)).items()}

    return jackknife_of(estimates, clusters)


def jackknife_of(
    estimates: Callable[[Integers], dict[str, float]], clusters: Integers
) -> tuple[dict[str, Floats], Integers]:
    """`estimates` gives each metric on some of the rows."""
    _, first_rows, members = np.unique(clusters, return_index=True, return_inverse=True)
    count = min(_JACKKNIFE_BLOCKS, len(first_rows))
    blocks = np.random.default_rng(0).permutation(len(first_rows))[first_rows.argsort().argsort()]
    blocks = blocks[members] % count
    rests = [np.flatnonzero(blocks != block) for block in range(count)] if count > 1 else []
    without = [estimates(rest) for rest in rests]
    sizes, values = np.bincount(blocks), {}
    for name, whole in estimates(np.arange(len(clusters))).items():
        if all(name in metrics for metrics in without):
            left = np.array([metrics[name] for metrics in without] or [whole])
            pull = ((whole - left) * (len(clusters) - sizes) / sizes)[blocks]
            values[name] = whole + pull - pull.mean()
    return values, blocks
