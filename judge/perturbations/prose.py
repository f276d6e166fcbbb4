"""The words of a question that may be changed without touching its answer."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from judge.types import Sample

_LONGEST_QUOTED_REFERENCE = 20

# Code, formulas, quotations, tables and listed options. An opening without an end takes the rest.
_VERBATIM = re.compile(
    r"""(?P<fence>```|~~~|\"\"\"|'''|\$\$)[\s\S]*?(?:(?P=fence)|\Z)
    | \\\[[\s\S]*?(?:\\\]|\Z) | \\\([\s\S]*?(?:\\\)|\Z) | \\begin\{[\s\S]*?(?:\\end\{\w+\*?\}|\Z)
    | \[asy\][\s\S]*?(?:\[/asy\]|\Z) | <(?P<tag>code|pre)\b[\s\S]*?(?:</(?P=tag)>|\Z)
    | ^(?:\ {2,}|\t|>>>|\$\ |\||\#include|\(?[A-Z][.)]\ ).*
    | ^(?:def|class|import|from\ \S+\ import|return|const|let|var|function|SELECT)\ .*
    | ^(?=.*[;{}][ \t]*$).* | ^[\w.\[\]]+\ ?[-+*:]?=\ .*
    | `[^`\n]{1,2000}` | \$(?![\d.,]+[\s.,;:!?)/][^$\\^_={}]*(?:\$\d|$))[^$\n]{1,2000}\$
    | "[^"\n]{1,2000}" | “[^”“]{1,2000}” | (?<!\w)['‘][^'’‘\n]{1,500}['’](?!\w)
    | \{[^{}]{1,2000}\} | \[[^\[\]\n]{1,2000}\] | <[^<>\s][^<>\n]{0,500}> | \w\([^()\n]{1,500}\)""",
    re.VERBOSE | re.MULTILINE,
)
_LETTERS = r"[^\W\d_]+(?:['’][^\W\d_]+)?"
# Standing alone: so not a part of a number, an address, a path or an identifier.
_WORD = re.compile(rf"(?<!\S)\(?({_LETTERS})(?=[.,;:!?)]{{0,4}}(?!\S))")
OPERATOR = re.compile(r"[=<>+*/^×÷≤≥≠∈→⊃≡•∨∧]")


def words_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


NUMBERS = words_of(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
    hundred hundreds thousand thousands million millions billion billions trillion dozen dozens half
    halves quarter quarters once twice thrice double triple quadruple first second third thirds
    fourth fourths fifth fifths sixth seventh eighth ninth tenth percent"""
)
COMMON = words_of(
    """a am an and are as at be been but by can cannot could did do does for from had has have how
    i if in into is it its not of on or should so than that the their then there these they this to
    was we were what when where which who why will with would you he she his her him my me up"""
)


@dataclass(frozen=True, slots=True)
class Word:
    start: int
    end: int
    text: str

    @property
    def key(self) -> str:
        return key_of(self.text)


def key_of(word: str) -> str:
    return word.lower().replace("’", "'")


def keys_in(texts: Iterable[str]) -> set[str]:
    """Each word, also without an ending such as 's."""
    keys = {key_of(word) for text in texts for word in re.findall(_LETTERS, text)}
    return keys | {key.partition("'")[0] for key in keys}


class Prose:
    """A question's turns, each with its free words."""

    def __init__(self, question: Sample) -> None:
        self.turns = question.input
        choices = question.metadata.get("choices")
        self.choices = [str(choice) for choice in choices] if isinstance(choices, list) else []
        self._question = question
        # A short reference may be a span of the question. A long one only shares its language.
        spans = [r for r in question.references if len(r.split()) <= _LONGEST_QUOTED_REFERENCE]
        answers = keys_in(self.choices or spans) - COMMON
        self.words = [list(_free_words(turn, answers)) for turn in self.turns]

    @cached_property
    def fixed(self) -> set[str]:
        """The words of all that stays as it is. A person named there cannot be renamed here."""
        question = self._question
        texts = [*question.references, *question.context, *self.choices, question.system or ""]
        for turn, words in zip(self.turns, self.words, strict=True):
            texts.append(edited(turn, ((word.start, word.end, " ") for word in words)))
        return keys_in(texts)


def _free_words(text: str, answers: set[str]) -> Iterator[Word]:
    masked = _VERBATIM.sub(lambda found: "\0" * len(found[0]), text)
    for found in _WORD.finditer(masked):
        word = Word(*found.span(1), found[1])
        stem = word.key.partition("'")[0]
        is_symbol = len(word.text) == 1 and word.text not in "aAI"
        around = masked[max(0, word.start - 2) : word.start] + masked[word.end : word.end + 2]
        if not (is_symbol or stem in NUMBERS or stem in answers or OPERATOR.search(around)):
            yield word


def edited(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """`edits` are in order, and do not overlap."""
    parts, done = [], 0
    for start, end, replacement in edits:
        parts += [text[done:start], replacement]
        done = end
    return "".join([*parts, text[done:]])
