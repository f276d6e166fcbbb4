"""When a run with `--until` has seen enough, and what it then reports."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypedDict

import numpy as np

from judge.jsontext import Json, rounded
from judge.runs.run import Summary
from judge.runs.task import Task
from judge.stats.confidence_sequence import Bets, narrow_enough
from judge.stats.differences import (
    ALPHA,
    Difference,
    despite_missing,
    p_value_of,
    paired_difference,
)
from judge.stats.forecast import Forecast, Questions
from judge.stats.intervals import Floats, Integers, limits_of, mean_metric, span_of
from judge.stats.table import TableBuilder
from judge.types import Metric, Result

EVEN = 0.5
"""The win rate at which neither side is ahead."""

_EXPECTED_SLOPES = {"cheap": 0.8, "earlier": 0.5, "rival": 0.3, "length": 0.0}
_DECIMALS = 8  # linear algebra libraries disagree in the last digits, and runs must replay


class Rival(TypedDict, total=False):
    """The earlier run that `--against` names."""

    run_id: str
    scores: dict[str, float]
    failed: int
    """How many of this run's rows it failed."""


class StoppingRule(TypedDict, total=False):
    """`until` in the manifest: when to stop, and all the rows that the run was offered."""

    seed: int
    width: float
    forecast: bool
    """It stops on a forecast of the full run's verdict. The first release did not."""
    rows: int
    samples_sha256: str
    largest_cluster: int
    against: Rival
    cheap: Json
    """The method of the judge whose scores predict the strong one's."""
    earlier: dict[str, float]
    """Each row's mean score in the runs of `--earlier`."""
    questions: dict[str, list[float]]
    """Every question's `rows` and predictors, in the order of judging. Scoring adds it."""


class Rows(NamedTuple):
    values: Floats
    rivals: Floats
    places: Integers
    weights: Floats


class Stopper:
    """It is given each look's results, each with its question's place in the order."""

    def __init__(self, task: Task, rule: StoppingRule, repeats: int) -> None:
        self._task, self._rule = task, rule
        self._name, self._measure = task.headline
        self._rivals = rule["against"]["scores"] if "against" in rule else None
        self._rival = "the earlier run" if self._rivals else "the baseline"
        self._weight, heaviest = task.row_weight or ("", 1)
        self._heaviest = heaviest * (repeats if self._weight else 1)
        self._scored: list[tuple[float, float, int, float]] = []
        self._failed: list[tuple[float, float, int, float]] = []

    def add(self, results: list[tuple[int, Result]]) -> None:
        for place, result in results:
            rival = self._rivals[result.id] if self._rivals else 0.0
            if self._name in result.scores:
                weight = result.scores.get(self._weight, 1.0)
                self._scored.append((result.scores[self._name], rival, place, weight))
            elif result.failure:
                self._failed.append((math.nan, rival, place, self._heaviest))

    def enough(self) -> bool:
        raise NotImplementedError

    def describe(self, summary: Summary, about: Json) -> str:
        """Add to `about`, which is the summary's `until`, and give the outcome in words."""
        raise NotImplementedError

    def mean(self) -> Metric | None:
        if not self._scored:
            return None
        rows = self._rows()
        return mean_metric(rows.values, self._measure, rows.places, rows.weights)

    def _rows(self, *, with_failed: bool = False) -> Rows:
        listed = self._scored + self._failed if with_failed else self._scored
        values, rivals, places, weights = np.array(listed).reshape(-1, 4).T
        return Rows(values, rivals, places.astype(np.int64), weights)

    def _bets(self, *, on_gap: bool) -> Bets:
        values, rivals, places, weights = self._rows()
        low, span = self._measure.low or 0, span_of(self._measure)
        largest = self._rule["largest_cluster"] * self._heaviest
        if on_gap:
            return Bets(values - rivals, places, -span, span, largest)
        return Bets(values, places, low, low + span, largest, weights)

    def _text(self, value: float) -> str:
        return f"{value:.1%}" if self._measure.rate else f"{value:.3g}"

    def _outcome(self, about: Json) -> str:
        verdict = about["verdict"]
        outcome = f"{verdict} {'against' if verdict == 'undecided' else 'than'} {self._rival}"
        if self._rivals:
            ends = " to ".join(self._text(end) for end in about["ci95"])
            outcome += f" (difference {self._text(about['difference'])}, {ends})"
        return outcome


