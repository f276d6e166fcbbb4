"""What `judge cache` does: count, move, check and remove entries."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from judge.cache.bundle import is_bundle, write_bundle
from judge.cache.entry import DamagedEntry, Entry
from judge.cache.store import Store
from judge.errors import UsageError
from judge.jsontext import Json

_IMPORT_CHUNK = 500


@dataclass
class Imported:
    added: int = 0
    already_there: int = 0
    conflicts: list[str] = field(default_factory=list)
    """Keys that already held another reply, which was kept."""


def spec_of(request: Json) -> str:
    revision = f"@{request['revision']}" if "revision" in request else ""
    return f"{request['provider']}:{request['model']}{revision}"


def statistics(store: Store) -> Json:
    entries = size = 0
    models: dict[str, Counter[str]] = {}
    served: dict[str, Counter[str]] = {}
    for entry in store.entries():
        request, reply = entry.request, entry.reply
        size += len(entry.request_json) + len(entry.reply_json)
        if request["kind"] == "identity":
            continue
        entries += 1
        totals = models.setdefault(spec_of(request), Counter())
        totals["entries"] += 1
        for name in ("input_tokens", "output_tokens"):
            totals[name] += reply.usage.get(name, 0)
        if reply.served_model:
            served.setdefault(spec_of(request), Counter())[reply.served_model] += 1
    return {
        "location": store.location,
        "entries": entries,
        "bytes": size,
        "models": {
            spec: {**models[spec], "served_models": dict(sorted(served.get(spec, {}).items()))}
            for spec in sorted(models)
        },
    }


def export_bundle(store: Store, path: Path, keys: Iterable[str] | None = None) -> int:
    """Write every entry, or those of `keys`. A damaged one stops it: a bundle is whole."""
    if path.is_file() and path.stat().st_size and not is_bundle(path):
        raise UsageError(f"{path} exists and is not a bundle, so it was left as it is")
    path.parent.mkdir(parents=True, exist_ok=True)
    wanted = sorted(store.keys() if keys is None else keys)
    found = store.read_many(wanted)
    return write_bundle(
        path.resolve(), (Entry.from_stored(k, v) for k, v in found if v is not None)
    )


def import_entries(store: Store, entries: Iterable[Entry]) -> Imported:
    report, remaining = Imported(), iter(entries)
    while chunk := list(islice(remaining, _IMPORT_CHUNK)):
        for entry, winner in zip(chunk, store.add_many(chunk), strict=True):
            if winner is entry:
                report.added += 1
            elif winner.reply_json == entry.reply_json:
                report.already_there += 1
            else:
                report.conflicts.append(entry.key)
    return report


def inspect(store: Store) -> Iterator[tuple[str, Entry | DamagedEntry]]:
    for key, stored in store.read_many(store.keys()):
        try:
            if stored is not None:
                yield key, Entry.from_stored(key, stored)
        except DamagedEntry as damage:
            yield key, damage


def sound_entries(store: Store) -> Iterator[Entry]:
    """Every entry. A damaged one is an error, so that a copy is never short in silence."""
    for _, found in inspect(store):
        if isinstance(found, DamagedEntry):
            raise UsageError(f"{found}. `judge cache prune --damaged` removes it")
        yield found


def prune(store: Store, doomed: Callable[[Entry | DamagedEntry], bool], *, dry_run: bool) -> int:
    keys = [key for key, found in inspect(store) if doomed(found)]
    if not dry_run:
        for key in keys:
            store.delete(key)
    return len(keys)
