"""A suite's folder: where its runs lie, and the plan from which its report is made again."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from judge import jsontext
from judge.errors import InputError, UsageError
from judge.files import check_format, is_empty, write_bytes, write_new
from judge.jsontext import Json
from judge.runs.generation.predictions import Generation, file_name
from judge.runs.manifest import MANIFEST, read_json
from judge.runs.run import Run
from judge.runs.suites.plan import Cell, Plan
from judge.runs.suites.schema import OWN_PROMPT, Suite
from judge.types import Failure, PathLike, Usage

REPORT = "suite.json"
PLAN = "plan.json"
REPORT_FORMAT = 1
UNPLACED = "runs/.new"
"""Where a run is written before it is given its name."""

_EARLIER = "earlier-runs"


class SuiteEntry(NamedTuple):
    """One run of a stored suite."""

    model: str
    benchmark: str
    template: str
    folder: Path
    metric: str
    """The benchmark's first column in the table."""

    def run(self) -> Run:
        """With the table's metric first, so that it is what commands use by default."""
        run = Run(self.folder)
        if self.metric in run.metrics:
            run.metrics = {self.metric: run.metrics[self.metric]} | run.metrics
        return run


def is_suite(folder: PathLike) -> bool:
    return os.path.isfile(os.path.join(folder, REPORT))


def read_report(folder: PathLike) -> Json:
    report = read_json(path := Path(folder, REPORT))
    check_format(report.get("format"), REPORT_FORMAT, path)
    if "runs" not in report:
        raise InputError(f"{folder}: the suite has not finished. Its command goes on from here")
    return report


def runs_in(folder: PathLike) -> list[SuiteEntry]:
    try:
        report = read_report(folder)
        first = {column["benchmark"]: column["metric"] for column in reversed(report["columns"])}
        return [
            SuiteEntry(
                run["model"],
                run["benchmark"],
                run["template"],
                Path(folder, run["run"]),
                first[run["benchmark"]],
            )
            for run in report["runs"]
            if run["run"]
        ]
    except (LookupError, TypeError) as error:
        raise InputError(f"{Path(folder, REPORT)}: damaged ({error!r})") from None


def claim(folder: Path, name: str) -> None:
    if not folder.exists() or (folder.is_dir() and is_empty(folder)):
        folder.mkdir(parents=True, exist_ok=True)
        # Of suites that start together, one writes this, and the others are checked against it.
        write_new(folder / REPORT, jsontext.document({"format": REPORT_FORMAT, "suite": name}))
    try:
        stored = read_json(folder / REPORT)
    except InputError:
        stored = {}
    if stored.get("suite") != name:
        raise UsageError(f"{folder} holds other files, and was left as it is. Choose another --out")
    check_format(stored.get("format"), REPORT_FORMAT, folder / REPORT)


def place_runs(folder: Path, cells: Iterable[Cell]) -> None:
    """Move each run to `runs/MODEL/BENCHMARK`. Another run that was there is kept elsewhere."""
    taken: set[str] = set()
    for cell in cells:
        if (run := cell.run) is None:
            continue
        template = "" if cell.template == OWN_PROMPT else f"-{cell.template}"
        name = f"{file_name(cell.model.title)}/{file_name(cell.entry.title + template)}"
        while name.casefold() in taken:  # two titles that differ only in case or punctuation
            name += "_"
        taken.add(name.casefold())
        target = folder / "runs" / name
        if target.exists():
            _set_aside(target, run, folder / _EARLIER / name)
        shutil.copytree(run.folder, target)  # two cells with the same answers share a run
        run.folder = target
    shutil.rmtree(folder / UNPLACED, ignore_errors=True)


def _set_aside(old: Path, new: Run, kept: Path) -> None:
    try:
        run_id, scored = read_json(old / MANIFEST)["run_id"], Run(old).scored
    except (InputError, KeyError):
        run_id, scored = "unreadable", 0
    if run_id != new.manifest.run_id or scored > new.scored:
        kept = kept.with_name(f"{kept.name}-{run_id[:8]}-{scored}")
        shutil.copytree(old, kept, dirs_exist_ok=True)
    shutil.rmtree(old)


def write_plan(folder: Path, plan: Plan) -> None:
    """Only what the report reads: no path, address or setting of this machine."""
    suite = plan.suite
    stored = {
        "format": REPORT_FORMAT,
        "suite": {
            **suite.model_dump(include={"name", "notes", "skills"}),
            "templates": dict.fromkeys(suite.templates, ""),
            "models": [{"name": model.title} for model in suite.models],
            "benchmarks": [
                {"name": entry.title} | entry.model_dump(include={"metrics", "templates"})
                for entry in suite.benchmarks
            ],
        },
        "generated": [cell.generation and _generated(cell.generation) for cell in plan.cells],
    }
    write_bytes(folder / PLAN, jsontext.document(stored))


def _generated(made: Generation) -> Json:
    failures = {id_: failure.cause for id_, failure in sorted(made.failures.items())}
    return {"rows": made.rows, "cut_off": made.cut_off, "failures": failures}


def read_plan(folder: Path) -> Plan:
    stored = read_json(folder / PLAN)
    check_format(stored.get("format"), REPORT_FORMAT, folder / PLAN)
    try:
        # --only may have left out benchmarks that the skills name.
        suite = Suite.model_validate(stored["suite"] | {"skills": {}})
        plan = Plan(suite=suite.model_copy(update={"skills": stored["suite"]["skills"]}))
        models = {model.title: model for model in suite.models}
        entries = {entry.title: entry for entry in suite.benchmarks}
        for listed, made in zip(read_report(folder)["runs"], stored["generated"], strict=True):
            model, entry = models[listed["model"]], entries[listed["benchmark"]]
            cell = Cell(model=model, entry=entry, template=listed["template"], scoring={})
            cell.run = Run(folder / listed["run"]) if listed["run"] else None
            if made:
                failures = {id_: Failure(cause, "") for id_, cause in made.pop("failures").items()}
                cell.generation = Generation(path=folder, usage=Usage(), failures=failures, **made)
            plan.cells.append(cell)
    except (LookupError, TypeError, ValueError, AttributeError, ValidationError) as error:
        raise InputError(f"{folder}: {PLAN} and {REPORT} do not agree ({error!r})") from None
    return plan
