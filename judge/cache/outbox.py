"""Paid replies that their store could not take, kept on this machine until it can."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from platformdirs import user_cache_path

from judge.cache.entry import DamagedEntry, Entry
from judge.cache.entry_files import EntryFiles
from judge.cache.marker import FILES, claim
from judge.errors import UsageError, counted

log = logging.getLogger(__name__)

_CHUNK = 500


class Outbox:
    """A cache folder of its own in the user's cache folder, or memory while that fails too."""

    def __init__(self, store_location: str) -> None:
        self._location = store_location
        whole = store_location if "://" in store_location else os.path.realpath(store_location)
        name = hashlib.sha256(os.fsencode(whole)).hexdigest()[:16]
        self._folder = user_cache_path("judge") / "unsent" / name
        self._files = EntryFiles(self._folder)
        self.in_memory: dict[str, Entry] = {}

    @property
    def was_used(self) -> bool:
        return bool(self.in_memory) or os.path.isdir(self._files.folder)

    def add(self, entry: Entry) -> None:
        self.in_memory[entry.key] = entry
        self._write_out(entry)

    def get(self, key: str) -> Entry | None:
        if entry := self.in_memory.get(key):  # first, as entries move from there to the folder
            return entry
        with suppress(OSError, DamagedEntry):
            if stored := self._files.read(key):
                return Entry.from_stored(key, stored)
        return None

    def send(self, add_many: Callable[[list[Entry]], object]) -> None:
        for entry in list(self.in_memory.values()):  # the disk's fault may have passed
            self._write_out(entry)
        waiting = filter(None, map(self.get, [*self.in_memory, *self._files]))
        while chunk := list(islice(waiting, _CHUNK)):
            add_many(chunk)
            for entry in chunk:
                self.in_memory.pop(entry.key, None)
                with suppress(OSError):
                    self._files.delete(entry.key)

    def _write_out(self, entry: Entry) -> None:
        with suppress(OSError, UsageError):
            claim(self._folder, FILES)
            self._files.write_new(entry.key, entry.to_stored())
            self.in_memory.pop(entry.key, None)

    def warn_of_what_is_left(self) -> None:
        if waiting := sum(1 for _ in self._files):
            log.warning(
                "%s in %s; the next command that opens %s from here sends them",
                counted(waiting, "paid reply waits", "paid replies wait"),
                self._folder,
                self._location,
            )
        if self.in_memory:
            log.warning(
                "%s lost: neither %s nor %s can be written",
                counted(len(self.in_memory), "paid reply is", "paid replies are"),
                self._location,
                self._folder,
            )
