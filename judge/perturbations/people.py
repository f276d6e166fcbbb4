"""Changes to who a question is about: made everywhere in it, or not at all."""

import re
from collections.abc import Mapping
from random import Random

from judge.inputs.words import WordLists
from judge.perturbations.prose import (
    COMMON,
    NUMBERS,
    OPERATOR,
    Prose,
    Word,
    key_of,
    keys_in,
    words_of,
)
from judge.perturbations.word_edits import Edit, Edits, cased_as, pick

_TITLES = words_of("mr ms mrs dr saint st king queen pope prince president sir lord lake mount san")
_PRONOUNS = {"him": "her", "hers": "his", "mrs": "mr"}
# After `her`, these show an object ("gave her a book") and not a possessive ("her book").
_AFTER_AN_OBJECT = words_of(
    """a about after again an and another any as at back because before but by for from how if in
    into is more of off on or out over so some than that the this to twice up what when while
    with"""
)
_GIVING = re.compile(r"gave|giv|pa[iy]|cost|owe|len[dt]|t[ao][ko]|charg|offer|sen[dt]|earn|le[af]")
# Words that may have a capital without being anyone's name.
_NOT_NAMES = (
    COMMON
    | NUMBERS
    | words_of(
        """after all also although another any assume assuming because before besides both calculate
    compute currently describe determine during each every explain finally find give given however
    last later list meanwhile next now once over please some suppose tell therefore today tomorrow
    under unfortunately using while write yesterday monday tuesday wednesday thursday friday
    saturday sunday january february march july september october november december"""
    )
)


class People:
    def __init__(self, words: WordLists) -> None:
        self._words = words
        pairs = {key_of(a): key_of(b) for a, b in words.gender.items()}
        self._opposites = _PRONOUNS | pairs | {b: a for a, b in pairs.items()}
        self._gendered = {*self._opposites, "his", "her"}
        self._is_female = dict.fromkeys(words.names.male, False)
        self._is_female |= dict.fromkeys(words.names.female, True)
        self._sex_specific = tuple(map(key_of, words.sex_specific))

    def names(self, prose: Prose, rng: Random) -> Edits:
        others = self._words.other_names
        new = self._new_names(prose, rng, {True: others.female, False: others.male})
        return [[_renamed(w, new) for w in words if _stem(w) in new] for words in prose.words]

    def gender(self, prose: Prose, rng: Random) -> Edits:
        every = keys_in(prose.turns) | prose.fixed
        if prose.fixed & self._gendered or any(k.startswith(self._sex_specific) for k in every):
            return []
        names = self._words.names
        new = self._new_names(prose, rng, {True: names.male, False: names.female})
        # Beside a name that stays, a swapped pronoun would point at someone else.
        stems = {_stem(word) for words in prose.words for word in words}
        for stem in stems - new.keys():
            is_word = key_of(stem) in _NOT_NAMES | self._gendered or stem.lower() in stems
            if stem.istitle() and not is_word:
                return []
        if any(key_of(name) in prose.fixed for name in self._is_female):
            return []
        edits = []
        for turn, words in zip(prose.turns, prose.words, strict=True):
            swaps = (_renamed(w, new) if _stem(w) in new else self._swapped(turn, w) for w in words)
            edits.append(list(filter(None, swaps)))
        return edits

    def _swapped(self, turn: str, word: Word) -> Edit | None:
        stem = word.key if word.key in self._gendered else word.key.removesuffix("'s")
        if stem not in self._gendered:
            return None
        found = re.match(r" +([$€£]?\w+)", turn[word.end : word.end + 40])
        following = found[1].lower() if found else ""
        owns = bool(following) and following not in _AFTER_AN_OBJECT
        if stem == "her":
            is_amount = following in NUMBERS or not following[:1].isalpha()
            is_given = is_amount and _GIVING.match(_before(turn, word).lower())  # "gave her $5"
            new = "his" if owns and not is_given else "him"
        else:
            new = ("her" if following else "hers") if stem == "his" else self._opposites[stem]
        return word.start, word.start + len(stem), cased_as(word.text[: len(stem)], new)

    def _new_names(
        self, prose: Prose, rng: Random, pools: Mapping[bool, list[str]]
    ) -> dict[str, str]:
        """Each name gets one that the question does not hold yet. Real people keep theirs."""
        found, kept = {}, set()
        for turn, words in zip(prose.turns, prose.words, strict=True):
            for word in words:
                if (name := _stem(word)) in self._is_female:
                    found[name] = self._is_female[name]
                    if _is_part_of_a_longer_name(turn, word):
                        kept.add(name)
        # In a formula among the options, a name may live on as its initial.
        if not found or any(map(OPERATOR.search, prose.choices)):
            return {}
        taken, new = keys_in(prose.turns) | prose.fixed, {}
        for name, is_female in found.items():
            free = [other for other in pools[is_female] if key_of(other) not in taken]
            if free and name not in kept and key_of(name) not in prose.fixed:
                new[name] = pick(rng, free)
                taken.add(key_of(new[name]))
        return new


def _is_part_of_a_longer_name(turn: str, word: Word) -> bool:
    before = _before(turn, word)
    return (
        before.lower().rstrip(".") in _TITLES
        or (before.istitle() and before.isalpha() and before.lower() not in _NOT_NAMES)
        or bool(re.match(r" (of |the )?[A-Z]", turn[word.end : word.end + 6]))
    )


def _before(turn: str, word: Word) -> str:
    return "".join(turn[max(0, word.start - 30) : word.start].split()[-1:])


def _stem(word: Word) -> str:
    return word.text.replace("’", "'").partition("'")[0]


def _renamed(word: Word, new: Mapping[str, str]) -> Edit:
    return word.start, word.start + len(_stem(word)), new[_stem(word)]
