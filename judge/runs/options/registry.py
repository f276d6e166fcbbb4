"""Run options by name, in the order in which they apply. A new one is one file and one line."""

from pkgutil import resolve_name

from judge.errors import InputError
from judge.runs.manifest import MANIFEST, Manifest
from judge.runs.options.base import Flag, RunOption
from judge.runs.task import Task, combined_task, scorer_task
from judge.scorers.base import ScorerSpec

RUN_OPTIONS: dict[str, str] = {
    "panel": "judge.runs.options.panel:Panel",
    "cascade": "judge.runs.options.cascade:Cascade",
    "repeats": "judge.runs.options.repeats:Repeats",
    "pass_k": "judge.runs.options.trials:Trials",
    "auto_repeats": "judge.runs.options.auto_repeats:AutoRepeats",
    "until": "judge.runs.options.early_stopping:EarlyStopping",
    "labels": "judge.runs.options.label_correction:LabelCorrection",
}


def run_options() -> dict[str, RunOption]:
    return {name: resolve_name(path)() for name, path in RUN_OPTIONS.items()}


def option_flags() -> list[Flag]:
    return [flag for option in run_options().values() for flag in option.flags]


def task_of(manifest: Manifest) -> Task:
    """The run's scorers as one task, with its run options."""
    options = run_options()
    task = combined_task(manifest.scorers, [task_with_options(spec) for spec in manifest.scorers])
    for name, stored in manifest.run_options.items():
        if name not in options:
            raise InputError(f"{MANIFEST} has the field {name!r}, which needs a newer judge")
        task = options[name].for_run(task, stored)
    return task


def task_with_options(spec: ScorerSpec) -> Task:
    """One scorer's task, with its panel, cascade or repeats."""
    task = scorer_task(spec)
    for option in run_options().values():
        task = option.for_scorer(task, spec)
    return task
