"""`ifeval`: instructions whose following a program can check, strictly and loosely."""

from typing import Any

from judge.benchmarks.common.prompt_format import Sampling
from judge.benchmarks.reference.base import Reference
from judge.benchmarks.reference.dataset import Dataset
from judge.benchmarks.reference.rows import REFERENCE_ROLES
from judge.calls.caller import Caller
from judge.scorers.extraction import visible
from judge.scorers.ifeval_instructions import check_instruction, follows, follows_loosely
from judge.stats.sampling import ratio_of_sums
from judge.stats.table import ScoreTable
from judge.types import RATE, Measure, Metric, Sample, Score


class Data(Dataset):
    download = "ifeval"
    files = ("input_data.jsonl", "data/input_data.jsonl", "ifeval_input_data.jsonl")
    roles = {**REFERENCE_ROLES, "id": ("id key",)}
    reworded = True

    def complete(self, question: Sample, gold: Any) -> None:
        names, settings = (question.metadata.get(c) for c in ("instruction_id_list", "kwargs"))
        if not (names and isinstance(names, list) and isinstance(settings, list)) or len(
            names
        ) != len(settings):
            raise ValueError(
                "expected `instruction_id_list` and as many `kwargs`"
                + (
                    ". Give upstream's input_data.jsonl with --data PATH"
                    if self.data is None
                    else ""
                )
            )
        question.metadata["kwargs"] = list(map(check_instruction, names, settings))

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(max_tokens=2048)


class IFEval(Reference):
    name = "ifeval"
    prompt_format = Data
    counts = {
        "accuracy": "prompts_strict",
        "accuracy_loose": "prompts_loose",
        "instructions": "instructions",
        "followed": "instructions_strict",
        "followed_loose": "instructions_loose",
    }

    @property
    def measures(self) -> dict[str, Measure]:
        return {
            f"{level}accuracy{kind}": RATE
            for kind in ("", "_loose")
            for level in ("", "instruction_")
        }

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        text = visible(sample.output[-1])
        asked = list(
            zip(sample.metadata["instruction_id_list"], sample.metadata["kwargs"], strict=True)
        )
        strict = [follows(text, *instruction) for instruction in asked]
        loose = [ok or follows_loosely(text, *one) for ok, one in zip(strict, asked, strict=True)]
        values = {}
        for kind, verdicts in (("", strict), ("_loose", loose)):
            values[f"accuracy{kind}"] = float(all(verdicts))
            values[f"instruction_accuracy{kind}"] = sum(verdicts) / len(verdicts)
            values[f"followed{kind}"] = sum(verdicts)
        return Score(
            values | {"instructions": len(asked)}, detail={"strict": strict, "loose": loose}
        )

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        pooled = (name for name in self.measures if name.startswith("instruction"))
        return super().metrics(table) | {
            n: ratio_of_sums(table, n, "instructions", RATE) for n in pooled
        }
