"""Users' regular expressions, with a limit on the time that they may take."""

import re
from contextvars import ContextVar

import regex

from judge.errors import CallFailed

_SECONDS_AT_ONCE = 0.01
_SECONDS = 1.0
_MOST_TIMEOUTS = 3
_MOST_EXPANDED = 100_000
_PIECE = re.compile(r"\\.|\[(?:\\.|[^]\\])*\]|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)

in_thread = ContextVar("in_thread", default=False)
"""Set where a search does not hold up the event loop, and so may take longer."""


class Slow(Exception):
    """The search needs more time than it may take on the event loop."""


class Pattern:
    """After a few timeouts it gets no extra time, so that a large run does not wait on each row."""

    def __init__(self, source: str, *, ignore_case: bool = False) -> None:
        """Raises ValueError if `source` is not a regular expression."""
        if "\b" in source:
            raise ValueError(r"\b in double quotes is a backspace. Use 'single quotes'")
        if _expanded_size(source) > _MOST_EXPANDED:
            raise ValueError(f"{source[:80]!r} repeats its parts over {_MOST_EXPANDED:,} times")
        try:
            self._compiled = regex.compile(source, regex.IGNORECASE if ignore_case else 0)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(f"{source!r} is not a regular expression: {error}") from None
        self.source = source
        self._timeouts = 0

    def matches(self, text: str) -> bool:
        """Whether it is found anywhere. Raises Slow, or in a thread CallFailed, on a timeout."""
        patient = in_thread.get() and self._timeouts < _MOST_TIMEOUTS
        try:
            seconds = _SECONDS if patient else _SECONDS_AT_ONCE
            return self._compiled.search(text, concurrent=patient, timeout=seconds) is not None
        except TimeoutError:
            if not in_thread.get():
                raise Slow from None
            self._timeouts += 1
            raise CallFailed("undecided", f"the pattern {self.source!r} took too long") from None


def _expanded_size(source: str) -> int:
    """`regex` writes out each counted repeat when it compiles, so nested ones fill the memory."""
    groups, last = [0], 0
    for piece in _PIECE.finditer(source):
        if piece[0] == "(":
            groups.append(0)
            continue
        if piece[1]:
            groups[-1] -= last
            last *= max(1, int(piece[1][:9]))
        else:
            last = groups.pop() if piece[0] == ")" and len(groups) > 1 else 1
        groups[-1] += last
    return sum(groups)
