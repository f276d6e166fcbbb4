"""ProcessBench (Zheng et al. 2024): does the judge find the first wrong step that people found?"""

import re

from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.columns import check_size, read_parts, truth_of
from judge.benchmarks.steps import CHAIN_ROLES, StepScorer, read_steps, verifying_setup
from judge.errors import InputError
from judge.inputs.columns import label
from judge.jsontext import Json
from judge.scorers.base import Method, Scorer
from judge.scorers.segmentation import STEPS
from judge.scorers.steps import OUTCOME, FirstErrorOptions, Verified
from judge.stats.contrasts import harmonic_mean
from judge.stats.table import ScoreTable
from judge.types import RATE, Measure, Metric, Sample

_RIGHT = "final_answer_correct"
_ROLES = {**CHAIN_ROLES, "label": ("label",), _RIGHT: (_RIGHT,)}
_SPLIT = re.compile(r"(gsm8k|math|olympiadbench|omnimath)-\d+")


class ProcessBench(Benchmark):
    name = "processbench"
    takes = frozenset({"rubric"})
    row_metric = "accuracy"

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        setup = verifying_setup(job, parse_options(FirstErrorOptions, job.options))
        for sample in read_parts(job, setup, _ROLES, _read_labelled):
            steps = sample.metadata.get(STEPS)
            first = label(sample.metadata.get("label")).removesuffix(".0")
            if not steps:
                raise InputError(f"{sample.origin}: no `steps` column with a list of steps")
            if first not in map(str, range(-1, len(steps))):
                raise InputError(
                    f"{sample.origin}: `label` must be the first wrong step, from 0 to "
                    f"{len(steps) - 1}, or -1 for none; it is {first[:20] or 'missing'}"
                )
            check_size(sample, len(steps), "steps")
            split = _SPLIT.fullmatch(sample.id)
            sample.metadata |= {"label": int(first), "subset": split[1] if split else "other"}
            add(sample)
        return setup

    @property
    def measures(self) -> dict[str, Measure]:
        outcome = ["outcome_accuracy"] if OUTCOME in self.setup.rubrics else []
        return dict.fromkeys(["f1", "accuracy", "error_accuracy", "clean_accuracy", *outcome], RATE)

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("subset",)

    def scorer(self, method: Method) -> Scorer:
        return _AgainstLabels(self.setup, method)

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        means = super().metrics(table)
        if not means.keys() >= {"error_accuracy", "clean_accuracy"}:
            return means
        return {"f1": harmonic_mean(means["error_accuracy"], means["clean_accuracy"]), **means}

    def remarks(self, table: ScoreTable) -> list[str]:
        notes = ["steps are judged one at a time, so this is not comparable with published critics"]
        if len(table) and not table.columns.keys() >= {"error_accuracy", "clean_accuracy"}:
            notes.append("f1 needs both faulty and clean solutions, and these are all of one kind")
        return notes


def _read_labelled(values: Json) -> None:
    read_steps(values)
    if values.get(_RIGHT) not in (None, ""):
        values[_RIGHT] = truth_of(values[_RIGHT], _RIGHT)


class _AgainstLabels(StepScorer):
    def values(self, sample: Sample, verified: Verified, wrong: int | None) -> dict[str, float]:
        first = sample.metadata["label"]
        found = float(first == (-1 if wrong is None else wrong))
        values = {"accuracy": found, "clean_accuracy" if first < 0 else "error_accuracy": found}
        if verified.outcome is not None and _RIGHT in sample.metadata:
            passed = verified.outcome >= self.options.threshold
            values["outcome_accuracy"] = float(passed == sample.metadata[_RIGHT])
        return values
