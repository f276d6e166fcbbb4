"""Keys that expire: they come from a callable or a command, and are asked for again."""

import asyncio
import inspect
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from judge.backends.base import KeyRefused, KeySource, Transient
from judge.backends.redaction import scrub
from judge.errors import JudgeError, RequestRejected

COMMAND_TIMEOUT = 120

_KEYS_REMEMBERED = 32


@dataclass(slots=True)
class _Key:
    text: str
    on_trial: bool
    """It replaces one that was refused, and has not been accepted yet."""


class RenewingKey:
    def __init__(self, source: KeySource, secrets: list[str]) -> None:
        self._source = source
        self._secrets = secrets
        self._given: list[str] = []
        self._key: _Key | None = None
        self._renewing = False
        self._asking = asyncio.Lock()

    @asynccontextmanager
    async def use(self) -> AsyncIterator[str]:
        """The key for one call. Calls that are refused together share one renewal."""
        key = await self._current()
        try:
            yield key.text
        except KeyRefused as refusal:
            if self._key is key:
                self._key, self._renewing = None, not key.on_trial
            if key.on_trial:
                raise
            raise Transient(f"{refusal}; asking for a new one") from None
        key.on_trial = False

    async def _current(self) -> _Key:
        async with self._asking:
            if self._key is None:
                self._key = _Key(await self._ask(), on_trial=self._renewing)
            return self._key

    async def _ask(self) -> str:
        try:
            given = await asyncio.to_thread(self._source)
            key = await given if inspect.isawaitable(given) else given
        except JudgeError:
            raise
        except Exception as error:  # the user's own code, or a cloud's library
            cause = scrub(f"{type(error).__name__}: {error}", self._secrets)
            raise RequestRejected(f"cannot get a key ({cause})") from None
        if not isinstance(key, str) or not key.strip():
            raise RequestRejected("the key's command or function gave no key")
        if (key := checked_key(key.strip())) not in self._given:
            self._given.append(key)
            self._secrets.append(key)
            if len(self._given) > _KEYS_REMEMBERED:
                self._secrets.remove(self._given.pop(0))
        return key


def checked_key(key: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise RequestRejected("the API key holds a character that no key has")
    return key


def key_from_command(command: str) -> str:
    """What the user's command prints. Neither it nor its output is shown: both may hold secrets."""
    try:
        done = subprocess.run(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=COMMAND_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise RequestRejected(f"the key command did not end in {COMMAND_TIMEOUT} s") from None
    if done.returncode:
        raise RequestRejected(f"the key command ended with status {done.returncode}")
    return done.stdout.decode(errors="replace")
