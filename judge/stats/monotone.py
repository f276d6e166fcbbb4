"""Fits that keep the order of a judge's scores, and move them towards people's labels."""

import numpy as np

from judge.stats.intervals import Floats


def best_pass_mark(scores: Floats, passed: Floats) -> float | None:
    """The mark with the fewest errors, midway between two scores. `passed` runs from 0 to 1.

    Of equally good marks it is the middle one. With only one score there is none.
    """
    levels, level_of = np.unique(scores, return_inverse=True)
    if len(levels) < 2:
        return None
    # Raising the mark past a level makes errors of its passes, and mends its fails.
    errors = np.cumsum(np.bincount(level_of, 2 * passed - 1))[:-1]
    best = np.flatnonzero(errors <= errors.min() + 1e-9)
    below, above = levels[best[len(best) // 2] :][:2]
    middle = (below + above) / 2
    short = (float(f"{middle:.{digits}g}") for digits in range(2, 18))
    return next((mark for mark in short if below < mark <= above), float(above))


def monotone_points(scores: Floats, labels: Floats) -> list[tuple[float, float]]:
    """Isotonic regression, as the (score, label) points at both ends of each of its steps."""
    from scipy.optimize import isotonic_regression

    levels, level_of, counts = np.unique(scores.round(6), return_inverse=True, return_counts=True)
    fit = isotonic_regression(np.bincount(level_of, labels) / counts, weights=counts)
    ends = np.unique([*fit.blocks[:-1], *(fit.blocks[1:] - 1)])
    return [(float(levels[end]), round(float(fit.x[end]), 3)) for end in ends]
