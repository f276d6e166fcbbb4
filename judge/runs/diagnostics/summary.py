"""The `diagnostics` of a summary."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from judge.errors import counted
from judge.inputs.traits import CONFIDENCE, SPENDING
from judge.jsontext import Json, rounded
from judge.runs.diagnostics.detector import PREFIXES, SUBGROUPS, measures_of
from judge.runs.diagnostics.variants import Variants
from judge.runs.groups import NO_GROUP
from judge.stats.calibration import BINS, Confidences
from judge.stats.extremes import extreme, largest_gap
from judge.stats.intervals import Floats
from judge.stats.table import ScoreTable, TableBuilder
from judge.types import Measure, Metric, Result


class Diagnostics:
    """Takes results in input order. All but the variants' own figures are of originals alone."""

    def __init__(self, wanted: Collection[str], measures: Mapping[str, Measure]) -> None:
        self._wanted, self._measures = wanted, measures
        self._varied = any(aspect in wanted for aspect in PREFIXES)
        self._families: list[Result] = []
        self._numbers = [name for name in (CONFIDENCE, *SPENDING) if name in wanted]
        self._table = TableBuilder()
        self._metrics: dict[str, Metric | None] = {}
        self.notes: list[str] = []

    def add(self, result: Result) -> None:
        if self._varied:
            self._families.append(replace(result, judgments=(), detail={}, groups={}, failure=None))
        if self._numbers and result.has_scores and not result.is_variant:
            values = {name: result.traits.get(name, math.nan) for name in self._numbers}
            self._table.add(Result(id=result.id, scores=values, cluster=result.cluster))

    def summary(self, scores: ScoreTable, groups: Json) -> Json:
        """`scores` are the scored originals, and `groups` are those of the summary."""
        # A headline such as a fitted win rate has no value for a row; the next measure stands in.
        self._headline = next((name for name in self._measures if name in scores.columns), "")
        if not self._headline:
            return {}
        self._measure = self._measures[self._headline]
        table, measures = self._table.build(), measures_of(self._wanted, self._measure)
        tables: Json = {}
        if self._varied:
            variants = Variants(self._headline, self._measure, self._families)
            tables |= variants.summary()
            self._metrics |= variants.metrics
            self.notes += ["the metrics are of the originals alone", *variants.notes]
        if SUBGROUPS in self._wanted:
            tables["subgroups"] = self._subgroups(groups)
        if CONFIDENCE in self._wanted and self._measure.rate:
            tables |= self._calibration(table.columns[CONFIDENCE], scores)
        self._metrics |= {n: table.mean(n, measures[n]) for n in SPENDING if n in self._wanted}
        metrics = {name: metric for name in measures if (metric := self._metrics.get(name))}
        return {
            "of": self._headline,
            "metrics": {name: metric.to_json() for name, metric in metrics.items()},
            "rates": [name for name in metrics if measures[name].rate],
            "lower_is_better": [name for name in metrics if measures[name].lower_is_better],
        } | {name: rows for name, rows in tables.items() if rows}

    def _subgroups(self, groups: Json) -> list[Json]:
        rows, worsts, gaps = [], [], []
        for column, by_label in groups.items():
            named = {
                label: Metric.from_json(metrics[self._headline])
                for label, metrics in by_label.items()
                if self._headline in metrics and label != NO_GROUP
            }
            if len(named) < 2:
                continue
            labels, metrics = list(named), list(named.values())
            downward = self._measure.lower_is_better
            place, worst = extreme(metrics, self._measure, highest=downward)
            best = (min if downward else max)(named, key=lambda label: named[label].value)
            worsts += metrics
            gaps.append(largest_gap(metrics, self._measure))
            rows.append(
                {"column": column, "worst": labels[place], "best": best}
                | {"worst_group": worst.to_json(), "largest_gap": gaps[-1].to_json()}
            )
        if rows:
            self._metrics["worst_group"] = extreme(worsts, self._measure, highest=downward)[1]
            self._metrics["largest_gap"] = extreme(gaps, Measure(0), highest=True)[1]
        return rows

    def _calibration(self, stated: Floats, table: ScoreTable) -> Json:
        right = table.columns[self._headline]
        kept = ~np.isnan(stated + right)
        if lacking := int((~kept).sum()):
            self.notes.append(
                f"calibration: {counted(lacking, 'row')} left out for a missing value"
            )
        if not kept.any():
            return {}
        rows = Confidences(stated[kept], right[kept], table.clusters[kept])
        selective = {tenths: rows.most_confident(tenths) for tenths in range(1, 11)}
        self._metrics |= {"ece": rows.calibration_error(), "brier": rows.brier()}
        self._metrics["selective_accuracy"] = selective[5][1]
        return {
            "reliability": [
                {"from": n / BINS, "to": (n + 1) / BINS, "confidence": rounded(mean)}
                | {"accuracy": accuracy.to_json()}
                for n, mean, accuracy in rows.reliability()
            ],
            "selective": [
                {"share": tenths / 10, "confidence": rounded(least), "accuracy": accuracy.to_json()}
                for tenths, (least, accuracy) in selective.items()
            ],
        }
