"""A store that takes no locks, for network mounts: one file an entry, put in place whole."""

import asyncio
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from judge.cache.entry import Entry
from judge.cache.entry_files import EntryFiles
from judge.cache.local_store import LocalStore
from judge.cache.marker import FILES, claim
from judge.cache.store import in_chunks
from judge.errors import UsageError


class FileStore(LocalStore):
    writers = 8  # each write waits for the server, and none for another
    slow_files = True

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, leases=folder / "leases", batches=folder / "batches")
        self._files = EntryFiles(folder)
        if claim(folder, FILES) != FILES:
            raise UsageError(f"{folder} holds a cache of the other kind. Name another with --cache")

    def read(self, key: str) -> bytes | None:
        try:
            return self._files.read(key)
        except OSError as error:
            raise self._failed("read", error) from None

    def read_many(self, keys: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
        with ThreadPoolExecutor(self.writers) as readers:
            for chunk in in_chunks(keys):
                yield from zip(chunk, readers.map(self.read, chunk), strict=True)

    def write_new(self, key: str, stored: bytes) -> bool:
        try:
            return self._files.write_new(key, stored)
        except OSError as error:
            raise self._failed("write to", error) from None

    def delete(self, key: str) -> None:
        try:
            self._files.delete(key)
        except OSError as error:
            raise self._failed("write to", error) from None

    def keys(self) -> Iterator[str]:
        return iter(self._files)

    async def fetch(self, key: str) -> Entry | None:
        return await asyncio.to_thread(self.get, key)

    def _files_written(self, key: str) -> list[Path]:
        return [self._files.folder, self._files.path_of(key).parent]
