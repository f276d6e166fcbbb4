"""Says why a run is waiting, since no progress is shown while no row finishes."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from judge.backends.base import Transient
from judge.errors import counted

log = logging.getLogger(__name__)

SILENCE = 15.0
"""Seconds without a reply before the first notice. Later ones come half as often each time."""
LONG_WAIT = 2.0

_LONGEST_SILENCE = 120.0


class WaitNotices:
    """One server's."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._calls = 0
        self._fault: str | None = None
        self._quiet_since = 0.0
        self._told_at = -_LONGEST_SILENCE
        self._timer: asyncio.TimerHandle | None = None
        self.sent = 0
        """Calls that the server has and has not answered."""

    @contextmanager
    def call(self) -> Iterator[None]:
        self._calls += 1
        if self._timer is None:
            self._quiet_since = time.monotonic()
            self._check_in(SILENCE)
        try:
            yield
            self._quiet_since, self._fault = time.monotonic(), None
        finally:
            self._calls -= 1
            if not self._calls and self._timer:
                self._timer.cancel()
                self._timer = None

    def note(self, fault: Transient) -> None:
        self._fault = f"{'rate limited' if fault.rate_limited else 'retrying'} ({fault})"
        wait, now = fault.retry_after or 0, time.monotonic()
        if wait >= LONG_WAIT and now - self._told_at >= SILENCE:
            self._told_at = now
            log.info("waiting %.0f s, as %s asks: %s", wait, self._host, self._fault)

    def _check_in(self, seconds: float) -> None:
        self._timer = asyncio.get_running_loop().call_later(seconds, self._check)

    def _check(self) -> None:
        quiet = time.monotonic() - self._quiet_since
        if quiet < SILENCE:
            self._check_in(SILENCE - quiet)
            return
        why = self._fault or (
            f"it has {counted(self.sent, 'call')} to answer"
            if self.sent
            else "calls are held back by the rate limit or the cost cap"
        )
        log.info("waiting: no reply from %s for %.0f s; %s", self._host, quiet, why)
        self._check_in(min(quiet, _LONGEST_SILENCE))
