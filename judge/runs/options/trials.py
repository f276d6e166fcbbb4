"""`--pass-k`: reports pass^k where rows are repeated trials of tasks."""

from collections import Counter
from typing import Any

from judge.errors import UsageError, unknown
from judge.metrics.pass_hat_k import PassHatK
from judge.runs.manifest import Manifest
from judge.runs.options.base import Flag, Planning, RunOption
from judge.runs.task import Task
from judge.scorers.check import PASSED

LARGEST_K = 16

_TRIAL_COLUMNS = {"trial", "epoch"}


class Trials(RunOption):
    flags = (
        Flag(
            "pass_k",
            "METRIC",
            "report pass^k of this metric, with each cluster as a task "
            "(default: of `passed`, if rows have a `trial` column)",
        ),
    )

    async def plan(self, manifest: Manifest, planning: Planning) -> Manifest:
        named = planning.given.get("pass_k")
        if not (named or _TRIAL_COLUMNS & next(planning.samples()).metadata.keys()):
            return manifest
        rates = [name for name, m in planning.task_of(manifest).measures.items() if m.rate]
        if named and named not in rates:
            raise UsageError(f"--pass-k: {unknown('rate', named, rates)}")
        trials = max(Counter(s.cluster or s.id for s in planning.samples()).values())
        if named and trials == 1:
            raise UsageError(
                "--pass-k: no task has several trials. Name the tasks with --field cluster=COLUMN"
            )
        if trials == 1 or not (named or PASSED in rates):
            return manifest
        return manifest.with_option("pass_k", {"of": named or PASSED, "k": min(trials, LARGEST_K)})

    def for_run(self, task: Task, stored: Any) -> Task:
        return task.extended(task.make_scorer, PassHatK(stored["of"], stored["k"]))
