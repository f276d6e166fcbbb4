"""`needle`: a fact hidden in a long text, with recall by the text's length and the fact's depth."""

from collections.abc import Iterator
from itertools import cycle, islice, product
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from judge import jsontext
from judge.benchmarks.common.prompt_format import Sampling
from judge.benchmarks.reference.base import Reference, listed
from judge.benchmarks.reference.dataset import Dataset
from judge.calls.caller import Caller
from judge.errors import InputError
from judge.inputs.columns import label
from judge.inputs.text import open_text
from judge.scorers.extraction import visible
from judge.scorers.text_match import contains
from judge.settings import Strict
from judge.types import RATE, Measure, Sample, Score

MOST_WORDS = 1_000_000

_FILLER = (
    "The ferry left the harbour before the fog had lifted. A baker on the corner set out the first "
    "loaves. Rain collected in the gutters and ran toward the river. Nobody hurried that morning. "
    "The library opened late, and the market closed early."
)
_PLACES = ("attic", "cellar", "garden", "kitchen", "lighthouse", "orchard", "stable", "workshop")
_COLUMNS = {"length": "context_length", "depth": "depth_percent"}


class Options(Strict):
    """How questions are made where there is no data."""

    lengths: Annotated[
        tuple[Annotated[int, Field(ge=10, le=MOST_WORDS)], ...], BeforeValidator(listed)
    ] = (1000, 4000, 16000)
    """In words."""
    depths: Annotated[tuple[Annotated[int, Field(ge=0, le=100)], ...], BeforeValidator(listed)] = (
        0,
        25,
        50,
        75,
        100,
    )
    trials: Annotated[int, Field(ge=1, le=100)] = 2
    haystack: str | None = None
    """A text file to hide the fact in."""


class Data(Dataset):
    Options = Options
    private = frozenset({"context"})
    stratify_by = "length"

    def questions(self) -> Iterator[Sample]:
        return self._made() if self.data is None else super().questions()

    def _made(self) -> Iterator[Sample]:
        options, words = self.options, _FILLER.split()
        if options.haystack:
            with open_text(Path(options.haystack)) as file:
                words = list(islice((w for line in file.lines() for w in line.split()), MOST_WORDS))
            if not words:
                raise InputError(f"{options.haystack}: the file is empty")
        grid = product(
            dict.fromkeys(options.lengths), dict.fromkeys(options.depths), range(options.trials)
        )
        for length, depth, trial in grid:
            draw = int(jsontext.digest([length, depth, trial]), 16)
            place, code = _PLACES[draw % len(_PLACES)], str(100_000 + draw // 8 % 900_000)
            text = list(islice(cycle(words), length))
            at = length * depth // 100
            # Between two sentences, if one ends near.
            at = next((n for n in range(at, max(0, at - 40), -1) if text[n - 1][-1] in ".?!"), at)
            text.insert(at, f"The code for the {place} door is {code}.")
            yield Sample(
                id=f"{length}/{depth}/{trial + 1}",
                input=[f"What is the code for the {place} door?"],
                output=[],
                references=[code],
                context=[" ".join(text)],
                metadata={"length": length, "depth": depth},
            )

    def complete(self, question: Sample, gold: Any) -> None:
        super().complete(question, gold)
        metadata = question.metadata
        for name, other in _COLUMNS.items():
            if metadata.setdefault(name, metadata.get(other)) in (None, ""):
                raise ValueError(f"no `{name}` column")
        metadata["length_and_depth"] = f"{label(metadata['length'])} at {label(metadata['depth'])}"

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(max_tokens=128)


class Needle(Reference):
    name = "needle"
    prompt_format = Data

    @property
    def measures(self) -> dict[str, Measure]:
        return {"recall": RATE}

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("length", "depth", "length_and_depth")

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        found = [contains(visible(sample.output[-1]), needle) for needle in sample.references]
        return Score({"recall": sum(found) / len(found)})
