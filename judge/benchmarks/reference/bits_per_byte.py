"""`bits-per-byte`: how well a model predicts texts, in a unit that no tokenizer changes."""

import math
from typing import Any

from judge.benchmarks.reference.base import Reference
from judge.benchmarks.reference.dataset import Dataset
from judge.benchmarks.reference.rows import REFERENCE_ROLES
from judge.calls.caller import Caller
from judge.stats.sampling import ratio_of_sums
from judge.stats.table import ScoreTable
from judge.types import Measure, Metric, Sample, Score

_BITS = Measure(0, None, lower_is_better=True)


class Data(Dataset):
    measures_text = True
    roles = {
        **REFERENCE_ROLES,
        "input": ("input text",),
        "output": ("logprob loglikelihood", "token_logprobs", "output"),
    }

    def complete(self, question: Sample, gold: Any) -> None:
        if len(question.input) != 1 or not question.input[0]:
            raise ValueError("no text. Name its column with --field input=COLUMN")

    def outputs(self, value: Any) -> list[str]:
        """A server gives the first token no log-probability, and then its bytes would be free."""
        try:
            parts = [float(part) for part in (value if isinstance(value, list) else [value])]
        except (TypeError, ValueError, OverflowError):
            parts = []
        if not parts or not all(-math.inf < part <= 0 for part in parts):
            raise ValueError(
                "must hold the text's natural log-probability (0 or less), or each token's"
            )
        return [repr(math.fsum(parts))]


class BitsPerByte(Reference):
    name = "bits-per-byte"
    prompt_format = Data
    counts = {"bytes": "bytes"}

    @property
    def measures(self) -> dict[str, Measure]:
        return {"bits_per_byte": _BITS}

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        size = len(sample.input[0].encode())
        return Score(
            {"bits_per_byte": -float(sample.output[-1]) / math.log(2) / size, "bytes": size}
        )

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        return {"bits_per_byte": ratio_of_sums(table, "bits_per_byte", "bytes", _BITS)}
