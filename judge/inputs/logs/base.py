"""The interface of a log format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from judge.errors import InputError
from judge.inputs.formats.json import json_items
from judge.inputs.text import TextFile
from judge.jsontext import Json

ZIP = b"PK\x03\x04"

Records = Iterator[tuple[str, Any]]
"""Each with its origin, such as `log.jsonl, line 7`."""


class LeftOut(Exception):
    """A record holds nothing to judge, as when its call failed. The summary counts it."""


@dataclass(frozen=True)
class Log:
    name: str
    records: Records
    """Its lines, or the items of its list. They can be gone through once."""
    first: Json = field(default_factory=dict)
    """The record by which it was recognised."""
    path: Path | None = None
    binary: IO[bytes] | None = None

    @property
    def is_archive(self) -> bool:
        if self.binary is None:
            return False
        self.binary.seek(0)
        return self.binary.read(len(ZIP)) == ZIP

    def items(self, *path: str) -> Records:
        """The values at a place within a JSON file of any size.

        `*` is every item of a list, and `a|b` either key.
        """
        if self.binary is None:
            raise InputError(f"{self.name}: give this log as a file")
        self.binary.seek(0)
        found = json_items(TextFile(self.name, self.binary), path)
        return ((f"{self.name}, item {n}", value) for n, value in enumerate(found, 1))


class LogFormat:
    """Most formats have a row for each record, and need only `title`, `recognises` and `row`."""

    title: str
    """Its name in messages."""

    def __init__(self, log: Log) -> None:
        self.log = log

    @classmethod
    def recognises(cls, first: Json) -> bool:
        """From the first record. Of a very large one, it is given the beginning."""
        raise NotImplementedError

    def records(self) -> Records:
        return self.log.records

    def row(self, record: Any) -> Json:
        """The record under judge's own column names, with any other column under `metadata`.

        `messages` may be in any provider's form. Raise LeftOut if there is nothing to judge, and
        ValueError with the cause if it cannot be read faithfully.
        """
        raise NotImplementedError


class Trial(NamedTuple):
    """One of several attempts at a task. The task is the cluster."""

    task: Any
    number: Any

    def row(self, metadata: Json, **columns: Any) -> Json:
        own = {"task_id": self.task, "trial": self.number}
        named = {"id": f"{self.task}#{self.number}", "cluster": self.task}
        return named | columns | {"metadata": metadata | own}


def has(record: Any, *names: str) -> bool:
    return isinstance(record, dict) and all(name in record for name in names)


def picked(record: Json, names: Sequence[str]) -> Json:
    return {name: record[name] for name in names if record.get(name) not in (None, "", [], {})}
