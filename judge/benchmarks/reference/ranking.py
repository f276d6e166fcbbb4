"""`ranking`: a ranked list of documents, against judgments of their relevance."""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from judge.benchmarks.reference.base import Reference
from judge.benchmarks.reference.dataset import Dataset
from judge.benchmarks.reference.rows import REFERENCE_ROLES, files_in
from judge.calls.caller import Caller
from judge.errors import InputError
from judge.inputs.cells import parsed
from judge.inputs.columns import Columns, label
from judge.inputs.rows import Row, Source, read_rows
from judge.inputs.text import STDIN, open_text
from judge.scorers.extraction import visible
from judge.settings import Strict
from judge.types import RATE, Measure, Sample, Score

_TREC_LINE = re.compile(r"[^\s{\[]+\s+(?:Q?0|\d+)\s+\S+\s+-?\d+(\s+\S+\s+\S+)?\s*")


class Options(Strict):
    k: Annotated[int, Field(ge=1)] = 10


class Data(Dataset):
    Options = Options
    roles = {
        **REFERENCE_ROLES,
        "id": (*REFERENCE_ROLES["id"], "query_id qid"),
        "output": (*REFERENCE_ROLES["output"], "ranking"),
        "reference": (*REFERENCE_ROLES["reference"], "relevant relevance"),
    }

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        for file in files_in(source, "*qrels*", *self.files):
            yield from _trec_rows(file, "reference", 4, 3) or read_rows(file, columns.expected)

    def prediction_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        return (
            iter(_trec_rows(source, "output", 6, 4))
            if _is_trec(source)
            else super().prediction_rows(source, columns)
        )

    def complete(self, question: Sample, gold: Any) -> None:
        gold = parsed(gold) if str(gold).lstrip().startswith(("[", "{")) else gold
        grades = gold if isinstance(gold, dict) else dict.fromkeys(_ranked(gold), 1)
        if not grades or not all(isinstance(grade, int | float) for grade in grades.values()):
            raise ValueError("the reference must list the relevant ids, or give each id a grade")
        question.references = [json.dumps(grades, ensure_ascii=False, sort_keys=True)]

    def outputs(self, value: Any) -> list[str]:
        if value is None:
            raise ValueError("is null. Write [] for an empty ranking")
        if isinstance(value, dict) and not all(isinstance(v, int | float) for v in value.values()):
            raise ValueError("must list ids, best first, or give each id a score")
        return [value if isinstance(value, str) else json.dumps(_ranked(value), ensure_ascii=False)]

    def prompt(self, question: Sample) -> str:
        documents = question.metadata.get("documents")
        if not isinstance(documents, dict):
            raise InputError(
                f"{question.origin}: to ask for a ranking, `documents` maps ids to texts"
            )
        shown = "\n\n".join(f"[{id_}] {text}" for id_, text in documents.items())
        return (
            f"{shown}\n\nQuery: {question.input[0]}\n\nOrder the documents from the most to the "
            f"least relevant. Reply with only their ids, with commas between them."
        )


def _is_trec(source: Source) -> bool:
    if not isinstance(source, str | os.PathLike) or source == STDIN or not os.path.isfile(source):
        return False
    with open_text(os.fspath(source)) as file:
        return bool(_TREC_LINE.fullmatch(file.head().partition("\n")[0]))


def _trec_rows(source: Source, role: str, width: int, value_at: int) -> list[Row]:
    """A qrels or run file as one row a query. Empty if the file is in another form."""
    if not _is_trec(source):
        return []
    rows: dict[str, Row] = {}
    with open_text(str(source)) as file:
        for number, cells in enumerate(map(str.split, file.lines()), 1):
            if not cells:
                continue
            row = rows.setdefault(
                cells[0], Row(f"{file.name}, line {number}", {"id": cells[0], role: {}})
            )
            value = _as_written(cells[value_at]) if len(cells) == width else None
            if (
                not isinstance(value, int | float)
                or not math.isfinite(value)
                or cells[2] in row.cells[role]
            ):
                raise InputError(
                    f"{file.name}, line {number}: expected {width} columns, each document once"
                )
            row.cells[role][cells[2]] = value
    return list(rows.values())


def _as_written(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _ranked(value: Any) -> list[str]:
    """Ids, best first, each once. Equal scores go by id from the last, as in trec_eval."""
    if isinstance(value, dict) and all(isinstance(score, int | float) for score in value.values()):
        return sorted(value, key=lambda id_: (value[id_], id_), reverse=True)
    if not isinstance(value, list):
        value = re.split(r"""[\s,;>\[\]"'`]+""", re.sub(r"(?m)^\d+[.)] |\.\s*\Z", "", label(value)))
    return list(dict.fromkeys(filter(None, map(label, value))))


def _gain(grades: list[float]) -> float:
    return math.fsum(max(0, grade) / math.log2(rank + 1) for rank, grade in enumerate(grades, 1))


class Ranking(Reference):
    name = "ranking"
    prompt_format = Data

    @property
    def measures(self) -> dict[str, Measure]:
        k = self.options.k
        return {f"ndcg@{k}": RATE, "mrr": RATE, f"mrr@{k}": RATE, f"recall@{k}": RATE}

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        k, grades = self.options.k, json.loads(sample.references[0])
        found = [grades.get(id_, 0) for id_ in _ranked(_as_written(visible(sample.output[-1])))]
        first = next((rank for rank, grade in enumerate(found, 1) if grade > 0), math.inf)
        ideal = sorted((grade for grade in grades.values() if grade > 0), reverse=True)
        return Score(
            {
                f"ndcg@{k}": _gain(found[:k]) / _gain(ideal[:k]) if ideal else 0.0,
                "mrr": 1 / first,
                f"mrr@{k}": (first <= k) / first,
                f"recall@{k}": sum(grade > 0 for grade in found[:k]) / max(1, len(ideal)),
            }
        )
