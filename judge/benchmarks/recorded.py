"""`--option recorded=true`: a run made of verdicts that another tool recorded without replies."""

from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.official import OfficialOption
from judge.calls.caller import Caller
from judge.errors import InputError, UsageError, some, unknown
from judge.inputs.rows import read_rows, source_name
from judge.metrics.base import Aggregator, SummaryPart
from judge.stats.table import ScoreTable
from judge.types import Failure, Judgment, Metric, Sample, Score

RECORDED = "recorded"


def load_recorded(kind: type[Benchmark], job: Job, add: AddSample) -> Setup:
    """The option's value is `true`, or the model to take from a file that holds several."""
    for flag in ("data", "prompts", "baseline"):
        if getattr(job, flag) is not None:
            raise UsageError(f"--{flag} has no use with recorded verdicts, as no judge is asked")
    options = parse_options(OfficialOption, job.options, [RECORDED])
    wanted = str(job.options[RECORDED])
    any_model = wanted.lower() == "true"
    models: dict[str, None] = {}
    seen: dict[str, str] = {}
    for sample, values in kind.recorded_scores(read_rows(job.predictions)):
        model = str(sample.metadata.get("model", ""))
        models[model] = None
        if model != (next(iter(models)) if any_model else wanted):
            continue
        if sample.id in seen:
            raise InputError(
                f"{sample.origin}: a second verdict on {sample.id!r}, first in {seen[sample.id]}"
            )
        seen[sample.id] = sample.origin
        sample.metadata[RECORDED] = values
        add(sample)
    name = source_name(job.predictions)
    if any_model and len(models) > 1:
        raise InputError(
            f"{name} holds verdicts on several models ({some(list(models))}). "
            f"Name one with --option {RECORDED}=MODEL"
        )
    if not seen:
        raise InputError(f"{name}: {unknown('model', wanted, filter(None, models))}")
    return Setup(options=options.model_dump(exclude_defaults=True) | {RECORDED: True})


class RecordedScorer:
    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        if not (values := sample.metadata[RECORDED]):
            return Failure("unreadable", "the file records no verdict for this row")
        return Score(values, (Judgment(key="", imported=True),))


class RecordedMetrics(Aggregator):
    """The benchmark's metrics, with no claim that its protocol was followed."""

    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark
        self.measures = benchmark.measures

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        return self._benchmark.metrics(table)

    def summarize(self, table: ScoreTable) -> SummaryPart:
        why = "imported verdicts, whose judge, prompts and questions cannot be checked"
        return SummaryPart(fields={"official": False, "differences": [why]})
