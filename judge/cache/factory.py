"""Opens the store that `--cache` names."""

import logging
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_cache_path

from judge.cache.bundle_store import BundleStore
from judge.cache.disk import DiskStore
from judge.cache.file_store import FileStore
from judge.cache.layered import ReadOnlyStores
from judge.cache.marker import DISKCACHE, FILES, MARKER, claim
from judge.cache.mounts import on_network_mount
from judge.cache.store import Store
from judge.errors import UsageError

log = logging.getLogger(__name__)

FILES_SCHEME = "files://"
"""Asks for one file an entry, for a mount that is not recognised."""

SERVER_SCHEMES = ("redis://", "rediss://", "valkey://", "valkeys://")

_BUNDLE_ENDINGS = (".jsonl", ".jsonl.gz", ".json", ".gz", ".bundle")


def default_location() -> Path:
    return user_cache_path("judge") / "calls"


def open_store(location: str | None) -> Store:
    """A server, or a folder or a bundle, made if it is not there."""
    store = _open(location, tidy=True)
    store.send_unsent()
    return store


def _open(location: str | None, *, tidy: bool) -> Store:
    if location and location.startswith(SERVER_SCHEMES):
        from judge.cache.valkey import ValkeyStore

        return ValkeyStore(location)
    path = _path(location)
    is_bundle = path.is_file() or (not path.exists() and path.name.endswith(_BUNDLE_ENDINGS))
    if location and location.startswith(FILES_SCHEME):
        return FileStore(path)
    return BundleStore(path, tidy=tidy) if is_bundle else _open_folder(path)


def _open_folder(path: Path) -> Store:
    remote = on_network_mount(path)
    if claim(path, FILES if remote else DISKCACHE) == FILES:
        return FileStore(path)
    if remote:
        log.warning(
            "the cache at %s is SQLite on a network mount, where it can be corrupted. Export it "
            "and import it into a new folder, which will need no locks",
            path,
        )
    return DiskStore(path)


def is_store(location: str) -> bool:
    """A server or a cache folder, as against a file or any other folder."""
    return "://" in location or (Path(location) / MARKER).is_file()


def open_existing_store(location: str | None) -> Store:
    """For commands that read a cache: a mistyped path must not look like an empty one."""
    if location and not location.startswith(SERVER_SCHEMES):
        path = _path(location)
        if not (path.exists() or path.with_name(path.name + ".journal").exists()):
            raise UsageError(f"there is no cache at {location}")
    store = _open(location, tidy=False)
    store.send_unsent()
    return store


def open_offline(location: str | None, bundles: Sequence[str] = ()) -> Store:
    """The bundles, then the cache. Nothing is created, and a folder of bundles is a cache too."""
    for bundle in bundles:
        if not Path(bundle).exists():
            raise UsageError(f"offline_bundles: there is nothing at {bundle}")
    stores = [store for bundle in bundles for store in _stores_at(Path(bundle))]
    if location and location.startswith(SERVER_SCHEMES):
        stores.append(open_store(location))
        own = stores[-1].location
    else:
        stores += _stores_at(_path(location))
        own = str(_path(location))
    where = " or ".join([*bundles, own])
    return stores[0] if len(stores) == 1 else ReadOnlyStores(stores, where)


def _stores_at(path: Path) -> list[Store]:
    if (path / MARKER).is_file() or path.is_file():
        return [_open(str(path), tidy=False)]
    if path.is_dir():
        return [BundleStore(p) for p in sorted(path.iterdir()) if p.name.endswith(_BUNDLE_ENDINGS)]
    return [BundleStore(path)] if path.with_name(path.name + ".journal").is_file() else []


def _path(location: str | None) -> Path:
    location = location and location.removeprefix(FILES_SCHEME)
    if location and "://" in location:
        raise UsageError(f"unknown kind of cache: {location.partition('://')[0]}://")
    return Path(location).expanduser() if location else default_location()
