"""Training examples for a distilled judge: its requests, with the teacher's verdicts."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, cast

from judge.benchmarks.base import Job
from judge.benchmarks.job import load_job
from judge.calls.caller import Caller
from judge.errors import InputError, UsageError, unknown
from judge.inputs.columns import label, look_up
from judge.rubrics.schema import Rubric
from judge.rubrics.styles import is_terse, terse_verdict
from judge.runs.run import Run
from judge.runs.task import scorer_task
from judge.scorers.base import JUDGE, Method, Scorer, ScorerSpec
from judge.types import Order, Pin, Reply, Request, Sample, Score

_STUDENT = Method(pins={JUDGE: Pin(provider="hf", model="student")}, direct=True, weighted=True)
_SIDES = {"output": 1.0, "tie": 0.5, "baseline": 0.0}


@dataclass(frozen=True, slots=True)
class Row:
    """One sample. For a pair, `value` is the output's share of the win."""

    question: str
    value: float
    length: int
    """The answer's characters, less the baseline's."""
    asked: list[tuple[Request, Order | None]]


@dataclass(slots=True)
class TrainingData:
    rubric: Rubric | None = None
    rows: list[Row] = field(default_factory=list)
    teachers: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    async def add_run(self, folder: Path) -> None:
        run = Run(folder)
        manifest = run.manifest
        spec = manifest.only_scorer("distilling")
        if not manifest.setup.rubrics or JUDGE not in manifest.method.pins:
            raise UsageError(f"{folder} was not scored by a judge, so it has no verdicts to learn")
        scorer = self._scorer(spec, folder)
        self.teachers.append(manifest.method.pins[JUDGE].spec)
        for sample, result in zip(run.samples(), run.results(), strict=True):
            shares = [
                _for_output(j.value, j.order) for j in result.judgments if j.value is not None
            ]
            if result.failure or not shares:
                self.skipped["the teacher gave no verdict"] += 1
                continue
            _check_one_question([(j.order, j.repeat) for j in result.judgments], folder)
            self.rows.append(await _row(sample, fmean(shares), scorer, folder))

    async def add_file(self, job: Job, column: str) -> None:
        samples: list[Sample] = []
        scorer = self._scorer(load_job(job, samples.append).scorers[0], job.predictions)
        assert self.rubric
        self.teachers.append(f"the column {column}")
        for sample in samples:
            if said := label(look_up(sample.metadata, column)):
                value = _worth(said, self.rubric, sample.origin)
                self.rows.append(await _row(sample, value, scorer, job.predictions))
            else:
                self.skipped["no label"] += 1
        if not any(look_up(sample.metadata, column) is not None for sample in samples):
            raise InputError(f"{job.predictions}: {unknown('column', column, samples[0].metadata)}")

    def _scorer(self, spec: ScorerSpec, origin: object) -> Scorer:
        for rubric in spec.setup.rubrics.values():
            self.rubric = self.rubric or rubric
            if not is_terse(rubric, {}, direct=True):
                raise UsageError(f"{origin}: {rubric.name} needs reasons, which are not taught")
            if _form(rubric) != _form(self.rubric):
                raise UsageError(
                    f"{origin}: a student learns one kind of verdict, and those of "
                    f"{rubric.name} and {self.rubric.name} differ"
                )
        return scorer_task(replace(spec, method=_STUDENT)).make_scorer()


def split(rows: Sequence[Row], share: float, seed: int) -> tuple[list[Row], list[Row]]:
    """Rows to train on and rows to hold out. All answers to one question go the same way."""
    questions = sorted(
        {row.question for row in rows},
        key=lambda text: hashlib.sha256(f"{seed} {text}".encode(errors="replace")).digest(),
    )
    held = set(questions[: max(1, round(share * len(questions)))])
    if len(held) >= len(questions):
        raise UsageError("too few questions: some must be trained on and others held out")
    return [r for r in rows if r.question not in held], [r for r in rows if r.question in held]


def targets(row: Row, worths: Mapping[str, float]) -> Iterator[tuple[Request, list[float]]]:
    """For each request, a distribution over its options whose mean is the teacher's value."""
    for request, order in row.asked:
        own = [worths[option.strip()] for option in request.options]
        value = min(max(_for_output(row.value, order), min(own)), max(own))
        below, above = max(w for w in own if w <= value), min(w for w in own if w >= value)
        up = (value - below) / (above - below) if above > below else 0.0
        weights = [((w == below) * (1 - up) + (w == above) * up) / own.count(w) for w in own]
        yield request, weights


def value_of(row: Row, chances: Sequence[Sequence[float]], worths: Mapping[str, float]) -> float:
    """What `judge score` makes of a student's probabilities for the row's requests."""
    values = []
    for (request, order), shares in zip(row.asked, chances, strict=True):
        pairs = zip(request.options, shares, strict=True)
        values.append(_for_output(sum(worths[o.strip()] * share for o, share in pairs), order))
    return fmean(values)


def _for_output(value: float, order: Order | None) -> float:
    """Its own inverse."""
    return 1 - value if order == "baseline_first" else value


def _form(rubric: Rubric) -> tuple[Any, ...]:
    return rubric.kind, rubric.verdict.options, terse_verdict(rubric).options, rubric.direct.choices


def _worth(said: str, rubric: Rubric, origin: str) -> float:
    names = _SIDES if rubric.kind == "pairwise" else rubric.verdict.choices or {}
    for name, worth in names.items():
        if name.casefold() == said.strip().casefold():
            return worth
    low, high = rubric.verdict.bounds
    try:
        if low <= float(said) <= high:
            return float(said)
    except ValueError:
        pass
    known = "".join(f"{name}, " for name in names)
    raise InputError(
        f"{origin}: the label {said!r} is not {known}a number from {low:g} to {high:g}"
    )


def _check_one_question(slots: Sequence[object], origin: object) -> None:
    if len(set(slots)) < len(slots):
        raise UsageError(f"{origin} asks several questions of one row, and a student learns one")


class _Listener:
    """Stands in for a Caller, to learn what a scorer would ask of the student."""

    retry_failed = False

    def __init__(self) -> None:
        self.requests: dict[str, Request] = {}

    async def call(self, request: Request) -> Reply:
        self.requests[request.key] = request
        return Reply(probabilities=dict.fromkeys(request.options, 1 / (len(request.options) or 1)))


async def _row(sample: Sample, value: float, scorer: Scorer, origin: object) -> Row:
    listener = _Listener()
    score = await scorer.score(sample, cast(Caller, listener))
    if not isinstance(score, Score) or not score.judgments:
        raise UsageError(f"{origin}: a local judge cannot be asked about row {sample.id}")
    _check_one_question([judgment.order for judgment in score.judgments], origin)
    # By its text, so that a question is one question in every run, whatever its id.
    question = " ".join(sample.input[0].casefold().split()) or sample.output[0]
    length = len(sample.output[-1]) - len((sample.baseline or [""])[-1])
    return Row(
        question, value, length, [(listener.requests[j.key], j.order) for j in score.judgments]
    )
