"""Changes to how a question's options are shown. The reference follows the right option."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from string import ascii_uppercase

from judge.benchmarks.reference.choice import OPTION_FORMAT
from judge.types import Sample

LABEL_SETS: dict[str, Sequence[str]] = {
    "letters": ascii_uppercase,
    "digits": [str(number) for number in range(1, 27)],
    "symbols": "§¤∆¥¶‡◊Þ†¢",
}

_BY_POSITION = re.compile(
    r"(?i)\b(of the|the options?|the answers?|the choices?|all|none|both) "
    r"(above|below|preceding|previous|foregoing)\b|\bthe (former|latter)\b"
    r"|\b(first|second|third|last) (two |three )?(options?|choices?|answers?)\b"
)


def has_options(question: Sample) -> bool:
    """A classification's classes are their own labels, and are not listed."""
    labels, choices = question.metadata.get("labels"), question.metadata.get("choices")
    if not (isinstance(labels, list) and isinstance(choices, list) and question.references):
        return False
    return labels != choices and question.references[0] in labels


def reordered(question: Sample) -> Iterator[Sample]:
    """Every rotation, so that with the original the right answer stands once in each position."""
    labels, choices = question.metadata["labels"], question.metadata["choices"]
    if _names_labels(question) or any(map(_BY_POSITION.search, choices)):
        return
    right = labels.index(question.references[0])
    for turn in range(1, len(choices)):
        rotated = {"choices": choices[-turn:] + choices[:-turn]}
        reference = labels[(right + turn) % len(labels)]
        yield replace(question, references=[reference], metadata=question.metadata | rotated)


def relabelled(name: str, question: Sample) -> Iterator[Sample]:
    old, choices = question.metadata["labels"], question.metadata["choices"]
    new = list(LABEL_SETS[name][: len(old)])
    # Under the labels 1 to 4, the reply "2" could also mean the option whose text is 2.
    if len(new) == len(old) and not _names_labels(question) and not set(new) & set(choices):
        reference = new[old.index(question.references[0])]
        yield replace(
            question, references=[reference], metadata=question.metadata | {"labels": new}
        )


def reformatted(name: str, question: Sample) -> Iterator[Sample]:
    yield replace(question, metadata=question.metadata | {OPTION_FORMAT: name})


def _names_labels(question: Sample) -> bool:
    """As "Both A and C" and "see option B" do, or a question that lists the options itself."""
    labels = question.metadata["labels"]
    any_label = rf"(?<![\w.])\(?(?:{'|'.join(map(re.escape, labels))})\)?(?!\w)"
    named = rf"\b(?:options?|choices?|answers?) {any_label}"
    joined = rf"{any_label} ?(?:,|&|and|or|nor|but not) ?{any_label}|\b(?:only|not) {any_label}\W*$"
    first, second = (rf"(?<!\S)\(?{re.escape(label)}[.):] " for label in labels[:2])
    return any(
        re.search(named, text) or (re.search(first, text) and re.search(second, text))
        for text in question.input
    ) or any(re.search(f"{named}|{joined}", c, re.IGNORECASE) for c in question.metadata["choices"])
