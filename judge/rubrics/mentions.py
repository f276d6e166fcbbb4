"""Finds the places in a reply that look like a verdict. `settling.py` chooses among them."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from judge.characters import plain, without_invisible
from judge.files import without_twins
from judge.rubrics.schema import Verdict

NUMBER = r"[-+]?(?:\d{1,12}(?:\.\d+)?|\.\d+)"
OUT_OF = r" ?(?:/|out of) ?(\d{1,12})"
RATING = re.compile(rf"({NUMBER})(?:{OUT_OF})?")

_PAD = r"[ *`]{0,4}"
# Whatever stands in double brackets, so that a wrong verdict is seen and not passed over.
_MARKER = re.compile(rf"\\?\[ ?\\?\[{_PAD}([^\[\]\n]{{0,80}}?){_PAD}\\?\] ?\\?\]")
_SCALE_AFTER = re.compile(rf"\**{OUT_OF}")
_LIST = re.compile(r"""(?:-?[\d.]+|'[^']*'|"[^"]*")(?:, (?:-?[\d.]+|'[^']*'|"[^"]*"))+""")
_VERDICT_WORD = r"(?:rating|score|verdict|answer|grade|label|result|decision|judge?ment|winner)"
_ENDS_IN_VERDICT_WORD = re.compile(rf"{_VERDICT_WORD}$", re.IGNORECASE)

_MOST_JSON_STARTS = 200
_JSON_START = re.compile(r'\{\s*"')
_INSIDE_JSON = re.compile(r'(?:"\s?:|\[|\},)$')
_BACKSLASH = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=without_twins)


@dataclass(slots=True)
class Mention:
    said: str
    start: int
    """Where `said` begins in the reply."""
    span: tuple[int, int]
    """The whole marker."""
    source: str
    """What to look for in the judged text, to tell whether the judge only repeats it."""
    whole: Any = None
    """For JSON: the object that holds the verdict."""
    broken: bool = False
    """It is not in the form asked for. It can spoil another verdict, and cannot be one."""


def readable(text: str, verdict: Verdict) -> str:
    """The text in which verdicts of this form are looked for."""
    if verdict.pattern and without_invisible(verdict.pattern) != verdict.pattern:
        return text
    return without_invisible(text) if verdict.pattern or verdict.form == "json" else plain(text)


def find_mentions(text: str, verdict: Verdict) -> list[Mention]:
    if verdict.pattern:
        matches = (m for m in re.finditer(verdict.pattern, text) if m[1] is not None)
        return [Mention(m[1], m.start(1), m.span(), m[0]) for m in matches]
    if verdict.form == "json":
        return _json_mentions(text, verdict.field or "")
    if verdict.form == "label":
        labels = _label_pattern(*verdict.options).finditer(text)
        return [Mention(m[1], m.start(1), m.span(1), m[0]) for m in labels]
    return [_marked(text, m, verdict) for m in markers(text) if not _is_list(text, m)]


def _is_list(text: str, marker: re.Match[str]) -> bool:
    """As in `it returns [[1, 2]]`. After a colon it may be meant as the verdict."""
    if not _LIST.fullmatch(marker[1]):
        return False
    return not text[max(0, marker.start() - 8) : marker.start()].rstrip(" *").endswith(":")


def markers(text: str) -> list[re.Match[str]]:
    """Everything in double brackets, but for an index such as R's `x[[1]]`."""
    found = []
    # The pattern has no fixed start, so `re` would try it at every letter of the reasons.
    for marker in _MARKER.finditer(text, max(0, text.find("[") - 1)):
        before = text[max(0, marker.start() - 10) : marker.start()]
        last = before[-1:]
        if not (last.isascii() and last.isalnum()) or _ENDS_IN_VERDICT_WORD.search(before):
            found.append(marker)
    return found


