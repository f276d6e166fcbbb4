"""Parses an amount on a metric's scale, such as `0.5` or `5%`."""

import re
from dataclasses import dataclass
from typing import Self

from judge.errors import UsageError
from judge.types import Measure


@dataclass(frozen=True)
class Amount:
    value: float
    percent: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (parts := re.fullmatch(r"\s*(\d{1,15}\.?\d*|\.\d+)\s*(%?)\s*", text)):
            raise ValueError(f"expected a number from 0 up, such as 0.2 or 2%, not {text!r}")
        return cls(float(parts[1] + ("e-2" if parts[2] else "")), bool(parts[2]))

    def on(self, metric: str, measure: Measure, flag: str) -> float:
        """The value, once it is clear that it is in the metric's unit."""
        if self.percent and not measure.rate:
            raise UsageError(f"{flag}: {metric} is not a rate, so give a plain number")
        if measure.rate and self.value >= 1:
            raise UsageError(f"{flag}: {metric} is a rate, so give a fraction, such as 0.02 or 2%")
        return self.value
