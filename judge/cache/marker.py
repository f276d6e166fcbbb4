"""The file that marks a folder as a cache, and says which store it holds."""

import json
from pathlib import Path

from judge.errors import UsageError
from judge.files import check_format, read_document, write_new

STORE_FORMAT = 1
MARKER = "judge-cache.json"

DISKCACHE = "diskcache"
FILES = "files"

DATABASE = "cache.db"


def claim(folder: Path, store: str) -> str:
    """Mark a new cache as holding `store`. Returns the store that the folder holds."""
    marker = folder / MARKER
    try:
        if not marker.exists():
            # The marker is written before the database, so look for it again after seeing one.
            if (folder / DATABASE).exists() and not marker.exists():
                raise UsageError(
                    f"{folder} holds another program's cache. Name another with --cache"
                )
            folder.mkdir(parents=True, exist_ok=True)
            write_new(marker, json.dumps({"format": STORE_FORMAT, "store": store}).encode())
    except OSError as error:
        raise UsageError(
            f"cannot open the cache at {folder}: {error}. Name another with --cache"
        ) from None
    stated = read_document(marker)
    check_format(stated.get("format"), STORE_FORMAT, marker)
    if (held := stated.get("store", DISKCACHE)) not in (DISKCACHE, FILES):
        raise UsageError(f"{marker}: the store {held!r} is unknown here. Upgrade judge")
    return str(held)