def _marked(text: str, marker: re.Match[str], verdict: Verdict) -> Mention:
    said, end = marker[1], marker.end()
    if verdict.scale:
        broken = not RATING.fullmatch(said)
        if not broken and "/" not in said and (scale := _SCALE_AFTER.match(text, end)):
            said, end = f"{said}/{scale[1]}", scale.end()  # as in `[[4]] out of 5`
    else:
        # `[[D]]` is a wrong choice; `[[1]]` or `[[a wiki link]]` is no choice at all.
        word = said.replace(" ", "")
        fits = 0 < len(word) <= max(map(len, verdict.options))
        broken = not (fits and (word in verdict.options or not word[0].isdigit()))
    return Mention(said, marker.start(1), (marker.start(), end), f"[[{marker[1]}]]", broken=broken)


@lru_cache(maxsize=256)
def _label_pattern(*labels: str) -> re.Pattern[str]:
    """A label stands alone: as a line, after `Verdict:`, or as a sentence of its own."""
    names = "|".join(re.escape(plain(n)) for n in sorted(labels, key=len, reverse=True))
    so = r"(?:(?:so|thus|therefore|hence|overall),? )?"
    statement = rf"(?:^|(?<=[.!?] ))(?:{so}(?:my|the) (?:final )?{_VERDICT_WORD} is:?)?"
    before = rf"(?:{statement}|\b{_VERDICT_WORD}[*_]{{0,2}}:)[ \t*_#`\"'\[\u2705\u274c]{{0,12}}"
    goes_on = r"[.!] | [-\u2013\u2014(](?! ?part(?:ial)?ly\)?\.?$)|, (?:because|since|as) "
    after = rf"(?=[ \t*_`\"'\]]{{0,12}}(?:[.!\u3002]?[ \t\r*_]{{0,12}}$|{goes_on}))"
    return re.compile(f"{before}({names}){after}", re.IGNORECASE | re.MULTILINE)


def _json_mentions(text: str, field: str) -> list[Mention]:
    """Each object that has the field, and as broken mentions the field anywhere else."""
    # Judges write LaTeX into strings unescaped. A space in its place moves nothing.
    repaired = _BACKSLASH.sub(lambda found: found[1] or " ", text)
    mentions: list[Mention] = []
    position, read_to, broken = 0, 0, False
    for _ in range(_MOST_JSON_STARTS):
        if not (opening := _JSON_START.search(repaired, position)):
            mentions += _loose_fields(text, field, read_to, len(text))
            if broken and "}" not in text[position:] and position > read_to:  # it never ends
                unclosed = (position - 1, len(text))
                mentions.append(
                    Mention(text[position:], position, unclosed, text[position:], broken=True)
                )
            return mentions
        start = opening.start()
        try:
            whole, position = _DECODER.raw_decode(repaired, start)
        except (ValueError, RecursionError):
            position, broken = start + 1, True
            continue
        # A part of a broken object may hold a score that is not the whole's.
        is_part = broken and _INSIDE_JSON.search(text[max(0, start - 400) : start].rstrip()[-3:])
        if field in whole and not is_part:
            said = whole[field] if isinstance(whole[field], str) else json.dumps(whole[field])
            key = re.compile(rf'(?<!\\)"{re.escape(field)}"\s*:\s*"?').search(text, start, position)
            at, span = key.end() if key else start, (start, position)
            mentions += _loose_fields(text, field, read_to, start)
            mentions.append(Mention(said, at, span, f"{key[0] if key else ''}{said}", whole))
            read_to = position
    return []  # the last verdict may lie further on


def _loose_fields(text: str, field: str, start: int, end: int) -> list[Mention]:
    """As in `{'score': 2}`, or in an object with a trailing comma or no end."""
    quote = "[\"'\u201c\u201d*]{0,2}"
    loose = re.compile(
        rf"(?<!\w){re.escape(field)}{quote} ?[:\uff1a] {{0,8}}{quote}([^\n\"'\u201d,}}]{{1,40}})",
        re.IGNORECASE,
    )
    mentions = []
    for found in loose.finditer(text, start, end):
        brace = text.rfind("{", start, found.start())
        span = (brace if brace >= 0 else found.start(), found.end())
        mentions.append(Mention(found[1].strip(" .*"), found.start(1), span, found[0], broken=True))
        start = found.end()
    return mentions
