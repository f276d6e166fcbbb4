"""Generates an answer to every question, and writes the predictions file."""

import asyncio
import glob
import json
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from judge import jsontext
from judge.cache.leases import only_writer
from judge.calls.caller import Caller
from judge.calls.gateway import Gateway
from judge.errors import CallFailed, RunStopped, UsageError
from judge.files import TEMPORARY_SUFFIX, replacing
from judge.inputs.rows import refuse_newer_rows
from judge.jsontext import Json
from judge.runs.execute import OnProgress, Progress
from judge.runs.folder import DEFAULT_PARENT, scratch_file
from judge.runs.generation.answerer import Answerer
from judge.runs.generation.recipe import Model, QuestionSet
from judge.runs.resuming import fetch_least_tried_first
from judge.runs.workers import for_each
from judge.settings import Settings
from judge.types import NOT_GENERATED, Failure, Result, Sample, Usage


@dataclass(kw_only=True)
class Generation:
    path: Path
    rows: int
    usage: Usage
    failures: dict[str, Failure] = field(default_factory=dict)
    """By id: the rows that have no output."""
    cut_off: int = 0
    """Outputs that reached the token limit."""


async def generate(
    asked: QuestionSet,
    model: Model,
    settings: Settings,
    caller: Caller,
    *,
    out: Path | None = None,
    under: Path = DEFAULT_PARENT,
    timed: bool = True,
    on_progress: OnProgress | None = None,
) -> Generation:
    recipe = asked.recipe
    answerer = Answerer(asked, model, caller, timed=timed)
    pins = await answerer.pin(settings)
    parts = [pins, model.chat, asked.digest, recipe.bench, recipe.samples, recipe.likelihood]
    stamp = jsontext.digest(parts)[:12]
    name = file_name(
        f"{model.model.partition('@')[0].rpartition('/')[2]}-{recipe.bench or 'answers'}"
    )
    path = out or under / f"{name}-{stamp[:8]}.jsonl"
    _check_target(path, stamp)
    made = Generation(path=path, rows=len(asked.questions) * recipe.samples, usage=caller.usage)
    try:
        await fetch_least_tried_first(
            caller, lambda ahead: answerer.through(ahead).ask_all(2 * settings.concurrency)
        )
        with scratch_file(path.parent) as file:
            await _fill(file, asked, answerer, made, stamp, caller.gateway, settings, on_progress)
            await asyncio.to_thread(_write, file, made, stamp, caller)
    except RunStopped as stop:
        stop.calls_made = caller.usage.calls_made
        raise
    except OSError as error:
        raise RunStopped(f"cannot write {path}: {error}") from error
    return made


def _write(file: IO[bytes], made: Generation, stamp: str, caller: Caller) -> None:
    path = made.path
    # Another command may have written the file since it was first checked.
    with only_writer(path.with_name(f".{path.name}{TEMPORARY_SUFFIX}")):
        if _check_target(path, stamp) > made.rows - len(made.failures):
            caller.warn(f"{path} holds more of these answers, and was left as it is")
            made.path = path.with_suffix(".incomplete.jsonl")
        for leftover in path.parent.glob(f".{glob.escape(path.name)}.*{TEMPORARY_SUFFIX}"):
            leftover.unlink()  # of a writer that was killed
        file.seek(0)
        with replacing(made.path) as target:
            shutil.copyfileobj(file, target)


async def _fill(
    file: IO[bytes],
    asked: QuestionSet,
    answerer: Answerer,
    made: Generation,
    stamp: str,
    gateway: Gateway,
    settings: Settings,
    on_progress: OnProgress | None,
) -> None:
    samples = asked.recipe.samples
    rows = ((question, n) for question in asked.questions for n in range(samples))
    waiting: dict[int, bytes] = {}
    written = 0

    async def answer(index: int, asking: tuple[Sample, int]) -> None:
        nonlocal written
        question, sample = asking
        id_ = f"{question.id}#{sample + 1}" if samples > 1 else question.id
        try:
            columns = await answerer.answer(question, sample)
        except CallFailed as lost:
            made.failures[id_] = Failure(lost.cause, lost.message)
            columns = {"output": None, NOT_GENERATED: str(lost)}
        made.cut_off += columns.get("finish") == "length"
        row = prediction_row(asked, question, sample, columns) | {"recipe": stamp}
        waiting[index] = jsontext.line(row)
        while written in waiting:
            file.write(waiting.pop(written))
            written += 1
        if on_progress:
            result = Result(id=id_, failure=made.failures.get(id_))
            done = written + len(waiting)
            on_progress(Progress(result, done, made.rows, made.usage, gateway.bound()))

    await for_each(rows, answer, min(2 * settings.concurrency, made.rows), gateway.rows_wanted)


def prediction_row(asked: QuestionSet, question: Sample, sample: int, columns: Json) -> Json:
    prompt_format, several = asked.prompt_format, asked.recipe.samples > 1
    # Only the reference benchmarks read a repeated id as a further sample.
    own_id = several and not prompt_format.has_gold_answers
    row: Json = {"id": f"{question.id}#{sample + 1}" if own_id else question.id}
    texts = {
        "input": question.input,
        "context": question.context,
        "reference": question.references,
        "baseline": question.baseline,
        "system": question.system and [question.system],
    }
    row |= {name: text if len(text) > 1 else text[0] for name, text in texts.items() if text}
    row = {
        name: v
        for name, v in (row | question.metadata | row).items()
        if name not in prompt_format.private
    }
    if several:
        row["sample"] = sample + 1
    if asked.is_subset:
        row["subset"] = True
    return row | prompt_format.recorded() | columns


def _check_target(path: Path, stamp: str) -> int:
    """How many answers the file already holds. Raises UsageError if it holds anything else."""
    nearest = next(folder for folder in path.absolute().parents if os.path.exists(folder))
    if path.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(
            f"cannot write the predictions to {path}. Name a file in a writable folder"
        )
    if path.suffix.lower() in (".gz", ".csv", ".tsv"):
        raise UsageError(f"{path}: predictions are written as plain JSON Lines. End it in .jsonl")
    if not path.exists():
        return 0
    refuse_newer_rows(path)
    with suppress(ValueError, LookupError, TypeError), path.open("rb") as file:
        rows = [(row["recipe"], NOT_GENERATED in row) for row in map(json.loads, file)]
        if all(recipe == stamp for recipe, _ in rows):
            return sum(not failed for _, failed in rows)
    raise UsageError(f"{path} holds something else, and was left as it is. Choose another --out")


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")[:80] or "unnamed"
