"""The kinds of chart, as data. Places are percentages, so a chart fits any width."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

from judge.types import Measure

_TICKS = 4


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    rate: bool = False

    @classmethod
    def of(cls, measure: Measure, values: Iterable[float]) -> Self:
        """The measure's own range; where it has none, round numbers around the values."""
        known = [*values, *(end for end in (measure.low, measure.high) if end is not None)]
        low, high = min(known, default=0.0), max(known, default=1.0)
        if low == high:
            low, high = (low - 1, high + 1) if measure.low is None else (low, high + 1)
        step = _round_step(high - low)
        return cls(
            low if low == measure.low else math.floor(low / step) * step,
            high if high == measure.high else math.ceil(high / step) * step,
            measure.rate,
        )

    def place(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def label(self, value: float) -> str:
        value = round(value, 9) + 0.0
        return f"{100 * value:.3g}%" if self.rate else f"{value:,.6g}"

    @property
    def ticks(self) -> list[tuple[float, str]]:
        step = _round_step(self.high - self.low)
        inner = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        clear_of_ends = [n * step for n in inner if 15 < self.place(n * step) < 85]
        return [(self.place(v), self.label(v)) for v in (self.low, *clear_of_ends, self.high)]


def _round_step(span: float) -> float:
    power = 10.0 ** math.floor(math.log10(span / _TICKS))
    return next(m * power for m in (1, 2, 2.5, 5, 10) if m * power >= span / _TICKS * 0.999)


@dataclass(frozen=True)
class Line:
    """An estimate with its interval. `cells` are the same in words."""

    label: str
    value: float | None
    ci95: Sequence[float] | None
    cells: Sequence[str]
    series: int = 0


@dataclass(frozen=True)
class Verdict:
    """What a comparison found, in plain words. It goes at the top of the page."""

    tone: Literal["better", "worse", "undecided"]
    words: str
    evidence: str = ""


@dataclass(frozen=True, kw_only=True)
class Intervals:
    """A table with each estimate drawn beside it. Without an axis, a plain table."""

    kind: ClassVar[str] = "intervals"
    title: str
    header: Sequence[str]
    lines: Sequence[Line]
    axis: Axis | None
    mark: float | None = None
    """A value to draw a line at, such as no difference."""
    verdict: Verdict | None = None
    note: str = ""


def extent(lines: Iterable[Line]) -> list[float]:
    return [v for line in lines for v in (line.value, *(line.ci95 or ())) if v is not None]


def around_zero(lines: Iterable[Line], *, rate: bool) -> Axis:
    reach = max(map(abs, extent(lines)), default=0.0)
    return Axis.of(Measure(rate=rate), [-reach, reach])


def footnote(parts: Iterable[str]) -> str:
    return " · ".join(parts)


@dataclass(frozen=True, kw_only=True)
class Histogram:
    kind: ClassVar[str] = "histogram"
    title: str
    bins: Sequence[str]
    counts: dict[int, list[int]]
    """For each run, by its index."""
    note: str = ""

    @property
    def tallest(self) -> int:
        return max(1, *(count for counts in self.counts.values() for count in counts))


@dataclass(frozen=True)
class Point:
    label: str
    x: float
    y: float
    ci95: Sequence[float] | None
    series: int
    on_front: bool


@dataclass(frozen=True, kw_only=True)
class Scatter:
    kind: ClassVar[str] = "scatter"
    title: str
    x: Axis
    y: Axis
    x_name: str
    points: Sequence[Point] = field(default_factory=list)
    note: str = ""

    @property
    def front(self) -> list[Point]:
        return sorted((point for point in self.points if point.on_front), key=lambda p: p.x)


@dataclass(frozen=True)
class TrendPoint:
    run: str
    name: str
    place: float
    value: float
    ci95: Sequence[float] | None
    value_text: str
    interval_text: str


@dataclass(frozen=True, kw_only=True)
class Trend:
    """One metric over several runs, the oldest first."""

    title: str
    axis: Axis
    points: Sequence[TrendPoint]
    is_key: bool
    lower_is_better: bool


Chart = Intervals | Histogram | Scatter
