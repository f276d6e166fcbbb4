"""`math`: MATH and MATH-500. The last boxed answer is compared with the reference."""

import asyncio
from dataclasses import replace
from typing import Any

from judge.benchmarks.base import Setup
from judge.benchmarks.common.prompt_format import Sampling
from judge.benchmarks.reference import gsm8k
from judge.benchmarks.reference.base import Graded, graded
from judge.benchmarks.reference.dataset import Dataset
from judge.benchmarks.reference.loader import Loaded
from judge.calls.caller import Caller
from judge.scorers.equivalence import canonical_answer, equivalent, grader
from judge.scorers.extraction import last_boxed, visible
from judge.scorers.statements import final_box
from judge.types import Sample, Score

_GROUPS = ("subject", "level")


def _answer(sample: Sample) -> str | None:
    box = final_box(visible(sample.output[-1]))
    return box and box.text


class Data(Dataset):
    download = "math"
    Options = gsm8k.Options
    files = ("test.jsonl", "math_splits/test.jsonl", "test/*/*.json")
    stratify_by = "subject"
    groups: frozenset[str] = frozenset(_GROUPS)
    """The columns that every question has."""

    def complete(self, question: Sample, gold: Any) -> None:
        metadata = question.metadata
        if gold is None:
            gold = last_boxed(str(metadata.get("solution", "")))
        question.references = [last_boxed(text) or text for text in self.golds(question, gold)]
        if "type" in metadata:
            metadata.setdefault("subject", metadata["type"])
        if "level" in metadata:
            metadata["level"] = str(metadata["level"]).removeprefix("Level ")
        self.groups = self.groups.intersection(metadata)

    def vote(self, sample: Sample) -> str | None:
        return canonical_answer(_answer(sample) or "")

    def prompt(self, question: Sample) -> str:
        lead = (
            "Work through it step by step, and give" if self.options.mode == "cot" else "Give only"
        )
        return f"{question.input[0]}\n\n{lead} the final answer, inside \\boxed{{}}."

    def solution(self, example: Sample, *, chat: bool) -> str:
        worked = self.options.mode == "cot" and example.metadata.get("solution")
        return str(worked or f"\\boxed{{{example.references[0]}}}")

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(max_tokens=2048 if self.options.mode == "cot" else 64)


class Math(Graded):
    name = "math"
    prompt_format = Data

    @classmethod
    def adjust(cls, setup: Setup, dataset: Any, loaded: Loaded) -> Setup:
        groups = [name for name in _GROUPS if name in dataset.groups]
        return replace(
            setup,
            constants=setup.constants | {"grader": grader(), "groups": groups},
            notes=[*setup.notes, f"answers were compared as text, then by {grader()}"],
        )

    @property
    def group_by(self) -> tuple[str, ...]:
        return tuple(self.setup.constants["groups"])

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        answer = _answer(sample)
        for reference in sample.references if answer else ():
            if answer == reference or await asyncio.to_thread(equivalent, answer or "", reference):
                return graded(answer, True)
        return graded(answer, False)
