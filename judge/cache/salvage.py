"""Rebuilds a cache whose file is damaged, from every entry that can still be read."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from judge.cache.bundle import readable_entries, write_bundle
from judge.cache.bundle_store import BundleStore
from judge.cache.disk import DiskStore
from judge.cache.entry import DamagedEntry, Entry
from judge.cache.maintenance import import_entries
from judge.cache.marker import DATABASE
from judge.cache.sqlite_pages import readable_rows
from judge.files import TEMPORARY_SUFFIX

_ENTRY_START, _REQUEST_START = b'{"format":', b'\n"request":'


class Salvaged(NamedTuple):
    entries: int
    damaged_file: Path
    """The file as it was, which is kept."""


def readable_in(path: Path) -> Iterator[Entry]:
    """The sound entries of a damaged cache folder or bundle."""
    if not path.is_dir():
        yield from readable_entries(path)
        return
    for record in readable_rows(path / DATABASE):
        # An entry is the last column of its row, and proves itself by its checksum.
        if (start := record.find(_ENTRY_START)) >= 0:
            key = hashlib.sha256(record.rpartition(_REQUEST_START)[2][:-1]).hexdigest()
            if key.encode() in record[:start]:
                with suppress(DamagedEntry):
                    yield Entry.from_stored(key, record[start:])


def salvage(path: Path) -> Salvaged:
    """The rebuilt file takes the old one's place only when it is whole."""
    is_folder = path.is_dir()
    file = path / DATABASE if is_folder else path.resolve()
    kept = file.with_name(f"{file.name}.damaged")
    with tempfile.TemporaryDirectory(TEMPORARY_SUFFIX, dir=file.parent) as scratch:
        rebuilt = Path(scratch, file.name)
        with DiskStore(rebuilt.parent) if is_folder else BundleStore(rebuilt) as store:
            count = import_entries(store, readable_in(path)).added
        if not rebuilt.exists():
            write_bundle(rebuilt, [])
        shutil.copymode(file, rebuilt)
        shutil.copyfile(file, kept)
        for ending in ("-wal", "-shm") if is_folder else ():
            with suppress(FileNotFoundError):
                os.replace(f"{file}{ending}", f"{kept}{ending}")
        os.replace(rebuilt, file)
    return Salvaged(count, kept)
