"""Puts the answers of the app under test into the rows as they are read."""

from collections.abc import Callable
from typing import Any

from judge.inputs.columns import Columns, label
from judge.inputs.message_forms import uniform
from judge.inputs.rows import Row
from judge.jsontext import Json
from judge.types import NOT_GENERATED

FindAnswer = Callable[[str], Json | None]
"""By a row's id: its `output`, `context` and `metadata`, or `None` if it is unasked."""

UNASKED = "(not asked yet)"
"""The output, and the context, of a row while it is checked ahead of the app's answer."""
APP_COLUMNS = ("latency", "cost")


class AnsweredColumns(Columns):
    """Reads one file, in order. An answer that a row already has gives way to the app's."""

    def __init__(self, columns: Columns, find_answer: FindAnswer) -> None:
        vars(self).update(vars(columns))
        self._split = columns.split
        self._find_answer = find_answer
        self._rows = 0

    def split(self, row: Row, *, need_fields: bool = True) -> tuple[Json, Json]:
        values, others = self._split(row, need_fields=need_fields)
        self._rows += 1
        others.pop(NOT_GENERATED, None)
        for role in ("messages", "input"):
            if isinstance(messages := values.get(role), list):
                values[role] = messages[: after_last_question(messages) or len(messages)]
        answer = self._find_answer(label(values.get("id")) or str(self._rows))
        if answer is None:
            context = values.get("context") or UNASKED
            empty = dict.fromkeys(APP_COLUMNS)
            return values | {"output": UNASKED, "context": context}, empty | others
        texts = {role: answer[role] for role in ("output", "context") if role in answer}
        return values | texts, others | answer["metadata"]


def after_last_question(messages: list[Any]) -> int:
    """Where the last reply begins, or 0 if the user never speaks."""
    return max((n for n, message in enumerate(messages, 1) if _is_question(message)), default=0)


def _is_question(message: Any) -> bool:
    """Several providers send a tool's result in the user's name."""
    try:
        return any(each["role"] == "user" for each in uniform([message]))
    except ValueError:  # reading the row will say what is wrong
        return False
