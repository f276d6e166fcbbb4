"""Finding a benchmark's files: `--data` is a file or a folder, or else they were downloaded."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from judge.benchmarks.datasets import MissingData, data_folder
from judge.errors import InputError, UsageError
from judge.inputs.rows import Source

BUILT_IN_PROMPTS = "builtin"

_FOLDERS_UP = 3


def first_match(folders: Iterable[Path], patterns: Iterable[str]) -> Path | None:
    """Each pattern also matches its gzipped form."""
    globs = [pattern + ending for pattern in patterns for ending in ("", ".gz")]
    matches = (path for folder in folders for glob in globs for path in sorted(folder.glob(glob)))
    return next(filter(Path.is_file, matches), None)


def folders_above(path: Path) -> list[Path]:
    """Upstream keeps a file's companions beside it or a few folders up."""
    return list(path.absolute().parents[: _FOLDERS_UP + 1])


class BenchmarkFiles:
    def __init__(self, name: str, data: Source | None, patterns: tuple[str, ...]) -> None:
        """`patterns` find the file of questions in a folder."""
        self._name = name
        self._downloaded = data is None
        self._folders: list[Path] = []
        self.is_folder = False
        self.questions: Source
        if data is not None and not isinstance(data, str | os.PathLike):
            self.questions = list(data) if isinstance(data, Iterator) else data  # read twice
            return
        path = data_folder(name) if data is None else Path(data).expanduser()
        if data is not None and not path.is_dir():
            self.questions, self._folders = path, folders_above(path)
        elif found := first_match([path], patterns):
            self.questions, self._folders, self.is_folder = found, [found.parent, path], True
        elif data is None:
            raise MissingData([name])
        else:
            raise InputError(f"{path}: the data of {name} is not here (looked for {patterns[0]})")

    def find(self, *patterns: str) -> Path | None:
        return first_match(self._folders, patterns)

    def baseline(self, given: Source | None, *patterns: str) -> Source:
        if given is not None:
            return given
        if found := self.find(*patterns):
            return found
        raise UsageError(
            f"--bench {self._name} needs a baseline, and its data has no {patterns[0]}. "
            f"Name another model's answers with --baseline FILE"
        )

    def prompts(self, given: str | os.PathLike[str] | None, *patterns: str) -> Path | None:
        """Upstream's prompt file, or `None` for the built-in rubrics."""
        if given == BUILT_IN_PROMPTS or (given is None and not self._downloaded):
            return None
        return prompt_file(data_folder(self._name) if given is None else given, patterns)


def prompt_file(given: str | os.PathLike[str], patterns: tuple[str, ...]) -> Path:
    path = Path(given).expanduser()
    if found := first_match([path], patterns) if path.is_dir() else path:
        return found
    raise InputError(f"{path}: the official prompts are not here (looked for {patterns[0]})")
