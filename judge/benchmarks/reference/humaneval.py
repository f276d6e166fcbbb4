"""`humaneval`, and any file of problems in its form."""

import json
import os
from collections.abc import Iterator
from typing import Any

from judge.benchmarks.base import Setup
from judge.benchmarks.common.prompt_format import Sampling
from judge.benchmarks.reference.loader import Loaded
from judge.benchmarks.reference.programs import Executed, Problems
from judge.benchmarks.reference.rows import files_in
from judge.errors import InputError, some
from judge.inputs.columns import Columns
from judge.inputs.rows import Row, Source, read_rows
from judge.scorers.code_execution import after_head
from judge.types import Sample

_SECONDS_WITH_INPUTS = 60
"""For up to a thousand inputs, on which the reference solution runs too."""

# EvalPlus's rule. Any root of `find_zero`'s polynomial will do, and floats need only be close.
_CHECK_INPUTS = """
def _check_inputs(candidate, name, reference, inputs, atol):
    import builtins, json
    scope = {}
    builtins.exec(reference, scope)
    for ours, theirs in builtins.zip(json.loads(inputs), json.loads(inputs)):
        got = candidate(*ours)
        if name == "find_zero":
            assert abs(scope["poly"](*theirs, got)) <= atol, "not a root"
        elif got != (wanted := scope[name](*theirs)):
            items = wanted if isinstance(wanted, (list, tuple)) else [wanted]
            floats = len(items) > 0 and all(isinstance(item, float) for item in items)
            assert atol or floats, "another result for " + repr(theirs)[:200]
            import numpy
            assert numpy.shape(got) == numpy.shape(wanted), "another shape"
            numpy.testing.assert_allclose(got, wanted, atol=atol or 1e-6)
"""


class HumanEvalProblems(Problems):
    download = "humaneval"
    files = ("HumanEval.jsonl", "data/HumanEval.jsonl", "HumanEval*.jsonl", "test.jsonl")
    private = Problems.private | {"base_input", "plus_input", "contract"}
    runs_inputs = True
    has_inputs = False
    _example = False

    def expect(self, predictions: Source) -> None:
        # Upstream's folder also holds a one-problem example, with samples of its own.
        self._example = isinstance(predictions, str | os.PathLike) and "example_samples" in str(
            predictions
        )

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        example = ["example_problem.jsonl", "data/example_problem.jsonl"] * self._example
        for file in files_in(source, *example, *self.files):
            yield from read_rows(file, columns.expected)

    def complete(self, question: Sample, gold: Any) -> None:
        self.check(question, gold, "test", "entry_point")
        if "plus_input" in question.metadata:
            inputs = (question.metadata.get(name, []) for name in ("base_input", "plus_input"))
            if not (question.references and all(isinstance(each, list) for each in inputs)):
                raise ValueError("`plus_input` must be a list, beside a `canonical_solution`")
            self.has_inputs = True

    def prompt(self, question: Sample) -> str:
        return (
            "Write this Python function in full, in one fenced code block.\n\n"
            f"```python\n{question.input[0].strip()}\n```"
        )

    def plain_prompt(self, question: Sample) -> str:
        return question.input[0]

    def solution(self, example: Sample, *, chat: bool) -> str:
        body = example.references[0]
        return f"```python\n{(example.input[0] + body).strip()}\n```" if chat else body

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(stop=("\ndef ", "\nclass ", "\nif ", "\nprint", "\n#", "\nassert"))


class HumanEval(Executed):
    name = "humaneval"
    prompt_format = HumanEvalProblems

    @classmethod
    def adjust(cls, setup: Setup, dataset: Any, loaded: Loaded) -> Setup:
        if dataset.options.official and (left := [problem.id for problem in loaded.left_out]):
            raise InputError(f"the official rule needs a sample for every problem: {some(left)}")
        if dataset.has_inputs:
            setup.notes.append("HumanEval+: a completion must pass the further inputs too")
            if "timeout" not in dataset.options.model_fields_set:
                setup.options["timeout"] = _SECONDS_WITH_INPUTS
        return super().adjust(setup, dataset, loaded)

    def program(self, problem: Sample, completion: str, code: str | None) -> str:
        head, name = problem.input[0], problem.metadata["entry_point"]
        solution = head + completion if code is None else after_head(head, code, name)
        if "plus_input" in problem.metadata:
            return f"{solution}\n{_against_reference(problem)}"
        return f"{solution}\n{problem.metadata['test']}\ncheck({name})"


def _against_reference(problem: Sample) -> str:
    columns, name = problem.metadata, problem.metadata["entry_point"]
    inputs = json.dumps([*columns.get("base_input", ()), *columns["plus_input"]])
    reference = problem.input[0] + problem.references[0]
    arguments = f"{name}, {name!r}, {reference!r}, {inputs!r}, {columns.get('atol') or 0!r}"
    return f"{_CHECK_INPUTS}\n_check_inputs({arguments})"
