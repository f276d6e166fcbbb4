"""Where the page finds its runs."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from judge.jsontext import Json
from judge.runs.manifest import MANIFEST
from judge.runs.run import SUMMARY
from judge.runs.running import running_runs

_DEEPEST = 5
_NOT_SEARCHED = frozenset({"node_modules", "__pycache__", "site-packages", "venv"})


class Found(NamedTuple):
    name: str
    folder: Path


class RunSource(Protocol):
    title: str

    def finished(self) -> dict[str, Found]:
        """By id. The page can open these and no others."""

    def find(self, run_id: str) -> Found | None: ...

    def unfinished(self) -> list[Json]:
        """Each with `name`, `state`, `rows`, `done` and `cost_usd`; perhaps `failed` or `error`."""


class FolderOfRuns:
    """The runs in a folder and in those below it. A run's id is its path from there."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self.title = self._root.name or str(self._root)
        self._found: dict[str, Found] = {}

    def finished(self) -> dict[str, Found]:
        folders = {self._id_of(folder): folder for folder in _run_folders(self._root, _DEEPEST)}
        self._found = {
            id_: Found(id_.removeprefix("judge-runs/"), folder) for id_, folder in folders.items()
        }
        return self._found

    def find(self, run_id: str) -> Found | None:
        return self._found.get(run_id) or self.finished().get(run_id)

    def unfinished(self) -> list[Json]:
        return [
            {"name": self._id_of(folder).removeprefix("judge-runs/"), "state": "running"} | state
            for state in running_runs()
            if (folder := Path(state.pop("folder", ""))).is_relative_to(self._root)
        ]

    def _id_of(self, folder: Path) -> str:
        return self.title if folder == self._root else folder.relative_to(self._root).as_posix()


def _run_folders(folder: Path, depth: int) -> Iterator[Path]:
    if os.path.isfile(folder / SUMMARY) and os.path.isfile(folder / MANIFEST):
        yield folder
    elif depth:
        try:
            with os.scandir(folder) as entries:
                names = sorted(entry.name for entry in entries if os.path.isdir(entry))
        except OSError:
            return
        for name in names:
            if not name.startswith(".") and name not in _NOT_SEARCHED:
                yield from _run_folders(folder / name, depth - 1)
