"""What the code benchmarks share: a completion passes if its tests run to their end."""

import re
import sys
from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from judge.backends.sandbox.backend import spec_of
from judge.backends.sandbox.isolation import PACKAGES, SANDBOX
from judge.benchmarks.base import Setup
from judge.benchmarks.common.official import OfficialOption
from judge.benchmarks.reference.base import NO_ANSWER, USUAL_K, Reference, listed
from judge.benchmarks.reference.dataset import Dataset
from judge.benchmarks.reference.loader import Loaded
from judge.benchmarks.reference.rows import REFERENCE_ROLES
from judge.calls.caller import Caller
from judge.errors import UsageError, counted
from judge.metrics.base import Aggregator
from judge.metrics.pass_at_k import PassAtK
from judge.scorers.code_blocks import fenced_code
from judge.scorers.code_execution import execute
from judge.scorers.extraction import visible
from judge.types import RATE, Measure, Sample, Score

_IMPORT = re.compile(r"^(?:import (\w+)[\w., ]*$|from (\w+)[\w.]* import )", re.MULTILINE)


class Options(OfficialOption):
    timeout: Annotated[float, Field(gt=0, le=3600)] = 3
    memory: Annotated[int, Field(ge=128, le=1 << 20)] = 1024
    """In MB."""
    k: Annotated[tuple[Annotated[int, Field(ge=1)], ...], BeforeValidator(listed)] = ()
    sandbox: Literal["on", "off"] = "on"


class Problems(Dataset):
    Options = Options
    repeats_ids = True
    runs_inputs: ClassVar[bool] = False
    """It can test a completion on EvalPlus's `plus_input`."""
    private = frozenset(
        {"test", "test_list", "challenge_test_list", "test_imports", "test_setup_code"}
    )
    roles = {
        **REFERENCE_ROLES,
        "input": ("input prompt text",),
        "output": (*REFERENCE_ROLES["output"], "solution"),
        "reference": ("reference canonical_solution", "code"),
    }

    def without_thinking(self, output: str) -> tuple[str, str]:
        """The official harness runs a completion as it is."""
        return (output, "") if self.options.official else super().without_thinking(output)

    def check(self, question: Sample, gold: Any, *needed: str) -> None:
        metadata = question.metadata
        if "plus_input" in metadata and not self.runs_inputs:
            raise ValueError(
                "this file keeps its extra tests as inputs (`plus_input`), which would be left "
                "out. Use the edition whose `test` column holds them all"
            )
        for name in needed:
            if not isinstance(metadata.get(name), str) or not metadata[name].strip():
                hint = ". Give the problems with --data PATH" if self.data is None else ""
                raise ValueError(f"the problem has no `{name}`{hint}")
        if not question.input:
            raise ValueError("the problem has no `prompt`")
        imported = {a or b for a, b in _IMPORT.findall(metadata["test"])}
        if lacking := sorted(imported - sys.stdlib_module_names - set(PACKAGES)):
            raise ValueError(f"the tests import {lacking[0]}, which the sandbox does not have")
        question.references = [gold] if isinstance(gold, str) else []


class Executed(Reference):
    runs_code = True
    counts = {
        "pass@1": "passed",
        "timed_out": "timed_out",
        "lacks_module": "lacked_a_module",
        NO_ANSWER: "no_answer_found",
    }

    @classmethod
    def adjust(cls, setup: Setup, dataset: Problems, loaded: Loaded) -> Setup:
        options = dataset.options
        if max(options.k, default=1) > loaded.samples:
            fewest = counted(loaded.samples, "sample")
            raise UsageError(f"pass@{max(options.k)} cannot be estimated: a problem has {fewest}")
        off = options.sandbox == "off"
        notes = [*setup.notes, "generated code was run without a sandbox"] if off else setup.notes
        return replace(setup, models={SANDBOX: spec_of("python", confined=not off)}, notes=notes)

    @property
    def _ks(self) -> list[int]:
        usual = (k for k in (*USUAL_K, self.samples) if k <= self.samples)
        return sorted({1, *(self.options.k or usual)})

    @property
    def measures(self) -> dict[str, Measure]:
        return {f"pass@{k}": RATE for k in self._ks}

    @property
    def aggregators(self) -> list[Aggregator]:
        return [PassAtK("pass@1", self._ks)]

    @abstractmethod
    def program(self, problem: Sample, completion: str, code: str | None) -> str:
        """`code` is what the completion's fences hold, if it has any."""

    def code_in(self, reply: str, problem: Sample) -> str | None:
        return fenced_code(reply, problem.metadata["entry_point"])

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        options, completion, code = self.options, sample.output[-1], None
        if not options.official:
            completion = visible(completion)
            code = self.code_in(completion, sample)
        program, pin = self.program(sample, completion, code), self.method.pins[SANDBOX]
        result = await execute(program, pin, caller, timeout=options.timeout, memory=options.memory)
        values = {
            "pass@1": result == "passed",
            "timed_out": result == "timed out",
            "lacks_module": result.startswith("failed: ModuleNotFoundError"),
        }
        if self.setup.parser > 1 and not (completion if code is None else code).strip():
            values[NO_ANSWER] = True
        return Score(
            {name: float(value) for name, value in values.items()}, detail={"result": result}
        )
