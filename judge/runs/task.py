"""A Task is how a run scores a row and sums the rows up. It is built from the manifest alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Self

from judge.benchmarks.base import Benchmark
from judge.benchmarks.recorded import RECORDED, RecordedMetrics, RecordedScorer
from judge.benchmarks.registry import benchmark_for
from judge.errors import JudgeError, UsageError
from judge.metrics.base import Aggregator, SummaryPart, aggregate
from judge.metrics.mean import Mean
from judge.rubrics.schema import Rubric
from judge.runs.manifest import Manifest
from judge.runs.schedule import Schedule
from judge.scorers.base import Method, Scorer, ScorerSpec
from judge.scorers.check import PASSED, WEIGHTED_SCORE
from judge.scorers.guard import Guarded, describe_exception
from judge.scorers.registry import CHECK_PREFIX, RUBRIC, scorer_class
from judge.scorers.several import Named, Part, SeveralScorers, pass_measures
from judge.stats.table import ScoreTable
from judge.types import Measure, Metric


@dataclass(frozen=True, kw_only=True)
class Task:
    make_scorer: Callable[[], Scorer]
    """A function, since reading a finished run needs the metrics and not the scorer."""
    measures: Mapping[str, Measure]
    """Every metric that the run can report, the headline first."""
    aggregators: Sequence[Aggregator]
    rubrics: Sequence[Rubric] = ()
    counts: Mapping[str, str] = field(default_factory=dict)
    """The 0/1 values that the summary also counts, each with the name of its count."""
    headlines: Sequence[str] = ()
    """Metrics that must be shown together."""
    row_metric: str | None = None
    """If rows have no value of the headline: the metric that stands in where one is needed."""
    row_weight: tuple[str, int] | None = None
    """If the headline is a weighted mean: the rows' weight, and its largest value in one repeat."""
    parts: Mapping[Named, "Task"] = field(default_factory=dict)
    """In a run of several scorers: the task of each."""
    is_corrected: bool = False
    """Its metrics are not the means of its rows' scores, but estimates of another judge's."""
    schedule: Callable[[Manifest, IO[bytes]], Schedule] = Schedule

    @property
    def stops_early(self) -> bool:
        return self.schedule is not Schedule

    @property
    def headline(self) -> tuple[str, Measure]:
        """The first metric, or the one that stands in for it on single rows."""
        name = self.row_metric or next(iter(self.measures))
        return name, self.measures[name]

    def part_for(self, metric: str) -> tuple["Task", str]:
        """The task of the scorer that reports a metric, and its own name for the metric."""
        for named, part in self.parts.items():
            if (own := named.own(metric)) in part.measures:
                return part, str(own)
        return self, metric

    def is_preference(self, metric: str) -> bool:
        """Whether the metric is the output's share of the win against a baseline."""
        task, metric = self.part_for(metric)
        pairwise = {rubric.kind for rubric in task.rubrics} == {"pairwise"}
        return metric == "win_rate" or (
            metric == "score" and pairwise and task.measures[metric].rate
        )

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        order = self.measures if len(self.aggregators) > 1 else ()
        return aggregate(self.aggregators, table, order)

    def summarize(self, table: ScoreTable) -> SummaryPart:
        parts = [aggregator.summarize(table) for aggregator in self.aggregators]
        return SummaryPart(
            [note for part in parts for note in part.notes],
            {name: value for part in parts for name, value in part.fields.items()},
        )

    def extended(self, make_scorer: Callable[[], Scorer], *aggregators: Aggregator) -> Self:
        """This task with another scorer, and with the metrics of further aggregators."""
        added = {name: m for each in aggregators for name, m in each.measures.items()}
        return replace(
            self,
            make_scorer=make_scorer,
            measures={**self.measures, **added},
            aggregators=[*self.aggregators, *aggregators],
        )


