"""Marks the prefixes that calls share, so that the provider caches them.

Writing a prefix costs 1.25 times its price and reading it a tenth, so one read pays for the write.
A prefix is marked when another call that has it is waiting to be sent, or calls keep bringing it.
"""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import NamedTuple

from judge.types import Request

_CHARACTERS_A_TOKEN = 4
_LEAST_GAIN = 1000
"""Characters that a second mark must add to the first."""
_LIFETIME = 270
"""Providers keep a prefix for at least five minutes from its last use."""
_RECENT_CALLS = 8
_MOST_PREFIXES = 4096


class Prefix(NamedTuple):
    digest: int
    characters: int
    end: tuple[int, int]


class Marks(NamedTuple):
    read: Prefix | None
    written: Prefix | None


class PromptCache:
    """What one model's provider holds, as far as the calls made here show."""

    def __init__(self, least_tokens: int) -> None:
        self._least = least_tokens * _CHARACTERS_A_TOKEN
        self._unsent: dict[str, list[Prefix]] = {}
        self._wanted = Counter[int]()
        self._recent = deque[set[int]](maxlen=_RECENT_CALLS)
        self._last_used: dict[int, float] = {}
        self._writing: dict[int, asyncio.Event] = {}

    def expect(self, request: Request) -> None:
        if request.key not in self._unsent and (prefixes := _prefixes(request, self._least)):
            self._unsent[request.key] = prefixes
            self._wanted.update(prefix.digest for prefix in prefixes)

    @contextmanager
    def expecting(self, request: Request) -> Iterator[None]:
        self.expect(request)
        try:
            yield
        finally:
            self._forget(request)

    def choose(self, request: Request) -> Marks:
        """The marks of a call that is sent now."""
        prefixes = self._forget(request) or _prefixes(request, self._least)
        oldest = time.monotonic() - _LIFETIME
        held = (p for p in reversed(prefixes) if self._last_used.get(p.digest, oldest) > oldest)
        read = next(held, None)
        start = read.characters if read else 0

        def gain(prefix: Prefix) -> int:
            recurs = sum(prefix.digest in digests for digests in self._recent) >= 2
            return (self._wanted[prefix.digest] or recurs) * (prefix.characters - start)

        longer = [prefix for prefix in prefixes if prefix.characters >= start + _LEAST_GAIN]
        best = max(longer, key=gain, default=None)
        marks = Marks(read, best if best and gain(best) else None)
        self._recent.append({prefix.digest for prefix in prefixes})
        return marks

    def sent(self, marks: Marks) -> None:
        for prefix in filter(None, marks):
            self._last_used.pop(prefix.digest, None)
            self._last_used[prefix.digest] = time.monotonic()
        while len(self._last_used) > _MOST_PREFIXES:
            del self._last_used[next(iter(self._last_used))]

    @asynccontextmanager
    async def marked(self, request: Request) -> AsyncIterator[Request]:
        """The request to send. It waits for a call that is writing its prefix, or both would."""
        self.expect(request)
        digests = {prefix.digest for prefix in self._unsent.get(request.key, ())}
        while busy := digests & self._writing.keys():
            await self._writing[busy.pop()].wait()
        marks = self.choose(request)
        if marks.written:
            self._writing[marks.written.digest] = asyncio.Event()
        try:
            ends = tuple(prefix.end for prefix in marks if prefix)
            yield replace(request, cache_marks=ends) if ends else request
        finally:
            # After a fault too, or the calls that waited would go on one at a time.
            self.sent(marks)
            if marks.written:
                self._writing.pop(marks.written.digest).set()

    def _forget(self, request: Request) -> list[Prefix]:
        prefixes = self._unsent.pop(request.key, [])
        for prefix in prefixes:
            self._wanted[prefix.digest] -= 1
            if not self._wanted[prefix.digest]:
                del self._wanted[prefix.digest]
        return prefixes


def _prefixes(request: Request, least: int) -> list[Prefix]:
    """Those that end with a line and leave no part blank, which providers refuse."""
    if sum(len(text) for _, text in request.messages) < least:
        return []
    found = []
    digest, before = hash(repr(request.params)), 0
    for index, (role, text) in enumerate(request.messages):
        end, last = 0, len(text.rstrip())
        for line in text.splitlines(keepends=True):
            digest, end = hash((digest, role, line)), end + len(line)
            is_whole = end == len(text) and last
            if before + end >= least and (is_whole or (end < last and line.strip())):
                found.append(Prefix(digest, before + end, (index, end)))
        digest, before = hash((digest, index)), before + len(text)
    return found
