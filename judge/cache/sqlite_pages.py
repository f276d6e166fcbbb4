"""The rows of a damaged SQLite file, read page by page, as SQLite stops at the first bad one.

It follows https://www.sqlite.org/fileformat2.html, and relies on no page but a row's own.
"""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

_USUAL_PAGE_SIZE = 4096
_PAGE_SIZES = {512 << power for power in range(7)}
_TABLE_LEAF = 0x0D
_LOG_HEADER, _FRAME_HEADER = 32, 24


def readable_rows(database: Path) -> Iterator[bytes]:
    """The record of each row of any table. It may be garbage: the caller must check it."""
    with ExitStack() as files:
        pages = _Pages(files.enter_context(database.open("rb")))
        with suppress(FileNotFoundError):
            pages.add_log(files.enter_context(Path(f"{database}-wal").open("rb")))
        for number in sorted(pages.places):
            page = pages[number]
            if page[:1] != bytes([_TABLE_LEAF]):
                continue
            cells = min(int.from_bytes(page[3:5]), (len(page) - 8) // 2)
            for start in struct.unpack_from(f">{max(0, cells)}H", page, min(8, len(page))):
                with suppress(LookupError):
                    yield _record(pages, page, start)


class _Pages:
    def __init__(self, file: BinaryIO) -> None:
        stated = int.from_bytes(file.read(18)[16:])
        self.size = stated if stated in _PAGE_SIZES else _USUAL_PAGE_SIZE
        starts = range(0, file.seek(0, 2), self.size)
        self.places = {number: (file, start) for number, start in enumerate(starts, 1)}

    def add_log(self, log: BinaryIO) -> None:
        """The write-ahead log holds newer versions of pages."""
        salt = log.read(_LOG_HEADER)[16:24]
        for start in range(_LOG_HEADER, log.seek(0, 2), _FRAME_HEADER + self.size):
            log.seek(start)
            if (frame := log.read(_FRAME_HEADER))[8:16] == salt:
                self.places[int.from_bytes(frame[:4])] = log, start + _FRAME_HEADER

    def __getitem__(self, number: int) -> bytes:
        file, start = self.places[number]
        try:
            file.seek(start)
            return file.read(self.size)
        except OSError:  # a bad sector
            return b""


def _record(pages: _Pages, page: bytes, start: int) -> bytes:
    size, start = _varint(page, start)
    _, start = _varint(page, start)  # the row's id
    most, least = pages.size - 35, (pages.size - 12) * 32 // 255 - 23
    if size <= most:
        return page[start : start + size]
    on_page = least + (size - least) % (pages.size - 4)
    end = start + (on_page if on_page <= most else least)
    record, following, seen = bytearray(page[start:end]), page[end : end + 4], set()
    while len(record) < size and following not in seen:
        seen.add(following)
        overflow = pages[int.from_bytes(following)]
        following = overflow[:4]
        record += overflow[4:]
    return bytes(record[:size])


def _varint(page: bytes, start: int) -> tuple[int, int]:
    value = 0
    for at in range(start, start + 8):
        value = value << 7 | page[at] & 0x7F
        if page[at] < 0x80:
            return value, at + 1
    return value << 8 | page[start + 8], start + 9
