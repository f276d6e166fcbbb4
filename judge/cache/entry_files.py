"""Stored entries as one file each, put in place whole."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from judge.files import write_new

_ENTRY_NAME = re.compile(r"([0-9a-f]{64})\.json")


class EntryFiles:
    """Its methods raise OSError."""

    def __init__(self, cache_folder: Path) -> None:
        self.folder = cache_folder / "entries"

    def read(self, key: str) -> bytes | None:
        try:
            return self.path_of(key).read_bytes()
        except FileNotFoundError:
            return None

    def write_new(self, key: str, stored: bytes) -> bool:
        path = self.path_of(key)
        try:
            return write_new(path, stored)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            return write_new(path, stored)

    def delete(self, key: str) -> None:
        self.path_of(key).unlink(missing_ok=True)

    def __iter__(self) -> Iterator[str]:
        for _, _, names in os.walk(self.folder):
            yield from (found[1] for found in map(_ENTRY_NAME.fullmatch, names) if found)

    def path_of(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.json"
