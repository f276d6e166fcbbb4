"""A corpus scanned on Ray. A node reads a file itself if it has it, and is sent it otherwise."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from judge.analysis.contamination.corpus import Piece, Shard, shard_bytes
from judge.analysis.contamination.index import Index
from judge.analysis.contamination.scan import Findings, scan_shard
from judge.cluster.connection import connected, working_nodes
from judge.cluster.shards import TASK_RETRIES
from judge.errors import JudgeError

LARGEST_SENT = 512 << 20
"""A compressed file cannot be split. The driver scans a larger one that the nodes lack."""

_HEAD = 1 << 16
_PAST_THE_END = 4 << 20
"""An n-gram may run on into the next piece."""

Excerpt = tuple[bytes, bytes]
"""A file's first bytes, which tell its format, and its bytes from a piece's start."""


def scan_on_node(
    index: Index, shard: Shard, sent: list[Excerpt] | None
) -> Findings | JudgeError | None:
    """`None` asks the driver for the bytes."""
    try:
        if sent is None:
            return scan_shard(index, shard) if all(map(_is_here, shard)) else None
        with tempfile.TemporaryDirectory(prefix="judge-corpus-") as folder:
            copies = tuple(
                _copy(piece, excerpt, Path(folder, f"{number}-{Path(piece.path).name}"))
                for number, (piece, excerpt) in enumerate(zip(shard, sent, strict=True))
            )
            return replace(scan_shard(index, copies), shard=shard)
    except JudgeError as error:
        return error


def _is_here(piece: Piece) -> bool:
    try:
        status = os.stat(piece.path)
    except OSError:
        return False
    return (status.st_size, status.st_mtime_ns) == (piece.file_size, piece.modified_ns)


def excerpt_of(piece: Piece) -> Excerpt:
    with open(piece.path, "rb") as file:
        head = file.read(min(_HEAD, piece.start))
        file.seek(piece.start)
        return head, file.read(piece.end - piece.start + _PAST_THE_END)


def _copy(piece: Piece, excerpt: Excerpt, path: Path) -> Piece:
    """A sparse file, with the bytes at their own offsets."""
    with path.open("wb") as file:
        file.write(excerpt[0])
        file.seek(piece.start)
        file.write(excerpt[1])
    return replace(piece, path=str(path))


@dataclass(frozen=True)
class RayScan:
    """The executor of a cluster."""

    address: str

    def __call__(self, index: Index, shards: Sequence[Shard]) -> Iterator[Findings]:
        with connected(self.address) as ray:
            try:
                yield from _scan(ray, index, iter(shards))
            except ray.exceptions.RayError as error:
                raise JudgeError(
                    f"a shard failed on Ray; the same command resumes: {error}"
                ) from None


def _scan(ray: Any, index: Index, shards: Iterator[Shard]) -> Iterator[Findings]:
    task, stored = ray.remote(num_cpus=1, max_retries=TASK_RETRIES)(scan_on_node), ray.put(index)
    lanes = 2 * int(sum(node["Resources"]["CPU"] for node in working_nodes(ray)))
    running: dict[Any, Shard] = {}
    while True:
        for shard in islice(shards, max(1, lanes) - len(running)):
            running[task.remote(stored, shard, None)] = shard
        if not running:
            return
        (done,), _ = ray.wait(list(running))
        shard, outcome = running.pop(done), ray.get(done)
        if isinstance(outcome, JudgeError):
            raise outcome
        if outcome is None and shard_bytes(shard) <= LARGEST_SENT:
            running[task.remote(stored, shard, list(map(excerpt_of, shard)))] = shard
        else:
            yield outcome or scan_shard(index, shard)
