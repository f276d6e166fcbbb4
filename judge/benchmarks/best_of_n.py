"""Best-of-N: the accuracy of choosing among N samples, for each way to choose and each N."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, cast

from pydantic import field_validator

from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.columns import check_size, truth_of
from judge.benchmarks.common.judges import family_rubric, yes_no_rubric
from judge.benchmarks.reference.base import Graded
from judge.benchmarks.reference.loader import PICKED, reward_of
from judge.benchmarks.registry import find_benchmark
from judge.errors import CallFailed, InputError, UsageError
from judge.inputs.columns import look_up
from judge.jsontext import Json, rounded
from judge.scorers.base import Method, Scorer
from judge.scorers.multi_question import MultiQuestionScorer, QuestionAsker
from judge.scorers.segmentation import split_steps
from judge.scorers.steps import OUTCOME, STEP, Solution, StepOptions, Verified, Verifier
from judge.stats.sampling import pass_at_k
from judge.stats.selection import best_of, majority_of, sizes_up_to
from judge.stats.table import ScoreTable
from judge.stats.voting import VERDICT_SPREAD, in_doubt
from judge.types import NOT_GENERATED, RATE, Failure, Measure, Sample, Score

MOST_SAMPLES = 256

_SAMPLES = "samples"
_METRIC = {"process": "process", "outcome": "outcome", "majority": "maj", "reward": "rm"}


class Options(StepOptions):
    by: tuple[Literal["process", "outcome", "majority", "reward"], ...] = (
        "process",
        "outcome",
        "majority",
    )
    grader: Literal["math", "gsm8k", "match", "multiple-choice"] = "math"
    """The benchmark that reads the files and tells right answers."""
    correct: str | None = None
    """A column of recorded flags, believed in place of the grader."""

    @field_validator("by", mode="before")
    @classmethod
    def _listed(cls, ways: Any) -> Any:
        names = [way.strip() for way in ways.split(",")] if isinstance(ways, str) else ways
        return tuple(dict.fromkeys(names)) or ("",)


def _grader(options: Options, stored: Json) -> Graded:
    return cast(Graded, find_benchmark(options.grader)(Setup(**stored)))


class BestOfN(Benchmark):
    name = "best-of-n"
    takes = frozenset({"data", "rubric"})
    ranks_answers = True

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        options = parse_options(Options, job.options)
        rubrics = {}
        if "process" in options.by:
            rubrics[STEP] = yes_no_rubric(job, "reasoning/step", "a correct step")
        elif job.rubric:
            raise UsageError("--rubric judges steps, so it needs process in --option by=")
        if "outcome" in options.by:
            rubrics[OUTCOME] = family_rubric("reasoning/outcome")

        problems: dict[str, list[Sample]] = {}
        graded = find_benchmark(options.grader).load(
            replace(job, options={}, rubric=None),
            lambda sample: problems.setdefault(sample.cluster or sample.id, []).append(sample),
        )
        if not problems:
            raise InputError("there are no rows to score")
        grading = {"options": graded.options, "constants": graded.constants}
        fewest = min(problems.values(), key=len)
        if len(fewest) < 2:
            raise InputError(
                f"{fewest[0].origin}: the problem has one sample, so there is nothing to choose. "
                f"Give a list of outputs, or rows that share an id and differ in `sample`"
            )
        for problem in _problems(problems, options, _grader(options, grading)):
            add(problem)
        notes = list(graded.notes)
        if options.correct:
            notes = [note for note in notes if not note.startswith("answers were compared")]
        if any(len(samples) > len(fewest) for samples in problems.values()):
            notes.append(f"the curve ends at {len(fewest)}, the fewest samples of any problem")
        return Setup(
            options=options.model_dump(mode="json"),
            rubrics=rubrics,
            constants={"n": len(fewest), "grading": grading},
            digests=graded.digests,
            notes=notes,
        )

    @property
    def measures(self) -> dict[str, Measure]:
        ways = [*(_METRIC[way] for way in self.setup.options["by"]), "pass"]
        sizes = sizes_up_to(self.setup.constants["n"])
        return dict.fromkeys(["accuracy", *(f"{way}@{k}" for way in ways for k in sizes)], RATE)

    def scorer(self, method: Method) -> Scorer:
        return _Chooser(self.setup, method)

    def remarks(self, table: ScoreTable) -> list[str]:
        way = self.setup.options["by"][0]
        return [f"accuracy is that of choosing by {way} among {self.setup.constants['n']}"]


def _problems(
    problems: dict[str, list[Sample]], options: Options, grader: Graded
) -> Iterator[Sample]:
    """One row a problem. It keeps the columns on which all of its samples agree."""
    dataset = grader.prompt_format(grader.options, None, {})
    for id_, samples in problems.items():
        first = samples[0]
        check_size(first, len(samples), "samples", MOST_SAMPLES)
        shared = {
            name: value
            for name, value in first.metadata.items()
            if name != PICKED and all(other.metadata.get(name) == value for other in samples)
        }
        entries = [_entry(sample, options) | {"answer": dataset.vote(sample)} for sample in samples]
        yield replace(first, id=id_, cluster=None, metadata=shared | {_SAMPLES: entries})


def _entry(sample: Sample, options: Options) -> Json:
    entry: Json = {"output": sample.output[-1]}
    if why := sample.metadata.get(NOT_GENERATED):
        return entry | {NOT_GENERATED: why}
    if "process" in options.by:
        check_size(sample, len(split_steps(entry["output"], options.split)), "steps")
    if "reward" in options.by:
        if (reward := reward_of(sample)) is None:
            raise InputError(f"{sample.origin}: a sample has no number in a `reward` column")
        entry["reward"] = reward
    if options.correct:
        try:
            entry["right"] = truth_of(look_up(sample.metadata, options.correct), options.correct)
        except ValueError as error:
            raise InputError(f"{sample.origin}: {error} for each sample") from None
    return entry


class _Chooser(MultiQuestionScorer):
    def __init__(self, setup: Setup, method: Method) -> None:
        self._options = Options(**setup.options)
        self._sizes = sizes_up_to(setup.constants["n"])
        self._grader = _grader(self._options, setup.constants["grading"])
        counts = range(1, method.repeats + 1) if method.auto_repeats else [method.repeats]
        self._verifiers = {n: Verifier(setup.rubrics, replace(method, repeats=n)) for n in counts}

    async def score_parts(self, sample: Sample, asker: QuestionAsker) -> Score:
        entries, options = sample.metadata[_SAMPLES], self._options
        if reasons := list(filter(None, (entry.get(NOT_GENERATED) for entry in entries))):
            raise CallFailed("not_generated", str(reasons[0]))
        right = [await self._is_right(sample, entry, asker) for entry in entries]
        solutions = [
            Solution(entry["output"], split_steps(entry["output"], options.split), f"sample {n}")
            for n, entry in enumerate(entries, 1)
        ]
        verified = await self._verify(self._grader.for_judge(sample), solutions, asker)
        scores: dict[str, list[float]] = {
            "process": [solution.process_score(options.aggregate) for solution in verified],
            "outcome": [solution.outcome or 0.0 for solution in verified],
            "reward": [entry.get("reward", 0.0) for entry in entries],
        }
        answers = [entry["answer"] or None for entry in entries]
        votes = [None if answer is None else answers.index(answer) for answer in answers]
        values = {
            f"{_METRIC[way]}@{k}": (
                majority_of(votes, right, k)
                if way == "majority"
                else best_of(scores[way], right, k)
            )
            for way in options.by
            for k in self._sizes
        }
        values |= {f"pass@{k}": pass_at_k(len(right), sum(right), k) for k in self._sizes}
        accuracy = values[f"{_METRIC[options.by[0]]}@{self._sizes[-1]}"]
        marks = scores | {"majority": [float(answers.count(a) if a else 0) for a in answers]}
        detail: Json = {
            "chosen": {way: marks[way].index(max(marks[way])) + 1 for way in options.by},
            "answers": answers,
            "right": right,
            **{way: list(map(rounded, scores[way])) for way in options.by if way in scores},
        }
        return Score({"accuracy": accuracy, **values}, detail=detail)

    async def _verify(
        self, sample: Sample, solutions: list[Solution], asker: QuestionAsker
    ) -> list[Verified]:
        """With `--repeats auto`, the solutions that could still be chosen get further votes."""
        votes = [min(self._verifiers)] * len(solutions)
        verified = await self._verifiers[votes[0]].verify(sample, solutions, asker)
        while len(self._verifiers) > 1 and (due := self._in_doubt(verified, votes)):
            for index in due:
                votes[index] += 1
                # The new round reads the earlier votes again, from the cache.
                asker.forget(f"{solutions[index].name} ")
                verifier = self._verifiers[votes[index]]
                (verified[index],) = await verifier.verify(sample, [solutions[index]], asker)
        return verified

    def _in_doubt(self, verified: list[Verified], votes: list[int]) -> list[int]:
        scores = {
            "process": [each.process_score(self._options.aggregate) for each in verified],
            "outcome": [each.outcome or 0.0 for each in verified],
        }
        ways = [way for way in self._options.by if way in scores]
        return sorted({n for way in ways for n in in_doubt(scores[way], votes, VERDICT_SPREAD)})

    async def _is_right(self, sample: Sample, entry: Json, asker: QuestionAsker) -> bool:
        if "right" in entry:
            return bool(entry["right"])
        alone = replace(sample, output=[*sample.output[:-1], entry["output"]])
        graded = await self._grader.grade(alone, asker.caller)
        if isinstance(graded, Failure):
            raise CallFailed(graded.cause, graded.message)
        return bool(graded.values["accuracy"])
