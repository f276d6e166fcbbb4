"""File handling shared by every layer: encodings, small documents, safe writes."""

import codecs
import json
import os
import re
import secrets
import tempfile
import threading
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from judge.errors import CacheError, InputError
from judge.jsontext import Json

MAX_DOCUMENT_BYTES = 1 << 20

MOST_PACKING = 200
"""How many times its size a container may unpack to, once that is over `SMALL_UNPACKED` bytes."""
SMALL_UNPACKED = 64 << 20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(head: bytes) -> str:
    """The Unicode encoding that a file's first bytes show. UTF-8 unless they show another."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if len(head) >= 4 and head[:4].count(0) == 2:
        if head[1] == head[3] == 0:
            return "utf-16-le"
        if head[0] == head[2] == 0:
            return "utf-16-be"
    return "utf-8-sig"


def check_packing(name: object, packed: int, unpacked: int) -> None:
    """Refuse, from its stated sizes, a small file that would fill memory. No real text packs so."""
    if unpacked > max(SMALL_UNPACKED, MOST_PACKING * packed):
        raise InputError(
            f"{name}: {packed:,} bytes unpack to {unpacked >> 20:,} MB, which is over the limit of "
            f"{MOST_PACKING} times their size. Save the rows as JSON Lines"
        )


def read_text(path: Path) -> str:
    """A small text file in any Unicode encoding, with `\\n` for every line ending."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB")
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {number}: not UTF-8. Save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_document(path: Path) -> Json:
    """A rubric, settings or suite file: JSON or YAML by its ending, else TOML."""
    text, ending = read_text(path), path.suffix.lower()
    try:
        if ending in (".yaml", ".yml"):
            document = _load_yaml(text)
        elif ending == ".json":
            document = json.loads(text, object_pairs_hook=without_twins)
        else:
            document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}{_toml_hint(text, str(error))}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected keys and values at the top level")
    return document


def without_twins(pairs: list[tuple[Any, Any]]) -> Json:
    """A JSON or YAML object. Left alone, their readers let a repeated key replace the first."""
    found = dict(pairs)
    if len(found) < len(pairs):
        for name, value in pairs:
            if found[name] != value:
                raise ValueError(f"the key {name!r} appears twice")
    return found


def _toml_hint(text: str, error: str) -> str:
    place = re.search(r"\(at line (\d+), column", error)
    line = "".join(text.split("\n")[int(place[1]) - 1 :][:1]) if place else ""
    if "\\" in line:
        return ". Text with backslashes, such as a Windows path, goes in 'single quotes'"
    return ". Use straight quotes, not curly ones" if re.search("[\u2018\u201c]", line) else ""


def _load_yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        """Reads `yes` and `no` as words, as YAML 1.2 does: they are common verdicts."""

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
            without_twins([(key.value, key) for key in keys])
            return super().construct_mapping(node, deep)

    def boolean(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> Any:
        return {"true": True, "false": False}.get(node.value.lower(), node.value)

    Loader.add_constructor("tag:yaml.org,2002:bool", boolean)
    try:
        if sum(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, Loader)) > 16:
            raise ValueError("more than 16 aliases")  # nested aliases expand exponentially
        return yaml.load(text, Loader)
    except (yaml.YAMLError, LookupError, AttributeError, TypeError) as error:  # as from `!!int x`
        raise ValueError(
            " ".join(str(error).replace('in "<unicode string>",', "at").split())
        ) from None


def explain(error: ValidationError) -> str:
    """A validation error in one line, without the values, which may be secrets."""
    problems = []
    for problem in error.errors():
        place = ".".join(map(str, problem["loc"]))
        cause = problem["msg"].removeprefix("Value error, ")
        cause = "unknown key" if problem["type"] == "extra_forbidden" else cause
        problems.append(f"{place}: {cause}" if place else cause)
    return "; ".join(problems)


def check_format(found: object, supported: int, what: object) -> None:
    """Refuse a stored format that this version does not know, before anything touches it."""
    if not isinstance(found, int) or isinstance(found, bool) or found < 1:
        cause = "no format version; judge did not write this"
        if found is not None:
            cause = f"the format is a whole number such as {supported}, not {found!r:.40}"
        raise InputError(f"{what}: {cause}")
    if found > supported:
        raise InputError(
            f"{what}: format {found} is from a newer judge, and this one reads up to "
            f"format {supported}. Upgrade judge; nothing was changed"
        )


TEMPORARY_SUFFIX = ".judge-tmp"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file so that a reader, or a crash, sees all of the old one or all of the new."""
    temporary = _temporary_beside(path)
    try:
        with temporary.open("xb") as file:
            yield file
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def write_new(path: Path, data: bytes) -> bool:
    """Write a whole file unless there is one, and say whether it was written. It takes no lock."""
    temporary = _temporary_beside(path)
    try:
        with temporary.open("xb") as file:
            file.write(data)
        try:
            os.link(temporary, path)  # a rename would replace another writer's file
        except FileExistsError:
            return False
        except OSError:  # no hard links here: a rename is still whole, if not exclusive
            if path.exists():
                return False
            os.replace(temporary, path)
        return True
    finally:
        temporary.unlink(missing_ok=True)


def is_empty(folder: Path) -> bool:
    """It holds nothing, or only the temporary files of a writer."""
    return all(path.name.endswith(TEMPORARY_SUFFIX) for path in folder.iterdir())


def _temporary_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}{TEMPORARY_SUFFIX}")


class SpillStore:
    """Lines by name, kept in a temporary file so that memory holds only the names."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets: dict[str, int] = {}
        self._lock = threading.Lock()

    def put(self, name: str, line: bytes) -> None:
        """`line` ends with its only newline."""
        with self._lock:
            try:
                start = self._file.seek(0, os.SEEK_END)
                self._file.write(line)
            except OSError as error:
                raise _spill_failed(error) from None
            self._offsets[name] = start

    def get(self, name: str) -> bytes | None:
        with self._lock:
            if name not in self._offsets:
                return None
            try:
                self._file.seek(self._offsets[name])
                return self._file.readline()
            except OSError as error:
                raise _spill_failed(error) from None

    def remove(self, name: str) -> None:
        self._offsets.pop(name, None)

    def __contains__(self, name: str) -> bool:
        return name in self._offsets

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._offsets))

    def __len__(self) -> int:
        return len(self._offsets)

    def close(self) -> None:
        with suppress(OSError):  # what a full disk kept it from writing is no longer wanted
            self._file.close()


def _spill_failed(error: OSError) -> CacheError:
    """It stops the run: a bare OSError inside a scorer would be taken for the scorer's own."""
    return CacheError(f"cannot use a temporary file in {tempfile.gettempdir()}: {error.strerror}")
