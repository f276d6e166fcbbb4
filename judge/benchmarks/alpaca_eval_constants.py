"""The constants of AlpacaEval's length control, read from upstream's files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from judge.benchmarks.common.data_files import BenchmarkFiles
from judge.errors import InputError
from judge.inputs.rows import read_rows

_FILES = {
    "df_gamed.csv": "preference",
    "length_control/df_gamed.csv": "preference",
    "length_control/regulariser_rows.csv": "stand_in_label",
}


class Constants(NamedTuple):
    difficulties: list[float]
    """By the instruction's position in the baseline's file."""
    fixed_rows: list[list[float]]
    """The baseline asked to be verbose, and to be concise: length gap, difficulty and label."""


def find_constants(files: BenchmarkFiles) -> Constants | None:
    for name, label in _FILES.items():
        if path := files.find(name):
            return _read_constants(path, label)
    return None


def _read_constants(path: Path, label: str) -> Constants:
    columns = ("index", "std_delta_len", "instruction_difficulty", label)
    difficulties: dict[int, float] = {}
    fixed_rows = []
    for row in read_rows(path, columns):
        try:
            index, gap, difficulty = (float(row.cells[name]) for name in columns[:3])
            difficulties.setdefault(int(index), difficulty)
            if row.cells[label] not in (None, ""):
                fixed_rows.append([gap, difficulty, float(row.cells[label])])
        except (KeyError, TypeError, ValueError):
            raise row.error(f"expected a number in each of {', '.join(columns)}") from None
    sound = np.isfinite(fixed_rows).all() and all(0 <= row[2] <= 1 for row in fixed_rows)
    if not (fixed_rows and sound) or sorted(difficulties) != list(range(len(difficulties))):
        raise InputError(f"{path}: expected every index from 0 up, and labels from 0 to 1")
    return Constants([difficulties[index] for index in sorted(difficulties)], fixed_rows)
