"""Evens out characters that look alike, or like nothing, before a text is parsed."""

import re
import unicodedata

import regex

_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_ASCII_FORMS = {code: code - 0xFEE0 for code in range(0xFF03, 0xFF5F)} | {
    **str.maketrans({"【": "[", "】": "]", "\u2212": "-"}),
    **dict.fromkeys([0xA0, 0x202F, 0x3000, *range(0x2000, 0x200B)], " "),
}


def without_invisible(text: str) -> str:
    """Without the characters that nobody sees, such as a zero-width space."""
    return text if text.isascii() else _INVISIBLE.sub("", text)


def plain(text: str) -> str:
    """Visible text with ASCII brackets, letters and spaces in place of wide ones."""
    return text if text.isascii() else without_invisible(text).translate(_ASCII_FORMS)


def original_offset(text: str, offset: int) -> int:
    """Where a character of the visible text stands in the text itself."""
    for hidden in _INVISIBLE.finditer(text):
        if hidden.start() > offset:
            break
        offset += 1
    return offset


def ascii_digits(text: str) -> str:
    return text if text.isascii() else re.sub(r"\d", lambda d: str(unicodedata.digit(d[0])), text)
