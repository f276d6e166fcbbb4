"""How often a student agrees with its teacher, beside guesses that need no model."""

from collections.abc import Mapping, Sequence

import numpy as np

from judge.analysis.distill.training_data import Row
from judge.jsontext import Json
from judge.rubrics.schema import Rubric
from judge.stats.differences import paired_difference
from judge.stats.intervals import Floats, mean_metric
from judge.types import RATE, Measure


def agreement(
    rubric: Rubric, trained: Sequence[Row], held: Sequence[Row], guesses: Mapping[str, list[float]]
) -> Json:
    """`guesses` holds each model's values for the held rows, the student's first."""
    taught, truth = (np.array([row.value for row in rows]) for rows in (trained, held))
    lengths = np.array([row.length for row in held])
    values = {name: np.array(own) for name, own in guesses.items()}
    pairwise = rubric.kind == "pairwise"
    seen = _verdicts(taught, rubric)
    kinds, counts = np.unique(seen[seen != 0.5] if pairwise else seen, return_counts=True)
    values["majority"] = np.full(len(held), kinds[counts.argmax()] if len(kinds) else 0.5)
    if pairwise:
        values["longer"] = (np.sign(lengths) + 1) / 2
    else:
        # The longer an answer, the better its verdict, in the proportions of the training rows.
        ranks = np.searchsorted(np.sort([row.length for row in trained]), lengths)
        values["longer"] = np.sort(taught)[np.minimum(ranks, len(taught) - 1)]

    # Where the teacher ties or contradicts itself, there is no winner to agree on.
    kept = _verdicts(truth, rubric) != 0.5 if pairwise else np.full(len(held), True)
    report: Json = {"teacher_ties": int((~kept).sum()), "agreement": {}, "gain": {}, "error": {}}
    if not kept.any():
        return report
    questions = np.unique([row.question for row in held], return_inverse=True)[1][kept]
    truth, wanted = truth[kept], _verdicts(truth[kept], rubric)
    hits = {name: 1.0 * (_verdicts(own[kept], rubric) == wanted) for name, own in values.items()}
    low, high = rubric.verdict.bounds
    for name, own in hits.items():
        report["agreement"][name] = mean_metric(own, RATE, questions).to_json()
        if name != "student":
            gain = paired_difference(hits["student"] - own, RATE, questions)
            report["gain"][name] = gain.to_json()
        if rubric.verdict.scale:
            errors = np.abs(values[name][kept] - truth)
            report["error"][name] = mean_metric(errors, Measure(0, high - low), questions).to_json()
    return report


def _verdicts(values: Floats, rubric: Rubric) -> Floats:
    """The winner of a pair, or else the nearest verdict on the scale."""
    if rubric.kind == "pairwise":
        return np.asarray((np.sign(np.round(values - 0.5, 9)) + 1) / 2)
    worths = np.array(sorted(set(rubric.verdict.options.values())))
    return np.asarray(worths[np.abs(values[:, None] - worths).argmin(1)])