class NarrowInterval(Stopper):
    """`--until width=W`."""

    def __init__(self, task: Task, rule: StoppingRule, repeats: int) -> None:
        super().__init__(task, rule, repeats)
        self._table = TableBuilder()

    def add(self, results: list[tuple[int, Result]]) -> None:
        super().add(results)
        for _, result in results:
            self._table.add(result)

    def enough(self) -> bool:
        if not self._scored:
            return False
        found: Difference | Metric | None = self._gap() if self._rivals else self.mean()
        if self._task.is_corrected:
            found = self._task.metrics(self._table.build()).get(self._name)
        questions = len(np.unique(self._rows().places))
        return narrow_enough(found.ci95 if found else None, questions, self._rule["width"])

    def describe(self, summary: Summary, about: Json) -> str:
        if self._rivals and self._scored:
            about |= self._gap().to_json()
        of = f"the difference from {self._rival}" if self._rivals else self._name
        fits = "no wider" if about["met"] else "still wider"
        return f"the interval of {of} is {fits} than {self._text(self._rule['width'])}"

    def _gap(self) -> Difference:
        rows = self._rows()
        return paired_difference(rows.values - rows.rivals, self._measure, rows.places)


class AnyTimeTest(Stopper):
    """`--until decided` as the first release had it. Its runs replay by this rule."""

    def enough(self) -> bool:
        return bool(self._scored) and self._difference().p_value < ALPHA

    def describe(self, summary: Summary, about: Json) -> str:
        if not self._scored:
            return "nothing was scored"
        found = self._difference()
        about |= found.to_json()
        about["verdict"] = found.verdict(self._measure) if about["met"] else "undecided"
        own = self._bets(on_gap=False).interval()
        summary["metrics"][self._name]["ci95"] = [rounded(end) for end in own]
        return f"{self._outcome(about)}. The interval of {self._name} holds at any stopping time"

    def _difference(self) -> Difference:
        return self._bets(on_gap=bool(self._rivals)).against(0.0 if self._rivals else EVEN)


