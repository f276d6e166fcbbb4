"""Calls that were billed and gave no reply, noted with the cache so that reruns try them last."""

import json
from collections import Counter
from contextlib import suppress

from judge import jsontext
from judge.cache.documents import Documents
from judge.cache.store import Store
from judge.errors import CacheError
from judge.files import check_format

LOST_FORMAT = 1

_ENDING = ".lost"


def note_lost(store: Store, key: str) -> None:
    with suppress(CacheError):  # it only sets an order, so nothing stops for it
        documents, name = store.batches(), key + _ENDING
        note = {"format": LOST_FORMAT, "times": _times_in(documents, name) + 1}
        documents.write(name, [jsontext.line(note)])


def times_lost(store: Store) -> Counter[str]:
    """By key. The notes of calls that have since been answered are removed."""
    times = Counter[str]()
    with suppress(CacheError):
        documents = store.batches()
        names = (name for name in documents.names() if name.endswith(_ENDING))
        times.update({name.removesuffix(_ENDING): _times_in(documents, name) for name in names})
        for key in list(filter(store.has, times)):
            del times[key]
            documents.delete(key + _ENDING)
    return times


def _times_in(documents: Documents, name: str) -> int:
    with suppress(ValueError, TypeError, LookupError):
        note = json.loads(b"".join(documents.read(name)))
        check_format(note["format"], LOST_FORMAT, documents.place_of(name))
        return int(note["times"])
    return 0
