"""DeepEval's datasets of goldens and test cases, in JSON or CSV, and its saved test runs."""

import re
from itertools import chain

from judge.inputs.logs.base import LogFormat, Records, has, picked
from judge.inputs.message_forms import decoded
from judge.jsontext import Json

_OWN_COLUMNS = {"tools_called", "expected_tools", "source_file"}
_CASES = ("testCases", "conversationalTestCases")
_KEPT = (
    *("name", "success", "expected_output", "expected_outcome", "context", "retrieval_context"),
    *("turns", "tools_called", "expected_tools", "scenario"),
)


class DeepEval(LogFormat):
    title = "DeepEval"

    @classmethod
    def recognises(cls, first: Json) -> bool:
        # With one kind of context and no tools, its rows are an ordinary table.
        is_own = has(first, "context", "retrieval_context") or bool(first.keys() & _OWN_COLUMNS)
        return (has(first, "input", "actual_output") and is_own) or has(first, "scenario", "turns")

    def row(self, record: Json) -> Json:
        """`context` is what should have been retrieved, so it stands in only for no retrieval."""
        row = dict(record)
        ideal = _passages(row.pop("context", None))
        retrieved = _passages(row.pop("retrieval_context", None))
        for name in row.keys() & {"tools_called", "expected_tools"}:
            row[name] = decoded(row[name])
        if "turns" in row:
            turns = decoded(row.pop("turns")) or []
            retrieved = [p for turn in turns for p in _passages(turn.get("retrieval_context"))]
            row["messages"] = [message for turn in turns for message in _messages(turn)]
            row["reference"] = row.pop("expected_outcome", None)
        if ideal and retrieved:
            row["ideal_context"] = ideal
        return row | {"context": retrieved or ideal}


class DeepEvalRun(DeepEval):
    @classmethod
    def recognises(cls, first: Json) -> bool:
        return has(first.get("testRunData", first), "testCases")

    def records(self) -> Records:
        places = [(*top, name, "*") for top in (["testRunData"], []) for name in _CASES]
        cases = chain.from_iterable(self.log.items(*place) for place in places)
        return ((f"{self.log.name}, case {n}", case) for n, (_, case) in enumerate(cases, 1))

    def row(self, record: Json) -> Json:
        case = _snake_case(record)
        scores = {each["name"]: each.get("score") for each in case.get("metrics_data") or ()}
        if "turns" in case:
            case["turns"] = list(map(_snake_case, case["turns"]))
        texts = {name: case[name] for name in ("input", "actual_output") if name in case}
        return super().row(texts | picked(case, _KEPT)) | {"metadata": scores}


def _snake_case(record: Json) -> Json:
    return {re.sub("(?=[A-Z])", "_", name).lower(): value for name, value in record.items()}


def _passages(cell: object) -> list[object]:
    """Its CSV files join a list with bars."""
    if isinstance(cell, str):
        return [part for part in cell.split("|") if part]
    return cell if isinstance(cell, list) else []


def _messages(turn: Json) -> list[Json]:
    messages: list[Json] = []
    for call in turn.get("tools_called") or ():
        asked = {name: value for name, value in call.items() if name != "output"}
        messages.append({"role": "assistant", "tool_calls": [asked]})
        if call.get("output") is not None:
            messages.append({"role": "tool", "name": call["name"], "content": call["output"]})
    return [*messages, {"role": turn["role"], "content": turn["content"]}]
