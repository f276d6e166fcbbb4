"""`multiple-choice`: any file of questions with options, or of texts with a class."""

from collections.abc import Iterator
from dataclasses import replace
from string import ascii_uppercase
from typing import Any, Literal

from judge.benchmarks.common.prompt_format import Sampling
from judge.benchmarks.reference.base import Graded, GradedOptions, graded
from judge.benchmarks.reference.dataset import Dataset
from judge.calls.caller import Caller
from judge.errors import InputError, unknown
from judge.inputs.cells import parsed
from judge.inputs.columns import Columns, label
from judge.inputs.formats.csv import column_key
from judge.inputs.rows import Row, Source
from judge.jsontext import Json
from judge.scorers.extraction import chosen, visible
from judge.types import Sample, Score

OPTION_FORMAT = "option_format"
OPTION_FORMATS = {
    "": ("", "{}. {}", "\n"),
    "parens": ("", "({}) {}", "\n"),
    "inline": ("", "{}) {}", "  "),
    "heading": ("\nOptions:\n", "- {}: {}", "\n"),
}
"""By the name in that column: what stands before the options, each one, and between them."""

_PAIRS = (("sentence1", "sentence2"), ("premise", "hypothesis"), ("question1", "question2"))
_MOST_CLASSES = 200


class Options(GradedOptions):
    mode: Literal["direct", "cot"] = "direct"
    classes: str | None = None
    """For rows without options: the classes, with commas between them, in the labels' order."""
    answers: Literal["auto", "label", "text", "index", "index1"] = "auto"
    """How the file names the right option."""
    likelihood_of: Literal["label", "text", "text_per_byte"] = "label"


class Data(Dataset):
    Options = Options
    _classes: list[str] | None = None

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        return self._with_classes(super().data_rows(source, columns), columns)

    def prediction_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        rows = super().prediction_rows(source, columns)
        return rows if self.data is not None else self._with_classes(rows, columns)

    def _with_classes(self, rows: Iterator[Row], columns: Columns) -> Iterator[Row]:
        """A file without options has the classes that its labels show."""
        first = next(rows)
        if self.options.classes or self._classes or _choices(dict(first.cells))[1]:
            yield first
            yield from rows
            return
        every = [first, *rows]
        golds = (columns.split(row, need_fields=False)[0] for row in every)
        found = {label(cells.get("reference", cells.get("answer"))) for cells in golds} - {""}
        self._classes = sorted(found) if len(found) <= _MOST_CLASSES else None
        yield from every

    def complete(self, question: Sample, gold: Any) -> None:
        metadata = question.metadata
        for pair in _PAIRS:
            if not question.input and all(name in metadata for name in pair):
                question.input = ["\n".join(f"{name}: {metadata[name]}" for name in pair)]
        if not question.input and "sentence" in metadata:
            question.input = [str(metadata["sentence"])]
        self.golds(question, gold)
        labels, choices = _choices(metadata)
        if not choices:
            named = self.options.classes and self.options.classes.split(",")
            labels = choices = [name.strip() for name in named or self._classes or ()]
        if len(choices) < 2:
            raise ValueError(
                "no options. Give them in a `choices` column or in columns A, B, ..., "
                "or name the classes with --option classes=no,yes"
            )
        labels = labels or list(ascii_uppercase[: len(choices)])
        if len({name.casefold() for name in labels}) != len(choices):
            raise ValueError(f"{len(choices)} options need as many different `labels`")
        if (form := label(metadata.get(OPTION_FORMAT))) not in OPTION_FORMATS:
            raise ValueError(unknown(OPTION_FORMAT, form, filter(None, OPTION_FORMATS)))
        metadata |= {"choices": choices, "labels": labels}
        question.references = [labels[_right(gold, labels, choices, self.options.answers)]]

    def vote(self, sample: Sample) -> str | None:
        return _pick(sample)

    def prompt(self, question: Sample) -> str:
        labels = ", ".join(question.metadata["labels"])
        form = f'"Answer: X", where X is one of {labels}'
        if self.options.mode == "cot":
            return f"{shown(question)}\n\nReason step by step, then end with the line {form}."
        return f"{shown(question)}\n\nReply with nothing but {form}."

    def plain_prompt(self, question: Sample) -> str:
        by_text = self.options.likelihood_of != "label"
        asked = "\n\n".join([*question.context, *question.input]) if by_text else shown(question)
        lead = " Let's think step by step." if self.options.mode == "cot" else ""
        return f"Question: {asked}\nAnswer:{lead}"

    def solution(self, example: Sample, *, chat: bool) -> str:
        right = example.references[0]
        if self.options.mode == "cot":
            if not (steps := example.metadata.get("solution")):
                raise InputError(f"{example.origin}: with mode=cot, an example needs a `solution`")
            return f"{steps}\nAnswer: {right}"
        return f"Answer: {right}" if chat else self.candidates(example)[right]

    def weigh(self, candidate: str, logprob: float) -> float:
        per_byte = self.options.likelihood_of == "text_per_byte"
        return logprob / max(1, len(candidate.encode())) if per_byte else logprob

    def candidates(self, question: Sample) -> dict[str, str]:
        labels, choices = question.metadata["labels"], question.metadata["choices"]
        by_text = self.options.likelihood_of != "label"
        return dict(zip(labels, choices if by_text else labels, strict=True))

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(max_tokens=1024 if self.options.mode == "cot" else 32)

    def variables(self, question: Sample) -> Json:
        return {"options": _listed(question)}


