"""How many questions, and how many votes on each, it takes to see a difference."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from judge.stats.differences import ALPHA
from judge.stats.intervals import Floats
from judge.stats.t_distribution import Z95

_STEPS = 30
_UNSEEN_ROWS = 1.5
_SMALL_SAMPLE = 2
"""The questions that make up for Student's t being wider than the normal."""


@dataclass(frozen=True, kw_only=True)
class Noise:
    """The variance of the difference between two models on one question, in two parts."""

    questions: float
    """What no number of votes removes."""
    votes: float = 0.0
    """What averaging over votes divides."""
    span: float = math.inf
    doubt: float = 0.0
    """What is added to a pilot's variance, since a small pilot tends to show too little."""
    rate: float | None = None
    """One model's pass rate, if `questions` is for two at that rate. The other's is not equal."""

    def variance(self, votes: int, difference: float) -> float:
        questions = self.questions
        if self.rate is not None:  # of a gain and a loss, the one that varies more
            other = 0.5 + abs(abs(self.rate - 0.5) - difference)
            questions += other * (1 - other) - self.rate * (1 - self.rate)
        return max(0.0, questions) + self.doubt + self.votes / votes

    def questions_needed(self, difference: float, votes: int, power: float) -> int:
        reach = Z95 + NormalDist().inv_cdf(power)
        needed = self.variance(votes, difference) * (reach / difference) ** 2 + _SMALL_SAMPLE
        # However little they vary, `compare` allows for rows that a small sample could miss.
        unseen = (
            -math.log(ALPHA) / math.log1p(difference / self.span) if self.span < math.inf else 0
        )
        return math.ceil(max(needed, unseen, 6))

    def detectable(self, questions: int, votes: int, power: float) -> float | None:
        if questions < 6:
            return None
        reach, found = Z95 + NormalDist().inv_cdf(power), 0.0
        for _ in range(_STEPS):  # the variance of a rate depends on the difference
            found = reach * math.sqrt(self.variance(votes, found) / (questions - _SMALL_SAMPLE))
        unseen = self.span * (ALPHA ** (-1 / questions) - 1) if self.span < math.inf else 0
        return max(found, unseen)


def pilot_doubt(residuals: Floats, span: float) -> float:
    """What to add to the variance of a pilot's residuals, for a plan to have its power on average.

    That is half a standard error of the variance, and the differences of half the scale that the
    pilot may have missed. Both amounts were chosen by simulation on real judges' scores.
    """
    k = len(residuals)
    unseen = (span / 2) ** 2 if span < math.inf else float(residuals.var(ddof=1))
    return float((residuals**2).std(ddof=1)) / math.sqrt(k) / 2 + _UNSEEN_ROWS * unseen / k


def with_wrong_labels(variance: float, wrong: float, span: float) -> Noise:
    """For pass-or-fail scores whose every vote is wrong with the chance `wrong`.

    Such votes shrink a true difference by 1 - 2 * wrong, so their noise is scaled up to match.
    """
    flips = 2 * wrong * (1 - wrong) / (1 - 2 * wrong) ** 2
    return Noise(questions=variance, votes=flips, span=span)
