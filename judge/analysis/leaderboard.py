"""Arranges runs into a leaderboard of models by tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from judge.analysis.joint_fit import joint_values
from judge.errors import UsageError, counted, some
from judge.runs.row_index import ABSENT, RowIndex
from judge.runs.row_scores import (
    RowScores,
    RunLike,
    cluster_codes,
    describe_changed,
    jackknife,
    protocol_differences,
    reading_differences,
    shared_ids,
)
from judge.stats.differences import difference_range
from judge.stats.intervals import Floats, Integers
from judge.types import Measure

Runs = Sequence[RunLike | tuple[str, RunLike]] | Mapping[str, RunLike]
"""Runs, each with its model's name if the name of its predictions file will not do."""


class FailedRows(NamedTuple):
    """Those that some run failed."""

    values: Floats
    """Rows by models, with NaN for a failure."""
    answers: list[list[bytes | None]]
    """Rows by models: a hash of the answer that went unscored, if there was one."""
    clusters: Integers


@dataclass(frozen=True, kw_only=True)
class BoardTask:
    """One benchmark, on the rows that every model's run scored."""

    name: str
    metric: str
    measure: Measure
    values: Floats
    """Rows by models. A column's mean is that model's score."""
    outcomes: Floats
    """Rows by models: what decides who won a row. The values, unless those are fitted."""
    clusters: Integers
    failed: FailedRows | None = None
    is_fitted: bool = False
    stopped: bool = False
    """A run stopped on its own result."""
    mixes_judges: bool = False

    def gaps_with_failed(
        self, gaps: Floats, first: int, second: int
    ) -> tuple[Floats, Floats, Integers]:
        """`gaps`, then the least and the most that one model could lead by on the failed rows."""
        if self.failed is None:
            return gaps, gaps, self.clusters
        values, answers, clusters = self.failed
        ahead, behind = (first, second) if self.sign > 0 else (second, first)
        lowest, highest = difference_range(values[:, ahead], values[:, behind], self.measure)
        # As in `judge compare`: whatever one answer deserves, it does in both runs.
        same = np.array([row[first] is not None and row[first] == row[second] for row in answers])
        lowest[same] = highest[same] = 0.0
        return np.append(gaps, lowest), np.append(gaps, highest), np.append(self.clusters, clusters)

    @property
    def sign(self) -> int:
        return -1 if self.measure.lower_is_better else 1


@dataclass(frozen=True, kw_only=True)
class Board:
    runs: dict[str, list[RowScores]]
    """Each model's runs, in the order of the tasks."""
    tasks: list[BoardTask]
    notes: list[str]


def board_of(runs: Runs, metric: str | None, force: bool) -> Board:
    given = runs.items() if isinstance(runs, Mapping) else runs
    groups: list[list[tuple[str | None, RowScores]]] = []
    notes: list[str] = []
    for each in given:
        name, folder = each if isinstance(each, tuple) else (None, each)
        scores = RowScores(folder)
        group = next((g for g in groups if not _obstacles(g[0][1], scores, force)), None)
        if group is None:
            groups.append(group := [])
        else:
            notes += scores.take_ids_from(group[0][1])
        group.append((name, scores))
    named = [_named(group) for group in groups]
    models = list(dict.fromkeys(model for task in named for model in task))
    for task in named:
        for model in models:
            if model not in task:
                other, run = next(iter(task.values())), next(t[model] for t in named if model in t)
                raise UsageError(
                    f"every model needs a run of every benchmark, and {model} has none like "
                    f"{other.run.folder}. Between that and {run.run.folder}:\n  "
                    + "\n  ".join(_obstacles(other, run, force))
                    + "\nGive one model's runs one name with NAME=RUN"
                    + "\n--force overlooks the protocol"
                )
    if len(models) < 2:
        raise UsageError("a ranking needs the runs of at least two models")
    columns = [[task[model] for model in models] for task in named]
    titles = [column[0].manifest.bench or _rubric_name(column[0]) for column in columns]
    # In a suite, the runs of one task lie in folders of its name.
    folders = [{Path(run.run.folder).name for run in column} for column in columns]
    titles = [
        min(names) if titles.count(title) > 1 and len(names) == 1 else title
        for title, names in zip(titles, folders, strict=True)
    ]
    titles = [f"{t} {n}" if titles.count(t) > 1 else t for n, t in enumerate(titles, 1)]
    tasks = [_task(*each, metric, notes) for each in zip(titles, columns, strict=True)]
    by_model = {model: [task[model] for task in named] for model in models}
    return Board(runs=by_model, tasks=tasks, notes=list(dict.fromkeys(notes)))


