"""How far the runs on this machine have got, for `judge view` to follow.

A run's folder is written only at its end, so until then it keeps a small file in the user's cache
folder. A run that ends within a second writes none.
"""

import asyncio
import os
import secrets
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from judge import jsontext
from judge.errors import InputError
from judge.files import write_bytes
from judge.jsontext import Json
from judge.runs.execute import OnProgress, Progress
from judge.runs.manifest import Manifest, read_json

RUNNING_FORMAT = 1

_SECONDS_BETWEEN_WRITES = 1.0
_SECONDS_UNTIL_DEAD = 30.0


def _place() -> Path:
    return user_cache_path("judge") / "running"


@asynccontextmanager
async def announced(
    folder: Path, manifest: Manifest, on_progress: OnProgress | None
) -> AsyncIterator[OnProgress]:
    """Gives the callback to score with. A file that cannot be written costs the run nothing."""
    path = _place() / f"{secrets.token_hex(8)}.json"
    state: Json = {"format": RUNNING_FORMAT, "folder": os.path.realpath(folder)}
    state |= {"rows": manifest.rows, "done": 0, "failed": 0, "cost_usd": 0.0}

    def note(progress: Progress) -> None:
        state["done"], state["cost_usd"] = progress.done, progress.usage.cost_usd
        state["failed"] += progress.result.failure is not None
        if on_progress:
            on_progress(progress)

    async def keep_writing() -> None:
        with suppress(OSError):
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_WRITES)
                path.parent.mkdir(parents=True, exist_ok=True)
                write_bytes(path, jsontext.line(state))

    writer = asyncio.create_task(keep_writing())
    try:
        yield note
    finally:
        writer.cancel()
        with suppress(OSError):
            path.unlink()


def running_runs() -> Iterator[Json]:
    """Each with `folder`, `rows`, `done`, `failed` and `cost_usd`. Killed runs' files go."""
    for path in sorted(_place().glob("[!.]*.json")):
        with suppress(OSError, InputError):  # it has just ended
            if (state := read_json(path)).get("format") != RUNNING_FORMAT:
                continue
            if time.time() - path.stat().st_mtime > _SECONDS_UNTIL_DEAD:
                path.unlink()
            else:
                yield state
