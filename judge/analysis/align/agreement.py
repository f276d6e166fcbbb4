"""How far a rubric's scores lie from people's labels, and whether a change is a real gain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from judge.analysis.align.dataset import LabelledRow
from judge.jsontext import Json, digest, rounded
from judge.rubrics.schema import Rubric
from judge.stats.agreement import agreement_interval, categories, kappa
from judge.stats.differences import paired_difference
from judge.stats.intervals import Floats, Integers, mean_metric
from judge.types import FAULT_RATE, RATE, Measure, Metric


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    pairwise: bool
    pass_fail: bool

    @classmethod
    def of(cls, rubric: Rubric, rows: Sequence[LabelledRow]) -> Self:
        pairwise = rubric.kind == "pairwise"
        either_or = all(vote in (0, 1) for row in rows for vote in row.votes)
        pass_fail = either_or and rubric.bounds == (0, 1) and not pairwise
        return cls(*rubric.bounds, pairwise, pass_fail)

    @property
    def is_share(self) -> bool:
        return (self.low, self.high) == (0, 1)

    def categories(self, values: Floats) -> Floats:
        return categories(values, Measure(self.low, self.high))

    def errors(self, scores: Floats, rows: Sequence[LabelledRow]) -> Floats:
        """A wrong verdict is 1, and a rating's error is its distance as a share of the scale."""
        if self.pass_fail or self.pairwise:
            scores = np.where(np.isnan(scores), np.nan, self.categories(scores))
        return np.abs(scores - [row.label for row in rows]) / (self.high - self.low)


def clusters_of(rows: Sequence[LabelledRow]) -> Integers:
    """Numbered in the order of their hashes, so that no pattern in the ids reaches the folds."""
    return np.unique([digest(row.question) for row in rows], return_inverse=True)[1]


def compare(scale: Scale, rows: Sequence[LabelledRow], before: Floats, after: Floats) -> Json:
    """Both rubrics on the same rows, with the paired change in error.

    Fewer errors are not enough for a gain: passing every row has few errors if most rows pass.
    So the new rubric must also beat chance, and must not have lost in kappa.
    """
    old, new = _metrics(scale, rows, before), _metrics(scale, rows, after)
    errors = scale.errors(before, rows), scale.errors(after, rows)
    change = paired_difference(errors[1] - errors[0], FAULT_RATE, clusters_of(rows))
    was, now = old["kappa"], new["kappa"]
    above_chance = now and now.ci95 and now.ci95[0] > 0 and not (was and was.value > now.value)
    outcome = change.verdict(FAULT_RATE)
    if outcome == "better" and not above_chance:
        outcome = "undecided"
    return {
        "before": {name: metric and metric.to_json() for name, metric in old.items()},
        "after": {name: metric and metric.to_json() for name, metric in new.items()},
        "error_change": change.to_json(),
        "error_reduction": rounded(-change.value / errors[0].mean()) if errors[0].any() else None,
        "outcome": outcome,
        "improved": outcome == "better",
    }


def gain_outlasts_failures(
    scale: Scale, rows: Sequence[LabelledRow], before: Floats, after: Floats
) -> bool:
    """Whether it would still be shown if the rows that only the new rubric fails were wrong."""
    old, new = scale.errors(before, rows), np.nan_to_num(scale.errors(after, rows), nan=1.0)
    known = ~np.isnan(old)
    change = paired_difference((new - old)[known], FAULT_RATE, clusters_of(rows)[known])
    return change.verdict(FAULT_RATE) == "better"


def _metrics(scale: Scale, rows: Sequence[LabelledRow], scores: Floats) -> dict[str, Metric | None]:
    """As in an audit, each person's vote counts once in `accuracy` and `kappa`."""
    clusters, voters = clusters_of(rows), [len(row.votes) for row in rows]
    said = scale.categories(np.repeat(scores, voters))
    truth = scale.categories(np.array([vote for row in rows for vote in row.votes]))
    by_vote = np.repeat(clusters, voters)
    return {
        "error": mean_metric(scale.errors(scores, rows), FAULT_RATE, clusters),
        "accuracy": mean_metric((said == truth) * 1.0, RATE, by_vote),
        "kappa": _kappa(truth, said, by_vote, ordered=not scale.is_share),
    }


def _kappa(truth: Floats, said: Floats, clusters: Integers, *, ordered: bool) -> Metric | None:
    if (value := kappa(truth, said, ordered=ordered)) is None:
        return None
    ends = agreement_interval("ordered_kappa" if ordered else "kappa", truth, said, clusters)
    return Metric(value=value, stderr=None, ci95=ends, n=len(truth))
