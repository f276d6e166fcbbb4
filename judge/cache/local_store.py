"""What the stores in a folder or a file share: leases, open batches and the check for room."""

import asyncio
import os
import shutil
from pathlib import Path
from typing import ClassVar

from judge.cache.documents import Documents, FolderDocuments
from judge.cache.entry import Entry
from judge.cache.leases import Leases
from judge.cache.store import Store
from judge.errors import CacheError

ROOM_FOR_A_REPLY = 64 << 10
"""Bytes that must be free for each call under way. SQLite writes several pages for one."""


class LocalStore(Store):
    slow_files: ClassVar[bool] = False
    """Taking a lease can wait, so it is kept off the event loop."""

    def __init__(self, location: Path, *, leases: Path, batches: Path) -> None:
        self.location = str(location)
        self._leases = Leases(leases)
        self._folder = leases.parent
        self._batch_folder = batches

    def batches(self) -> Documents:
        return FolderDocuments(self._batch_folder)

    def close(self) -> None:
        super().close()
        self._leases.close()

    async def _claim(self, key: str) -> Entry | bool:
        if not self.slow_files:
            return self._claim_now(key)
        claiming = self._in_writer(self._claim_now, key)
        try:
            return await asyncio.shield(claiming)
        except asyncio.CancelledError:
            # The release that follows must not overtake it.
            await asyncio.gather(claiming, return_exceptions=True)
            raise

    async def _release(self, key: str) -> None:
        if self.slow_files:
            await asyncio.shield(self._in_writer(self._leases.release, key))
        else:
            self._leases.release(key)

    def _claim_now(self, key: str) -> Entry | bool:
        try:
            if not self._leases.take(key):
                return False
            if entry := self._latest(key):
                return entry
            self._check_room(key)
        except OSError as error:
            raise self._failed("write to", error) from None
        return True

    def _latest(self, key: str) -> Entry | None:
        """The sound entry, whichever process wrote it."""
        return self.sound(key)

    def _files_written(self, key: str) -> list[Path]:
        """What must be writable, where it exists, for the key's entry to be kept."""
        return []

    def _check_room(self, key: str) -> None:
        for path in self._files_written(key):
            if not os.access(path, os.W_OK) and path.exists():
                raise self._failed("write to", f"{path.name} is read-only")
        disk = shutil.disk_usage(self._folder)
        # Some network mounts state no size at all.
        if disk.total and disk.free < ROOM_FOR_A_REPLY * (len(self._leased) + 2):
            raise self._failed("write to", "its disk is full")

    def _failed(self, action: str, cause: object) -> CacheError:
        why = getattr(cause, "strerror", None) or str(cause) or "it is locked"
        return CacheError(f"cannot {action} the cache at {self.location}: {why}")