def _choices(metadata: Json) -> tuple[list[str], list[str]]:
    """The labels, if the row has its own, and the options. Their columns leave the metadata."""
    keys = {column_key(name): name for name in metadata}
    column = next((keys[key] for key in ("choices", "options", "endings") if key in keys), None)
    labels = parsed(metadata.get("labels")) or []
    if column is None:
        choices = []
        for letter in ascii_uppercase.lower():
            name = next(
                (keys[k] for p in ("", "option_", "choice_") if (k := p + letter) in keys), ""
            )
            if not name:
                break
            choices.append(metadata.pop(name))
        while choices and choices[-1] in (None, ""):
            choices.pop()
    elif isinstance(choices := parsed(metadata.pop(column)), dict):
        lists = choices.keys() == {"label", "text"}
        labels, choices = (
            (choices["label"], choices["text"])
            if lists
            else (list(choices), list(choices.values()))
        )
    if not isinstance(choices, list) or not isinstance(labels, list):
        return [], []
    return list(map(label, labels)), list(map(label, choices))


def _right(gold: Any, labels: list[str], choices: list[str], way: str) -> int:
    text = label(gold)
    folded = [name.casefold() for name in labels]
    number = int(text) if text.isdecimal() and len(text) < 9 else -1
    readings = {
        "label": next((i for i, n in enumerate(folded) if text.casefold() in (n, f"({n})")), -1),
        "text": choices.index(text) if text in choices else -1,
        "index": number,
        "index1": number - 1,
    }
    valid = {name: index for name, index in readings.items() if 0 <= index < len(choices)}
    if way == "auto":
        is_number = not isinstance(gold, str) and "index" in valid and labels != choices
        way = "index" if is_number else next((w for w in valid if w != "index1"), "")
        if way == "text" and valid.get("index", valid[way]) != valid[way]:
            raise ValueError(
                f"ambiguous answer: {text} is one option's text and another's position. "
                f"Choose with --option answers=text or answers=index"
            )
    if way not in valid:
        hint = (
            ". If options count from 1, give --option answers=index1" if "index1" in valid else ""
        )
        raise ValueError(f"the answer {text!r} is not one of the {len(choices)} options{hint}")
    return valid[way]


def _listed(question: Sample) -> str:
    pairs = zip(question.metadata["labels"], question.metadata["choices"], strict=True)
    heading, form, between = OPTION_FORMATS[label(question.metadata.get(OPTION_FORMAT))]
    return heading + between.join(form.format(name, choice) for name, choice in pairs)


def shown(question: Sample) -> str:
    """The question with its options. Classes are their own labels, and are not listed."""
    is_class = question.metadata["labels"] == question.metadata["choices"]
    asked = "\n\n".join([*question.context, *question.input])
    return asked if is_class else f"{asked}\n{_listed(question)}"


def _pick(sample: Sample) -> str | None:
    labels: list[str] = sample.metadata["labels"]
    index = chosen(visible(sample.output[-1]), labels, sample.metadata["choices"])
    return None if index is None else labels[index]


class MultipleChoice(Graded):
    name = "multiple-choice"
    prompt_format = Data

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        answer = _pick(sample)
        return graded(answer, answer == sample.references[0])

    def for_judge(self, sample: Sample) -> Sample:
        right = sample.references[0]
        text = sample.metadata["choices"][sample.metadata["labels"].index(right)]
        reference = right if right == text else f"{right}. {text}"
        return replace(
            sample,
            input=[shown(sample)],
            output=sample.output[-1:],
            context=[],
            references=[reference],
        )
