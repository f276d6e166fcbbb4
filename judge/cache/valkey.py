"""A cache that many machines share, on Valkey or Redis: the same keys and entries as on disk."""

import asyncio
import hashlib
import io
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from platformdirs import user_cache_path

from judge.cache import valkey_link
from judge.cache.documents import Documents, FolderDocuments
from judge.cache.entry import DamagedEntry, Entry
from judge.cache.store import Store
from judge.cache.valkey_link import (
    ALIVE,
    PREFIX,
    Command,
    CommandRefused,
    Link,
    ServerUnavailable,
    without_secrets,
)
from judge.errors import CacheError
from judge.files import SpillStore

log = logging.getLogger(__name__)

_ENTRY = PREFIX + "entry:"
_LEASE = PREFIX + "lease:"
_BATCHES = PREFIX + "batches"
_CHUNK = 500
_LEASE_SWEPT_AFTER = 86_400

# Gives the entry if there is one, else 1 if the lease is now ours, else 0.
_CLAIM = """
local entry = redis.call('GET', KEYS[1])
if entry then return entry end
local holder = redis.call('GET', KEYS[2])
if holder and holder ~= ARGV[1] and redis.call('EXISTS', ARGV[2] .. holder) == 1 then return 0 end
redis.call('SET', ARGV[2] .. ARGV[1], 1, 'PX', ARGV[4])
redis.call('SET', KEYS[2], ARGV[1], 'EX', ARGV[3])
return 1
"""
# Gives what the key held before, if anything.
_PUT = """
local earlier = redis.call('GET', KEYS[1])
if not earlier then redis.call('SET', KEYS[1], ARGV[1]) end
return earlier
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"


class ValkeyStore(Store):
    """A run outlives its server: entries read stay in a spill file, and new ones in an outbox."""

    def __init__(self, url: str) -> None:
        self.location = without_secrets(url)
        self._unreleased: set[str] = set()
        self.link = Link(url, on_return=self.send_unsent, on_beat=self._release_the_rest)
        self._seen = SpillStore()
        for risk in self.link.risks():
            log.warning("the cache at %s %s", self.location, risk)
        cursor, names = self.link.run([("SCAN", 0, "MATCH", _ENTRY + "*", "COUNT", _CHUNK)])[0]
        self._holds_unseen = bool(cursor or names)
        """The server may hold entries that this process has not read."""

    def read(self, key: str) -> bytes | None:
        stored: bytes | None = self.link.run([("GET", _ENTRY + key)])[0]
        return stored

    def write_new(self, key: str, stored: bytes) -> bool:
        return bool(self.link.run([("SETNX", _ENTRY + key, stored)])[0])

    def delete(self, key: str) -> None:
        self._seen.remove(key)
        self.link.run([("DEL", _ENTRY + key)])

    def keys(self) -> Iterator[str]:
        seen: set[bytes] = set()  # a scan may give a key twice
        cursor = None
        while cursor != 0:
            scan = ("SCAN", cursor or 0, "MATCH", _ENTRY + "*", "COUNT", 10 * _CHUNK)
            cursor, names = self.link.run([scan])[0]
            fresh = set(names) - seen
            seen |= fresh
            yield from (name.decode(errors="replace").removeprefix(_ENTRY) for name in fresh)

    def get(self, key: str) -> Entry | None:
        return self._kept(key) or super().get(key)

    def get_many(self, keys: Iterable[str]) -> Iterator[tuple[str, Entry | None]]:
        return ((key, self.get(key)) for key in keys)  # the server may be away by now

    def read_many(self, keys: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
        remaining = iter(keys)
        while chunk := list(islice(remaining, _CHUNK)):
            found = self.link.run([("MGET", *(_ENTRY + key for key in chunk))])[0]
            yield from zip(chunk, found, strict=True)

    def add_many(self, entries: Iterable[Entry]) -> list[Entry]:
        entries = list(entries)
        earlier = self.link.run([_put(entry) for entry in entries])
        return [
            _winner(entry, stored) or self.add(entry)
            for entry, stored in zip(entries, earlier, strict=True)
        ]

    def batches(self) -> Documents:
        on_server = _ServerDocuments(self.link)
        name = hashlib.sha256(self.location.encode()).hexdigest()[:16]
        earlier = FolderDocuments(user_cache_path("judge") / "batches" / name)
        for document in reversed(earlier.names()):  # earlier versions kept them on each machine
            on_server.write(document, earlier.read(document))
            earlier.delete(document)
        return on_server

    async def fetch(self, key: str) -> Entry | None:
        stored = None
        with suppress(ServerUnavailable):  # `_claim` decides whether that may count as a miss
            stored = await self.link.send("GET", _ENTRY + key)
        return self._theirs(key, stored) if stored else self._kept(key)

    async def save(self, entry: Entry) -> Entry:
        return await asyncio.shield(self._save(entry))

    async def _save(self, entry: Entry) -> Entry:
        try:
            winner = _winner(entry, await self.link.send(*_put(entry), patient=False))
            return self._keep(winner or await self._in_writer(self.add, entry))
        except ServerUnavailable as fault:
            return self._keep(await self._in_writer(self._hold_back, entry, fault))

    async def _claim(self, key: str) -> Entry | bool:
        lifetimes = _LEASE_SWEPT_AFTER, int(valkey_link.LIFETIME * 1000)
        keys = _ENTRY + key, _LEASE + key
        try:
            answer = await self.link.send(
                "EVAL", _CLAIM, 2, *keys, self.link.holder, ALIVE, *lifetimes
            )
            if isinstance(answer, bytes):
                return self._theirs(key, answer)
        except DamagedEntry:
            return True
        except ServerUnavailable as fault:
            if kept := self._kept(key):
                return kept
            if isinstance(fault, CommandRefused):
                raise
            if self._holds_unseen:
                raise CacheError(f"{fault}, and may hold calls that would be paid again") from None
            return True
        self._holds_unseen |= not answer
        if kept := self._kept(key):  # its holder need not be waited for
            return kept
        if answer and self._outbox.was_used:  # it may have left the outbox since the claim
            with suppress(DamagedEntry):
                return await self.fetch(key) or True
        return bool(answer)

    async def _release(self, key: str) -> None:
        try:
            await self.link.send(*self._release_of(key), patient=False)
        except ServerUnavailable:
            self._unreleased.add(key)  # others would wait for it for as long as this process lives

    def _release_of(self, key: str) -> Command:
        return ("EVAL", _RELEASE, 1, _LEASE + key, self.link.holder)

    def _release_the_rest(self) -> None:
        with suppress(ServerUnavailable):
            keys = self._unreleased - self._leased
            self.link.run([self._release_of(key) for key in keys])
            self._unreleased -= keys

    def close(self) -> None:
        super().close()
        self.link.close()
        self._seen.close()

    def _note_write_fault(self, fault: CacheError) -> None:
        """A server that is only away stops nothing, for as long as the outbox can be written."""
        stops = isinstance(fault, CommandRefused) or self._outbox.in_memory
        self._write_fault = fault if stops else None

    def _theirs(self, key: str, stored: bytes) -> Entry:
        self._holds_unseen |= key not in self._seen
        return self._keep(Entry.from_stored(key, stored))

    def _keep(self, entry: Entry) -> Entry:
        if entry.key not in self._seen:
            self._seen.put(entry.key, entry.request_json + b"\t" + entry.reply_json + b"\n")
        return entry

    def _kept(self, key: str) -> Entry | None:
        request, _, reply = (self._seen.get(key) or b"").rstrip(b"\n").partition(b"\t")
        if reply:
            return Entry(key, request, reply)
        unsent = self._outbox.get(key)
        return unsent and self._keep(unsent)


class _ServerDocuments:
    """Each is a field of one hash."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def names(self) -> list[str]:
        return sorted(name.decode() for name in self._link.run([("HKEYS", _BATCHES)])[0])

    def read(self, name: str) -> Iterator[bytes]:
        return io.BytesIO(self._link.run([("HGET", _BATCHES, name)])[0] or b"")

    def write(self, name: str, lines: Iterable[bytes]) -> None:
        self._link.run([("HSET", _BATCHES, name, b"".join(lines))])

    def delete(self, name: str) -> None:
        self._link.run([("HDEL", _BATCHES, name)])

    def place_of(self, name: str) -> str:
        return f"the field {name} of {_BATCHES} at {self._link.location}"


def _put(entry: Entry) -> Command:
    return ("EVAL", _PUT, 1, _ENTRY + entry.key, entry.to_stored())


def _winner(entry: Entry, earlier: bytes | None) -> Entry | None:
    """`None` if the earlier entry is damaged."""
    with suppress(DamagedEntry):
        return entry if earlier is None else Entry.from_stored(entry.key, earlier)
    return None
