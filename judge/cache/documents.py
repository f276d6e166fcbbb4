"""Named documents that a store keeps beside its entries: open batches and lost calls."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from judge.errors import CacheError
from judge.files import TEMPORARY_SUFFIX, replacing


class Documents(Protocol):
    """A reader sees all of a document or none. Faults are raised as CacheError."""

    def names(self) -> list[str]: ...

    def read(self, name: str) -> Iterator[bytes]:
        """Its lines. A document that is not there has none."""
        ...

    def write(self, name: str, lines: Iterable[bytes]) -> None: ...

    def delete(self, name: str) -> None: ...

    def place_of(self, name: str) -> Path | str:
        """Where a user finds it."""
        ...


class FolderDocuments:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self) -> list[str]:
        names = (path.name for path in self._folder.glob("*"))
        return sorted(name for name in names if not name.endswith(TEMPORARY_SUFFIX))

    def read(self, name: str) -> Iterator[bytes]:
        try:
            with suppress(FileNotFoundError), self.place_of(name).open("rb") as file:
                yield from file
        except OSError as error:
            raise CacheError(f"cannot read {self.place_of(name)}: {error.strerror}") from None

    def write(self, name: str, lines: Iterable[bytes]) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(self.place_of(name)) as file:
                file.writelines(lines)
        except OSError as error:
            raise CacheError(f"cannot write {self.place_of(name)}: {error.strerror}") from None

    def delete(self, name: str) -> None:
        try:
            self.place_of(name).unlink(missing_ok=True)
        except OSError as error:
            raise CacheError(f"cannot remove {self.place_of(name)}: {error.strerror}") from None

    def place_of(self, name: str) -> Path:
        return self._folder / name
