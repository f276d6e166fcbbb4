"""Scorers that ask an LLM judge to apply a rubric, to one answer or to a pair."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from statistics import fmean
from typing import Any

from judge.calls.caller import Caller
from judge.rubrics.prompts import Prompt, variables_of
from judge.rubrics.schema import Rubric
from judge.rubrics.verdicts import Reading, read_verdict
from judge.scorers.base import JUDGE, Method, rubric_role, together
from judge.scorers.parse_retry import Answer, ask, failure_among
from judge.types import RATE, Failure, Judgment, Measure, Order, Reply, Request, Sample, Score

BOTH_ORDERS: tuple[Order, ...] = ("output_first", "baseline_first")

OUTCOME_COUNTS = {"win": "wins", "loss": "losses", "tie": "ties", "flip_rate": "flips"}
"""The 0/1 values of a pairwise score, and the names under which a summary counts them."""


class RubricJudge:
    """A rubric and a pinned judge: the part that every judged scorer shares."""

    def __init__(
        self,
        rubric: Rubric,
        method: Method,
        options: Mapping[str, Any] | None = None,
        role: str = JUDGE,
        *,
        read: Callable[[Reply], Reading] | None = None,
    ) -> None:
        """`read` is a benchmark's own parser, in place of the rubric's verdict form."""
        self.rubric = rubric
        self._method = method
        self._options = options or {}
        pin = (role == JUDGE and method.pins.get(rubric_role(rubric))) or method.pins[role]
        self._prompt = Prompt(rubric, pin, direct=method.direct, weighted=method.weighted)
        self.verdict = self._prompt.verdict
        self._read = read if self.verdict is rubric.verdict else None

    def request(self, sample: Sample, order: Order | None = None, repeat: int = 0) -> Request:
        return self._prompt.request(variables_of(sample, order, self._options), repeat)

    async def ask(
        self, sample: Sample, caller: Caller, orders: Sequence[Order | None] = (None,)
    ) -> list[Answer]:
        """An answer for each repeat and, within it, each order."""
        judged = [*sample.output, *(sample.baseline or ()), *sample.input, *sample.context]
        weighted, follow_up = self._method.weighted, self.rubric.follow_up
        wording = self.rubric.system + self.rubric.prompt
        read = partial(
            read_verdict, verdict=self.verdict, judged=judged, weighted=weighted, prompt=wording
        )
        requests = [
            (self.request(sample, order, repeat), order)
            for repeat in range(self._method.repeats)
            for order in orders
        ]
        return await together(
            ask(caller, request, self._read or read, order=order, follow_up=follow_up)
            for request, order in requests
        )


class SingleScorer(RubricJudge):
    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        answers = await self.ask(sample, caller)
        judgments = tuple(answer.judgment for answer in answers)
        if failure := failure_among(answers):
            return failure
        mean = fmean([j.value for j in judgments if j.value is not None])
        return Score({self.rubric.metric: self.rubric.rescale(mean)}, judgments)


class PairwiseScorer(RubricJudge):
    def orders(self, sample: Sample) -> Sequence[Order]:
        return BOTH_ORDERS

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        answers = await self.ask(sample, caller, self.orders(sample))
        if failure := failure_among(answers):
            return failure
        judgments = tuple(answer.judgment for answer in answers)
        weighted = self._method.weighted or self.rubric.verdict.form == "token"
        return Score(pairwise_values(sample, judgments, weighted=weighted), judgments)


class OneOrderScorer(PairwiseScorer):
    """Half the calls. The order is drawn from the input, so position favours neither side."""

    def orders(self, sample: Sample) -> Sequence[Order]:
        return [BOTH_ORDERS[sha256(sample.input[-1].encode()).digest()[0] % 2]]


def single_measures(rubric: Rubric) -> dict[str, Measure]:
    low, high = rubric.bounds
    return {rubric.metric: Measure(low, high, rate=(low, high) == (0, 1))}


def pairwise_measures(*, both_orders: bool = True) -> dict[str, Measure]:
    rates = ["win_rate", "win", "loss", "tie", *(["flip_rate"] if both_orders else [])]
    return dict.fromkeys(rates, RATE) | dict.fromkeys(
        ("output_chars", "baseline_chars"), Measure(0)
    )


def output_share(judgment: Judgment) -> float:
    """The share of the win that one judgment gives to the output, wherever it was shown."""
    assert judgment.value is not None
    return 1 - judgment.value if judgment.order == "baseline_first" else judgment.value


def pairwise_values(
    sample: Sample, judgments: Sequence[Judgment], *, weighted: bool
) -> dict[str, float]:
    """Unweighted, a side wins only if every order says so. Weighted, the orders are averaged."""
    by_repeat: dict[int, list[float]] = {}
    for judgment in judgments:
        by_repeat.setdefault(judgment.repeat, []).append(output_share(judgment))
    sides = [{_side(share) for share in shares} for shares in by_repeat.values()]
    share = fmean(
        fmean(shares) if weighted or len(agreed) == 1 else 0.5
        for shares, agreed in zip(by_repeat.values(), sides, strict=True)
    )
    values = {
        "win_rate": share,
        "win": float(_side(share) > 0),
        "loss": float(_side(share) < 0),
        "tie": float(_side(share) == 0),
    }
    if len(judgments) > len(by_repeat):
        values["flip_rate"] = fmean(len(agreed) > 1 for agreed in sides)
    values["output_chars"] = len(sample.output[-1])
    values["baseline_chars"] = len((sample.baseline or [""])[-1])
    return values


def _side(share: float) -> int:
    lead = round(share - 0.5, 9)
    return (lead > 0) - (lead < 0)
