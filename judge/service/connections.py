"""Limits on connections, which anyone can open: a token is checked only once a request is whole."""

import asyncio
import logging
import time
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from judge.calls.concurrency import open_files

SECONDS_FOR_HEADERS = 10.0
SECONDS_OF_SILENCE = 20.0
"""In the middle of a body, or while a response waits to be read."""
SLOWEST_UPLOAD = 10_000
"""Bytes a second, on average, beyond those seconds."""
MOST_HEADER_BYTES = 64 << 10
SECONDS_BETWEEN_LIKE_LOGS = 60.0

_MOST_CONNECTIONS = 20_000


def most_connections() -> int:
    """Half of the descriptors that the process may have: the cache and providers need the rest."""
    return int(min(_MOST_CONNECTIONS, open_files() / 2))


def limited_protocol(most: int) -> type[HttpToolsProtocol]:
    """For one server. With `most` connections open, a new one replaces the longest idle."""
    return type("LimitedProtocol", (_TimedProtocol,), {"_most": most, "_idle": {}})


class _TimedProtocol(HttpToolsProtocol):
    _most: int
    _idle: dict["_TimedProtocol", None]
    """The connections with no request under way, oldest first."""
    _read_timer: asyncio.TimerHandle | None = None
    _write_timer: asyncio.TimerHandle | None = None
    _header_bytes = 0
    _body_due: float | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._idle[self] = None
        self._allow(SECONDS_FOR_HEADERS)
        if len(self.connections) > self._most:
            next(iter(self._idle))._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle.pop(self, None)
        self._allow(None)
        if self._write_timer:
            self._write_timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._body_due is None:
            self._header_bytes += len(data)
            if self._read_timer is None and self in self._idle:
                self._allow(SECONDS_FOR_HEADERS)
        super().data_received(data)
        if self._header_bytes > MOST_HEADER_BYTES:
            self._drop()
        elif self._body_due is not None and self not in self._idle:
            self._body_due += len(data) / SLOWEST_UPLOAD
            self._allow(min(SECONDS_OF_SILENCE, self._body_due - self.loop.time()))

    def on_message_begin(self) -> None:
        if self._read_timer is None:  # it came in one piece with the request before it
            self._allow(SECONDS_FOR_HEADERS)
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._idle.pop(self, None)
        self._header_bytes, self._body_due = 0, self.loop.time() + SECONDS_OF_SILENCE
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._body_due = None
        self._allow(None)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not (self.pipeline or self.transport.is_closing()):
            self._idle[self] = None  # the rest of a refused body gets no more time than it has
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._write_timer = self.loop.call_later(SECONDS_OF_SILENCE, self._drop)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self._write_timer:
            self._write_timer.cancel()
        super().resume_writing()

    def _allow(self, seconds: float | None) -> None:
        if self._read_timer:
            self._read_timer.cancel()
        self._read_timer = None if seconds is None else self.loop.call_later(seconds, self._drop)

    def _drop(self) -> None:
        self._idle.pop(self, None)
        self.connections.discard(self)
        self.transport.abort()


class OncePerInterval(logging.Filter):
    """Lets through one record of each wording a minute, since clients can cause them at will."""

    def __init__(self) -> None:
        super().__init__()
        self._due: dict[Any, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        wording, now = str(record.msg)[:40], time.monotonic()
        if now < self._due.get(wording, now):
            return False
        self._due = {earlier: due for earlier, due in self._due.items() if due > now}
        self._due[wording] = now + SECONDS_BETWEEN_LIKE_LOGS
        return True
