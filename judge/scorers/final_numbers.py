"""Reads the final number of a reply, as people and chat models write numbers in any language."""

import re
import unicodedata
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from judge.characters import ascii_digits
from judge.scorers.statements import (
    LONGEST_ANSWER,
    OR,
    Statement,
    own_answer,
    statements,
    without_markup,
)

# The languages in which `9.500` is nine and a half thousand.
_DECIMAL_COMMA = re.compile(
    r"(?:af|bg|ca|cs|da|de|el|es|et|fi|fr|hr|hu|id|it|lt|lv|nb|nl|no|pl|pt|ro|ru|sk|sl|sr|sv|tr|uk"
    r"|vi|german|spanish|french|russian|italian|portuguese|dutch)(?:[-_].*)?",
    re.IGNORECASE,
)
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\{([,.])\}", r"\1"),
        (r",\\! ?|\u066c", ","),
        (r"\u066b", "."),
        (r"<<[^<>]{0,100}>>", ""),  # GSM8K's notes for a calculator
        (r"\\[,;: !]|~", " "),
        (r"\\?[$€£¥₹]", ""),
        (r"[\u2010-\u2013]", "-"),
        (r"(?i)(?:\b(?:not|nicht|pas|не)|n't|不是) ?-?\d(?:[\d.,]*\d)?", ""),  # what is denied
        (r"\u2044", "/"),
        (r"(?i)\b(?:negative|(?<![\d)] )(?<=is )minus) (?=\d)", "-"),
        (
            r"(?:(?<=\d) ?)?\\[dt]?frac ?(?:\{ ?(-?\d+) ?\}|(\d)) ?(?:\{ ?(\d+) ?\}|(\d))",
            r" \1\2/\3\4",
        ),
        (r"(?<=-) (?=\d+/\d)", ""),
        (r"(?:(?<=[^\W\d_]{2})|(?<=\bm)|(?<=[a-z]\}))\^\{?[23]\}?|\^\{?\\circ\}?", ""),  # of a unit
    )
]
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "万": 10**4, "萬": 10**4}
_SCALES |= {"亿": 10**8, "億": 10**8, "만": 10**4}
_DIGITS = (
    r"[1-9]\d{0,2}(?P<group>[,. '\u2019])\d{3}(?:(?P=group)\d{3}){0,20}(?!\d)(?:[.,]\d+)?"
    r"|[1-9]\d?(?:,\d\d){1,8},\d{3}(?!\d)(?:\.\d+)?"  # lakhs
    r"|\d+(?:[.,]\d+)?|(?<![\w.])\.\d+"
)
_QUANTITY = re.compile(
    rf"(?P<sign>(?<![\d)a-zA-Z-])-)?(?:(?:(?P<whole>\d{{1,9}}) )?(?P<top>\d{{1,30}}) ?/ ?"
    rf"(?P<bottom>[1-9]\d{{0,30}})(?![.,]?\d)|(?P<digits>{_DIGITS})"
    rf"(?:[eE](?P<power>[-+]?\d\d?)\b)?"
    rf"(?:[ {{]{{0,3}}(?P<scale>{'|'.join(_SCALES)})(?:(?<![a-z])(?P<rest>\d{{1,4}})(?P<k>千)?)?)?)"
)
_LONGEST_NUMBER = 400
_OPERATOR = r"(?:[-+*/^×·÷±]|\\(?:times|cdot|div|pm)|\bx\b)"
_GAP = r"[ (){}]{0,6}"
_UNIT = r"(?:\\?%|[^\W\d_]{1,20}(?= ))?"
_OPERAND_BEFORE = re.compile(
    rf"(?:(?:[\d)}}]{_GAP}{_UNIT}{_GAP}{_OPERATOR}|√|\\sqrt|\\pm|±|[\^_<>≤≥]|\\[lg]eq?"
    rf"|\\[dt]?frac\{{[^\n]*(?=\{{)|\\[dt]?frac){_GAP}|\d[:.,]|\b0[xbo]|\b[xyn] ?[-+*/] ?)\Z"
)
_OPERAND_AFTER = re.compile(
    rf"{_GAP}{_UNIT}{_GAP}{_OPERATOR}{_GAP}(?:\.?\d|\\|[xyn]\b)| ?(?:[π√²³^]|\\(?:pi|sqrt|frac))"
    r"|_\{?\d|[:.,]\d|[xyznt]\b| or (?:more|less|fewer)\b"
)
_ALTERNATIVE = re.compile(
    rf"[ {{}}%]{{0,4}}(?P<unit>[^\W\d_]{{1,20}}?)?[ ,({{}}]{{0,6}}(?:{OR}|\bto\b|\bbis\b)"
    r"(?: maybe| possibly| perhaps| about)?[ {}]{0,6}",
    re.IGNORECASE,
)
_LISTED = re.compile(r" ?(?:[,;]|and|und|et|y|и|和)? ?")
# A Markdown heading, such as `#### 1. Eggs`, is no answer.
_HASHES = re.compile(r"(?<!#)#### ?(?=[ *\\($€£-]{0,6}\.?\d)(?![ *]{0,4}\d+[.):][ *]+\w)(.*)")
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*")


class _Quantity(NamedTuple):
    value: Fraction
    start: int
    end: int


