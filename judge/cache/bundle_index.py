"""For a reader of a few of a bundle's entries: each is parsed only when it is asked for."""

import re
import tempfile
import threading
from array import array
from pathlib import Path

import numpy as np

from judge.cache.bundle import is_bundle, lines_of
from judge.cache.entry import DamagedBundle, Entry
from judge.errors import InputError

_KEY = re.compile(rb'"key":\s*"([0-9a-f]{64})"')


class BundleIndex:
    """The lines are unpacked into a temporary file. Memory holds 16 bytes for each."""

    def __init__(self, path: Path) -> None:
        if not is_bundle(path):
            raise InputError(f"{path}, line 1: not a bundle")
        self._path, self._lock = path, threading.Lock()
        self._file = tempfile.TemporaryFile(buffering=1 << 16)  # noqa: SIM115
        hashes, starts, end = array("q"), array("q"), 0
        for line in lines_of(path):
            if found := _KEY.search(line):
                hashes.append(hash(found[1].decode()))
                starts.append(end)
                end += self._file.write(line)
        order = np.argsort(hashes, kind="stable")
        self._hashes, self._starts = np.asarray(hashes)[order], np.asarray(starts)[order]

    def get(self, key: str) -> Entry | None:
        first, last = (self._hashes.searchsorted(hash(key), side) for side in ("left", "right"))
        for start in self._starts[first:last][::-1]:
            with self._lock:
                self._file.seek(start)
                line = self._file.readline()
            try:
                if (entry := Entry.from_line(line)).key == key:
                    return entry
            except ValueError as error:
                raise DamagedBundle(self._path, f"{self._path}: damaged entry: {error}") from None
        return None

    def close(self) -> None:
        self._file.close()
