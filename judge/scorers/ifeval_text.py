"""Sentences, words and languages, for IFEval. Its own tokenizers need data from the network."""

import re
from functools import cache
from pathlib import Path
from typing import Any

_ABBREVIATIONS = frozenset(
    "mr mrs ms dr prof sr jr st vs inc ltd co corp gen col lt maj sen rep ft ave "  # noqa: SIM905
    "jan feb aug sep sept oct nov dec a.m p.m u.s u.s.a u.k u.n d.c ph.d".split()
)
_STARTERS = frozenset("The But He It In They This However If And She We I There".split())  # noqa: SIM905
_END = re.compile(r"""(?<![\w.-])([\w.-]*?)(\.++|[?!])(?=[)";}\]*:@'({\[]|\s)""")
_NEXT = re.compile(r"""["')\]}]*\s*(\w+|\S)?""")
_WORD_BREAK = re.compile(
    r"""(?i)[\s;@#$%&?!*()\[\]{}<>"`“”‘’«»]|--|\.{2,}|[,:](?!\d)|(?<=\w)(?=(?:n't|'(?:s|m|d|ll|re|ve))\b)"""
)
_LONGEST_WORD = 200


def sentence_count(text: str) -> int:
    """By Punkt's rules, with a fixed list of abbreviations in place of its trained one."""
    text = re.sub(rf"[\w.-]{{{_LONGEST_WORD},}}", lambda run: run[0][-_LONGEST_WORD:], text)
    count = int(bool(text.strip()))
    for end in _END.finditer(text):
        following = _NEXT.match(text, end.end())
        if following and (word := following[1]):
            count += _is_end(end[1], end[2], word)
    return count


def _is_end(word: str, mark: str, following: str) -> bool:
    if mark in ("?", "!"):
        return True
    if len(mark) > 1 or word.lower() in _ABBREVIATIONS or (len(word) == 1 and word.isupper()):
        return following in _STARTERS
    if re.fullmatch(r"[\d,.-]+|\w", word):  # the number or letter of an item
        return not following[0].islower() and following not in ";:,.!?"
    return True


def capital_words(text: str) -> int:
    """Words are split as in the Penn Treebank: hyphens join, and DON'T is two."""
    return sum(word.isupper() for word in _WORD_BREAK.split(text))


def is_in_language(text: str, language: str) -> bool:
    """A text in which no language can be told passes, as it does upstream."""
    from langdetect import LangDetectException

    detector = _detectors().create()
    detector.append(text)
    try:
        return bool(detector.detect() == language)
    except LangDetectException:
        return True


@cache
def _detectors() -> Any:
    from langdetect.detector_factory import PROFILES_DIRECTORY, DetectorFactory

    factory = DetectorFactory()
    profiles = sorted(Path(PROFILES_DIRECTORY).iterdir())
    factory.load_json_profile([path.read_text(encoding="utf-8") for path in profiles])
    factory.set_seed(0)
    return factory
