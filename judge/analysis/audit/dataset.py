"""The data of an audit: its rows, and each judge's verdicts on them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from judge.jsontext import Json
from judge.scorers.base import ScorerSpec
from judge.scorers.llm_judge import output_share
from judge.stats.agreement import categories
from judge.stats.intervals import Floats, Integers
from judge.types import Measure, Result, Sample

_FAMILIES = {
    "gpt": "chatgpt o davinci text",
    "gemini": "gemma palm bard",
    "mistral": "mixtral ministral codestral magistral",
    "qwen": "qwq",
}
_ALIASES = {alias: family for family, aliases in _FAMILIES.items() for alias in aliases.split()}


@dataclass(kw_only=True)
class Row:
    """What is known of a row before any judge sees it."""

    question: str
    model: str | None = None
    """Who wrote the output, where models can be ranked by their rows."""
    rival: str | None = None
    group: str | None = None
    votes: Sequence[float] = ()
    sample: Sample | None = None
    scorer: ScorerSpec | None = None
    """With the sample: how to ask a judge. Recorded votes may come without any text."""

    @property
    def length(self) -> float:
        """Alone, the output's length in doublings. In a pair, 1 if longer and 0 if shorter."""
        if self.sample is None:
            return np.nan
        own = len(self.sample.output[-1])
        if self.sample.baseline is None:
            return float(np.log2(1 + own))
        return float(0.5 + np.sign(own - len(self.sample.baseline[-1])) / 2)


@dataclass(frozen=True)
class Verdict:
    value: float | None
    failure: str | None = None
    orders: tuple[float | None, float | None] | None = None
    """The output's share when shown first, and second. `None` where no verdict could be read."""
    reasons: tuple[str, ...] = ()

    @classmethod
    def of(cls, result: Result, metric: str) -> "Verdict":
        shown = [
            [j for j in result.judgments if j.order == order]
            for order in ("output_first", "baseline_first")
        ]
        first, second = (
            fmean(map(output_share, each))
            if each and all(j.value is not None for j in each)
            else None
            for each in shown
        )
        cause = result.failure.cause if result.failure else None
        orders = (first, second) if all(shown) else None
        reasons = tuple(j.reasoning for j in result.judgments if j.reasoning and not j.repeat)
        return cls(result.scores.get(metric), cause, orders, reasons)

    @classmethod
    def of_orders(cls, first: float | None, second: float | None) -> "Verdict":
        """As a pairwise run scores it: a side wins only if both orders say so."""
        if first is None or second is None:
            return cls(None, "unreadable", (first, second))
        return cls(first if first == second else 0.5, None, (first, second))


@dataclass(kw_only=True)
class JudgeRecord:
    name: str
    model: str
    recorded: bool = True
    saw_pairs: bool = True
    """False if its two orders are really two separate ratings."""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    probes: dict[str, dict[str, Verdict]] = field(default_factory=dict)
    cost_usd: float | None = None
    """Of the verdicts, without the probes, whether paid now or earlier."""

    def scored(self) -> dict[str, float]:
        return {key: v.value for key, v in self.verdicts.items() if v.value is not None}


@dataclass(kw_only=True)
class AuditDataset:
    metric: str
    measure: Measure
    pairwise: bool
    pass_mark: float | None = None
    """Of a check on a share. A judge and a person agree if they are on one side of it."""
    rows: dict[str, Row] = field(default_factory=dict)
    records: list[JudgeRecord] = field(default_factory=list)
    empty_is_wrong: bool = True
    best_of_n: Callable[[JudgeRecord], Json] | None = None
    """If the labels say which of a prompt's answers are right: how often a judge finds them."""
    counts_unreadable: bool = False
    """Measures of the two orders keep rows with an unreadable verdict, as published ones do."""
    learnt: set[str] = field(default_factory=set)
    """The hashes of the rows that the rubrics of its sources were fitted to."""
    notes: list[str] = field(default_factory=list)

    @property
    def is_share(self) -> bool:
        return (self.measure.low, self.measure.high) == (0, 1)

    def clusters(self, keys: Iterable[str]) -> Integers:
        codes: dict[str, int] = {}
        found = [codes.setdefault(self.rows[key].question, len(codes)) for key in keys]
        return np.array(found, dtype=np.int64)

    def categories(self, values: Floats) -> Floats:
        return categories(values, self.measure, self.pass_mark)


def family(model: str | None) -> str | None:
    """`llama` for `hf:meta-llama/Meta-Llama-3-8B`."""
    name = re.sub(r"^(openai|azure|anthropic|hf):", "", (model or "").lower()).partition("@")[0]
    word = re.match(r"(?:meta-)?([a-z]+)", name.rpartition("/")[2])
    return word and _ALIASES.get(word[1], word[1])
