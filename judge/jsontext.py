"""The ways judge writes JSON. Their bytes are part of the stored formats."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any

import msgspec.json

Json = dict[str, Any]

_CANONICAL = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), allow_nan=False, check_circular=False
)
_LINE = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False)
_NATIVE_SORTED = msgspec.json.Encoder(order="sorted")
_NATIVE = msgspec.json.Encoder()
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECIMALS = 12


def whole_floats_as_ints(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {key: whole_floats_as_ints(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [whole_floats_as_ints(item) for item in value]
    return value


def canonical(value: Any, *, has_floats: bool = True) -> bytes:
    """Sorted keys, no spaces, ASCII escapes, and `0` for `0.0`."""
    value = whole_floats_as_ints(value) if has_floats else value
    written = _natively(value, _NATIVE_SORTED)
    if written and written.isascii() and 0x7F not in written:  # msgspec escapes neither
        return written
    return _CANONICAL.encode(value).encode("ascii")


def parsed(stored: bytes) -> Any:
    """JSON that judge wrote. msgspec's parser is several times as fast."""
    try:
        return msgspec.json.decode(stored)
    except (msgspec.DecodeError, ValueError):
        # msgspec takes no lone surrogate, and the standard parser words its errors better.
        return json.loads(stored)


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def line(value: Any) -> bytes:
    """One line of a JSON Lines file that people also read."""
    if written := _natively(value, _NATIVE):
        return msgspec.json.format(written, indent=0) + b"\n"
    return _utf8(_LINE.encode(value))


def _natively(value: Any, encoder: msgspec.json.Encoder) -> bytes | None:
    """The standard encoder defines the bytes. msgspec is five times as fast, where it agrees."""
    try:
        return encoder.encode(value) if _is_written_alike((value,)) else None
    except (UnicodeEncodeError, RecursionError):  # the first is from a lone surrogate
        return None


def _is_written_alike(values: Iterable[Any]) -> bool:
    """The two spell exponents differently, and msgspec also takes NaN, dates and sets."""
    for value in values:
        kind = type(value)
        if kind is str:
            continue
        if kind is float:
            if value and not 1e-4 <= abs(value) < 1e16:
                return False
        elif kind is dict:
            for key in value:
                if type(key) is not str:
                    return False
            if not _is_written_alike(value.values()):
                return False
        elif kind is list or kind is tuple:
            if not _is_written_alike(value):
                return False
        elif not (kind is int or kind is bool or value is None):
            return False
    return True


def document(value: Any) -> bytes:
    return _utf8(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False))


def _utf8(text: str) -> bytes:
    # A lone surrogate has no UTF-8 form; its backslash escape is also its JSON escape.
    return (text + "\n").encode("utf-8", "backslashreplace")


def rounded(number: float) -> float:
    """Drop the digits on which two machines may disagree. Adding 0.0 turns -0.0 into 0.0."""
    number = float(number)
    return (number if number.is_integer() else round(number, _DECIMALS)) + 0.0


def valid_unicode(text: str) -> str:
    """Replace halves of characters (an emoji cut in two), which no tokenizer or server takes."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
