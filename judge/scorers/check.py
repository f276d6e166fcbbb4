"""What makes a scorer a check: a pass mark, a weight, and the rows to which it applies."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple

from judge.inputs.columns import folded, labels_of, look_up
from judge.jsontext import Json
from judge.types import Sample

PASSED = "passed"
"""The metric for the share of rows that pass every check."""
WEIGHTED_SCORE = "weighted_score"
"""The metric for the share of its checks that a row passes, by their weights."""


class PassMark(NamedTuple):
    above: float | None = None
    at_least: float | None = None
    at_most: float | None = None


YES = PassMark(above=0.5)
"""For a verdict of yes or no. A split vote is not a pass."""


@dataclass(frozen=True, kw_only=True)
class Check:
    """Without a pass mark, a check is measured and has no part in `passed`."""

    above: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    weight: float = 1.0
    when: dict[str, list[str]] = field(default_factory=dict)
    """It applies to the rows that hold, in each of these columns, one of the listed values."""

    @property
    def has_pass_mark(self) -> bool:
        return self.above is not None or self.has_threshold

    @property
    def has_threshold(self) -> bool:
        """Its value is an amount and not a yes or no, so its pass rate is a metric of its own."""
        return self.at_least is not None or self.at_most is not None

    def passes(self, value: float) -> bool:
        return (
            (self.above is None or value > self.above)
            and (self.at_least is None or value >= self.at_least)
            and (self.at_most is None or value <= self.at_most)
        )

    def applies_to(self, sample: Sample) -> bool:
        """A row typed as `Refund.` does not slip past the check for `refund`."""
        return all(
            {*map(folded, wanted)} & {*map(folded, labels_of(look_up(sample.metadata, column)))}
            for column, wanted in self.when.items()
        )

    def to_json(self) -> Json:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if value not in (None, {})}
