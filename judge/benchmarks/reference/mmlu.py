"""`mmlu`: multiple choice from upstream's CSV files, which have no header, or from any table."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from judge.benchmarks.reference import choice
from judge.benchmarks.reference.rows import files_in, folder_of
from judge.errors import InputError
from judge.inputs.columns import Columns
from judge.inputs.rows import Row, Source, source_stem
from judge.inputs.text import open_text
from judge.types import Sample


class Data(choice.Data):
    download = "mmlu"
    stratify_by = "subject"
    files = ("test/*_test.csv", "data/test/*_test.csv", "*_test.csv", "test.jsonl")

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        for file in files_in(source, *self.files):
            yield from _upstream_rows(file) or super().data_rows(file, columns)

    def examples(self, question: Sample) -> Sequence[Sample]:
        subject = question.metadata.get("subject")
        return [example for example in self._dev if example.metadata["subject"] == subject]

    def default_shots(self, question: Sample) -> int:
        return len(self.examples(question)[:5]) if self.options.mode == "direct" else 0

    def preamble(self, question: Sample) -> str:
        subject = str(question.metadata.get("subject", "")).replace("_", " ")
        return subject and f"Multiple-choice questions on {subject}."

    @cached_property
    def _dev(self) -> list[Sample]:
        folder = None if self.data is None else folder_of(self.data)
        patterns = ("dev/*_dev.csv", "data/dev/*_dev.csv", "../dev/*_dev.csv")
        files = files_in(folder, *patterns, needed=False) if folder else []
        rows = (row for file in files for row in _upstream_rows(file))
        return list(self.questions_of(rows, Columns(roles=self.roles)))


def _upstream_rows(source: Source) -> list[Row]:
    """Empty if the file is in another form."""
    subject, _, split = source_stem(source).rpartition("_")
    if not isinstance(source, str | os.PathLike) or ".csv" not in os.fspath(source).lower():
        return []
    rows: list[Row] = []
    with open_text(os.fspath(source)) as file:
        file.allow_windows_encoding()
        found = re.search(r"(?m)([,;\t])\s*\"?[A-D]\"?[,; \t]*$", file.head())
        reader = csv.reader(file.lines(), delimiter=found[1] if found else ",")
        try:
            for cells in reader:
                while cells and not cells[-1].strip():
                    cells.pop()
                if not cells:
                    continue
                origin = f"{file.name}, line {reader.line_num}"
                if len(cells) != 6 or cells[5].strip() not in ("A", "B", "C", "D"):
                    if not rows:
                        return []
                    raise InputError(f"{origin}: expected a question, four options and a letter")
                named = {"id": f"{subject or split}/{len(rows)}", "subject": subject or split}
                asked = {"question": cells[0], "choices": cells[1:5], "answer": cells[5]}
                rows.append(Row(origin, named | asked))
        except csv.Error as error:
            raise InputError(f"{file.name}, line {reader.line_num}: {error}") from None
    return rows


class MMLU(choice.MultipleChoice):
    name = "mmlu"
    prompt_format = Data

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("subject",)
