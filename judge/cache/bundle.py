"""The portable form of a cache: JSON Lines, a version header, then entries sorted by key."""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path

from judge.cache.entry import DamagedBundle, Entry
from judge.errors import InputError
from judge.files import check_format, replacing

BUNDLE_FORMAT = 1
MAX_LINE_BYTES = 256 << 20

_HEADER = b'{"bundle":"judge","format":%d}\n' % BUNDLE_FORMAT
_CHUNK = 1 << 20
_LINES_TO_TELL = 20
_GZIP_MAGIC = b"\x1f\x8b"


def write_bundle(path: Path, entries: Iterable[Entry]) -> int:
    """Write entries, which come sorted by key, and count them. A name ending `.gz` is gzipped."""
    count = 0
    with replacing(path) as file:
        # No name or time in the gzip header, so that equal content gives equal bytes.
        zipped = path.suffix == ".gz"
        with (
            gzip.GzipFile("", "wb", 1, file, mtime=0) if zipped else nullcontext(file) as out,
            ThreadPoolExecutor(1) as compressor,  # it works on one chunk while the next is read
        ):
            writing, chunk = compressor.submit(out.write, _HEADER), bytearray()
            for entry in entries:
                chunk += entry.to_line()
                count += 1
                if len(chunk) >= _CHUNK:
                    writing.result()
                    writing, chunk = compressor.submit(out.write, chunk), bytearray()
            writing.result()
            out.write(chunk)
    return count


def read_bundle(path: Path) -> Iterator[Entry]:
    """Each entry, checked against its key."""
    lines = lines_of(path)
    if not check_header(first := next(lines, b""), path):
        # A power cut or a bad sector leaves zeros, and may leave no entry to tell a bundle by.
        if first.startswith(bytes(len(_HEADER))) or any(
            map(_is_entry, islice(lines, _LINES_TO_TELL))
        ):
            raise DamagedBundle(path, f"{path}, line 1: the bundle's header is damaged")
        raise InputError(f"{path}, line 1: not a bundle. `judge cache export` writes one")
    for number, line in enumerate(lines, 2):
        if line.strip():
            try:
                yield Entry.from_line(line)
            except ValueError as error:
                if not check_header(line, path):  # bundles may have been joined by `cat`
                    problem = f"{path}, line {number}: damaged entry: {error}"
                    raise DamagedBundle(path, problem) from None


def readable_entries(path: Path) -> Iterator[Entry]:
    """The sound entries of a damaged bundle, as far as it can be unpacked."""
    with suppress(DamagedBundle):
        for line in lines_of(path):
            try:
                yield Entry.from_line(line)
            except ValueError:
                check_header(line, path)


def _is_entry(line: bytes) -> bool:
    try:
        Entry.from_line(line)
    except ValueError:
        return False
    return True


def is_bundle(path: Path) -> bool:
    return check_header(next(lines_of(path), b""), path)


def check_header(line: bytes, path: Path) -> bool:
    """Whether the line is a bundle's header. That of a newer format is an error."""
    try:
        header = json.loads(line)
    except (ValueError, RecursionError):
        return False
    if not isinstance(header, dict) or header.get("bundle") != "judge":
        return False
    check_format(header.get("format"), BUNDLE_FORMAT, path)
    return True


def lines_of(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP_MAGIC else raw
            while line := file.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES:
                    raise InputError(f"{path}: a line is over the limit of {len(line) >> 20} MB")
                yield line
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DamagedBundle(path, f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
