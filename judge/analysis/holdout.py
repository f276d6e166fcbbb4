"""A ledger that limits overfitting to a test set that is used many times."""

import os
from pathlib import Path

import numpy as np
from filelock import FileLock
from pydantic import BaseModel, ValidationError

from judge import jsontext
from judge.errors import InputError, JudgeError, UsageError, counted
from judge.files import check_format, explain, write_bytes
from judge.jsontext import Json
from judge.runs.manifest import read_json
from judge.runs.row_scores import RowScores, RunLike
from judge.stats.differences import climbs
from judge.stats.intervals import span_of

LEDGER_FORMAT = 1


class Use(BaseModel):
    name: str
    run_id: str
    score: float | None
    """Kept only if it was shown."""


class Ledger(BaseModel):
    format: int = LEDGER_FORMAT
    fingerprint: str
    questions: str
    """A hash of the ids and their inputs."""
    metric: str
    rate: bool
    uses: list[Use] = []
    best: list[float | None] = []
    """The best run's value for each row, in the order of the ids."""

    def standing(self) -> Json:
        steps = [
            {"use": number, "name": use.name, "score": use.score}
            for number, use in enumerate(self.uses, 1)
            if use.score is not None
        ]
        about = {"format": self.format, "metric": self.metric, "rate": self.rate}
        return about | {"uses": len(self.uses), "best": steps[-1], "steps": steps}


def read_ledger(path: Path) -> Ledger:
    if not path.is_file():
        raise InputError(f"{path}: no such ledger. The first run that is submitted starts one")
    stored = read_json(path)
    check_format(stored.get("format"), LEDGER_FORMAT, path)
    try:
        ledger = Ledger(**stored)
    except ValidationError as error:
        raise InputError(f"{path}: not a holdout ledger ({explain(error)})") from None
    if not ledger.best or all(use.score is None for use in ledger.uses):
        raise InputError(f"{path}: damaged (it has no best run)")
    return ledger


def submit_to_holdout(
    ledger: str | os.PathLike[str], run: RunLike, *, metric: str | None = None
) -> Json:
    """Count a use, and give what `judge holdout --json` prints. The first use starts the ledger."""
    path, scores = Path(ledger), RowScores(run)
    if scores.run.failed:
        raise JudgeError(
            f"{scores.run.folder} has no score for {counted(scores.run.failed, 'row')}, and a "
            f"holdout takes whole runs only. This use was not counted"
        )
    asked = sorted(zip(scores.index.ids, map(bytes, scores.inputs.keys), strict=True))
    ids = [id_ for id_, _ in asked]
    questions = jsontext.digest([[id_, key.hex()] for id_, key in asked])
    with FileLock(path.with_name(f".{path.name}.lock")):
        book = read_ledger(path) if path.exists() else None
        name = scores.metric(metric or (book.metric if book else None))
        measure = scores.task.measures[name]
        if not scores.is_mean(name):
            raise UsageError(f"a holdout needs a mean over rows, and {name} is not. Use --metric")
        book = book or Ledger(
            fingerprint=scores.run.fingerprint, questions=questions, metric=name, rate=measure.rate
        )
        for what, same in (
            ("judged in another way", book.fingerprint == scores.run.fingerprint),
            ("on other questions", book.questions == questions),
            (f"by {book.metric}", book.metric == name),
        ):
            if not same:
                raise UsageError(f"the runs in {path} are {what}. Start another ledger")
        if any(use.run_id == scores.manifest.run_id for use in book.uses):
            return book.standing() | {"outcome": "seen"}

        table = scores.rows(ids)
        new, shown = table.columns[name], None
        best = np.array(book.best, dtype=float) if book.best else new
        if len(best) != len(new) or not (both := ~np.isnan(new + best)).any():
            raise InputError(f"{path}: its best run has no {name} on this run's rows")
        if not book.best or climbs(new[both], best[both], measure, table.clusters[both]):
            # Further digits would leak single rows.
            grain = (span_of(measure) if np.isfinite(span_of(measure)) else 1) / len(ids)
            shown = jsontext.rounded(round(float(np.nanmean(new)) / grain) * grain)
            book.best = [None if np.isnan(value) else float(value) for value in new]
        book.uses.append(Use(name=scores.manifest.name, run_id=scores.manifest.run_id, score=shown))
        write_bytes(path, jsontext.document(book.model_dump()))
    return book.standing() | {"outcome": "not_better" if shown is None else "best"}
