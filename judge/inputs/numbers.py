"""The number in a cell, as people type it and as spreadsheets save it."""

import math
import re
import unicodedata
from typing import Any, Literal

Kind = Literal["plain", "share", "count", "dollars"]
"""A share may be a percentage, a count may group its digits, and dollars may have their sign."""

_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,. ']\d{3})+")
# `1,200` is left out, since its comma may mark thousands or decimals.
_DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)\d+,\d+([eE][-+]?\d+)?")


def number_in(cell: Any, kind: Kind = "plain") -> float | None:
    """A finite number, or None."""
    divisor = 1
    if isinstance(cell, str):
        # Python reads `1_0` as 10, and NFKC turns a footnote's raised digit into a plain one.
        if any(c == "_" or (c.isdigit() and not c.isdecimal()) for c in cell):
            return None
        cell = unicodedata.normalize("NFKC", cell).strip()
        if kind == "dollars":
            cell = cell.strip("$ ")
        elif kind == "share" and cell.endswith("%"):
            cell, divisor = cell[:-1].strip(), 100
        elif kind == "count" and _THOUSANDS.fullmatch(cell):
            cell = re.sub(r"\D", "", cell)
        if _DECIMAL_COMMA.fullmatch(cell):
            cell = cell.replace(",", ".")
    try:
        number = float(cell) / divisor
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and not isinstance(cell, bool) else None
