"""How a benchmark's questions are formatted as prompts for the evaluated model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from judge.benchmarks.datasets import downloaded
from judge.errors import UsageError
from judge.inputs.columns import ROLES, Columns
from judge.inputs.records import Record, read_records
from judge.inputs.rows import Source
from judge.jsontext import Json
from judge.settings import Strict
from judge.types import Message, Sample

# In a file of questions, `answer` is the right answer.
_QUESTION_ROLES = {
    **ROLES,
    "input": (*ROLES["input"], "problem"),
    "output": (ROLES["output"][0].removesuffix(" choices"),),
    "reference": (*ROLES["reference"], "answer", "canonical_solution"),
}


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """What the benchmark asks for. The user's settings come first."""

    max_tokens: int = 1024
    temperature: float = 0.0
    stop: tuple[str, ...] = ("\n\nQuestion:", "\nQuestion:")
    """Where a model without a chat template has finished its answer."""


class PromptFormat:
    """Questions are Samples without an output. By default they are asked as they stand."""

    Options: ClassVar[type[Strict]] = Strict
    download: ClassVar[str | None] = None
    """The data set of `judge data get` that is read without `--data`."""
    private: ClassVar[frozenset[str]] = frozenset()
    """Metadata that is too large to copy into predictions, such as a problem's tests."""
    stratify_by: ClassVar[str | None] = None
    """The metadata column over whose values a limit is spread evenly."""
    has_gold_answers: ClassVar[bool] = False
    """It is a reference benchmark, whose reader takes a repeated id for a further sample."""
    keeps_logprobs: ClassVar[bool] = False
    """Its scorer reads each candidate's log-probability, and no output."""
    measures_text: ClassVar[bool] = False
    """The model writes nothing: it is asked for the likelihood of each input."""

    def __init__(self, options: Any, data: Source | None, fields: Mapping[str, str]) -> None:
        self.options = options
        self.data = data
        self.fields = fields

    @classmethod
    def for_likelihood(cls) -> type["PromptFormat"]:
        """The format to use when the model chooses among options by their likelihood."""
        return cls

    def source(self) -> Source:
        """The user's `--data`, or else the downloaded copy, which then takes its place."""
        if self.data is None:
            if self.download is None:
                raise UsageError("name the questions with --data PATH")
            self.data = downloaded(self.download)
        return self.data

    def questions(self) -> Iterator[Sample]:
        for record in read_records(self.source(), Columns(self.fields, _QUESTION_ROLES)):
            yield question_of(record)

    def asks(self, question: Sample) -> bool:
        """False for a question that is in the data, but not in the split to be answered."""
        return True

    def examples(self, question: Sample) -> Sequence[Sample]:
        """Solved questions that come with the data, for few-shot prompts."""
        return ()

    def default_shots(self, question: Sample) -> int:
        return 0

    def history(self, question: Sample) -> Sequence[Message]:
        """The given turns of a conversation, of which the question is the last."""
        return ()

    def preamble(self, question: Sample) -> str:
        """What stands before the examples."""
        return ""

    def prompt(self, question: Sample) -> str:
        """The first turn, for a chat model."""
        return "\n\n".join([*question.context, question.input[0]])

    def plain_prompt(self, question: Sample) -> str:
        """Text for a base model to continue."""
        return f"Question: {self.prompt(question)}\nAnswer:"

    def solution(self, example: Sample, *, chat: bool) -> str:
        """The reply that a few-shot example shows."""
        return example.references[0]

    def sampling(self, question: Sample) -> Sampling:
        return Sampling()

    def candidates(self, question: Sample) -> dict[str, str]:
        """To choose by likelihood: for each possible output, the text whose likelihood counts."""
        return {}

    def weigh(self, candidate: str, logprob: float) -> float:
        """The number by which candidates are compared."""
        return logprob

    def variables(self, question: Sample) -> Json:
        """What a user's template may use beside the question's own columns."""
        return {}

    def recorded(self) -> Json:
        """Columns for every prediction, from which scoring learns how they were asked for."""
        return {}


def question_of(record: Record) -> Sample:
    if not record.input:
        others = ", ".join(record.metadata) or "none"
        raise record.error(
            f"no input column (others: {others}). Name one with --field input=COLUMN"
        )
    return Sample(
        id=record.id or str(record.position + 1),
        input=record.input,
        output=[],
        baseline=record.baseline or None,
        references=record.references,
        context=record.context,
        system=record.system,
        metadata=record.metadata,
        origin=record.origin,
    )
