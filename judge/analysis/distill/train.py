"""Trains a distilled judge on runs or labels, and saves it with a report."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from judge import jsontext
from judge.analysis.distill.agreement import agreement
from judge.analysis.distill.training_data import Row, TrainingData, split, targets, value_of
from judge.backends.hf import source
from judge.backends.registry import parse_spec
from judge.benchmarks.base import Job
from judge.errors import RunStopped, UsageError
from judge.files import TEMPORARY_SUFFIX
from judge.jsontext import Json
from judge.rubrics.styles import terse_verdict

DEFAULT_STUDENT = "hf:HuggingFaceTB/SmolLM2-360M-Instruct@a10cc1512eabd3dde888204e902eca88bddb4951"


@dataclass(frozen=True, kw_only=True)
class Training:
    epochs: int = 2
    learning_rate: float = 5e-5
    holdout: float = 0.2
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.holdout < 1:
            raise UsageError("--holdout is a share of the questions, above 0 and below 1")
        if not 0 < self.learning_rate < 1:
            raise UsageError("--learning-rate must be above 0 and below 1")


def read_lessons(sources: Sequence[Path | Job], column: str | None = None) -> TrainingData:
    """Each source is a run folder, or with `column` a file of labelled rows."""

    async def read() -> TrainingData:
        lessons = TrainingData()
        for each in sources:
            if isinstance(each, Job):
                await lessons.add_file(each, column or "")
            else:
                await lessons.add_run(each)
        return lessons

    return asyncio.run(read())


def distill(
    lessons: TrainingData,
    out: Path,
    *,
    student: str,
    training: Training,
    device: str = "auto",
    on_step: Callable[[int, int], None] = lambda done, steps: None,
) -> Json:
    """Train, and write the folder `out` whole or not at all."""
    spec, rubric = parse_spec(student), lessons.rubric
    if spec.provider != "hf":
        raise UsageError("the student is a local model: hf:REPO or hf:FOLDER")
    if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
        raise UsageError(f"{out} holds other files, and was left as it is. Choose another --out")
    split(lessons.rows, training.holdout, training.seed)
    assert rubric
    worths = terse_verdict(rubric).options
    with source.needs_extra():
        from judge.backends.hf.fine_tune import Student
    local = source.folder_of(spec)
    folder = local or source.download(spec.model, spec.revision, weights=True)
    options = [option.strip() for option in lessons.rows[0].asked[0][0].options]
    model = Student(folder, options, device, training.seed)

    rows = [row for row in lessons.rows if all(model.fits(request) for request, _ in row.asked)]
    skipped = dict(lessons.skipped)
    if len(rows) < len(lessons.rows):
        skipped["too long for the student"] = len(lessons.rows) - len(rows)
        if len({row.question for row in rows}) < 2:
            raise UsageError(f"the rows are longer than the {model.context} tokens that it reads")
    trained, held = split(rows, training.holdout, training.seed)

    def guesses(rows: Sequence[Row]) -> list[float]:
        chances = iter(model.chances([request for row in rows for request, _ in row.asked]))
        return [value_of(row, [next(chances) for _ in row.asked], worths) for row in rows]

    with _scratch_beside(out) as scratch:
        untrained = guesses(held)
        examples = [example for row in trained for example in targets(row, worths)]
        model.train(examples, training.epochs, training.learning_rate, on_step)
        revision = source.content_hash(local) if local else folder.name
        report = {
            "format": source.DISTILLED_FORMAT,
            "base": f"hf:{source.name_without_path(spec)}@{revision}",
            "rubric": rubric.name,
            "teachers": sorted(set(lessons.teachers)),
            "training": asdict(training),
            "trained": _counts(trained),
            "held_out": _counts(held),
            "skipped": skipped,
            **agreement(rubric, trained, held, {"student": guesses(held), "untrained": untrained}),
        }
        draft = Path(scratch, "model")
        try:
            model.save(draft)
            (draft / source.DISTILLED).write_bytes(jsontext.document(report))
            draft.replace(out)
        except OSError as error:
            raise RunStopped(f"cannot write the student to {out}: {error}") from None
    return report


def _counts(rows: Sequence[Row]) -> Json:
    return {"rows": len(rows), "questions": len({row.question for row in rows})}


def _scratch_beside(out: Path) -> tempfile.TemporaryDirectory[str]:
    """Made before training, so that a place that cannot be written costs no time."""
    try:
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(TEMPORARY_SUFFIX, ".", out.absolute().parent)
    except OSError as error:
        raise UsageError(f"cannot write the student to {out}: {error.strerror}") from None
