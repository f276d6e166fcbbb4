"""Cutting an answer into steps or sentences.

The rules are ours and not a library's, because an upgrade that moved a boundary would change the
requests of every stored run.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

import regex

from judge.types import Sample

Split = Literal["auto", "paragraphs", "lines", "sentences"]

STEPS = "steps"
"""The metadata of a row whose steps were given as a list."""

CODE = (
    r"(?s:(?P<fence>```|~~~).{0,20000}?(?:(?P=fence)`{0,6}|\Z))"
    r"|(?<!`)(?P<ticks>``?)(?!`)[^\n]{1,1000}?(?<!`)(?P=ticks)(?!`)"
)
"""A fenced block, or code inside a line."""

_WHOLE = re.compile(rf"{CODE}|(?s:\$\$.{{0,1000}}?\$\$|\\\[(?:(?!\\\[).){{0,1000}}?\\\])")
_NUMBERED = re.compile(r"^(?=[#* ]{0,8}step ?\d{1,3}\b)", re.IGNORECASE | re.MULTILINE)
_PARAGRAPH = re.compile(r"\n[ \t]*\r?\n")
_LINE = re.compile(r"\n")
_CITATIONS = (
    r"(?: ?[\[【［]{1,2}\^?\d[\d,;，、 \u2013-]{0,40}(?:†[^\n】\]]{0,80})?[\]】］]{1,2}"
    r"(?:\(https?://[^\s)]{1,500}\))?){0,50}+"
)
_CLOSERS = r"[\"'\u201d\u2019\u201c»«)*]{0,3}"
_UNSPACED_STOPS = "\u3002\uff01\uff1f\uff61\u0964\u0965\u061f\u06d4\u0589\u1362\u104b\u17d4"
_SENTENCE = re.compile(
    rf"(?P<stop>[.!?]){_CLOSERS}{_CITATIONS}\.?(?=\s)"
    rf"|[{_UNSPACED_STOPS}]+[」』）\u201d]{{0,2}}{_CITATIONS}|\n"
)
_ABBREVIATIONS = (
    r"Mrs?|Ms|Dr|Prof|St|Mt|Fig|Eq|vs|cf|approx|e\.g|i\.e|Sra?|Srta|Dra|Mme|Mlle|Sig|Hr|Fr"
    r"|bzw|ca|ggf|inkl|evtl|vgl|sog|Mio|Mrd|z\. ?B|d\. ?h|u\. ?a|p\. ?e[jx]|EE|ул|им|см|т\. ?[ек]"
)
# German writes "the third" as `3.`, and its nouns with a capital.
_BEFORE_ORDINAL = r"(?i:[aiz]u?m|vom|zur|beim|ins|der|das|de[mns]|ab|bis|seit)"
_NOT_AN_END = regex.compile(
    rf"(?:(?<![\w'\u2019\u00b0/])(?:\p{{Lu}}|{_ABBREVIATIONS}|{_BEFORE_ORDINAL} \d{{1,3}})"
    r"|\n[ *#]{0,8}(?:[Ss]tep )?\d{1,3})\.\Z"
)
_GOES_ON = regex.compile(
    r"[ \t]{1,8}\p{Ll}|(?<=\b[zdu]\.) \p{L}\."
    r"|(?<=\b(?:N[or]|pp?|Abs|Art|[Vv]ol|núm|стр|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\.) \d"
    r"|(?<=\b\d\d?\.) (?:Januar|Februar|März|Mai|Ju[nl]i|Oktober|Dezember|Jahrhundert)\b"
    r"|(?<=\b\d\d?\.) (?:April|August|September|November) \d{4}"
)
_HEADING = re.compile(r"#{1,6} [^\n=]{0,80}|\*\*[^\n*=]{0,80}\*\*|[-*_]{3,}")


def steps_of(sample: Sample, split: Split = "auto") -> list[str]:
    given: list[str] | None = sample.metadata.get(STEPS)
    return given if isinstance(given, list) else split_steps(sample.output[-1], split)


def split_steps(text: str, split: Split = "auto") -> list[str]:
    """`auto` takes the first that parts the text: "Step N" lines, paragraphs, lines, sentences."""
    if split == "sentences":
        return sentences(text)
    tried = {"auto": (_NUMBERED, _PARAGRAPH, _LINE), "paragraphs": (_PARAGRAPH,), "lines": (_LINE,)}
    for boundary in tried[split]:
        ends = (found.end() for found in boundary.finditer(_masked(text)))
        steps = _with_lead_ins(_cut(text, ends))
        if len(steps) > 1 or split != "auto":
            return steps
    return _with_lead_ins(sentences(text))


def sentences(text: str) -> list[str]:
    """A line break ends one too. Citation marks after the full stop stay with their sentence."""
    masked = "\n" + _masked(text)
    ends = (found.end() - 1 for found in _SENTENCE.finditer(masked, 1) if _ends(masked, found))
    return _cut(text, ends)


def _ends(text: str, found: re.Match[str]) -> bool:
    if not found["stop"] or re.search(r"[\[【［]", found[0]):
        return True
    stop = found.end("stop")
    return not (_NOT_AN_END.search(text, max(0, stop - 20), stop) or _GOES_ON.match(text, stop))


def _masked(text: str) -> str:
    """The same length, with no boundary inside a block of code or displayed mathematics."""
    return _WHOLE.sub(lambda block: "_" * len(block[0]), text)


def _cut(text: str, ends: Iterable[int]) -> list[str]:
    pieces = (text[start:end].strip() for start, end in pairwise([0, *ends, len(text)]))
    return [piece for piece in pieces if piece]


def _with_lead_ins(pieces: list[str]) -> list[str]:
    """A heading, or words that end in a colon, cannot be wrong alone: they join what follows."""
    steps: list[list[str]] = [[]]
    for piece in pieces:
        steps[-1].append(piece)
        if not (piece.rstrip("*").endswith(":") or _HEADING.fullmatch(piece)):
            steps.append([])
    return ["\n".join(step) for step in steps if step]
