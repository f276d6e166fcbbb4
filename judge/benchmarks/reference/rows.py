"""Reads rows of data and of predictions. A prediction may carry its own question."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from judge.errors import InputError
from judge.inputs import conversation
from judge.inputs.columns import ROLES, Columns, Roles, label
from judge.inputs.rows import Row, Source, read_rows
from judge.messages import ToolCall
from judge.types import Sample

REFERENCE_ROLES: Roles = {
    **ROLES,
    "id": ("id", "unique_id task_id question_id uid sample_id example_id row_id item_id"),
    "input": ("input question problem instruction turns", "prompt query", "user_input text"),
    "output": (
        "output response completion prediction model_output model_response model_answer "
        "generation generated_text actual_output",
        "responses outputs completions",
    ),
    # The right answer, unless nothing else in a prediction is the model's.
    "answer": ("answer answers", "answer_key correct_answer label"),
}


@dataclass(slots=True, kw_only=True)
class Line:
    """A row with its roles worked out. `question.id` is empty if the row has none."""

    question: Sample
    gold: Any
    """The right answer as the file has it."""
    output: Any
    has_output: bool
    has_output_column: bool = True
    calls: list[ToolCall] = field(default_factory=list)
    """Those that its messages hold, from every turn."""
    thinking: str = ""

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.question.origin}: {cause}")


def read_lines(rows: Iterable[Row], columns: Columns, *, predictions: bool) -> Iterator[Line]:
    for row in rows:
        values, others = columns.split(row, need_fields=predictions)
        if isinstance(nested := others.get("metadata"), dict):
            others = nested | {name: v for name, v in others.items() if name != "metadata"}
        try:
            if values.get("messages"):
                chat = conversation.chat_of(values["messages"], row.folder)
            elif values.get("input") is not None:
                chat = conversation.questions_of(values["input"], row.folder)
            else:
                chat = conversation.Conversation()
            question = Sample(
                id=label(values.get("id")),
                input=chat.inputs,
                output=[],
                context=conversation.texts_of(values.get("context")),
                system=(values.get("system") and conversation.text_of(values["system"]))
                or chat.system,
                metadata=others,
                origin=row.origin,
            )
        except ValueError as error:
            raise row.error(f"the question {error}") from None
        replies, has_output_column = chat.replies, "output" in values
        if predictions and "output" not in values:
            if replies and (values.get("messages") or len(replies) == len(chat.turns)):
                question.input = question.input[: len(replies)]  # the user may have spoken last
                values["output"] = _last_said(replies[-1])
            elif "answer" in values:
                values["output"] = values.pop("answer")
        yield Line(
            question=question,
            gold=values.get("reference", values.get("answer")),
            output=values.get("output"),
            has_output="output" in values,
            has_output_column=has_output_column,
            calls=[call for reply in replies for step in reply for call in step.message.tool_calls],
            thinking=conversation.thinking_in(replies[-1]) if replies else "",
        )


def _last_said(reply: list[conversation.Step]) -> str:
    """A turn's answer, without the tool traffic that led to it."""
    said = [step for step in reply if step.message.role == "assistant"]
    if any(step.calls for step in said):
        return said[-1].message.content
    return conversation.reply_text(said)


def folder_of(source: Source) -> Path | None:
    if isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir():
        return Path(source).expanduser()
    return None


def files_in(source: Source, *patterns: str, needed: bool = True) -> list[Source]:
    """A file as it is. Of a folder, what the first fitting pattern finds, zipped or not."""
    if (folder := folder_of(source)) is None:
        return [source]
    for pattern in patterns:
        zipped = {path.with_suffix(""): path for path in folder.glob(f"{pattern}.gz")}
        found = zipped | {path: path for path in folder.glob(pattern)}
        if paths := [found[name] for name in sorted(found) if not name.name.startswith(".")]:
            return list(paths)
    if not needed:
        return []
    raise InputError(f"{folder}: the folder holds no {' or '.join(patterns)}. Name the file itself")


def rows_in(source: Source, columns: Columns, *patterns: str) -> Iterator[Row]:
    for file in files_in(source, *patterns):
        yield from read_rows(file, columns.expected, as_log=columns.leave_to_reader)