def scorer_task(spec: ScorerSpec) -> Task:
    """The task of one scorer, without run options."""
    is_built_in = spec.kind == RUBRIC or spec.kind.startswith(CHECK_PREFIX)
    if not is_built_in and (kind := benchmark_for(spec.kind)):
        return _benchmark_task(kind(spec.setup), spec.method)
    scorer = scorer_class(spec.kind)
    measures = dict(scorer.measures_for(spec.setup))

    def make_scorer() -> Scorer:
        try:
            return Guarded(scorer(spec.setup, spec.method), measures, scorer.counts)
        except JudgeError:
            raise
        except Exception as error:
            why = describe_exception(error)
            raise UsageError(f"the scorer {spec.kind} cannot be created: {why}") from error

    task = Task(
        make_scorer=make_scorer,
        measures=measures,
        aggregators=[Mean(measures)],
        rubrics=list(spec.setup.rubrics.values()),
        counts=scorer.counts,
    )
    return task.extended(make_scorer, *scorer.aggregators)


def combined_task(specs: Sequence[ScorerSpec], each: Sequence[Task]) -> Task:
    """Several scorers as one task. Each scorer's headline is a metric of the scorer's name."""
    checks = {spec.name: spec.check for spec in specs if spec.check}
    if len(each) == 1 and not checks:
        return each[0]
    tasks = {spec.name: task for spec, task in zip(specs, each, strict=True)}
    parts = {Named(name, next(iter(task.measures))): task for name, task in tasks.items()}
    aggregators: list[Aggregator] = [_OfOneScorer(named, task) for named, task in parts.items()]
    if passes := pass_measures(checks):
        aggregators.append(Mean(passes))
    measures = {name: m for aggregator in aggregators for name, m in aggregator.measures.items()}
    overall = [name for name in (PASSED, WEIGHTED_SCORE) if name in passes]
    by_scorer = [name for own in tasks for name in (own, f"{own}/{PASSED}") if name in measures]

    def make_scorer() -> Scorer:
        return SeveralScorers(
            [
                Part(named, task.make_scorer(), spec)
                for spec, (named, task) in zip(specs, parts.items(), strict=True)
            ]
        )

    return Task(
        make_scorer=make_scorer,
        measures={name: measures[name] for name in (*overall, *by_scorer, *measures)},
        aggregators=aggregators,
        rubrics=[rubric for task in tasks.values() for rubric in task.rubrics],
        counts={
            named.qualified(column): f"{named.name}/{count}"
            for named, task in parts.items()
            for column, count in task.counts.items()
        },
        headlines=[*overall, *tasks],
        parts=parts,
    )


def _benchmark_task(benchmark: Benchmark, method: Method) -> Task:
    others = None if benchmark.has_helper_values() else benchmark.counts
    recorded = benchmark.setup.options.get(RECORDED)

    def make_scorer() -> Scorer:
        scorer = RecordedScorer() if recorded else benchmark.scorer(method)
        return Guarded(scorer, benchmark.measures, others)

    return Task(
        make_scorer=make_scorer,
        measures=benchmark.measures,
        aggregators=[RecordedMetrics(benchmark) if recorded else _OfBenchmark(benchmark, method)],
        rubrics=list(benchmark.setup.rubrics.values()),
        counts=benchmark.counts,
        headlines=benchmark.headlines,
        row_metric=benchmark.row_metric,
        row_weight=benchmark.row_weight,
    )


class _OfBenchmark(Aggregator):
    def __init__(self, benchmark: Benchmark, method: Method) -> None:
        self._benchmark, self._method = benchmark, method
        self.measures = benchmark.measures

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        return self._benchmark.metrics(table)

    def summarize(self, table: ScoreTable) -> SummaryPart:
        benchmark = self._benchmark
        return SummaryPart(benchmark.remarks(table), benchmark.describe(self._method, table))


class _OfOneScorer(Aggregator):
    """One scorer's metrics in a run of several, over the rows that it scored."""

    def __init__(self, named: Named, task: Task) -> None:
        self._named, self._task = named, task
        self.measures = {named.qualified(name): m for name, m in task.measures.items()}

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        own = table.select(self._named.own)
        metrics = self._task.metrics(own) if len(own) else {}
        return {self._named.qualified(name): metric for name, metric in metrics.items()}

    def summarize(self, table: ScoreTable) -> SummaryPart:
        name, part = self._named.name, self._task.summarize(table.select(self._named.own))
        return SummaryPart(
            [f"{name}: {note}" for note in part.notes],
            {f"{name}/{field}": value for field, value in part.fields.items()},
        )
