"""Rows' ids in arrays, which take a fifth of the memory that a dict of them would."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judge.jsontext import valid_unicode
from judge.stats.intervals import Integers

IdArray = NDArray[Any]
Ids = Sequence[str] | IdArray

ABSENT = -1

_IDS_AT_ONCE = 4096


def id_array(ids: Iterable[str]) -> IdArray:
    """Only a few of them are Python objects at a time."""
    remaining = map(valid_unicode, ids)  # numpy takes no half of a character
    parts: list[IdArray] = [np.empty(0, np.dtypes.StringDType())]
    while part := list(islice(remaining, _IDS_AT_ONCE)):
        parts.append(np.array(part, np.dtypes.StringDType()))
    return np.concatenate(parts)


def hashes_of(values: Iterable[object]) -> Integers:
    """They stand for the values. Among a million, two share one once in 30 million times."""
    return np.fromiter(map(hash, values), np.int64)


def numbered(hashes: Integers) -> Integers:
    """Equal values get one number, counting from 0 in the order in which they first appear."""
    distinct, firsts = np.unique(hashes, return_index=True)
    numbers: Integers = firsts.argsort().argsort()[distinct.searchsorted(hashes)]
    return numbers


def with_occurrence(hashes: Integers) -> Integers:
    """Tells repeats apart: the second of a value here gets what the second gets elsewhere."""
    order = hashes.argsort(kind="stable")
    before = np.empty_like(order)
    before[order] = np.arange(len(order)) - hashes[order].searchsorted(hashes[order])
    return hashes_of(zip(hashes.tolist(), before.tolist(), strict=True))


class RowIndex:
    """Finds rows by their ids."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = id_array(ids)
        hashes = hashes_of(self.ids)
        self._order = hashes.argsort().astype(np.int32)
        self._hashes = hashes[self._order]

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, ids: Ids) -> Integers:
        """The place of each in `self.ids`, or ABSENT."""
        if not len(self):
            return np.full(len(ids), ABSENT)
        wanted = hashes_of(ids)
        nearest = self._hashes.searchsorted(wanted).clip(max=len(self) - 1)
        return np.where(self._hashes[nearest] == wanted, self._order[nearest], ABSENT)

    def has(self, ids: Ids) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self.find(ids) != ABSENT
        return found
