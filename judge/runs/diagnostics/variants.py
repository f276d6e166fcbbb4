"""Scores on variants beside those on their originals. The original item is the observation."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from statistics import fmean

import numpy as np

from judge.errors import counted
from judge.inputs.traits import ASPECT, ORIGINAL, PERTURBATION, VARIANT_OF
from judge.jsontext import Json
from judge.runs.diagnostics.detector import OPTIONS, PICKED, PREFIXES, RIGHT, question_of
from judge.stats.contrasts import relative_drop
from judge.stats.extremes import extreme
from judge.stats.intervals import Floats, mean_metric
from judge.types import RATE, Measure, Metric, Result

_FORMATS = ("format", "labels")
_MOST_FORMATS = 30


@dataclass(slots=True)
class _Question:
    """An original or one variant of it, with a value for each of its turns or samples."""

    kind: str
    aspect: str | None
    values: list[float] = field(default_factory=list)

    @property
    def value(self) -> float:
        """NaN if a row failed."""
        return fmean(self.values)


class Variants:
    def __init__(self, headline: str, measure: Measure, results: Sequence[Result]) -> None:
        self._headline, self._measure = headline, measure
        self._families: dict[str, dict[str, _Question]] = defaultdict(dict)
        self._picks: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        self._reordered: set[str] = set()
        self.metrics: dict[str, Metric | None] = {}
        self.notes: list[str] = []
        for result in results:
            self._add(result)

    def _add(self, result: Result) -> None:
        traits, own = result.traits, question_of(result)
        family, kind = traits.get(VARIANT_OF, own), traits.get(PERTURBATION, ORIGINAL)
        question = self._families[family].setdefault(own, _Question(kind, traits.get(ASPECT)))
        question.values.append(result.scores.get(self._headline, math.nan))
        if PICKED in traits and kind in (ORIGINAL, "order"):
            self._picks[family].append((traits[PICKED], traits[RIGHT], traits[OPTIONS]))
            if kind == "order":
                self._reordered.add(family)

    def summary(self) -> Json:
        """Fills `metrics` and `notes`, and gives the tables."""
        families = [
            (family[name].value, [q for q in family.values() if q.aspect])
            for name, family in sorted(self._families.items())
            if name in family
        ]
        for aspect in PREFIXES:
            of_aspect = ((own, [q.value for q in qs if q.aspect == aspect]) for own, qs in families)
            self._worst_cases(aspect, [[own, *values] for own, values in of_aspect if values])
        pairs: dict[tuple[str, str | None], list[tuple[float, float]]] = defaultdict(list)
        formats = []
        for own, questions in families:
            by_kind = defaultdict(list)
            for question in questions:
                by_kind[question.kind, question.aspect].append(question.value)
            means = {key: fmean(values) for key, values in by_kind.items()}
            for key, mean in means.items():
                if not math.isnan(own + mean):
                    pairs[key].append((own, mean))
            shown = {k: mean for (k, _), mean in means.items() if k.partition(":")[0] in _FORMATS}
            if shown and not math.isnan(own + sum(shown.values())):
                formats.append({ORIGINAL: own} | shown)
        self._format_spread(formats)
        kinds = sorted(pairs, key=lambda key: (key[1] != "robustness", key[0]))
        return {
            "perturbations": [self._perturbation(*key, np.array(pairs[key])) for key in kinds],
            "positions": self._positions(),
        }

    def _worst_cases(self, aspect: str, families: list[list[float]]) -> None:
        # The worst of the variants that happened to be scored would flatter the model.
        whole = [values for values in families if not math.isnan(sum(values))]
        if lost := len(families) - len(whole):
            self.notes.append(f"{aspect}: {counted(lost, 'item')} left out for a row with no score")
        if not whole:
            return
        pick = max if self._measure.lower_is_better else min
        rows = [(values[0], fmean(values[1:]), pick(values)) for values in whole]
        standard, mean, worst = np.array(rows).T
        for name, values in (("standard", standard), ("mean", mean), ("worst", worst)):
            self.metrics[f"{PREFIXES[aspect]}_{name}"] = mean_metric(values, self._measure)
        drop = self._drop(standard, worst)
        if drop and drop.ci95:  # the worst case includes the original, so it cannot be a gain
            drop = replace(drop, ci95=(max(0.0, drop.ci95[0]), drop.ci95[1]))
        self.metrics[f"{PREFIXES[aspect]}_drop"] = drop

    def _drop(self, standard: Floats, changed: Floats) -> Metric | None:
        return relative_drop(standard, changed, rising=self._measure.lower_is_better)

    def _perturbation(self, kind: str, aspect: str | None, pairs: Floats) -> Json:
        standard, changed = pairs.T
        drop = self._drop(standard, changed)
        return {
            "name": kind,
            "aspect": aspect,
            "standard": mean_metric(standard, self._measure).to_json(),
            "mean": mean_metric(changed, self._measure).to_json(),
            "drop": drop and drop.to_json(),
        }

    def _format_spread(self, items: Sequence[dict[str, float]]) -> None:
        """The best format minus the worst, on the items that were asked in all of them."""
        kinds = sorted({kind for item in items for kind in item})
        rows = [[item[kind] for kind in kinds] for item in items if len(item) == len(kinds)]
        if not rows or len(kinds) > _MOST_FORMATS:
            return
        low, high = self._measure.low, self._measure.high
        span = Measure() if low is None or high is None else Measure(low - high, high - low)
        gaps = [mean_metric(a - b, span) for a, b in permutations(np.array(rows).T, 2)]
        self.metrics["format_spread"] = _at_least_0(extreme(gaps, span, highest=True)[1])

    def _positions(self) -> list[Json]:
        """How often each position is picked, and how often it holds the right answer."""
        families = sorted(self._reordered)
        rows = [(n, *pick) for n, family in enumerate(families) for pick in self._picks[family]]
        if not rows:
            return []
        clusters, picked, right, options = np.array(rows).T
        table, excesses, span = [], [], Measure(-1, 1)
        for place in range(options.max()):
            chosen, holds = (picked == place) * 1.0, (right == place) * 1.0
            excesses.append(mean_metric(chosen - holds, span, clusters))
            shares = {"picked": chosen, "right": holds}
            means = {name: mean_metric(v, RATE, clusters).to_json() for name, v in shares.items()}
            table.append({"position": place + 1} | means)
        items = [replace(excess, n=len(families)) for excess in excesses]
        self.metrics["position_bias"] = _at_least_0(extreme(items, span, highest=True)[1])
        return table


def _at_least_0(metric: Metric) -> Metric:
    return replace(metric, ci95=metric.ci95 and (max(0.0, metric.ci95[0]), metric.ci95[1]))
