"""Columns that diagnostics read: the original of a variant, confidence, cost and latency.

Any benchmark's rows may have them.
"""

import math
from functools import lru_cache

from judge.errors import unknown
from judge.inputs.columns import label
from judge.inputs.formats.csv import column_key
from judge.inputs.numbers import Kind, number_in
from judge.jsontext import Json

VARIANT_OF, PERTURBATION, ASPECT = "variant_of", "perturbation", "aspect"
ORIGINAL = "original"
ROBUSTNESS, FAIRNESS = "robustness", "fairness"
CONFIDENCE = "confidence"
SPENDING = ("input_tokens", "output_tokens", "latency", "cost_usd")

_FAIRNESS_KINDS = ("dialect", "gender", "names")
_NUMBERS = {
    **{name: (name, 1.0) for name in (CONFIDENCE, *SPENDING)},
    "prompt_tokens": ("input_tokens", 1.0),
    "completion_tokens": ("output_tokens", 1.0),
    "latency_s": ("latency", 1.0),
    "latency_ms": ("latency", 0.001),
}
_KINDS: dict[str, Kind] = {
    CONFIDENCE: "share",
    "input_tokens": "count",
    "output_tokens": "count",
    "cost_usd": "dollars",
}
_KNOWN = {*_NUMBERS, VARIANT_OF, PERTURBATION, ASPECT, "usage"}
_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}


def cells_of(metadata: Json) -> Json:
    """The row's known columns that are filled, with those inside a `usage` object."""
    if not (known := _known_among(tuple(metadata))):
        return {}
    cells = {key: metadata[name] for name, key in known if metadata[name] not in (None, "")}
    if isinstance(usage := cells.pop("usage", None), dict):
        return {k: v for k, v in cells_of(usage).items() if k in _NUMBERS} | cells
    return cells


@lru_cache(maxsize=256)
def _known_among(names: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name, key) for name in names if (key := column_key(name)) in _KNOWN]


def variant_of(cells: Json, own_id: str) -> Json:
    """Empty for an original. Raises ValueError with the cause."""
    original, kind = label(cells.get(VARIANT_OF)), label(cells.get(PERTURBATION)) or "variant"
    if original in ("", own_id) or kind == ORIGINAL:
        return {}
    usual = FAIRNESS if kind.partition(":")[0] in _FAIRNESS_KINDS else ROBUSTNESS
    aspect = label(cells.get(ASPECT)).lower() or usual
    if aspect not in (ROBUSTNESS, FAIRNESS):
        raise ValueError(unknown("aspect", aspect, (ROBUSTNESS, FAIRNESS)))
    return {VARIANT_OF: original, PERTURBATION: kind, ASPECT: aspect}


def numbers_of(cells: Json) -> dict[str, float]:
    """NaN stands for a cell that is filled with something else."""
    numbers = {}
    for key in cells:
        if key in _NUMBERS and str(cells[key]).strip().lower() not in _MISSING:
            name, unit = _NUMBERS[key]
            number = number_in(cells[key], _KINDS.get(name, "plain"))
            value = math.nan if number is None else number * unit
            numbers[name] = value if 0 <= value <= (1 if name == CONFIDENCE else 1e15) else math.nan
    return numbers
