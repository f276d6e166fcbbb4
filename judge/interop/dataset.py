"""Grows a test set: adds the rows that a run failed, or that a person marked, as a new round."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from judge import jsontext
from judge.benchmarks.plain import ROUND
from judge.errors import InputError, UsageError
from judge.files import encoding_of, replacing
from judge.inputs.columns import Columns, label
from judge.inputs.records import read_records
from judge.inputs.rows import Source, read_rows
from judge.interop.exporters import rows_of
from judge.jsontext import Json
from judge.runs.options.label_correction import labels_for
from judge.runs.options.registry import task_of
from judge.runs.outcomes import Outcomes
from judge.runs.run import Run
from judge.types import NOT_GENERATED, Result, Sample


class Growth(NamedTuple):
    round: int
    added: int
    duplicates: int


def grow_test_set(run: Run, path: Path, marked: Source | None = None) -> Growth:
    """The lines that `path` holds stay as they are. A row whose question it has is left out."""
    if path.suffix.lower() not in (".jsonl", ".ndjson"):
        raise UsageError(f"--out {path}: a test set that grows is a .jsonl file")
    wanted = _failed_in(run) if marked is None else _marked_in(run, marked)
    before = path.read_bytes() if path.exists() else b""
    if before.strip() and (encoding_of(before) != "utf-8-sig" or not _is_json_lines(before)):
        raise InputError(f"{path} is not JSON Lines in UTF-8, so no row can be added to it")
    questions, ids, last_round = set(), set(), 0
    for record in read_records(path, Columns()) if before.strip() else ():
        if not record.input:
            raise record.error("no input column, so a duplicate of this row could not be told")
        questions.add(_question(record.system, record.input, record.output))
        ids.add(record.id)
        if (earlier := label(record.metadata.get(ROUND))).isdecimal():
            last_round = max(last_round, int(earlier))

    lines, duplicates = [], 0
    for sample, result in rows_of(run):
        if not wanted(sample, result):
            continue
        if (question := _question(sample.system, sample.input, sample.output)) in questions:
            duplicates += 1
            continue
        questions.add(question)
        row = _row(sample) | {ROUND: last_round + 1}
        if None not in ids:  # either every row has an id, or none has
            id_ = sample.id
            while id_ in ids:
                id_ += f"-r{last_round + 1}"
            ids.add(id_)
            row = {"id": id_} | row
        lines.append(jsontext.line(row))
    if lines:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path.resolve()) as file:
            file.write(before if before.endswith(b"\n") or not before else before + b"\n")
            file.writelines(lines)
    return Growth(last_round + 1, len(lines), duplicates)


def _is_json_lines(content: bytes) -> bool:
    first = content.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[0].rstrip()
    return first.startswith(b"{") and first.endswith(b"}")


def _failed_in(run: Run) -> Callable[[Sample, Result], bool]:
    """A row that the app could not answer counts. One that the judge could not decide does not."""
    outcomes = Outcomes(run.manifest)
    if not any(check.has_pass_mark for check in outcomes.checks.values()):
        raise UsageError(
            f"{run.folder} has no pass mark, so it fails no row. Score it with a check that has "
            f"`at_least`, or name the rows with --labels"
        )
    return lambda sample, result: bool(sample.why_unanswered or outcomes.failed(result))


def _marked_in(run: Run, marked: Source) -> Callable[[Sample, Result], bool]:
    """The rows labelled in the worse half of the scale; or all, if the file has only ids."""
    listed = [row.cells for row in read_rows(marked, {"id"})]
    if all(cells.keys() == {"id"} for cells in listed):
        ids = {label(cells["id"]) for cells in listed}
        if strays := sorted(ids - {sample.id for sample in run.samples()}):
            raise InputError(f"{marked}: {run.folder} has no row with the id {strays[0]!r}")
    else:
        task = task_of(run.manifest)
        _, measure = task.headline
        middle = ((measure.low or 0) + (measure.high or 0)) / 2
        sign = -1 if measure.lower_is_better else 1
        labels = labels_for(marked, {}, task, run.samples())
        ids = {id_ for id_, votes in labels.items() if sign * fmean(votes) < sign * middle}
    return lambda sample, result: sample.id in ids


def _question(system: str | None, inputs: list[str], outputs: list[str]) -> str:
    texts = [system or "", *inputs, *outputs[: len(inputs) - 1]]
    return jsontext.digest([" ".join(text.split()) for text in texts])


def _row(sample: Sample) -> Json:
    """It keeps the answer that failed, which `--app` replaces."""

    def cell(texts: list[str] | None) -> str | list[str] | None:
        return texts[0] if texts and len(texts) == 1 else texts

    texts: Json = {"input": cell(sample.input), "output": cell(sample.output)}
    others = {
        "system": sample.system,
        "baseline": cell(sample.baseline),
        "reference": cell(sample.references),
        "context": sample.context,
        "tools": sample.tools,
    }
    row = texts | {name: value for name, value in others.items() if value}
    # A column with the name of a role, such as `question`, would be read as that role.
    clashing = {k: v for k, v in sample.metadata.items() if k.lower() in _ROLE_NAMES}
    plain = {k: v for k, v in sample.metadata.items() if k not in (*clashing, NOT_GENERATED)}
    return row | plain | ({"metadata": clashing} if clashing else {})


_ROLE_NAMES = Columns().expected
