"""The connection to a Valkey or Redis server, which may come and go."""

import asyncio
import logging
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from judge.errors import CacheError, MissingExtra, UsageError
from judge.files import check_format
from judge.micro_batch import MicroBatcher

log = logging.getLogger(__name__)

SERVER_FORMAT = 1
PREFIX = "judge:"
ALIVE = PREFIX + "alive:"

LIFETIME = 15.0
"""A process that has been silent this long is taken for dead, and what it held is released."""
PATIENCE = 10.0
"""How long a call waits for a server that has gone, as a restart takes about that."""

_SOCKET_TIMEOUT = 10
_RECONNECT_EVERY = 0.25

Command = Sequence[Any]


class ServerUnavailable(CacheError):
    """The server does not answer, or cannot take writes."""


class CommandRefused(ServerUnavailable):
    """The server answers, but is full or read-only. Reading goes on."""


def without_secrets(url: str) -> str:
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


class Link:
    """Commands are pipelined. A thread renews this process's sign of life, and reconnects."""

    def __init__(
        self, url: str, on_return: Callable[[], None], on_beat: Callable[[], None]
    ) -> None:
        try:
            import redis
            from redis.backoff import NoBackoff
            from redis.retry import Retry
        except ModuleNotFoundError:
            raise MissingExtra("a cache on Valkey or Redis", "valkey") from None
        self.location = without_secrets(url)
        self.holder = secrets.token_hex(8)
        self._faults = (redis.RedisError, OSError)
        self._refusal = redis.ResponseError
        self._on_return, self._on_beat = on_return, on_beat
        self._away_since: float | None = None
        self._last_beat = 0.0
        try:
            parts = urlsplit(url)
            if "@" in parts.path + parts.fragment:
                raise ValueError("an unescaped password")
            self._client = redis.Redis.from_url(
                url.replace("valkey", "redis", 1) if url.startswith("valkey") else url,
                socket_timeout=_SOCKET_TIMEOUT,
                socket_connect_timeout=_SOCKET_TIMEOUT,
                retry=Retry(NoBackoff(), 1),
            )
            with suppress(self._refusal):
                self._client.set(PREFIX + "format", SERVER_FORMAT, nx=True)
            stored: Any = self._client.get(PREFIX + "format") or b"%d" % SERVER_FORMAT
            check_format(int(stored) if stored.isdigit() else None, SERVER_FORMAT, self.location)
            self._beat()
        except (ValueError, TypeError):
            raise UsageError(
                f"{self.location} is not a valid cache URL. Write redis://[:PASSWORD@]HOST[:PORT]"
                f"[/DB], with any / ? # or @ in the password percent-encoded"
            ) from None
        except self._faults as error:
            why = str(error)
            if isinstance(error, redis.AuthenticationError):
                why = "the password is missing or wrong. Write redis://:PASSWORD@HOST[:PORT]"
            raise UsageError(f"cannot open the cache at {self.location}: {why}") from None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="judge-valkey")
        self._gathered = MicroBatcher(self._trip, most=500)
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="judge-valkey", daemon=True)
        self._watcher.start()

    def run(self, commands: Sequence[Command]) -> list[Any]:
        """One round trip. Raises ServerUnavailable at once while the server is known to be gone."""
        return [self._checked(answer) for answer in self._answers(commands)]

    def _checked(self, answer: Any) -> Any:
        if isinstance(answer, Exception):
            cause = str(answer).partition(" script:")[0][:200]
            raise CommandRefused(f"cannot write to the cache at {self.location}: {cause}")
        return answer

    def _answers(self, commands: Sequence[Command]) -> list[Any]:
        """A refused command has its error for an answer, so that it fails no other."""
        if self._away_since is None:
            pipeline = self._client.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            try:
                return list(pipeline.execute(raise_on_error=False))
            except self._faults as error:
                self._went_away(error)
        raise ServerUnavailable(f"the cache at {self.location} does not answer")

    async def send(self, *command: Any, patient: bool = True) -> Any:
        """A patient command waits through a short absence before it raises ServerUnavailable."""
        while True:
            try:
                return self._checked(await self._gathered(command))
            except CommandRefused:
                raise
            except ServerUnavailable:
                since = self._away_since
                if not patient or (since is not None and time.monotonic() - since > PATIENCE):
                    raise
                await asyncio.sleep(_RECONNECT_EVERY / 2)

    def risks(self) -> list[str]:
        """Ways in which the server's settings can lose paid replies."""
        found = []
        with suppress(*self._faults):  # a managed server may hide either command
            info: Any = self._client.info()
            policy = info.get("maxmemory_policy", "")
            if info.get("maxmemory") and policy.startswith("allkeys"):
                found.append(
                    f"evicts entries when full ({policy}); set maxmemory-policy noeviction"
                )
            if not info.get("aof_enabled", 1):
                snapshots: Any = self._client.config_get("save")
                found.append(
                    "keeps only snapshots, so a crash loses the latest entries; set appendonly yes"
                    if snapshots.get("save")
                    else "does not persist, so a restart empties it; set appendonly yes"
                )
        return found

    def close(self) -> None:
        self._closed.set()
        self._watcher.join()
        self._thread.shutdown()
        with suppress(ServerUnavailable):
            self.run([("DEL", ALIVE + self.holder)])
        self._client.close()

    async def _trip(self, commands: list[Command]) -> list[Any]:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, self._answers, commands)

    def _went_away(self, error: Exception) -> None:
        if self._away_since is None:
            self._away_since = time.monotonic()
            # A failed pipeline's message quotes the command, which holds a prompt.
            cause = str(error).rpartition("caused error: ")[2][:200]
            log.warning(
                "the cache at %s failed (%s). Paid replies are kept on this machine, and sent to "
                "it when it is back",
                self.location,
                cause,
            )

    def _beat(self) -> None:
        name, lifetime = ALIVE + self.holder, int(LIFETIME * 1000)
        with suppress(self._refusal):
            if not self._client.pexpire(name, lifetime):  # a full server still allows this
                self._client.set(name, 1, px=lifetime)
        self._last_beat = time.monotonic()

    def _watch(self) -> None:
        while not self._closed.wait(_RECONNECT_EVERY):
            away = self._away_since is not None
            if not away and time.monotonic() - self._last_beat < LIFETIME / 4:
                continue
            try:
                self._beat()
            except self._faults as error:
                self._went_away(error)
                continue
            if away:
                self._away_since = None
                self._on_return()
            self._on_beat()
