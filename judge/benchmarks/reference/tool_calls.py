"""`tool-calls`: the calls that a model made, against the accepted ones."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from judge.benchmarks.reference.base import Graded, graded
from judge.benchmarks.reference.dataset import Dataset
from judge.benchmarks.reference.rows import REFERENCE_ROLES, Line, files_in
from judge.calls.caller import Caller
from judge.inputs.columns import Columns
from judge.inputs.rows import Row, Source, read_rows, source_name
from judge.messages import TYPED_NOTE
from judge.scorers.extraction import visible
from judge.scorers.tool_use import Call, accepted_sets, calls_in, compare_calls
from judge.types import Sample, Score


class Data(Dataset):
    roles = {**REFERENCE_ROLES, "output": (*REFERENCE_ROLES["output"], "tool_calls result")}

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        """The Berkeley leaderboard keeps a file's answers in possible_answer/, beside it."""
        for file in files_in(source, *self.files):
            path = Path(source_name(file)).expanduser()
            beside = path.parent / "possible_answer" / path.name
            answers = (
                {str(r.cells.get("id")): r.cells for r in read_rows(beside)}
                if beside.is_file()
                else {}
            )
            for row in read_rows(file, columns.expected):
                cells = row.cells | answers.get(str(row.cells.get("id")), {})
                turns = cells.get("question")
                if isinstance(turns, list) and turns and isinstance(turns[0], list):
                    if len(turns) > 1:
                        raise row.error("a task of several turns, which needs the tools to be run")
                    cells["question"] = turns[0]
                yield Row(row.origin, cells)

    def complete(self, question: Sample, gold: Any) -> None:
        if gold in (None, ""):
            raise ValueError(
                "no reference. Give the accepted calls, or [] where none should be made"
            )
        try:
            gold = json.loads(gold) if isinstance(gold, str) else gold
        except (ValueError, RecursionError):
            raise ValueError("the reference is not JSON") from None
        accepted_sets(gold)
        question.references = [json.dumps(gold, ensure_ascii=False)]

    def outputs_of(self, prediction: Line) -> list[str]:
        """In a conversation, every call that was really made counts, whatever its turn."""
        if not prediction.calls:
            # A model may be asked to write its calls as text, but not to imitate a transcript.
            imitates = not prediction.has_output_column and TYPED_NOTE in str(prediction.output)
            return self.outputs([] if imitates else prediction.output)
        made = [Call(call.name, call.arguments) for call in prediction.calls]
        if prediction.has_output_column:
            made += calls_in(visible(self.outputs(prediction.output)[0]))
        return self.outputs([{"name": call.name, "arguments": call.arguments} for call in made])

    def outputs(self, value: Any) -> list[str]:
        if value is None:
            raise ValueError("is null. Write [] where the model made no call")
        return [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]

    def prompt(self, question: Sample) -> str:
        tools = question.metadata.get("tools", question.metadata.get("function", []))
        return (
            f"You can call these tools:\n{json.dumps(tools, ensure_ascii=False)}\n\n"
            f"Request: {question.input[0]}\n\nReply with only a JSON list of the calls to make, "
            'each as {"name": ..., "arguments": {...}}. If no tool fits, reply with [].'
        )


class ToolCalls(Graded):
    name = "tool-calls"
    prompt_format = Data
    other_measures = ("name_accuracy",)
    counts = {"accuracy": "correct", "no_answer": "made_no_call"}

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        calls = calls_in(visible(sample.output[-1]))
        verdicts = [
            compare_calls(calls, one) for one in accepted_sets(json.loads(sample.references[0]))
        ]
        names, whole = (any(column) for column in zip(*verdicts, strict=True))
        return graded(", ".join(call.name for call in calls) or None, whole, name_accuracy=names)