def final_number(text: str, language: str = "") -> Fraction | None:
    """The number after `####`, in the last box or after `the answer is`; else the last number.

    None if that is one of several alternatives, or a part of an expression.
    """
    text, comma = own_answer(text), bool(_DECIMAL_COMMA.fullmatch(language))
    places = sorted([*_after_hashes(text), *statements(text)], reverse=True)
    places = [place for place in places if place.boxed or re.search(r"\d", place.text)]
    if places:
        # A box outranks later talk of the answer, but not a later line that is just a number.
        firm = (p for p in places if p.boxed or _is_just_a_number(p.text))
        place = next(firm) if any(p.boxed for p in places) else places[0]
        return _Line(_bold_part(place.text), comma).first(alone=place.boxed)
    last_line = next((x for x in reversed(text.splitlines()) if re.search(r"\d", x)), "")
    return _Line(_bold_part(last_line[-LONGEST_ANSWER:]), comma).last()


def _after_hashes(text: str) -> list[Statement]:
    """The last `#### 18`. With several words after it and more numbers below, it is a heading."""
    for found in list(_HASHES.finditer(text))[:-20:-1]:
        line = found[1][:LONGEST_ANSWER]
        if not (
            re.search(r"[^\W\d]{2} [^\W\d]{2}", line) and re.search(r"\d", text[found.end() :])
        ):
            return [Statement(found.start(), line, boxed=True)]
    return []


def _is_just_a_number(line: str) -> bool:
    return bool(re.fullmatch(r"\W{0,8}\d[\d., ]{0,30}(?:[^\W\d]+)?\W{0,8}", line))


def _bold_part(line: str) -> str:
    """The one number in bold, with what follows it, unless it is a step's or an alternative."""
    bold = [m for m in _BOLD.finditer(line) if re.match(r"\W{0,4}\d", m[1])]
    others = _BOLD.sub(" ", line)
    if len(bold) != 1 or re.search(rf"=\W*\d|{OR}|\d ?{_OPERATOR} ", others):
        return line
    return bold[0][1]


class _Line:
    def __init__(self, text: str, comma: bool) -> None:
        text = re.sub("[¼-¾⅐-⅞]", lambda m: " " + unicodedata.normalize("NFKC", m[0]), text)
        text = ascii_digits(without_markup(text))
        for pattern, replacement in _SPELLINGS:
            text = pattern.sub(replacement, text)
        self._text = re.sub(r"\A\s*- (?=[\d.,]+\W*\Z)", "-", re.sub(" +", " ", text))
        self._found = [
            _Quantity(_value(found, comma), *found.span())
            for found in _QUANTITY.finditer(self._text)
            if len(found[0]) <= _LONGEST_NUMBER
        ]

    def first(self, *, alone: bool) -> Fraction | None:
        """Of a calculation, its result. `alone`: a list of numbers is no answer either."""
        for index, each in enumerate(self._found):
            is_result = self._text[: each.start].rstrip(" {(").endswith(("=", "≈", "\\approx"))
            if (index == 0 or is_result) and not self._is_operand(each):
                return None if self._is_hedged(index, alone) else each.value
            if index == 0 and "=" not in self._text:
                break
        return None

    def last(self) -> Fraction | None:
        index = len(self._found) - 1
        if index < 0 or self._is_operand(self._found[index]) or self._is_hedged(index, False):
            return None
        return self._found[index].value

    def _is_operand(self, quantity: _Quantity) -> bool:
        before = self._text[max(0, quantity.start - 60) : quantity.start]
        follows_a_term = self._text[quantity.start] == "-" and re.search(r"\d \Z", before)
        after = _OPERAND_AFTER.match(self._text, quantity.end)
        return bool(follows_a_term or after or _OPERAND_BEFORE.search(before))

    def _is_hedged(self, index: int, alone: bool) -> bool:
        around = self._found[max(0, index - 1) : index + 2]
        for left, right in pairwise(around):
            between, after = self._text[left.end : right.start], self._text[right.end :]
            if left.value == right.value:
                continue
            ranged = self._text[: left.start].lower().endswith("between ")
            if (alone or ranged) and _LISTED.fullmatch(re.sub("[{}]", "", between)):
                return True
            if found := _ALTERNATIVE.fullmatch(between):
                # `18 dollars, or 1800 cents` is one amount.
                other_unit = re.match(r" ?([^\W\d_]+)", after)
                if not (found["unit"] and other_unit) or other_unit[1][:3] == found["unit"][:3]:
                    return True
        return False


def _value(found: re.Match[str], comma: bool) -> Fraction:
    sign = -1 if found["sign"] else 1
    if found["top"]:
        return sign * (int(found["whole"] or 0) + Fraction(int(found["top"]), int(found["bottom"])))
    digits, group = found["digits"], found["group"]
    if group == "." and not comma and digits.count(".") == 1 and "," not in digits:
        group = None  # the decimal point of `9.500`
    elif not group and re.search(r",\d\d,", digits):
        group = ","
    whole, _, decimals = digits.replace(group or " ", "").replace(",", ".").partition(".")
    value = Fraction(f"{whole or 0}.{decimals or 0}") * Fraction(10) ** int(found["power"] or 0)
    rest = int(found["rest"] or 0) * (1000 if found["k"] else 1)
    return sign * (value * _SCALES.get(found["scale"], 1) + rest)
