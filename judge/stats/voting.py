"""Chooses which answers are worth another vote: those that could still be the best."""

import math
from collections.abc import Sequence

MOST_VOTES = 8

RATING_SPREAD = 0.05
"""The usual standard deviation of a judge's ratings of one answer, as a share of the scale."""
VERDICT_SPREAD = 0.2
"""The same for a yes or a no, and for a share of a win."""


def in_doubt(means: Sequence[float], votes: Sequence[int], spread: float) -> list[int]:
    """The leader and the answers within a standard error of it, while they may have more votes."""
    leader = max(range(len(means)), key=means.__getitem__)
    close = [
        index
        for index, mean in enumerate(means)
        if means[leader] - mean <= spread * math.sqrt(1 / votes[leader] + 1 / votes[index])
    ]
    return [index for index in close if votes[index] < MOST_VOTES] if len(close) > 1 else []
