"""The batches that were ordered and not yet collected, kept in the store.

An order is written before the provider is asked, so no kill can leave a paid batch unknown.
"""

import json
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from judge import jsontext
from judge.cache.documents import Documents, FolderDocuments
from judge.errors import CacheError, InputError
from judge.files import check_format
from judge.types import Request

LEDGER_FORMAT = 1


@dataclass(kw_only=True)
class Order:
    model: str
    host: str | None
    """A hash, as in an entry's provenance."""
    size: int
    tag: str = field(default_factory=lambda: secrets.token_hex(12))
    time: float = field(default_factory=time.time)
    id: str | None = None
    """The provider's. Without it, the batch may or may not exist."""


class Ledger:
    """Two documents an order: `TAG.json`, and its requests in `TAG.jsonl`."""

    def __init__(self, place: Documents | Path) -> None:
        self._documents = FolderDocuments(place) if isinstance(place, Path) else place

    def orders(self) -> list[Order]:
        names = (name for name in self._documents.names() if name.endswith(".json"))
        return [order for name in names if (order := self._order_in(name))]

    def _order_in(self, name: str) -> Order | None:
        if not (text := b"".join(self._documents.read(name))):
            return None  # another process has collected it
        try:
            stored = json.loads(text)
            check_format(stored.pop("format", None), LEDGER_FORMAT, self._documents.place_of(name))
            return Order(**stored | {"tag": name.removesuffix(".json")})
        except (ValueError, TypeError, AttributeError):
            raise self._damaged(name) from None

    def open(self, order: Order, requests: Iterable[bytes]) -> None:
        """`requests` are lines of canonical JSON."""
        self._documents.write(f"{order.tag}.jsonl", requests)
        self.update(order)

    def update(self, order: Order) -> None:
        document = jsontext.document({"format": LEDGER_FORMAT} | asdict(order))
        self._documents.write(f"{order.tag}.json", [document])

    def requests(self, order: Order) -> Iterator[Request]:
        name = f"{order.tag}.jsonl"
        try:
            yield from (Request.from_json(json.loads(line)) for line in self._documents.read(name))
        except (ValueError, TypeError, LookupError):
            raise self._damaged(name) from None

    def close(self, order: Order) -> None:
        with suppress(CacheError):  # a later run finds that nothing is left in it
            for ending in (".json", ".jsonl"):
                self._documents.delete(order.tag + ending)

    def path_of(self, order: Order) -> Path | str:
        return self._documents.place_of(f"{order.tag}.json")

    def _damaged(self, name: str) -> InputError:
        place = self._documents.place_of(name)
        return InputError(f"{place}: damaged. Remove it to give up its batch")
