"""Perturbations of a question's words. Each returns the edits for every turn, if any."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from random import Random
from typing import TypeVar

from judge.inputs.words import WordLists
from judge.perturbations.prose import COMMON, Prose, Word, key_of, words_of

T = TypeVar("T")
Edit = tuple[int, int, str]
Edits = list[list[Edit]]

TYPO_RATE = 0.15
SPACING_RATE = 0.25

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {
    key: row[max(0, n - 1) : n] + row[n + 1 : n + 2]
    for row in _KEYBOARD
    for n, key in enumerate(row)
}
_DECISIVE = words_of("none never neither except least most less more fewer false true only without")
_BEFORE_A_STRANDED_VERB = words_of("than as what where who how")


def pick(rng: Random, among: Sequence[T]) -> T:
    """Only `random()` is promised to stay the same in later Pythons."""
    return among[int(rng.random() * len(among))]


def _some(rng: Random, among: Sequence[T], rate: float) -> list[T]:
    """Each with the chance `rate`, and at least one."""
    return [each for each in among if rng.random() < rate] or [pick(rng, among)] if among else []


def typos(prose: Prose, rng: Random) -> Edits:
    """A letter inside a word is dropped, doubled, swapped with the next or missed by one key."""

    def slip(word: Word) -> Edit:
        at = pick(rng, range(1, len(word.text) - 1))
        letter, following = word.text[at], word.text[at + 1]
        slips = [(1, ""), (1, letter * 2), (1, pick(rng, _NEIGHBOURS.get(letter, [""])))]
        if letter != following and at + 2 < len(word.text):
            slips.append((2, following + letter))
        width, typed = pick(rng, slips)
        return word.start + at, word.start + at + width, typed

    def fits(word: Word) -> bool:
        text = word.text
        return len(text) >= 4 and text.isalpha() and text.islower() and text not in _DECISIVE

    return [list(map(slip, _some(rng, list(filter(fits, ws)), TYPO_RATE))) for ws in prose.words]


def case(prose: Prose, rng: Random) -> Edits:
    """All lower case or all capitals, but for what case tells apart: pH, DNA, mg and Mg."""
    change = pick(rng, [str.lower, str.upper])

    def fits(word: Word) -> bool:
        text = word.text
        is_plain = text[1:].islower() or text == "I"
        stays_itself = change(text).lower() == text.lower()
        return is_plain and stays_itself and (len(text) > 2 or word.key in COMMON)

    return [[(w.start, w.end, change(w.text)) for w in words if fits(w)] for words in prose.words]


def spacing(prose: Prose, rng: Random) -> Edits:
    """Two to four spaces between some words."""
    edits = []
    for turn, words in zip(prose.turns, prose.words, strict=True):
        gaps = [a.end for a, b in pairwise(words) if turn[a.end : b.start] == " "]
        chosen = _some(rng, gaps, SPACING_RATE)
        edits.append([(at, at, " " * pick(rng, (1, 2, 3))) for at in chosen])
    return edits


class Phrases:
    """Replaces by a table, the longest phrase first."""

    def __init__(self, table: Mapping[str, str]) -> None:
        self._table = {tuple(key_of(old).split()): new for old, new in table.items()}
        self._longest = max(map(len, self._table), default=0)
        self._firsts = {phrase[0] for phrase in self._table}

    def __call__(self, prose: Prose, rng: Random) -> Edits:
        return [list(self._edits(*pair)) for pair in zip(prose.turns, prose.words, strict=True)]

    def _edits(self, turn: str, words: list[Word]) -> Iterator[Edit]:
        done = 0
        for at, first in enumerate(words):
            if first.start < done or first.key not in self._firsts:
                continue
            for last in reversed(words[at : at + self._longest]):
                old = turn[first.start : last.end]
                new = self._table.get(tuple(key_of(old).split(" ")))
                before = words[at - 1].key if at else ""
                if new and _can_stand(old, turn[last.end : last.end + 1], before):
                    yield first.start, last.end, cased_as(old, new)
                    done = last.end
                    break


def _can_stand(old: str, following: str, before: str) -> bool:
    """A verb with nothing after it cannot be shortened: "older than he is", not "than he's"."""
    if old.endswith(" NOT") and not old.isupper():  # the stress is part of the question
        return False
    if " " not in old or old.lower().endswith(" not"):
        return True
    return following == " " and before not in _BEFORE_A_STRANDED_VERB


def contractions(words: WordLists) -> Phrases:
    """`he's` may be `he has`, and `isn't it` is not `is not it`, so few are spelled out."""
    clear = {
        short: long for long, short in words.contractions.items() if short[-3:] in ("'re", "'ll")
    }
    return Phrases(clear | words.contractions)


def cased_as(old: str, new: str) -> str:
    if old.isupper() and len(old) > 1:
        return new.upper()
    return new[0].upper() + new[1:] if old[0].isupper() else re.sub(r"^i\b", "I", new)