class SettledVerdict(Stopper):
    """`--until decided`: it stops once the verdict that a full run would give is settled.

    It keeps two forecasts, with the failed rows at the bottom of the scale and at the top.
    """

    def __init__(self, task: Task, rule: StoppingRule, repeats: int) -> None:
        super().__init__(task, rule, repeats)
        known = {name: np.array(values) for name, values in rule["questions"].items()}
        rows, names = known["rows"], [name for name in _EXPECTED_SLOPES if name in known]
        self._rival_totals = rows * known.get("rival", EVEN)
        questions = Questions(
            rows,
            self._rival_totals,
            np.column_stack([known[name] for name in names]),
            np.array([_EXPECTED_SLOPES[name] for name in names]),
        )
        self._ends = limits_of(self._measure)
        # A row that weighs w counts as one whose score lies w times as far from even.
        low, high = (EVEN + (end - EVEN) * self._heaviest for end in self._ends)
        self._unpaired = rule.get("against", {}).get("failed", 0)
        self._forecasts = [
            Forecast(questions, low, high, (side * (high - low) * self._unpaired, self._unpaired))
            for side in (-1, 1)
        ]
        self._done = 0

    def add(self, results: list[tuple[int, Result]]) -> None:
        super().add(results)
        values, rivals, places, weights = self._rows(with_failed=True)
        first, self._done = self._done, max(place for place, _ in results) + 1
        for forecast, end in zip(self._forecasts, self._ends, strict=True):
            gaps = weights * (np.nan_to_num(values, nan=end) - (rivals if self._rivals else EVEN))
            totals = np.bincount(places, gaps, self._done) + self._rival_totals[: self._done]
            forecast.add(totals[first:])

    def enough(self) -> bool:
        if not self._scored:
            return False
        if self._is_full_run:
            return self._of_full_run()[1].p_value < ALPHA
        worst, best = (forecast.settled() for forecast in self._forecasts)
        # The mean of the judged rows is what the run shows, so it must point the same way.
        lead = np.sign(self._of_full_run()[0].value)
        return bool(worst == lead == 1 or best == lead == -1 or worst == best == 0)

    def describe(self, summary: Summary, about: Json) -> str:
        if not self._scored:
            return "nothing was scored"
        scored, found = self._of_full_run()
        estimate = scored.value
        if not self._is_full_run:
            found, estimate = self._forecast(scored)
            assert found.ci95
            own = [EVEN + end for end in found.ci95]
            own = list(self._bets(on_gap=False).interval()) if self._rivals else own
            summary["metrics"][self._name]["ci95"] = [rounded(end) for end in own]
        about |= found.to_json() | {"estimate": round(estimate, _DECIMALS)}
        about["verdict"] = found.verdict(self._measure) if about["met"] else "undecided"
        outcome = self._outcome(about)
        if self._is_full_run and found.p_value >= ALPHA > scored.p_value:
            about["verdict_on_scored_rows"] = scored.verdict(self._measure)
            return f"{outcome}, since the failed rows could overturn what the others show"
        if self._is_full_run:
            return outcome
        return (
            f"{outcome}, as a full run is expected to find, with a difference of about "
            f"{self._text(estimate)}. The interval of {self._name} allows for the early stop"
        )

    @property
    def _is_full_run(self) -> bool:
        return self._done == len(self._rival_totals)

    def _forecast(self, scored: Difference) -> tuple[Difference, float]:
        worst, best = (forecast.difference() for forecast in self._forecasts)
        assert worst.ci95 and best.ci95
        weight, span = float(self._rows().weights.mean()), span_of(self._measure)
        span = span if self._rivals else EVEN
        low = max(-span, min(worst.ci95[0] / weight, scored.value))
        high = min(span, max(best.ci95[1] / weight, scored.value))
        p_value = worst.p_value if worst.value > 0 else best.p_value if best.value < 0 else 1.0
        ci95 = round(low, _DECIMALS), round(high, _DECIMALS)
        return replace(scored, ci95=ci95, p_value=p_value), (worst.value + best.value) / 2 / weight

    def _of_full_run(self) -> tuple[Difference, Difference]:
        """The plain test, on the scored rows and whatever the failed ones would have been."""
        rows = self._rows()
        scored = self._plain_test(rows.values - rows.rivals, rows.places, rows.weights)
        if not (self._failed or self._unpaired):
            return scored, scored
        values, rivals, places, weights = self._rows(with_failed=True)
        unpaired = np.full(self._unpaired, span_of(self._measure))
        lowest, highest = (
            np.append(np.nan_to_num(values, nan=end) - rivals, side * unpaired)
            for end, side in zip(self._ends, (-1, 1), strict=True)
        )
        places = np.append(places, self._done + np.arange(self._unpaired))
        test = partial(self._plain_test, places=places, weights=weights)
        return scored, despite_missing(scored, lowest, highest, test)

    def _plain_test(self, values: Floats, places: Integers, weights: Floats) -> Difference:
        """That of `judge compare`, or against a baseline the win rate's own interval."""
        if self._rivals:
            return paired_difference(values, self._measure, places)
        metric = mean_metric(values, self._measure, places, weights)
        low, high = metric.ci95 or self._ends
        lead = metric.value - EVEN
        p_value = p_value_of(lead, metric.value - low if lead > 0 else high - metric.value)
        return Difference(value=lead, ci95=(low - EVEN, high - EVEN), p_value=p_value, n=metric.n)


def stopper_for(task: Task, rule: StoppingRule, repeats: int) -> Stopper:
    if "width" in rule:
        return NarrowInterval(task, rule, repeats)
    return (SettledVerdict if rule.get("forecast") else AnyTimeTest)(task, rule, repeats)