def _obstacles(a: RowScores, b: RowScores, force: bool) -> list[str]:
    """Why two runs are not of one task."""
    overlooked = force and a.manifest.bench == b.manifest.bench
    found = [] if overlooked else protocol_differences(a.manifest, b.manifest)
    if not (found or overlooked):
        found = reading_differences(a.manifest, a, b)
    if changed := a.inputs.changed_in(b.inputs):
        found.append(describe_changed(changed))
    if not a.index.has(b.index.ids).any() and (b.inputs.places_in(a.inputs) == ABSENT).all():
        found.append("they have no id and no input in common")
    return found


def _named(group: list[tuple[str | None, RowScores]]) -> dict[str, RowScores]:
    """By the predictions' file name, or by the folder's where two files have one name."""
    stems = [name or run.manifest.name for name, run in group]
    named: dict[str, RowScores] = {}
    for (given, run), stem in zip(group, stems, strict=True):
        name = given or (stem if stems.count(stem) == 1 else Path(run.run.folder).resolve().name)
        if name in named:
            raise UsageError(
                f"{named[name].run.folder} and {run.run.folder} are both runs of {name} on one "
                f"benchmark. Leave one out, or tell them apart with NAME=RUN"
            )
        named[name] = run
    return named


def _rubric_name(run: RowScores) -> str:
    return ", ".join(rubric.name for rubric in run.task.rubrics)


def _task(title: str, runs: list[RowScores], metric: str | None, notes: list[str]) -> BoardTask:
    name = runs[0].metric(metric)
    for run in runs:
        run.metric(name)
        notes += [f"forced: {d}" for d in protocol_differences(runs[0].manifest, run.manifest)]
        if run.run.summary.get("until", {}).get("stopped_early"):
            notes.append(f"{run.run.folder} stopped early, which the means' intervals ignore")
        if run.mixes_judges(name):
            notes.append(f"{run.run.folder} mixes a cascade's two judges, so no rank is certain")
    ids = shared_ids(runs)
    column = runs[0].row_value(name)
    tables = [run.rows(ids) for run in runs]
    if not len(ids) or column is None or any(column not in table.columns for table in tables):
        raise UsageError(f"{title}: no row was scored in every run")
    shared = RowIndex(ids)
    if left_out := sorted({id_ for r in runs for id_ in r.index.ids[~shared.has(r.index.ids)]}):
        notes.append(
            f"{title}: left out {counted(len(left_out), 'row')} that not every run scored "
            f"({some(left_out)})"
        )
    outcomes = np.column_stack([table.columns[column] for table in tables])
    failed = sorted(set().union(*(run.failed_for(name) for run in runs)))
    failed = list(compress(failed, np.all([run.index.has(failed) for run in runs], axis=0)))
    codes = cluster_codes(runs, ids, failed)
    values, clusters, lost = outcomes, codes[: len(ids)], codes[len(ids) :]
    if joint := joint_values(runs, tables, name):
        values, clusters = joint
        notes.append(f"{title}: {name} is fitted to these models together")
    elif not all(run.is_mean(name) for run in runs):
        fits = [jackknife(r.task, t, clusters) for r, t in zip(runs, tables, strict=True)]
        if any(name not in fit for fit, _ in fits):
            raise UsageError(f"{title}: too few rows to rank by {name}. Choose another --metric")
        values, clusters = np.column_stack([fit[name] for fit, _ in fits]), fits[0][1]
    if is_fitted := values is not outcomes:  # its clusters are blocks, which hold no failed row
        lost = lost + clusters.max() + 1
    whole = ~np.isnan(values).any(axis=1)
    if not whole.any():
        raise UsageError(f"{title}: no row has {name} in every run")
    known = np.column_stack([run.values(failed, column) for run in runs])
    answers = [[run.unscored_answers.get(id_) for run in runs] for id_ in failed]
    # The clusters are numbered from 0, and those that only failed rows have come last.
    present, clusters = np.unique(clusters[whole], return_inverse=True)
    lost = np.where(np.isin(lost, present), np.searchsorted(present, lost), lost + len(present))
    return BoardTask(
        failed=FailedRows(known, answers, lost) if failed else None,
        is_fitted=is_fitted,
        stopped=any(run.stopped_on_its_result for run in runs),
        mixes_judges=any(run.mixes_judges(name) for run in runs),
        name=title,
        metric=name,
        measure=runs[0].task.measures[name],
        values=values[whole],
        outcomes=np.nan_to_num(outcomes[whole]),
        clusters=clusters,
    )
