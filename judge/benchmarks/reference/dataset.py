"""The base class that reads a reference benchmark's questions and predictions."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from judge.benchmarks.common.prompt_format import PromptFormat
from judge.benchmarks.reference.rows import REFERENCE_ROLES, Line, read_lines, rows_in
from judge.inputs import conversation
from judge.inputs.columns import Columns, Roles
from judge.inputs.message_forms import is_chat
from judge.inputs.message_parts import are_parts
from judge.inputs.reading import current_reading
from judge.inputs.rows import Row, Source
from judge.types import Sample

_ANY_TEST_FILE = ("test.jsonl", "test.json", "test.csv", "test.tsv")


class Dataset(PromptFormat):
    """Reads questions and predictions. By default, each is a table with one row an item."""

    has_gold_answers = True
    roles: ClassVar[Roles] = REFERENCE_ROLES
    files: ClassVar[tuple[str, ...]] = _ANY_TEST_FILE
    """Where the questions are in a folder: patterns, of which the first that fits is taken."""
    repeats_ids: ClassVar[bool] = False
    """A repeated id is a further sample. Otherwise that takes a `sample` column."""
    ignores_unknown: ClassVar[bool] = False
    """A prediction for an id that the data lacks is passed over, and is no error."""
    reworded: ClassVar[bool] = False
    """Upstream has edited questions, and older predictions have nothing but their text."""

    def questions(self) -> Iterator[Sample]:
        columns = self.data_columns()
        return self.questions_of(self.data_rows(self.source(), columns), columns)

    def data_columns(self) -> Columns:
        fields = {role: name for role, name in self.fields.items() if role.lower() != "output"}
        return Columns(fields, self.roles)

    def questions_of(self, rows: Iterable[Row], columns: Columns) -> Iterator[Sample]:
        seen: dict[str, str] = {}
        for position, line in enumerate(read_lines(rows, columns, predictions=False)):
            question = self.question(line, position)
            if question.id in seen:
                raise line.error(f"duplicate id {question.id!r}, first in {seen[question.id]}")
            seen[question.id] = question.origin
            yield question

    def question(self, line: Line, position: int) -> Sample:
        question = line.question
        question.id = question.id or str(position + 1)
        try:
            self.complete(question, line.gold)
        except ValueError as error:
            raise line.error(str(error)) from None
        return question

    def complete(self, question: Sample, gold: Any) -> None:
        """Give the question its references, and check it. Raises ValueError with the cause."""
        question.references = self.golds(question, gold)

    def golds(self, question: Sample, gold: Any) -> list[str]:
        if isinstance(gold, dict) and isinstance(gold.get("text"), list):
            gold = gold["text"]
        if texts := conversation.texts_of(gold):
            return texts
        others = f" (other columns: {', '.join(question.metadata)})" if question.metadata else ""
        raise ValueError(
            f"no reference{others}. Name its column with --field reference=COLUMN"
            + (", or give the questions with --data PATH" if self.data is None else "")
        )

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        return rows_in(source, columns, *self.files)

    def prediction_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        return rows_in(source, columns, "*.jsonl", "*.json")

    def outputs(self, value: Any) -> list[str]:
        """The samples in one cell. Raises ValueError with the cause."""
        if isinstance(value, dict) and "solution" in value:
            value = value["solution"]
        if isinstance(value, str):
            return [value]
        if not isinstance(value, list) or not value or is_chat(value) or are_parts(value):
            return list(map(conversation.reply_text, conversation.replies_of(value)[-1:])) or [""]
        return [conversation.text_of(sample) for sample in value]

    def outputs_of(self, prediction: Line) -> list[str]:
        return self.outputs(prediction.output)

    def without_thinking(self, output: str) -> tuple[str, str]:
        """The answer, and the thinking that was taken out of it."""
        return current_reading().split(output)[:2]

    def cluster(self, question: Sample) -> str | None:
        """What the question shares with its variants, which are not independent of it."""
        return None

    def expect(self, predictions: Source) -> None:
        """Learn which predictions are to be scored, before the data is read."""

    def notice(self, prediction: Line) -> None:
        """Learn from a prediction how the model was asked."""

    def vote(self, sample: Sample) -> str | None:
        """The sample's answer in a form by which equal answers can be counted."""
        return None

    def unanswered(self, left: list[Sample], answered: list[Sample]) -> list[Sample]:
        """Which of the questions without a prediction count as wrong. The others are left out."""
        return []
