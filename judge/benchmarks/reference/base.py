"""What the reference benchmarks share: loading, several samples, and the judge as a last resort."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Literal

from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.reference.dataset import Dataset
from judge.benchmarks.reference.loader import PICKED, Loaded, Loader
from judge.calls.caller import Caller
from judge.metrics.base import Aggregator
from judge.metrics.pass_at_k import PassAtK
from judge.rubrics.loading import load_rubric
from judge.scorers.base import JUDGE, Method, Scorer
from judge.scorers.llm_judge import SingleScorer
from judge.settings import Strict
from judge.types import RATE, Failure, Measure, Sample, Score

USUAL_K = (1, 2, 4, 5, 8, 10, 100)
NO_ANSWER = "no_answer"


class Reference(Benchmark):
    """A benchmark that is its own scorer."""

    prompt_format: ClassVar[type[Dataset]]

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.options: Any = self.prompt_format.Options(**setup.options)

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        dataset = cls.prompt_format(
            parse_options(cls.prompt_format.Options, job.options), job.data, job.fields
        )
        loaded = Loader(dataset, job).load(add)
        setup = Setup(
            options=dataset.options.model_dump(exclude_defaults=True, mode="json"),
            constants={"samples": loaded.samples} if loaded.most_samples > 1 else {},
            digests={"data": loaded.digest},
            notes=loaded.notes,
        )
        return cls.adjust(setup, dataset, loaded)

    @classmethod
    def adjust(cls, setup: Setup, dataset: Any, loaded: Loaded) -> Setup:
        """Add what only this benchmark knows once its files are read."""
        return setup

    @property
    def samples(self) -> int:
        """The fewest samples that any question has."""
        return int(self.setup.constants.get("samples", 1))

    def scorer(self, method: Method) -> Scorer:
        self.method = method
        return self

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        return await self.grade(sample, caller)

    @abstractmethod
    async def grade(self, sample: Sample, caller: Caller) -> Score | Failure: ...


class GradedOptions(Strict):
    fallback: Literal["none", "judge"] = "none"
    """Who decides a row from which no answer can be extracted."""


class Graded(Reference):
    """Each output is right or wrong: `accuracy`, and with samples pass@k and majority voting."""

    counts = {"accuracy": "correct", NO_ANSWER: "no_answer_found", "judged": "decided_by_judge"}
    other_measures: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        setup = super().load(job, add)
        if setup.options.get("fallback") != "judge":
            return setup
        note = "a judge decided the rows from which no answer could be extracted"
        rubrics = {JUDGE: load_rubric("correctness")}
        return replace(setup, rubrics=rubrics, notes=[*setup.notes, note])

    @property
    def _ks(self) -> list[int]:
        return sorted(k for k in {*USUAL_K, self.samples} if 1 < k <= self.samples)

    @property
    def measures(self) -> dict[str, Measure]:
        names = ["accuracy", *self.other_measures]
        if self.samples > 1:
            names += [f"maj@{self.samples}", f"rm@{self.samples}"]
        return dict.fromkeys([*names, *(f"pass@{k}" for k in self._ks)], RATE)

    @property
    def aggregators(self) -> list[Aggregator]:
        return [PassAtK("accuracy", self._ks)]

    def scorer(self, method: Method) -> Scorer:
        rubric = self.setup.rubrics.get(JUDGE)
        self._judge = rubric and SingleScorer(rubric, method)
        return super().scorer(method)

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        outcome = await super().score(sample, caller)
        if isinstance(outcome, Failure):
            return outcome
        if self._judge and outcome.values[NO_ANSWER] and sample.output[-1].strip():
            verdict = await self._judge.score(self.for_judge(sample), caller)
            if isinstance(verdict, Failure):
                return verdict
            (right,) = verdict.values.values()
            values = outcome.values | {"accuracy": float(right > 0.5), "judged": 1.0}
            outcome = replace(outcome, values=values, judgments=verdict.judgments)
        if self.samples > 1:
            for way in sample.metadata[PICKED]:
                outcome.values[f"{way}@{self.samples}"] = outcome.values["accuracy"]
        return outcome

    def for_judge(self, sample: Sample) -> Sample:
        """The sample with all that a judge needs to see in its input and references."""
        return sample


def graded(answer: str | None, right: bool, **others: float) -> Score:
    values = {"accuracy": right, **others, NO_ANSWER: answer is None}
    detail = {} if answer is None else {"answer": answer[:500]}
    return Score({name: float(value) for name, value in values.items()}, detail=detail)


def listed(option: Any) -> Any:
    """An option's several values, which a command line gives with commas between them."""
    return option if isinstance(option, list | tuple) else str(option).split(",")
