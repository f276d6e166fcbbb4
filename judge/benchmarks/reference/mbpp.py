"""`mbpp`: short tasks in words, each with a few asserts."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from judge.benchmarks.common.prompt_format import Sampling
from judge.benchmarks.reference.programs import Executed, Options, Problems
from judge.inputs.columns import Columns, label
from judge.inputs.rows import Row, Source
from judge.types import Sample

_SPLITS = ((10, "prompt"), (510, "test"), (600, "validation"), (974, "train"))


class MBPPOptions(Options):
    timeout: Annotated[float, Field(gt=0, le=3600)] = 20
    split: Literal["test", "all"] = "test"
    """Which problems `generate` asks."""


class MBPPProblems(Problems):
    download = "mbpp"
    Options = MBPPOptions
    files = ("sanitized-mbpp.json", "mbpp.jsonl", "test.jsonl")

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        return map(_bare_id, super().data_rows(source, columns))

    def prediction_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        return map(_bare_id, super().prediction_rows(source, columns))

    def complete(self, question: Sample, gold: Any) -> None:
        metadata = question.metadata
        for name in ("test_list", "test_imports"):
            lines = metadata.get(name) or []
            if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
                raise ValueError(f"`{name}` must be a list of lines of Python")
            metadata[name] = lines
        lines = [str(metadata.get("test_setup_code") or ""), *metadata["test_list"]]
        metadata["test"] = metadata.get("test") or "\n".join(lines).strip() * bool(lines[1:])
        self.check(question, gold, "test")
        # The function under test is the one that the asserts call and the solution defines.
        called = re.findall(r"(\w+)\s*\(", (metadata["test_list"] or [metadata["test"]])[0])
        own = [name for name in called if f"def {name}" in str(gold)]
        metadata.setdefault("entry_point", next(iter(own or called), ""))
        number = int(question.id) if re.fullmatch(r"[0-9]{1,4}", question.id) else 0
        metadata.setdefault("split", next((s for last, s in _SPLITS if 0 < number <= last), "test"))

    def asks(self, question: Sample) -> bool:
        return self.options.split in ("all", question.metadata["split"])

    def examples(self, question: Sample) -> Sequence[Sample]:
        return self._prompt_split

    @cached_property
    def _prompt_split(self) -> list[Sample]:
        again = isinstance(self.data, str | os.PathLike | list)
        return [q for q in self.questions() if q.metadata["split"] == "prompt"] if again else []

    def prompt(self, question: Sample) -> str:
        return f"{_task(question)}\n\nGive the Python code in one fenced code block."

    def plain_prompt(self, question: Sample) -> str:
        return f"Task: {_task(question)}\n```python\n"

    def solution(self, example: Sample, *, chat: bool) -> str:
        code = example.references[0].replace("\r\n", "\n").strip()
        return f"```python\n{code}\n```" if chat else f"\n{code}\n```"

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(stop=("```",))


def _task(problem: Sample) -> str:
    return "\n".join(
        [problem.input[0], "It must pass these tests:", *problem.metadata["test_list"]]
    )


def _bare_id(row: Row) -> Row:
    """EvalPlus writes problem 2 as `Mbpp/2`."""
    if "task_id" in row.cells:
        row.cells["task_id"] = label(row.cells["task_id"]).removeprefix("Mbpp/")
    return row


class MBPP(Executed):
    name = "mbpp"
    prompt_format = MBPPProblems

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("split",)

    def program(self, problem: Sample, completion: str, code: str | None) -> str:
        imports, tests = problem.metadata["test_imports"], problem.metadata["test"]
        return "\n".join([*imports, completion if code is None else code, tests])
