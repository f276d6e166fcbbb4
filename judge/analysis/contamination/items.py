"""The texts to look for, from a data file or from a run folder."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from judge.benchmarks.common.questions import read_questions
from judge.errors import InputError
from judge.inputs.rows import Source
from judge.runs.diagnostics.detector import question_of
from judge.runs.manifest import MANIFEST
from judge.runs.run import Run
from judge.types import Sample

Part = Literal["input", "reference", "both"]


class Item(NamedTuple):
    id: str
    question: str
    text: str


def as_run(data: Source | Run) -> Run | None:
    if isinstance(data, str | Path) and Path(data, MANIFEST).is_file():
        return Run(data)
    return data if isinstance(data, Run) else None


def read_items(
    data: Source | Run,
    part: Part,
    bench: str | None,
    fields: Mapping[str, str],
    options: Mapping[str, Any],
) -> list[Item]:
    if run := as_run(data):
        questions = _originals(run)
    else:
        assert not isinstance(data, Run)
        questions = read_questions(data, bench, fields, options)
    items = []
    for question in questions:
        inputs, references = question.input, question.references[:1]
        if part != "input" and not references:
            raise InputError(
                f"{question.origin}: no reference. Name one with --field reference=COLUMN"
            )
        parts = {"input": inputs, "reference": references, "both": inputs + references}
        items.append(Item(question.id, "\n".join(inputs), "\n".join(parts[part])))
    return items


def _originals(run: Run) -> Iterator[Sample]:
    """One for each question: of its turns the last, which holds the others."""
    last = {
        question_of(sample): sample
        for sample, result in zip(run.samples(), run.results(), strict=True)
        if not result.is_variant
    }
    for name, sample in last.items():
        yield replace(sample, id=name, origin=f"{run.folder}, row {sample.id}")
