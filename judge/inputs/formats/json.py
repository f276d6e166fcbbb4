"""Rows from JSON Lines, a JSON array, or objects printed one after another."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from judge.errors import InputError
from judge.files import without_twins
from judge.inputs.text import MAX_ROW_CHARS, TextFile

_CHUNK = 1 << 20
_BLANK = re.compile("[\\s\ufeff\x1a]*")  # joined files keep their byte-order marks
_LONGEST_TOKEN = 16
_DEEPEST_LARGE = 8


# NaN is how pandas and Python write a missing value.
_DECODER = json.JSONDecoder(object_pairs_hook=without_twins, parse_constant=lambda _: None)


def json_rows(file: TextFile) -> Iterator[tuple[int, Any]]:
    """Each top-level value, or each item of a top-level array, with the line where it starts."""
    stream = _Stream(file)
    return (stream.value() for _ in stream.top_level())


def json_items(file: TextFile, path: Sequence[str]) -> Iterator[Any]:
    """The values at `path` in each top-level value. Only they must be within the limit on a row."""
    stream = _Stream(file)
    for _ in stream.top_level():
        yield from _items(stream, path)


def first_json(file: TextFile) -> Any:
    """The first top-level value. Of one beyond the limit on a row, only its beginning."""
    stream = _Stream(file)
    return next((_beginning(stream)[0] for _ in stream.top_level()), None)


def _items(stream: "_Stream", path: Sequence[str]) -> Iterator[Any]:
    if not path:
        yield stream.value()[1]
    elif stream.peek() not in ("[", "{"):
        stream.value()
    else:
        for key in stream.members():
            if key in path[0].split("|"):
                yield from _items(stream, path[1:])
            else:
                _skip(stream)


def _skip(stream: "_Stream") -> None:
    try:
        stream.value()
    except _TooLarge:
        if stream.peek() not in ("[", "{") or stream.depth > _DEEPEST_LARGE:
            raise
        for _ in stream.members():
            _skip(stream)


def _beginning(stream: "_Stream") -> tuple[Any, bool]:
    """The next value, up to and including the first item of a huge list; and if that is all."""
    try:
        return stream.value()[1], True
    except _TooLarge:
        if (mark := stream.peek()) not in ("[", "{") or stream.depth > _DEEPEST_LARGE:
            raise
    found = {}
    for key in stream.members():
        found[key], whole = _beginning(stream)
        if mark == "[" or not whole:
            break
    return found if mark == "{" else list(found.values()), False


class _TooLarge(InputError):
    pass


class _Stream:
    """Holds one chunk at a time, so that a file of any size is read in little memory."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._chunks = file.chunks(_CHUNK)
        self._text = ""
        self._at = 0
        self._line = 1
        self.depth = 0

    def top_level(self) -> Iterator[object]:
        """Stops before each top-level value, or each item of a top-level array."""
        while mark := self.peek():
            if mark == "[":
                yield from self.members()
            else:
                yield None
                self.take(",")

    def members(self) -> Iterator[str]:
        """Stops before each value of the array or object that comes next, with `*` or its key."""
        kind, closing = ("array", "]") if self.peek() == "[" else ("object", "}")
        self.take(self.peek())
        self.depth += 1
        while not self.take(closing):
            if not self.peek():
                raise self.error(f"the {kind} is never closed; the file may be cut off")
            key = "*" if kind == "array" else self.value()[1]
            if kind == "object" and not (isinstance(key, str) and self.take(":")):
                raise self.error("not valid JSON: expected a key and ':'")
            yield key
            if not self.take(",") and self.peek() not in (closing, ""):
                raise self.error(f"not valid JSON: expected ',' or '{closing}'")
        self.depth -= 1

    def peek(self) -> str:
        if " " < (mark := self._text[self._at : self._at + 1]) < "\x7f":
            return mark
        while True:
            blank = _BLANK.match(self._text, self._at)
            self._advance(blank.end() if blank else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def value(self) -> tuple[int, Any]:
        self.peek()
        line = self._line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                ran_out = len(self._text) - error.pos < _LONGEST_TOKEN or "Untermin" in error.msg
                if ran_out and len(self._text) - self._at > MAX_ROW_CHARS:
                    raise self._too_large(line) from None
                if ran_out and self._read_more():
                    continue
                raise self._broken(error) from None
            except ValueError as error:
                raise self.error(str(error).partition("; use sys.")[0]) from None
            except RecursionError:
                raise self.error("the row is nested too deeply") from None
            if end - self._at > MAX_ROW_CHARS:
                raise self._too_large(line)
            self._advance(end)
            return line, value

    def error(self, cause: str) -> InputError:
        return InputError(f"{self._file.name}, line {self._line}: {cause}")

    def _too_large(self, line: int) -> InputError:
        hint = ". If this one object holds all the rows, save them as JSON Lines or as an array"
        return _TooLarge(f"{self._file.too_large(line)}{hint if line == 1 else ''}")

    def _broken(self, error: json.JSONDecodeError) -> InputError:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        found = self._text[error.pos : error.pos + _LONGEST_TOKEN].partition("\n")[0]
        if "\x00" in found:
            cause = "zero bytes, as when PowerShell's >> adds UTF-16 to a UTF-8 file"
        elif found.startswith(("'", "None", "True", "False")):
            cause = "the row is printed by Python. Write it with json.dumps"
        elif cause == "Expecting value" and found:
            cause = f"expected a value, and found {found!r}"
        elif "control character" in cause:
            cause = "a string holds a raw line break or tab, or the row is cut off"
        next_line = self._text.find("\n", self._at)
        if next_line < 0 or self._text[self._at : next_line].strip() == "{":
            self._advance(error.pos)  # a row printed over many lines: name the line of the fault
        return self.error(f"not valid JSON: {cause}")

    def _advance(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _read_more(self) -> bool:
        chunk = next(self._chunks, "")
        if chunk:
            self._text, self._at = self._text[self._at :] + chunk, 0
        return bool(chunk)
