"""The index of a benchmark's n-grams, and each item's overlap with a corpus."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from judge.analysis.contamination import tokens
from judge.analysis.contamination.tokens import Hashes
from judge.stats.intervals import Integers

SHORTEST = 4
"""An item with fewer tokens than the n-gram is looked for whole, down to this many."""

_BASE = 0xD6E8FEB86659FD93


def gram_hashes(hashes: Hashes, size: int) -> Hashes:
    """A polynomial hash of every `size` tokens in a row, in about log2(size) passes."""
    if len(hashes) < size:
        return hashes[:0]
    grams, width = hashes, 1
    for bit in bin(size)[3:]:
        doubled = grams[:-width] * np.uint64(pow(_BASE, width, 1 << 64))
        doubled += grams[width:]
        grams, width = doubled, 2 * width
        if bit == "1":
            grams, width = grams[:-1] * np.uint64(_BASE) + hashes[width:], width + 1
    return grams


@dataclass(frozen=True)
class Index:
    """All that the scan of a shard needs. It pickles at 8 bytes an n-gram."""

    size: int
    grams: Hashes
    """Sorted and distinct. Findings are positions in it."""
    openings: Hashes
    """How the items that are shorter than `size` begin."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.size, self.grams, self.openings)

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256(f"{tokens.VERSION} {self.size} ".encode())
        content.update(self.grams.astype("<u8").tobytes() + self.openings.astype("<u8").tobytes())
        return content.hexdigest()

    def find(self, hashes: Hashes) -> Integers:
        """Which of `grams` occur in a run of tokens."""
        grams = gram_hashes(hashes, self.size)
        candidates = [grams[self._gram_sieve.passed(grams)]]
        if len(self.openings):
            grams = gram_hashes(hashes, SHORTEST)
            starts = self._opening_sieve.passed(grams)
            candidates.append(grams := grams[starts])
            for width in range(SHORTEST, self.size - 1):
                starts = starts[starts + width < len(hashes)]
                grams = grams[: len(starts)] * np.uint64(_BASE) + hashes[starts + width]
                candidates.append(grams)
        wanted = np.sort(np.concatenate(candidates))
        places = np.searchsorted(self.grams, wanted)
        found: Integers = places[self.grams.take(places, mode="clip") == wanted]
        return found

    @cached_property
    def _gram_sieve(self) -> "_Sieve":
        return _Sieve(self.grams)

    @cached_property
    def _opening_sieve(self) -> "_Sieve":
        return _Sieve(self.openings)


class _Sieve:
    """One look-up turns away over 96% of the hashes that are not members, before any search."""

    def __init__(self, members: Hashes) -> None:
        bits = max(16, len(members).bit_length() + 5)
        self._shift = np.uint64(64 - bits)
        self._table = np.zeros(1 << bits, np.bool_)
        self._table[members >> self._shift] = True

    def passed(self, hashes: Hashes) -> Integers:
        return np.flatnonzero(self._table.take((hashes >> self._shift).view(np.int64)))


class Items:
    """Texts as tokens, each n-gram remembered with the item and the place that it came from."""

    def __init__(self, texts: Sequence[str], size: int) -> None:
        folded = [tokens.fold(text.replace(tokens.BREAK, " ")) for text in texts]
        hashes, offsets = tokens.locate_tokens(b" ".join(folded))
        ends = np.searchsorted(offsets, np.cumsum([len(text) + 1 for text in folded]))
        self.lengths: Integers = np.diff(ends, prepend=0)
        self._owner = np.repeat(np.arange(len(texts)), self.lengths)
        width = np.minimum(self.lengths, size)[self._owner]
        fits = (np.arange(len(hashes)) + width <= ends[self._owner]) & (width >= SHORTEST)
        self._starts = np.flatnonzero(fits)
        self._widths = width[self._starts]
        grams = np.zeros(len(self._starts), np.uint64)
        for each in np.unique(self._widths).tolist():
            chosen = self._widths == each
            grams[chosen] = gram_hashes(hashes, each)[self._starts[chosen]]
        distinct, self._gram = np.unique(grams, return_inverse=True)
        openings = gram_hashes(hashes, SHORTEST)[self._starts[self._widths < size]]
        self.index = Index(size, distinct, np.unique(openings))

    def covered(self, found: Any) -> Integers:
        """For each item, its tokens that lie in an n-gram for which `found` is true."""
        hit, count = found[self._gram], len(self._owner) + 1
        starts = self._starts[hit]
        steps = np.bincount(starts, minlength=count)
        steps -= np.bincount(starts + self._widths[hit], minlength=count)
        inside = np.cumsum(steps)[:-1] > 0
        return np.bincount(self._owner[inside], minlength=len(self.lengths))

    def holders(self) -> Integers:
        """For each n-gram, how many items hold it."""
        pairs = np.unique(self._gram * len(self.lengths) + self._owner[self._starts])
        return np.bincount(pairs // len(self.lengths), minlength=len(self.index.grams))

    def commonest(self, labels: Integers) -> dict[int, int]:
        """For each item, the label that most of its n-grams have. Negative labels are none."""
        of_gram = labels[self._gram]
        pairs = np.stack([self._owner[self._starts], of_gram], axis=1)[of_gram >= 0]
        distinct, counts = np.unique(pairs, axis=0, return_counts=True)
        return dict(distinct[np.argsort(counts, kind="stable")].tolist())
