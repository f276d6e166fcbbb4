"""Chooses the confidence at which a cascade keeps its cheap judge's verdict."""

from typing import NamedTuple

import numpy as np

from judge.stats.intervals import Floats

RISK = 0.1
"""The chance that calibration rows suggest a threshold that misses the stated agreement."""


class Threshold(NamedTuple):
    confidence: float
    """The cheap judge's verdict stands if it is at least this sure."""
    escalated: float
    agreement: float
    """The last two are shares of the calibration rows."""


def confidence(scores: Floats) -> Floats:
    sure: Floats = np.maximum(scores, 1 - scores).round(12)
    return sure


def side(scores: Floats) -> Floats:
    """1, -1, or 0 for a draw."""
    return np.sign(np.round(scores - 0.5, 9))


def mistakes_allowed(rows: int, agreement: float) -> int:
    """The most that still show the agreement to hold. Negative if the rows are too few."""
    from scipy.special import bdtr

    return int(np.count_nonzero(bdtr(np.arange(rows + 1), rows, 1 - agreement) <= RISK)) - 1


def choose_threshold(cheap: Floats, strong: Floats, agreement: float) -> Threshold | None:
    """The lowest at which the cascade is shown to side with the strong judge often enough.

    Mistakes only grow as the threshold falls, so one exact binomial bound covers every candidate.
    """
    sure, allowed = confidence(cheap), mistakes_allowed(len(cheap), agreement)
    if allowed < 0:
        return None
    wrong = side(cheap) != side(strong)
    mistakes = np.sort(sure[wrong])[::-1]
    too_low = mistakes[allowed] if allowed < len(mistakes) else 0.0
    if not (kept := sure > max(too_low, 0.5)).any():
        return None
    return Threshold(
        float(sure[kept].min()), float(1 - kept.mean()), float(1 - (wrong & kept).mean())
    )
