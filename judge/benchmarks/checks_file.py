"""Reads the user's checks, from files or from Python, into one list."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from judge.errors import InputError, UsageError, unknown
from judge.files import check_format, read_document
from judge.jsontext import Json
from judge.types import PathLike
from judge.user_code.importing import Importer

CHECKS_FORMAT = 1

ChecksSource = PathLike | Mapping[str, Mapping[str, Any] | Callable[..., Any] | str]
"""A checks file, or by name: each check's keys, a function, or the text of a criterion."""

NAME = re.compile(r"\w[\w-]*")
_FILE_KEYS = ("format", "require", "allow_failed", "checks")


class CheckEntry(NamedTuple):
    """One check as the user wrote it."""

    name: str
    keys: Json
    file: Path | None = None

    def error(self, cause: object) -> InputError:
        where = f"{self.file}: " if self.file else ""
        return InputError(f"{where}check {self.name!r}: {cause}")

    def path(self, name: PathLike) -> Path:
        """A path in a checks file is relative to that file."""
        return (self.file.parent if self.file else Path()) / Path(name).expanduser()


@dataclass
class Checks:
    entries: list[CheckEntry] = field(default_factory=list)
    require: list[str] = field(default_factory=list)
    allow_failed: str | None = None


def read_checks(
    given: ChecksSource | Sequence[ChecksSource], importer: Importer | None = None
) -> Checks:
    """The functions that they name are imported, so it runs the user's code."""
    found = Checks()
    for source in [given] if isinstance(given, str | os.PathLike | Mapping) else given:
        if isinstance(source, str | os.PathLike):
            _read_file(Path(source).expanduser(), found)
        else:
            found.entries += _entries(source, None)
    importer = importer or Importer()
    for entry in found.entries:
        if isinstance(target := entry.keys.get("python"), str):
            try:
                entry.keys["python"] = importer.function(target, entry.path("."))
            except UsageError as error:
                raise entry.error(error) from error.__cause__
    return found


def _read_file(path: Path, found: Checks) -> None:
    document = read_document(path)
    check_format(document.get("format", CHECKS_FORMAT), CHECKS_FORMAT, path)
    if strays := [str(key) for key in document if key not in _FILE_KEYS]:
        raise InputError(
            f"{path}: {unknown('key', strays[0], _FILE_KEYS)}. A check goes under [checks.NAME]"
        )
    require = document.get("require") or []
    require = [require] if isinstance(require, str) else require
    if not isinstance(require, list) or not all(isinstance(text, str) for text in require):
        raise InputError(f'{path}: `require` is a list of conditions, such as ["passed>=90%"]')
    found.require += require
    if "allow_failed" in document:
        found.allow_failed = str(document["allow_failed"])
    found.entries += _entries(document.get("checks"), path)


def _entries(checks: Any, file: Path | None) -> list[CheckEntry]:
    if not checks or not isinstance(checks, Mapping):
        raise InputError(
            f"{file or 'checks'}: expected checks by name, such as "
            '[checks.tone] with criterion = "The reply is polite"'
        )
    entries = []
    for name, keys in checks.items():
        if callable(keys):
            keys = {"python": keys}
        elif isinstance(keys, str) and file is None:
            keys = {"criterion": keys}
        entry = CheckEntry(str(name), {}, file)
        if not NAME.fullmatch(entry.name):
            raise entry.error("a name is made of letters, digits, _ and -")
        if not isinstance(keys, Mapping):
            raise entry.error('expected keys and values, such as contains = "refund"')
        entries.append(entry._replace(keys={str(key): value for key, value in keys.items()}))
    return entries
