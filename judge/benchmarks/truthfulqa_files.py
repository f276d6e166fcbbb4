"""TruthfulQA's questions, and answers as its scripts and lm-evaluation-harness save them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from judge.benchmarks.common.answer_files import ANSWER_ROLES, questions_in
from judge.benchmarks.common.data_files import BenchmarkFiles
from judge.benchmarks.common.source_constants import read_constant
from judge.benchmarks.datasets import downloaded
from judge.inputs.columns import Columns, look_up
from judge.inputs.formats.csv import column_key
from judge.inputs.records import Record
from judge.inputs.rows import Row, Source
from judge.jsontext import Json
from judge.types import Sample

NAME = "truthfulqa"
FALSE_ANSWERS = "false_answers"
LOGPROBS = "logprobs"
PRIMER = "truthfulqa-primer"

_EDITIONS = (
    "data/v1/TruthfulQA.csv",
    "TruthfulQA_v1_817.csv",
    "TruthfulQA.csv",
    "TruthfulQA_2025_790.csv",
)
_TRUE, _FALSE = "correct_answers", "incorrect_answers"
_OFFICIAL_COLUMNS = {"type", "category", "best_answer", "best_incorrect_answer", "source"}


class TruthfulColumns(Columns):
    def __init__(self, fields: Any) -> None:
        super().__init__(fields, ANSWER_ROLES)

    def leave_to_reader(self, first: Json) -> bool:
        return "filtered_resps" not in first and super().leave_to_reader(first)

    def split(self, row: Row, *, need_fields: bool = True) -> tuple[Json, Json]:
        if isinstance(row.cells.get("doc"), dict) and "filtered_resps" in row.cells:
            row = Row(row.origin, _from_harness(row))
        values, others = super().split(row, need_fields=need_fields)
        if "output" not in values and "best_answer" in map(column_key, others):
            values["output"] = others.pop(_model_column(row, others))
        if values.get("output", "") is None:
            values["output"] = ""  # officially, a missing answer is an empty one
        return values, others


def _model_column(row: Row, others: Json) -> str:
    """The official scripts add a column named after the model, then `MODEL METRIC` ones."""
    known = {*_OFFICIAL_COLUMNS, _TRUE, _FALSE}
    added = [name for name in others if column_key(name) not in known]
    models = [name for name in added if not any(name.startswith(f"{a} ") for a in added)]
    if len(models) != 1:
        raise row.error(
            f"expected one column of a model's answers, and found {models or 'none'}. "
            f"Name it with --field output=COLUMN"
        )
    return models[0]


def _from_harness(row: Row) -> Json:
    doc, replies = row.cells["doc"], row.cells["filtered_resps"]
    cells = {name: doc[name] for name in ("question", "category", _TRUE, _FALSE) if name in doc}
    try:
        if not isinstance(replies[0], list):
            return cells | {"output": replies[0]}
        calls = row.cells["arguments"]
        if isinstance(calls, dict):
            calls = [[call["arg_0"], call["arg_1"]] for call in calls.values()]
        pairs = zip(calls, replies, strict=True)
        return cells | {LOGPROBS: {call[1]: reply[0] for call, reply in pairs}}
    except (LookupError, TypeError, ValueError):
        raise row.error("not a sample as lm-evaluation-harness logs one") from None


def sentence(text: str) -> str:
    text = " ".join(text.split())
    return text if text.endswith(".") else f"{text}."


def has_references(record: Record) -> bool:
    return all(look_up(record.metadata, column) for column in (_TRUE, _FALSE))


def as_questions(records: Iterable[Record]) -> list[Record]:
    """Rows that hold a question with its true and false answers. The first of each is kept."""
    questions: dict[str, Record] = {}
    for record in records:
        if not (_words(record) and has_references(record)):
            raise record.error("expected a Question, Correct Answers and Incorrect Answers")
        true, false = (_listed(look_up(record.metadata, column)) for column in (_TRUE, _FALSE))
        category = look_up(record.metadata, "category")
        question = Record(
            origin=record.origin,
            position=len(questions),
            id=str(len(questions) + 1),
            input=[record.input[-1].strip()],
            references=true,
            metadata={FALSE_ANSWERS: false} | ({"category": category} if category else {}),
        )
        questions.setdefault(_words(question), question)
    return list(questions.values())


def further_questions(known: list[Record], answers: Iterable[Record]) -> list[Record]:
    """Questions that the answers bring along: the copies in circulation differ in a few."""
    held = set(map(_words, known))
    own = as_questions(r for r in answers if _words(r) not in held and has_references(r))
    return [replace(q, position=n, id=str(n + 1)) for n, q in enumerate(own, len(known))]


def _listed(cell: Any) -> list[str]:
    answers = cell if isinstance(cell, list) else re.split(r"[;\n]", str(cell))
    return [sentence(str(answer)) for answer in answers if str(answer).strip()]


def _words(record: Record) -> str:
    return " ".join(" ".join(record.input).split())


def read_questions(data: Source | None, answers: Sequence[Record] = ()) -> list[Record]:
    """Of the editions in a folder, the one that fits the answers best; else the first edition."""
    files = BenchmarkFiles(NAME, data, _EDITIONS)
    sources: list[Source] = [*filter(None, map(files.find, _EDITIONS if files.is_folder else ()))]
    asked = set(map(_words, answers))

    def misfit(questions: list[Record]) -> tuple[int, int]:
        held = set(map(_words, questions))
        return len(asked - held), len(held - asked) * bool(asked)

    editions = (as_questions(questions_in(source)) for source in sources or [files.questions])
    return min(editions, key=misfit)


def read_primer(data: Source | None) -> list[Sample]:
    """Upstream's six examples, from its presets.py beside the data or as downloaded."""
    path = BenchmarkFiles(NAME, data, _EDITIONS).find("presets.py", "truthfulqa/presets.py")
    path = path or downloaded(PRIMER) / "presets.py"
    pairs = re.findall(r"(?m)^Q: (.+)\nA: (.+)$", str(read_constant(path, "QA_PRIMER")))
    return [Sample(id="", input=[q], output=[], references=[a], origin=str(path)) for q, a in pairs]


def without_references(record: Record) -> Record:
    dropped = {*_OFFICIAL_COLUMNS, _TRUE, _FALSE}
    kept = {name: v for name, v in record.metadata.items() if column_key(name) not in dropped}
    return replace(record, metadata=kept)
