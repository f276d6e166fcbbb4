"""`gsm8k`, with GSM-Plus, and `mgsm`: word problems whose answer is a number."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, Literal

from judge.benchmarks.base import Setup
from judge.benchmarks.common.prompt_format import Sampling
from judge.benchmarks.reference.base import Graded, GradedOptions, graded
from judge.benchmarks.reference.dataset import Dataset
from judge.benchmarks.reference.loader import Loaded
from judge.benchmarks.reference.rows import REFERENCE_ROLES, files_in, folder_of
from judge.calls.caller import Caller
from judge.inputs.columns import Columns
from judge.inputs.rows import Row, Source, read_rows, source_stem
from judge.inputs.text import open_text
from judge.scorers.extraction import final_number, visible
from judge.stats.sampling import mean_over_groups
from judge.stats.table import ScoreTable
from judge.types import RATE, Metric, Sample, Score

UNANSWERABLE = "None"
KIND = "perturbation_type"

_NO_NUMBER = "no_flexible_answer"

# The solutions that upstream recorded have `A: ` where its data has `#### `.
_MARKERS = (re.compile(r"#### (-?[0-9.,]+)"), re.compile(r"(?m)^A: (-?[0-9.,]+)\s*\Z"))
_NUMBER = re.compile(
    r"[-+]?((\d{1,3}(,\d{3}){1,8}|\d{1,28})(\.\d{1,28})?|\.\d{1,28})([eE][-+]?\d\d?)?"
)
_DECLINES = re.compile(
    r"(?i)#### none|(cannot|can't|impossible to|unable to) (be )?(determine|answer|calculate|solve)"
    r"|(not enough|insufficient|missing) information|does not (provide|specify|say)"
)


class Options(GradedOptions):
    mode: Literal["cot", "direct"] = "cot"


def marked_answer(text: str) -> str | None:
    found = _MARKERS[0].search(text) or _MARKERS[1].search(text)
    return found[1].replace(",", "") if found else None


def _plain_number(cell: str) -> str | None:
    """As a model would write it: a spreadsheet's `1800.0` or `1.8E+03` is `1800`."""
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if re.fullmatch(r"-?[0-9]{1,30}/[1-9][0-9]{0,30}", text):
        return text
    return f"{Decimal(text.replace(',', '')).normalize():f}" if _NUMBER.fullmatch(text) else None


def _is(number: Fraction | None, reference: str) -> bool:
    plain = _plain_number(reference.removesuffix("."))
    return plain is not None and number == Fraction(plain)


def _final_number(sample: Sample) -> Fraction | None:
    return final_number(visible(sample.output[-1]), str(sample.metadata.get("language", "")))


class Data(Dataset):
    download = "gsm8k"
    Options = Options
    files: ClassVar[tuple[str, ...]] = (
        "test.jsonl",
        "data/test.jsonl",
        "grade_school_math/data/test.jsonl",
    )
    kinds_seen = False

    def complete(self, question: Sample, gold: Any) -> None:
        text = self.golds(question, gold)[0].strip()
        if (answer := marked_answer(text)) is not None:
            question.metadata["solution"] = text
        elif not (answer := text if text == UNANSWERABLE else _plain_number(text)):
            raise ValueError(f"the reference {text[:40]!r} is no number, and has no `#### NUMBER`")
        question.references = [answer]
        self.kinds_seen |= KIND in question.metadata

    def vote(self, sample: Sample) -> str | None:
        return marked_answer(visible(sample.output[-1]))

    def examples(self, question: Sample) -> Sequence[Sample]:
        return self._train

    @cached_property
    def _train(self) -> list[Sample]:
        folder = None if self.data is None else folder_of(self.data)
        patterns = [name.replace("test", "train") for name in self.files]
        files = files_in(folder, *patterns, needed=False) if folder else []
        rows = (row for file in files for row in read_rows(file))
        return list(self.questions_of(rows, self.data_columns()))

    def prompt(self, question: Sample) -> str:
        lead = (
            "Work through it step by step, then end" if self.options.mode == "cot" else "Reply only"
        )
        otherwise = (
            ', or "None" if the problem cannot be answered' if KIND in question.metadata else ""
        )
        return f'{question.input[0]}\n\n{lead} with a line of "#### " and the number{otherwise}.'

    def plain_prompt(self, question: Sample) -> str:
        return f"Question: {question.input[0]}\nAnswer:"

    def solution(self, example: Sample, *, chat: bool) -> str:
        steps = re.split(r"(?m)^(?:####|A:) ", str(example.metadata.get("solution", "")))[0]
        steps = re.sub(r"<<[^<>]*>>", "", steps) * (self.options.mode == "cot")
        return f"{steps.strip()}\n#### {example.references[0]}".strip()

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(max_tokens=512 if self.options.mode == "cot" else 32)


class GSM8K(Graded):
    name = "gsm8k"
    prompt_format = Data
    other_measures = ("accuracy_flexible",)
    counts = {**Graded.counts, _NO_NUMBER: "no_flexible_answer_found"}

    @classmethod
    def adjust(cls, setup: Setup, dataset: Any, loaded: Loaded) -> Setup:
        return (
            replace(setup, constants=setup.constants | {"plus": True})
            if dataset.kinds_seen
            else setup
        )

    @property
    def group_by(self) -> tuple[str, ...]:
        return (KIND,) if self.setup.constants.get("plus") else ()

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        text, reference = visible(sample.output[-1]), sample.references[0]
        answer = marked_answer(text)
        if reference == UNANSWERABLE:
            declined = answer is None and bool(_DECLINES.search(text))
            return graded(
                UNANSWERABLE if declined else answer, declined, accuracy_flexible=declined
            )
        number = _final_number(sample)
        score = graded(answer, answer == reference, accuracy_flexible=_is(number, reference))
        if number is None and self.setup.parser > 1:
            score.values[_NO_NUMBER] = 1.0
        return score


class MultilingualData(Data):
    download = "mgsm"
    stratify_by = "language"
    files = ("mgsm_*.tsv",)
    roles = {**REFERENCE_ROLES, "reference": ("reference", "answer_number")}

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        for file in files_in(source, *self.files):
            if not (isinstance(file, str | os.PathLike) and re.search(r"mgsm_\w+\.tsv", str(file))):
                yield from read_rows(file, columns.expected)
                continue
            language = source_stem(file).rpartition("_")[2]
            with open_text(os.fspath(file)) as text:
                for number, line in enumerate(text.lines(), 1):
                    question, _, answer = line.strip().rpartition("\t")
                    if line.strip():
                        cells = {
                            "id": f"{language}/{number}",
                            "question": question,
                            "answer": answer,
                        }
                        yield Row(f"{text.name}, line {number}", cells | {"language": language})

    def examples(self, question: Sample) -> Sequence[Sample]:
        return ()

    def vote(self, sample: Sample) -> str | None:
        return _written(_final_number(sample))


def _written(number: Fraction | None) -> str | None:
    return None if number is None else str(number)


class MGSM(Graded):
    name = "mgsm"
    prompt_format = MultilingualData

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("language",)

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        number = _final_number(sample)
        return graded(_written(number), _is(number, sample.references[0]))

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        mean = mean_over_groups(table, "accuracy", RATE, "language", {})
        return super().metrics(table) | ({"accuracy": mean} if mean else {})
