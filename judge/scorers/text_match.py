"""Exact match, token F1 and ROUGE-L, for any script."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

import regex
from rapidfuzz.distance import LCSseq

# These scripts put no spaces between words, so each character (with its marks) is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_TOKEN = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[^\s{_UNSPACED}]+")
# A sign, and the marks inside a number, carry meaning: -5 is not 5, and 1.5 is not 15.
_PUNCTUATION = regex.compile(
    r"(?!(?<=\d)(?:[./:*_-]\d|,(?!\d{3}(?!\d)|\d\d,\d)\d)|(?<![\w-])(?:\.\d|-[\p{Sc}(.√]{0,3}\d)"
    r"|(?<![\w-])-[a-zπ∞](?!\w)|(?<=(?<!\w)-\p{Sc}?)\.\d|(?<=\b[a-z])#)[\p{P}\p{Cf}`]"
)
_SUPERSCRIPT = re.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹⁻])")
_SUBSCRIPT = re.compile(r"(?<=\d)(?=[₀-₉])")
_MINUS = re.compile(r"\u2212|[\u2010-\u2013](?=[$€£¥]?\d)")
_SIGN_AFTER_CURRENCY = regex.compile(r"(\p{Sc})-(?=\.?\d)")
_ZERO_DECIMALS = re.compile(r"(?<![\d.])(\d+)\.0+(?!\.?\d)")
_NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d{0,30})?(?:\.\d{1,30})?(?<=\d)(?:e[-+]?\d\d?)?")
_ASCII_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


def relaxed_tokens(text: str) -> list[str]:
    """Words in lower case, without punctuation. Accents and vowel signs are kept."""
    text = _SUBSCRIPT.sub("_", _SUPERSCRIPT.sub("^", text))  # or 10² would become 102
    folded = _MINUS.sub("-", unicodedata.normalize("NFKC", text).casefold())
    folded = _ZERO_DECIMALS.sub(r"\1", _SIGN_AFTER_CURRENCY.sub(r"-\1", folded))
    tokens: list[str] = _TOKEN.findall(_PUNCTUATION.sub("", folded))
    return tokens or folded.split()  # an answer that is all punctuation, such as `])`


def count_words(text: str) -> int:
    """In a script without spaces, each character is a word."""
    return len(text.split() if text.isascii() else _TOKEN.findall(text))


def same_number(answer: str, reference: str) -> bool:
    """Whether both are one number, as a spreadsheet's cell of `42.0` or `1e-05` is.

    A reference such as `3.10` or `007` is no number cell, so its digits are compared as text.
    """
    left, right = answer.strip().lower(), reference.strip().lower()
    if not (_NUMBER.fullmatch(left) and _NUMBER.fullmatch(right)):
        return False
    return Decimal(left) == Decimal(right) and not re.fullmatch(r".*\.\d*[1-9]0+", right)


def squad_tokens(text: str) -> list[str]:
    """SQuAD v1.1's normalising, which knows only English articles and ASCII punctuation."""
    return _ARTICLES.sub(" ", text.lower().translate(_ASCII_PUNCTUATION)).split()


def exactly(answer: str, reference: str) -> bool:
    """Equal but for surrounding space and the way that accents are encoded."""
    left, right = (unicodedata.normalize("NFC", text.strip()) for text in (answer, reference))
    return left == right


def token_f1(answer: Sequence[str], reference: Sequence[str]) -> float:
    shared = sum((Counter(answer) & Counter(reference)).values())
    return 2 * shared / (len(answer) + len(reference)) if shared else 0.0


def rouge_l(answer: Sequence[str], reference: Sequence[str]) -> float:
    """The F-measure of the longest common subsequence."""
    codes: dict[str, int] = {}
    left, right = ([codes.setdefault(t, len(codes)) for t in side] for side in (answer, reference))
    shared = LCSseq.similarity(left, right)
    return 2 * shared / (len(left) + len(right)) if shared else 0.0


def contains(text: str, phrase: str) -> bool:
    """As whole words, in any case, whatever punctuation stands between or around them."""
    words, wanted = (" ".join(relaxed_tokens(_PUNCTUATION.sub(" ", t))) for t in (text, phrase))
    return bool(wanted) and f" {wanted} " in f" {words} "
