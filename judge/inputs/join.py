"""The one join of a file's rows to another's: by id, else by text, else by position."""

import hashlib
import json
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Self, TypeVar

from judge import jsontext
from judge.errors import InputError, counted
from judge.files import SpillStore
from judge.inputs.records import Record
from judge.types import Sample

log = logging.getLogger(__name__)

RowT = TypeVar("RowT", Record, Sample)


@dataclass(frozen=True)
class Policy:
    to_questions: bool
    """The other file holds questions, so a row's input may be a prompt with the question inside
    it, and a row whose id fits no question may still be matched by its text."""
    text_first: bool = False
    """A row's id is ignored if the row has an input."""


QUESTIONS = Policy(to_questions=True)
QUESTIONS_BY_TEXT = Policy(to_questions=True, text_first=True)
"""For a benchmark that has no ids, so that a row's own says nothing of its question."""
SAME_ROWS = Policy(to_questions=False)
"""For another model's answers, which must be to the very same inputs."""


class Unmatched(InputError):
    """The other file has no such row."""


class Mismatched(InputError):
    """The other file has a row with this id, but with another input."""


class Ambiguous(InputError):
    """The other file has several rows with this input, and they differ."""


class ContentHash:
    """A hash of a set of rows that does not depend on their order."""

    def __init__(self) -> None:
        self._sum = 0

    def add(self, *parts: object) -> None:
        hashed = hashlib.sha256(jsontext.canonical(parts, has_floats=False)).digest()
        self._sum = (self._sum + int.from_bytes(hashed)) % (1 << 256)

    def hexdigest(self) -> str:
        return f"{self._sum:064x}"


class Join(Generic[RowT]):
    """Finds rows of the file called `name`. It holds only their ids and hashes, and gets a row
    from `row_at` by its position."""

    def __init__(self, name: str, policy: Policy, row_at: Callable[[int], RowT]) -> None:
        self.name = name
        self._policy = policy
        self._row_at: Callable[[int], RowT] = row_at
        self._size = 0
        self._ids: dict[str, int] = {}
        self._texts: dict[bytes, list[int]] = {}
        self._turns_taken: Counter[bytes] = Counter()
        self._matched: set[int] = set()
        self._by_position = 0

    def add(self, row: RowT) -> None:
        if row.id:
            self._ids[row.id] = self._size
        if row.input:
            self._texts.setdefault(_text_key(row), []).append(self._size)
        self._size += 1

    def match(self, row: RowT, position: int) -> RowT:
        """The other file's row for `row`, which stands at `position` in its own file."""
        at, other = self._find(row, position)
        self._matched.add(at)
        return other

    def sharing_text(self, row: RowT) -> int:
        """How many rows of the other file have this row's input."""
        return len(self._texts.get(_text_key(row), ()))

    def _find(self, row: RowT, position: int) -> tuple[int, RowT]:
        lenient, text = self._policy.to_questions, text_of(row)
        id_ = None if self._policy.text_first and row.input else row.id
        if id_ and self._ids:
            at = self._ids.get(id_)
            other = None if at is None else self._row_at(at)
            if at is not None and other and (not (text and other.input) or text_of(other) == text):
                return at, other
            if lenient and text and (found := self._by_text(row)):
                return found
            if at is None or other is None:
                raise self._unmatched(row, f"the id {id_!r}{self._respelt(id_)}")
            if lenient and text_of(other) in text:
                return at, other
            what = "question" if lenient else "input"
            raise Mismatched(f"{row.origin}: the id {id_!r} has another {what} in {other.origin}")
        if self._texts and (text or (row.input and _text_key(row) in self._texts)):
            if found := self._by_text(row):
                return found
            raise self._unmatched(row, "this input")
        if id_ or (self._ids and (text or not lenient)):
            lacking = self.name if id_ else "this file"
            raise InputError(
                f"{row.origin}: cannot match rows with {self.name}: {lacking} has no ids"
            )
        if position >= self._size:
            raise self._unmatched(row, f"the position {position + 1}")
        self._by_position += 1
        return position, self._row_at(position)

    def _by_text(self, row: RowT) -> tuple[int, RowT] | None:
        """Rows that are alike are taken in turn, so that each of them is matched."""
        if not (places := self._texts.get(key := _text_key(row))):
            return None
        if len(places) == 1:
            return places[0], self._row_at(places[0])
        if key not in self._turns_taken:
            rows: list[RowT] = [self._row_at(place) for place in places]
            if len({(tuple(each.output), tuple(each.references)) for each in rows}) > 1:
                raise Ambiguous(
                    f"{row.origin}: {self.name} has several rows with this input. Give ids"
                )
        at = places[self._turns_taken[key] % len(places)]
        self._turns_taken[key] += 1
        return at, self._row_at(at)

    def unmatched(self) -> list[str]:
        """The ids of the rows that nothing matched. Call it once every row has been matched."""
        ids = {position: id_ for id_, position in self._ids.items()}
        left = [ids.get(p, str(p + 1)) for p in range(self._size) if p not in self._matched]
        if 0 < self._by_position < self._size:
            raise InputError(
                f"{counted(self._by_position, 'row')} cannot be matched by position with the "
                f"{self._size:,} rows of {self.name}. Give each an id or its question"
            )
        if self._by_position:
            log.warning("the rows have no ids, so %s was matched by position", self.name)
        return left

    def _unmatched(self, row: RowT, by: str) -> Unmatched:
        return Unmatched(f"{row.origin}: unmatched row: {self.name} has no row with {by}")

    def _respelt(self, id_: str) -> str:
        if (other := self._bare_ids.get(_bare(id_))) is None:
            return f". Its first id is {next(iter(self._ids))!r}"
        return f". It has {other!r}: a spreadsheet may have changed one file's ids"

    @cached_property
    def _bare_ids(self) -> dict[str, str]:
        return {_bare(id_): id_ for id_ in self._ids}


class RecordIndex(Join[Record]):
    """A join to a file that may be large. Its rows wait on disk."""

    def __init__(self, name: str, records: Iterable[Record], policy: Policy) -> None:
        super().__init__(name, policy, self._read)
        self._spill = SpillStore()
        content = ContentHash()
        try:
            for position, record in enumerate(records):
                self._spill.put(str(position), jsontext.line(record.to_json()))
                self.add(record)
                content.add(
                    record.id, record.input, record.output, record.references, record.context
                )
        except BaseException:
            self._spill.close()
            raise
        self.digest = content.hexdigest()

    def _read(self, position: int) -> Record:
        return Record.from_json(json.loads(self._spill.get(str(position)) or b""))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spill.close()


def text_of(row: Record | Sample) -> str:
    """A row's input, without the differences in spacing and Unicode form that saving makes."""
    return " ".join(unicodedata.normalize("NFC", " ".join(row.input)).split())


def _text_key(row: Record | Sample) -> bytes:
    return hashlib.sha256(text_of(row).encode(errors="surrogatepass")).digest()[:16]


def _bare(id_: str) -> str:
    return re.sub(r"^0+(?=.)|[.,]0+$", "", id_).casefold()
