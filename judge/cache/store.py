"""The interface of a store. Entries never expire, and the first write of a key wins."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from itertools import islice
from typing import ClassVar, Self, TypeVar

from judge.cache.documents import Documents
from judge.cache.entry import DamagedEntry, Entry
from judge.cache.outbox import Outbox
from judge.errors import CacheError

T = TypeVar("T")

FIRST_POLL, LONGEST_POLL = 0.02, 0.5
"""Seconds between tries for a lease that another process holds."""

KEYS_A_READ = 64


def in_chunks(keys: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(keys)
    while chunk := list(islice(remaining, KEYS_A_READ)):
        yield chunk


class Store(ABC):
    """A new store gives four operations on bytes; entries, checks and async come from here."""

    location: str
    """For messages. It holds no password."""
    writers: ClassVar[int] = 1
    """How many writes may run side by side."""
    _write_fault: CacheError | None = None

    @abstractmethod
    def read(self, key: str) -> bytes | None: ...

    @abstractmethod
    def write_new(self, key: str, stored: bytes) -> bool:
        """Store the bytes unless the key is taken, and say whether they were stored."""

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def keys(self) -> Iterator[str]: ...

    def read_many(self, keys: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
        return ((key, self.read(key)) for key in keys)

    def get(self, key: str) -> Entry | None:
        """Raises DamagedEntry rather than return anything but what was stored."""
        return self._entry(key, self.read(key))

    def _entry(self, key: str, stored: bytes | None) -> Entry | None:
        return self._unsent(key) if stored is None else Entry.from_stored(key, stored)

    def sound(self, key: str) -> Entry | None:
        """`get`, with a damaged entry taken as missing."""
        try:
            return self.get(key)
        except DamagedEntry:
            return self._outbox.get(key)

    def has(self, key: str) -> bool:
        return self.sound(key) is not None

    def get_many(self, keys: Iterable[str]) -> Iterator[tuple[str, Entry | None]]:
        for key, stored in self.read_many(keys):
            yield key, self._entry(key, stored)

    def add(self, entry: Entry) -> Entry:
        """Return the entry that the key now holds: this one, or an earlier writer's."""
        while not self.write_new(entry.key, entry.to_stored()):
            try:
                if (stored := self.read(entry.key)) is not None:
                    return Entry.from_stored(entry.key, stored)
            except DamagedEntry:
                self.delete(entry.key)
        return entry

    def add_many(self, entries: Iterable[Entry]) -> list[Entry]:
        return [self.add(entry) for entry in entries]

    def entries(self) -> Iterator[Entry]:
        """Every sound entry, in no set order."""
        for key, stored in self.read_many(self.keys()):
            with suppress(DamagedEntry):
                if stored is not None:
                    yield Entry.from_stored(key, stored)

    def check_structure(self) -> None:  # noqa: B027
        """Raise DamagedFile if the file that holds the entries is damaged, wherever that is."""

    def batches(self) -> Documents:
        """Where open batches are recorded: with the cache, so that all of its users see them."""
        raise CacheError(f"{self.location} cannot record a batch")

    async def fetch(self, key: str) -> Entry | None:
        """`get` for the event loop. A store whose reads can wait must override it."""
        return self.get(key)

    async def save(self, entry: Entry) -> Entry:
        """`add` for a paid reply. If the store cannot take it, it waits in the outbox."""
        return await asyncio.shield(self._in_writer(self._add_or_hold_back, entry))

    @asynccontextmanager
    async def lease(self, key: str) -> AsyncIterator[Entry | None]:
        """Held while a call is made. It gives the entry instead if another process bought it.

        Raises CacheError if a reply could not be kept.
        """
        while key in self._leased:  # noqa: ASYNC110
            await asyncio.sleep(FIRST_POLL)
        self._leased.add(key)
        try:
            if self._write_fault:
                await self._in_writer(self.send_unsent)
            pause = FIRST_POLL
            while not (claimed := await self._claim(key)):
                await asyncio.sleep(pause)
                pause = min(LONGEST_POLL, pause * 1.5)
            yield claimed if isinstance(claimed, Entry) else None
        finally:
            try:
                await self._release(key)
            finally:
                self._leased.discard(key)

    def check_writable(self) -> None:
        """Raise CacheError while writes are failing: nothing more should be paid for."""
        if self._write_fault:
            raise CacheError(str(self._write_fault))

    def send_unsent(self) -> None:
        """Move what waits in the outbox into the store, if it takes writes again."""
        try:
            self._outbox.send(self.add_many)
            self._write_fault = None
        except CacheError as fault:
            self._note_write_fault(fault)

    def is_unsent(self, key: str) -> bool:
        return self._outbox.was_used and self._outbox.get(key) is not None

    def close(self) -> None:
        self._finish_writes()

    def _finish_writes(self) -> None:
        if writer := self.__dict__.pop("_writer", None):
            writer.shutdown()
        if self._outbox.was_used:
            self.send_unsent()
            self._outbox.warn_of_what_is_left()

    async def _claim(self, key: str) -> Entry | bool:
        """The entry if there is one by now, else whether the lease is ours. It does not wait."""
        return True

    async def _release(self, key: str) -> None:  # noqa: B027
        """Give up the lease, if it is ours."""

    def _add_or_hold_back(self, entry: Entry) -> Entry:
        try:
            return self.add(entry)
        except CacheError as fault:
            return self._hold_back(entry, fault)

    def _hold_back(self, entry: Entry, fault: CacheError) -> Entry:
        self._outbox.add(entry)
        self._note_write_fault(fault)
        return entry

    def _note_write_fault(self, fault: CacheError) -> None:
        self._write_fault = fault

    def _unsent(self, key: str) -> Entry | None:
        if not self._outbox.was_used:
            return None
        if entry := self._outbox.get(key):
            return entry
        stored = self.read(key)  # it may have been sent since the first look
        return None if stored is None else Entry.from_stored(key, stored)

    def _in_writer(self, work: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        """A write may wait for another process, which the event loop must not."""
        return asyncio.get_running_loop().run_in_executor(self._writer, work, *arguments)

    @cached_property
    def _writer(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.writers, thread_name_prefix="judge-cache")

    @cached_property
    def _outbox(self) -> Outbox:
        return Outbox(self.location)

    @cached_property
    def _leased(self) -> set[str]:
        return set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
