"""The base class of benchmarks: a reader of their files, a scorer, and metrics."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from judge.benchmarks.app_answers import FindAnswer
from judge.benchmarks.checks_file import CheckEntry
from judge.benchmarks.common.prompt_format import PromptFormat
from judge.errors import UsageError
from judge.images import ImageStore
from judge.inputs.rows import Row, Source
from judge.jsontext import Json
from judge.metrics.base import Aggregator, aggregate
from judge.metrics.mean import Mean
from judge.rubrics.presets import Preset
from judge.scorers.base import Method, Scorer, ScorerSpec
from judge.scorers.base import Setup as Setup
from judge.scorers.base import parse_options as parse_options
from judge.stats.intervals import Floats
from judge.stats.table import ScoreTable
from judge.types import Measure, Metric, Sample

AddSample = Callable[[Sample], object]

USERS_JUDGE = ""
"""In `Setup.models`: whichever model the user names as the judge."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """What the user asked to have scored."""

    predictions: Source
    bench: str | None = None
    rubric: str | os.PathLike[str] | None = None
    more_rubrics: Sequence[str | os.PathLike[str]] = ()
    """Those after the first, when several are named. Each is a scorer of its own."""
    checks: Sequence[CheckEntry] = ()
    app: FindAnswer | None = None
    """The answers of the app under test, in place of those in the predictions."""
    baseline: Source | None = None
    data: Source | None = None
    prompts: str | os.PathLike[str] | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    group_by: tuple[str, ...] = ()
    limit: int | None = None
    thinking: str = "strip"
    """`keep` leaves a model's thinking in the answer that is judged."""
    images_from: Sequence[str] = ()
    images: ImageStore = field(default_factory=ImageStore, compare=False)
    """Where the rows' images are put as they are read."""
    preset: Preset = field(default_factory=Preset)
    """The judge's own rubrics, for plain rows with none named."""


class LoadedJob(NamedTuple):
    """What reading a job's files gives, beside its samples."""

    scorers: tuple[ScorerSpec, ...]
    digests: dict[str, str]
    notes: list[str]
    group_by: tuple[str, ...]
    """Columns by which its results are always broken down."""


class Benchmark(ABC):
    """`load` is the only part that sees the user's files. The rest is built from its Setup."""

    name: ClassVar[str]
    takes: ClassVar[frozenset[str]] = frozenset({"data"})
    """Which of `rubric`, `baseline`, `data` and `prompts` it reads. The others are refused."""
    prompt_format: ClassVar[type[PromptFormat]] = PromptFormat
    """How `judge generate` puts its questions to the evaluated model."""
    counts: ClassVar[Mapping[str, str]] = {}
    """The 0/1 values that the summary also counts, each with the name of its count."""
    headlines: ClassVar[tuple[str, ...]] = ()
    """Metrics that must be shown together. A table of groups has a column for each."""
    question_names: ClassVar[tuple[str, ...]] = ()
    """What a row's verdicts are about, in the order asked, if its judgments do not say."""
    row_metric: ClassVar[str | None] = None
    """If rows have no value of the headline: the metric that stands in where one is needed."""
    row_weight: ClassVar[tuple[str, int] | None] = None
    """If the headline is a weighted mean: the rows' weight, and its largest value in one repeat."""
    joint_metrics: ClassVar[Mapping[str, Callable[[Sequence[ScoreTable]], Floats]]] = {}
    """Metrics that a ranking fits over all its models at once: from their tables, a value each."""
    ranks_answers: ClassVar[bool] = False
    """A row holds several answers, and its scorer sees to `--repeats auto` among them."""
    runs_code: ClassVar[bool] = False
    """It executes the answers, so a service offers it only if its operator allows that."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @classmethod
    @abstractmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        """Read and check all of the input, handing each sample to `add` in order."""

    @classmethod
    def usual_baseline(cls, setup: Setup) -> str | None:
        """The model whose answers are the baseline if the user gives none, for reports."""
        return None

    @classmethod
    def recorded_scores(cls, rows: Iterable[Row]) -> Iterator[tuple[Sample, dict[str, float]]]:
        """For `--option recorded=true`: each sample of a file of verdicts, with its row scores.

        A sample's `model` metadata says whose answer it is. A missing verdict has no scores.
        """
        raise UsageError(f"--bench {cls.name} reads no file of recorded verdicts")

    @property
    @abstractmethod
    def measures(self) -> dict[str, Measure]:
        """Every metric that a run can report, the headline first."""

    @abstractmethod
    def scorer(self, method: Method) -> Scorer: ...

    @property
    def group_by(self) -> tuple[str, ...]:
        """Metadata columns by which results are always broken down."""
        return ()

    @property
    def aggregators(self) -> Sequence[Aggregator]:
        """For the measures that are not plain means over rows."""
        return ()

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        """For the whole run, and again for each group: the means, then the `aggregators`."""
        return aggregate([Mean(self.measures), *self.aggregators], table, self.measures)

    def has_helper_values(self) -> bool:
        """Whether its scorer may return values that are not measures, for its metrics to read.

        Otherwise such a value is taken for a misspelt measure, and fails its row.
        """
        kind, hooks = type(self), ("metrics", "remarks", "describe")
        overrides = any(getattr(kind, hook) is not getattr(Benchmark, hook) for hook in hooks)
        return overrides or bool(self.aggregators) or kind.__module__.startswith("judge.")

    def remarks(self, table: ScoreTable) -> list[str]:
        """Notes for the summary that only the results can show."""
        return []

    def describe(self, method: Method, table: ScoreTable) -> Json:
        """Further fields of the summary, such as whether the official protocol was followed."""
        return {}
