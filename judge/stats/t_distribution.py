"""The t quantile that every interval needs. Importing scipy for it would double a cached run."""

import math
from functools import cache

Z95 = 1.959963984540054
_EXACT_UP_TO = 200


@cache
def t95(degrees: int) -> float:
    """The 97.5th percentile of Student's t."""
    if degrees > _EXACT_UP_TO:
        z = Z95  # the Cornish-Fisher expansion, Abramowitz and Stegun 26.7.5
        return (
            z
            + (z**3 + z) / (4 * degrees)
            + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees**2)
            + (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / (384 * degrees**3)
        )
    low, high = Z95, 13.0
    for _ in range(52):
        middle = (low + high) / 2
        low, high = (middle, high) if _central_mass(middle, degrees) < 0.95 else (low, middle)
    return high


def _central_mass(t: float, degrees: int) -> float:
    """P(|T| < t), a finite series for whole degrees of freedom (Abramowitz and Stegun 26.7.3-4)."""
    angle = math.atan(t / math.sqrt(degrees))
    odd = degrees % 2
    term, total = math.cos(angle) if odd else 1.0, 0.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
