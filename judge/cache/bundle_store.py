"""A bundle used as the cache: read in place, and rewritten on closing if it gained entries."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from judge.cache.bundle import check_header, read_bundle, write_bundle
from judge.cache.entry import Entry
from judge.cache.local_store import LocalStore
from judge.errors import CacheError
from judge.files import SpillStore

log = logging.getLogger(__name__)


class BundleStore(LocalStore):
    """New entries go to a journal beside the bundle at once, so a killed run loses none.

    With `tidy`, a run that has used the entries moves a killed run's journal into the bundle.
    """

    slow_files = True

    def __init__(self, path: Path, *, tidy: bool = False) -> None:
        # Behind a link, the journal and the leases belong with the file that all its users share.
        self._path = path.resolve() if path.is_symlink() else path
        batches = _beside(path, "batches")
        super().__init__(
            path,
            leases=_beside(self._path, "leases"),
            batches=batches if batches.exists() else _beside(self._path, "batches"),
        )
        self._tidy, self._was_used = tidy, False
        self._journal = _beside(self._path, "journal")
        self._journal_beside_link = _beside(path, "journal") if path.is_symlink() else None
        self._lock = threading.Lock()
        self._spill = SpillStore()
        self._version: tuple[int, int] | None = None
        self._journal_read = 0
        self._deleted: set[str] = set()
        self._changed = False
        try:
            self._catch_up()
            if self._journal_beside_link:  # where earlier versions kept it
                self._read_journal(self._journal_beside_link, 0)
        except BaseException:
            self._spill.close()
            raise
        self._journal_read = 0  # it was read with no lease, so it may be replaced unseen

    def read(self, key: str) -> bytes | None:
        line = self._spill.get(key)
        self._was_used |= line is not None
        return line and line[:-1].replace(b"\t", b"\n")

    def write_new(self, key: str, stored: bytes) -> bool:
        with self._locked():
            if key in self._spill:
                return False
            entry = Entry.from_stored(key, stored)
            with self._journal.open("ab") as journal:
                # The newline parts this entry from half of one that a killed writer left.
                journal.write(b"\n" + entry.to_line())
            self._deleted.discard(key)
            self._keep(entry)
            self._changed = True
            return True

    def delete(self, key: str) -> None:
        self._spill.remove(key)
        self._deleted.add(key)
        self._changed = True

    def keys(self) -> Iterator[str]:
        return iter(self._spill)

    def close(self) -> None:
        self._finish_writes()
        journals = [path for path in (self._journal, self._journal_beside_link) if path]
        try:
            if self._changed:
                self._rewrite(journals)
            elif self._tidy and self._was_used and any(path.exists() for path in journals):
                with suppress(CacheError):  # a reader need not be able to write
                    self._rewrite(journals)
        except CacheError as fault:
            if self._deleted:
                raise
            log.warning(
                "%s. Its new entries wait in %s, and are read from there", fault, self._journal
            )
        finally:
            self._leases.close()
            self._spill.close()

    def _rewrite(self, journals: list[Path]) -> None:
        with self._locked():
            lines = ((key, self.read(key)) for key in sorted(self._spill))
            entries = (Entry.from_stored(key, stored) for key, stored in lines if stored)
            write_bundle(self._path, entries)
            for journal in journals:
                journal.unlink(missing_ok=True)
        self._changed = False

    def _latest(self, key: str) -> Entry | None:
        with self._locked():
            return self.sound(key)

    def _files_written(self, key: str) -> list[Path]:
        return [self._journal]

    def _keep(self, entry: Entry) -> None:
        if entry.key not in self._spill and entry.key not in self._deleted:
            entry = replace(entry, provenance={})  # so that a run reads what its replay will
            # Canonical JSON holds no raw tab, so tabs can stand for an entry's newlines.
            self._spill.put(entry.key, entry.to_stored().replace(b"\n", b"\t") + b"\n")

    def _catch_up(self) -> None:
        """Take in what other processes wrote since the last look."""
        if self._path.exists():
            status = self._path.stat()
            if self._version != (version := (status.st_ino, status.st_mtime_ns)):
                self._version, self._journal_read = version, 0
                for entry in read_bundle(self._path):
                    self._keep(entry)
        self._journal_read = self._read_journal(self._journal, self._journal_read)

    def _read_journal(self, path: Path, start: int) -> int:
        """Give the offset of the first line that is not yet whole."""
        with suppress(FileNotFoundError), path.open("rb") as journal:
            journal.seek(start)
            for line in journal:
                if line.endswith(b"\n"):
                    start += len(line)
                    try:
                        self._keep(Entry.from_line(line))
                    except ValueError:  # half of an entry, or the header of a later format
                        check_header(line, path)
        return start

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with self._lock, self._leases.holding("writer"):
                self._catch_up()
                yield
        except OSError as error:
            raise self._failed("write to", error) from None


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(f"{path.name}.{ending}")
