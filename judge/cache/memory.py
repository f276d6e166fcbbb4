"""A store that ends with the object: what `cache=False` keeps one run's replies in."""

from collections.abc import Iterator

from judge.cache.entry import Entry
from judge.cache.store import Store


class MemoryStore(Store):
    location = "memory"

    def __init__(self) -> None:
        self._stored: dict[str, bytes] = {}

    def read(self, key: str) -> bytes | None:
        return self._stored.get(key)

    def write_new(self, key: str, stored: bytes) -> bool:
        return self._stored.setdefault(key, stored) is stored

    def delete(self, key: str) -> None:
        self._stored.pop(key, None)

    def keys(self) -> Iterator[str]:
        return iter(list(self._stored))

    async def save(self, entry: Entry) -> Entry:
        return self.add(entry)
