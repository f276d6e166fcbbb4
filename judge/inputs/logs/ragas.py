"""Ragas's conversations. Its rows of one turn are an ordinary table."""

from judge.inputs.cells import parsed
from judge.inputs.logs.base import LogFormat
from judge.inputs.message_forms import is_chat
from judge.jsontext import Json


class Ragas(LogFormat):
    title = "Ragas"

    @classmethod
    def recognises(cls, first: Json) -> bool:
        return "response" not in first and is_chat(parsed(first.get("user_input")))

    def row(self, record: Json) -> Json:
        row = dict(record)
        row["messages"] = parsed(row.pop("user_input"))
        if "reference_tool_calls" in row:
            row["expected_calls"] = parsed(row.pop("reference_tool_calls"))
        return row
