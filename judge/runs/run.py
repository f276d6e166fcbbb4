"""A finished run, read from its folder."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, TypeVar, cast

from judge.errors import InputError
from judge.files import check_format
from judge.jsontext import Json, parsed
from judge.runs.dataframe import data_frame
from judge.runs.display import notebook_table
from judge.runs.manifest import RUN_FORMAT, Manifest, check_types, read_json
from judge.types import Metric, Result, Sample, Usage

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")

SAMPLES = "samples.jsonl"
RESULTS = "results.jsonl"
SUMMARY = "summary.json"
CALLS = "calls.jsonl.gz"
USAGE = "usage.json"

STATISTICS_VERSION = 2
"""It rises with each release that corrects a method. `judge/runs/corrections.py` lists them."""


class FailedRows(TypedDict):
    count: int
    ids: list[str]


class Summary(TypedDict, total=False):
    """`summary.json`. Aggregators may add fields of their own. A metric is a `Metric` as JSON."""

    format: int
    bench: str | None
    fingerprint: str
    judge: str | None
    rows: int
    scored: int
    failed: int
    metrics: dict[str, Json]
    rates: list[str]
    headlines: list[str]
    lower_is_better: list[str]
    counts: dict[str, float]
    groups: dict[str, dict[str, dict[str, Json]]]
    """By column, then by the column's value, then by metric."""
    failures: dict[str, FailedRows]
    """By cause."""
    notes: list[str]
    official: bool
    differences: list[str]
    """How the run departs from its benchmark's official protocol."""
    diagnostics: Json
    until: Json


class Run:
    """`Run(folder)` opens a run. Its rows stay on disk until they are asked for."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.unmet: list[str] = []
        """The `require` conditions of `Judge.score` that the run does not meet."""
        self.incomplete: str | None = None
        """From `Judge.score`: why the run has more failed rows than `allow_failed`, if it has."""
        self.undecided: list[str] = []
        """Those of `unmet` that depend on what the failed rows would have scored."""
        self.summary = cast(Summary, read_json(self.folder / SUMMARY))
        check_format(self.summary.get("format"), RUN_FORMAT, self.folder / SUMMARY)
        # Read now: running the same command again rewrites it.
        self._invocation = read_json(self.folder / USAGE) if (self.folder / USAGE).exists() else {}
        try:
            check_types(self.summary, fingerprint=str, rows=int, scored=int, failed=int)
            check_types(self.summary, rates=list, notes=list, counts=dict, failures=dict)
            self.fingerprint: str = self.summary["fingerprint"]
            self.rows: int = self.summary["rows"]
            self.scored: int = self.summary["scored"]
            self.failed: int = self.summary["failed"]
            self.metrics = _metrics(self.summary["metrics"])
            self.diagnostics = _metrics(self.summary.get("diagnostics", {}).get("metrics", {}))
            self.groups = {
                column: {label: _metrics(metrics) for label, metrics in labels.items()}
                for column, labels in self.summary["groups"].items()
            }
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{self.folder / SUMMARY}: damaged ({error!r})") from None

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        values = "".join(f", {name}={metric.value:.4g}" for name, metric in self.metrics.items())
        return f"Run({str(self.folder)!r}, scored={self.scored}, failed={self.failed}{values})"

    def _repr_html_(self) -> str:
        return notebook_table(self.manifest.name, self.summary)

    def to_dataframe(self) -> "DataFrame":
        """One row a sample, by id. A failed row has its cause under `failure`, and NaN scores."""
        return data_frame(self.samples(), self.results())

    @property
    def usage(self) -> Usage:
        """What the invocation that wrote the folder spent."""
        return Usage(**{k: v for k, v in self._invocation.items() if k in Usage.__slots__})

    @property
    def started(self) -> str | None:
        """When the run was made, in ISO 8601 and UTC."""
        return self._invocation.get("started")

    @property
    def tags(self) -> dict[str, str]:
        return dict(self._invocation.get("tags", {}))

    @property
    def git(self) -> Json:
        """The working folder's `commit`, `branch` and `dirty`. Empty if it was no repository."""
        return dict(self._invocation.get("git", {}))

    @property
    def required(self) -> list[str]:
        """The conditions of `--require` that it was made with."""
        return list(self._invocation.get("require", ()))

    @property
    def baseline_name(self) -> str | None:
        """The name of the baseline's file, or of the benchmark's usual baseline."""
        return self._invocation.get("baseline")

    @property
    def history(self) -> Json:
        parts: Json = {"tags": self.tags, "git": self.git, "require": self.required}
        parts["baseline"] = self.baseline_name
        return {name: part for name, part in parts.items() if part}

    @property
    def statistics_version(self) -> int:
        """That of the release which wrote the folder."""
        version = self._invocation.get("statistics")
        return version if isinstance(version, int) else 1

    @property
    def warnings(self) -> list[str]:
        return list(self._invocation.get("warnings", ()))

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.read(self.folder)

    def results(self) -> Iterator[Result]:
        """In input order."""
        return read_lines(self.folder / RESULTS, result_from)

    def samples(self) -> Iterator[Sample]:
        return read_lines(self.folder / SAMPLES, sample_from)


def read_lines(path: Path, build: Callable[[Json], T]) -> Iterator[T]:
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    item = build(parsed(line))
                except (ValueError, LookupError, TypeError, AttributeError) as error:
                    raise InputError(f"{path}, line {number}: damaged ({error})") from None
                yield item
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def sample_from(stored: Json) -> Sample:
    """Someone may have edited the line, and a text where a list belongs would read as letters."""
    sample = Sample.from_json(stored)
    for name in ("input", "output", "baseline", "references", "context"):
        texts = stored.get(name, [])
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise TypeError(f"{name} is not a list of texts")
    if not isinstance(sample.id, str) or not isinstance(sample.metadata, dict):
        raise TypeError("the id is not a text, or the metadata not an object")
    return sample


def result_from(stored: Json) -> Result:
    result = Result.from_json(stored)
    if not all(isinstance(score, int | float) for score in result.scores.values()):
        raise TypeError("a score is not a number")
    return result


def _metrics(stored: Json) -> dict[str, Metric]:
    for metric in stored.values():
        check_types(metric, value=float | int, ci95=list | None, n=int)
    return {name: Metric.from_json(metric) for name, metric in stored.items()}
