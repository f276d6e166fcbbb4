"""Standard streams that are closed, or whose reader has gone, must not cost a run its replies."""

import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

_SECONDS_FOR_A_SLOW_READER = 1.0


def open_closed_streams() -> None:
    """Else the next file opened, such as the cache, would get the number of a closed stream."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w" if number else "r", encoding="utf-8"))  # noqa: SIM115


@contextmanager
def harmless_stderr() -> Iterator[None]:
    stderr = sys.stderr
    sys.stderr = _Harmless(stderr)
    try:
        yield
    finally:
        sys.stderr = stderr


class _Harmless:
    """Drops the text that the stream cannot take, as when Ctrl-C has ended `tee` too."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._patience = _SECONDS_FOR_A_SLOW_READER

    def write(self, text: str) -> int:
        if self._has_room():
            self._try(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._try(self._stream.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _has_room(self) -> bool:
        """A full pipe would block the event loop, and with it the replies and the signals."""
        try:
            ready = bool(select.select([], [self._stream], [], self._patience)[1])
        except (OSError, ValueError, TypeError):  # no descriptor, or Windows
            return True
        self._patience = _SECONDS_FOR_A_SLOW_READER if ready else 0.0
        return ready

    def _try(self, operation: Any, *arguments: str) -> None:
        try:
            operation(*arguments)
        except OSError:
            with suppress(OSError):  # so that Python's own flush at exit does not fail as well
                os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
