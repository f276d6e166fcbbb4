"""Arena-Hard's style control: the score if both answers were of one length and markup."""

import re
from collections.abc import Sequence

import numpy as np

from judge.metrics.base import Aggregator
from judge.stats.intervals import Floats
from judge.stats.logistic import FEWEST_ROWS, Rows, controlled_rate, fitted_chances
from judge.stats.table import ScoreTable
from judge.types import RATE, Metric

_CODE = re.compile(r"```[^`]*```")
_MARKUP = {
    "header_gap": re.compile(r"^#{1,6}\s", re.MULTILINE),
    "list_gap": re.compile(r"^[ \t]*(?:\d+\.|[-*+])\s", re.MULTILINE),
    "bold_gap": re.compile(r"\*\*[^*\n]+\*\*|__[^_\n]+__"),
}
_ANY_INDENT_LIST = re.compile(r"^[^\S\n]*(?:\d+\.|[-*+])\s", re.MULTILINE)
_GAPS = ("length_gap", *_MARKUP)


def style_gaps(output: str, baseline: str) -> dict[str, float]:
    """For each element of style, the difference of the two counts over their sum."""
    pairs = zip(_GAPS, _counts(output), _counts(baseline), strict=True)
    return {name: (ours - theirs) / (ours + theirs + 1) for name, ours, theirs in pairs}


def density_gaps(answers: Sequence[str], tokens: Sequence[int]) -> dict[str, float]:
    """Version 2's features of an output and its baseline: tokens, and markup for each token."""
    densities = [
        [count / (length + 1) for count in markup_counts(answer)]
        for answer, length in zip(answers, tokens, strict=True)
    ]
    gaps = {"length_gap": (tokens[0] - tokens[1]) / max(1, sum(tokens))}
    for name, ours, theirs in zip(_MARKUP, *densities, strict=True):
        gaps[name] = (ours - theirs) / (ours + theirs + 1)
    return gaps


def markup_counts(answer: str) -> list[int]:
    """Headers, list items and bold spans outside code fences."""
    # Upstream removes a fence's content wherever else it stands too, and keeps the backticks.
    for block in _CODE.findall(answer):
        answer = answer.replace(block[3:-3], "")
    patterns = _MARKUP | {"list_gap": _ANY_INDENT_LIST}
    return [len(pattern.findall(answer)) for pattern in patterns.values()]


def _counts(answer: str) -> list[int]:
    prose = _CODE.sub("", answer)
    return [len(answer), *(len(pattern.findall(prose)) for pattern in _MARKUP.values())]


def style_controlled(table: ScoreTable, shares: str, weights: str) -> Metric | None:
    """`None` without the answers' styles, with too few rows, or if a gap never varies."""
    if not table.columns.keys() >= set(_GAPS):
        return None
    gaps = [column for name in _GAPS if (column := table.columns[name]).any()]
    if len(table) < FEWEST_ROWS * (len(gaps) + 1) or not all(map(np.ptp, gaps)):
        return None
    # Scaled but not centred: zero must go on meaning that the two styles are equal.
    features = np.column_stack([np.ones(len(table)), *(gap / gap.std() for gap in gaps)])
    equalised = np.zeros_like(features)
    equalised[:, 0] = 1
    rows = Rows(features, table.columns[shares], table.columns[weights])
    return controlled_rate(rows, equalised, table.clusters)


def pooled_style_control(tables: Sequence[ScoreTable]) -> Floats:
    """Each model's chance to beat the baseline, with one effect of style fitted to all battles.

    As on Arena-Hard's leaderboard, the styles are held at their mean over these models.
    """

    def pooled(name: str) -> Floats:
        return np.concatenate([table.columns[name] for table in tables])

    battles, gaps = pooled("battles"), []
    for gap in map(pooled, _GAPS):
        centred = gap - np.average(gap, weights=battles)
        if np.ptp(gap):
            gaps.append(centred / np.sqrt(np.average(centred**2, weights=battles)))
    models = np.repeat(np.eye(len(tables)), [len(table) for table in tables], axis=0)
    features = np.column_stack([models, *gaps])
    each_model = np.eye(len(tables), features.shape[1])
    return fitted_chances(Rows(features, pooled("win_rate"), battles), each_model)


class StyleControl(Aggregator):
    """`shares` is the column of each row's share of the win, and `weights` that of its weight."""

    measures = {"style_controlled": RATE}

    def __init__(self, shares: str, weights: str) -> None:
        self._shares, self._weights = shares, weights

    def metrics(self, table: ScoreTable) -> dict[str, Metric | None]:
        return {"style_controlled": style_controlled(table, self._shares, self._weights)}
