"""The default store: diskcache, set never to evict and never to unpickle."""

import asyncio
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import diskcache
from diskcache.core import MODE_RAW

from judge.cache.entry import DamagedFile, Entry
from judge.cache.local_store import LocalStore
from judge.cache.marker import DATABASE, DISKCACHE, claim
from judge.cache.store import KEYS_A_READ, in_chunks
from judge.errors import CacheError, UsageError
from judge.micro_batch import MicroBatcher

_FAULTS = (sqlite3.Error, OSError, diskcache.Timeout)
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_KEYS_A_SCAN = 1000


def _bytes_only(mode: int, value: object) -> bytes:
    """Anything else reads as an empty, and so damaged, entry."""
    return value if mode == MODE_RAW and isinstance(value, bytes) else b""


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """Whoever can write a cache folder must not be able to run code in its readers."""

    def get(self, key: Any, raw: bool) -> Any:
        return key if raw else None

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> bytes:
        return _bytes_only(mode, value)

    def remove(self, file_path: str) -> None:
        """No entry has a side file, so a row that names one is not to be obeyed."""


def _shows_damage(error: object) -> bool:
    undecodable = isinstance(error, UnicodeError) or "Could not decode" in str(error)
    return undecodable or getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPT


def _open_read_only(database: Path) -> sqlite3.Connection:
    def connect(option: str) -> sqlite3.Connection:
        uri = f"{database.absolute().as_uri()}?{option}"
        connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
        try:
            connection.execute("SELECT 1 FROM Cache LIMIT 0")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    try:
        return connect("mode=ro")
    except sqlite3.OperationalError:  # it has no write-ahead log, and none can be made here
        return connect("immutable=1")


class DiskStore(LocalStore):
    """A database that cannot be opened for writing is still read."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, leases=folder / "leases", batches=folder / "batches")
        claim(folder, DISKCACHE)
        self._database = folder / DATABASE
        self._read_only: sqlite3.Connection | None = None
        self._unwritable: object = None
        self._joining = threading.Lock()
        self._next_write: tuple[list[Entry], asyncio.Future[list[Entry]]] | None = None
        try:
            self._open()
        except (*_FAULTS, UnicodeError) as error:
            if _shows_damage(error):
                raise self._failed("open", error) from None
            raise UsageError(
                f"cannot open the cache at {folder}: {error}. Name another with --cache"
            ) from None

    def _open(self) -> None:
        try:
            if not os.access(self._database, os.W_OK) and self._database.exists():
                raise PermissionError("it is read-only")
            self._cache = diskcache.Cache(
                self.location,
                disk=_BytesOnly,
                eviction_policy="none",
                cull_limit=0,
                disk_min_file_size=1 << 40,
                sqlite_mmap_size=0,
            )
        except _FAULTS as error:
            if _shows_damage(error) or not self._database.exists():
                raise
            self._read_only, self._unwritable = _open_read_only(self._database), error

    def read(self, key: str) -> bytes | None:
        return self._select([key]).get(key)

    async def fetch(self, key: str) -> Entry | None:
        return self._entry(key, await self._read_together(key))

    @cached_property
    def _read_together(self) -> MicroBatcher[str, bytes | None]:
        """Rows in flight share a query. They then move in step, which suits a CPU's caches."""

        async def read(keys: list[str]) -> list[bytes | None]:
            return list(map(self._select(keys).get, keys))

        return MicroBatcher(read, most=KEYS_A_READ)

    def read_many(self, keys: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
        for chunk in in_chunks(keys):
            found = self._select(chunk)
            yield from ((key, found.get(key)) for key in chunk)

    def _select(self, keys: list[str]) -> dict[str, bytes]:
        # diskcache reads one key a query, and spends longer around the query than in it.
        query = f"SELECT key, mode, value FROM Cache WHERE raw AND key IN ({'?,' * len(keys)}NULL)"
        return {key: _bytes_only(mode, value) for key, mode, value in self._query(query, keys)}

    def _query(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            execute = self._read_only.execute if self._read_only else self._cache._sql
            return list(execute(query, values).fetchall())
        except _FAULTS as error:
            raise self._failed("read", error) from None

    def write_new(self, key: str, stored: bytes) -> bool:
        try:
            return bool(self._writable().add(key, stored))
        except _FAULTS as error:
            raise self._failed("write to", error) from None

    async def save(self, entry: Entry) -> Entry:
        """Replies that come while the writer is busy share its next transaction."""
        with self._joining:
            if self._next_write is None:
                entries: list[Entry] = []
                self._next_write = entries, self._in_writer(self._save_together, entries)
            entries, saved = self._next_write
            place = len(entries)
            entries.append(entry)
        return (await asyncio.shield(saved))[place]

    def _save_together(self, entries: list[Entry]) -> list[Entry]:
        with self._joining:
            self._next_write = None
        try:
            with self._writable().transact(retry=False):
                return super().add_many(entries)
        except (*_FAULTS, CacheError) as error:
            fault = error if isinstance(error, CacheError) else self._failed("write to", error)
            return [self._hold_back(entry, fault) for entry in entries]

    def add_many(self, entries: Iterable[Entry]) -> list[Entry]:
        try:
            with self._writable().transact():
                return super().add_many(entries)
        except _FAULTS as error:
            raise self._failed("write to", error) from None

    def delete(self, key: str) -> None:
        try:
            self._writable().delete(key)
        except _FAULTS as error:
            raise self._failed("write to", error) from None

    def keys(self) -> Iterator[str]:
        query, last = "SELECT rowid, key FROM Cache WHERE raw AND rowid > ? ORDER BY 1 LIMIT ?", 0
        while rows := self._query(query, (last, _KEYS_A_SCAN)):
            yield from (key for _, key in rows if isinstance(key, str))
            last = rows[-1][0]

    def check_structure(self) -> None:
        if (found := self._query("PRAGMA integrity_check(1)")[0][0]) != "ok":
            raise self._damaged(found.splitlines()[-1])

    def close(self) -> None:
        super().close()
        (self._read_only or self._cache).close()

    def _writable(self) -> diskcache.Cache:
        if self._read_only:
            raise self._failed("write to", self._unwritable)
        return self._cache

    def _check_room(self, key: str) -> None:
        self._writable()
        super()._check_room(key)

    def _failed(self, action: str, cause: object) -> CacheError:
        return self._damaged(cause) if _shows_damage(cause) else super()._failed(action, cause)

    def _damaged(self, cause: object) -> DamagedFile:
        return DamagedFile(self.location, f"the cache at {self.location} is damaged ({cause})")
