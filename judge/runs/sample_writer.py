"""Checks and counts a run's samples, and writes them to disk before the first call."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

from judge import jsontext
from judge.errors import InputError, counted, some
from judge.inputs.columns import label, look_up
from judge.inputs.sample_lines import read_samples
from judge.inputs.text import MAX_ROW_CHARS
from judge.runs.diagnostics.detector import DiagnosticsDetector, family_of
from judge.types import NOT_GENERATED, Sample

ONLY_THINKING = "nothing follows the thinking"
"""Part of a note, by which a suite finds it."""

_MARKER = re.compile(r"\[\[ ?(\d{1,3}(\.\d+)?|[ABC]|[AB][<>=]{1,2}[AB]) ?\]\]")
_SAME_ANSWER_FROM = 5
_MISSING = object()
_VOLATILE = frozenset({"latency", "cost_usd"})


class SampleWriter:
    """Writes `samples.jsonl`. A limit never parts a question from its turns or its variants."""

    def __init__(
        self, file: IO[bytes], limit: int | None, group_by: tuple[str, ...], *, timed: bool = False
    ) -> None:
        """`timed`: the rows' latency was measured for this run, so it is outside the run's id."""
        self._timed = timed
        self.rows = 0
        self.diagnostics_detector = DiagnosticsDetector()
        self._file = file
        self._limit = limit
        self._hash = hashlib.sha256()
        self._stable_hash: Any = None
        self._offered = 0
        self._clusters: set[str] = set()
        self._unseen_groups = set(group_by)
        self._group_by = group_by
        self._first: Sample | None = None
        self._all_same = True
        self._empty: list[str] = []
        self._marked: list[str] = []
        self._thought = 0
        self._only_thought: list[str] = []
        self._user_last = 0
        self._lists: set[str] = set()

    def add(self, sample: Sample) -> bool:
        """Say whether the sample is within the limit, and so was written."""
        self._offered += 1
        if self._unseen_groups:
            self._unseen_groups = {
                name
                for name in self._unseen_groups
                if look_up(sample.metadata, name, _MISSING) is _MISSING
            }
        if self._limit is not None:
            cluster = family_of(sample)
            if cluster not in self._clusters and len(self._clusters) >= self._limit:
                return False
            self._clusters.add(cluster)
        line = jsontext.line(sample.to_json())
        if len(line) > 4 * MAX_ROW_CHARS:
            raise InputError(
                f"{sample.origin}: the row is over the limit of {MAX_ROW_CHARS:,} characters"
            )
        self._file.write(line)
        stable = _without_volatile(sample, self._timed)
        if stable or self._stable_hash:  # until then the two hashes are one
            self._stable_hash = self._stable_hash or self._hash.copy()
            self._stable_hash.update(stable or line)
        self._hash.update(line)
        self.rows += 1
        self.diagnostics_detector.add(sample)
        for name, cell in sample.metadata.items():
            if isinstance(cell, list) or (isinstance(cell, str) and cell.startswith("[")):
                self._lists.add(name)
        for name in self._group_by:  # it may be spelt otherwise, or be a path into a cell
            if name not in sample.metadata and label(look_up(sample.metadata, name))[:1] == "[":
                self._lists.add(name)
        self._first = self._first or sample
        answered = not sample.metadata.get(NOT_GENERATED)
        self._all_same &= answered and sample.output == self._first.output
        self._thought += bool(sample.thinking)
        self._user_last += bool(sample.messages) and sample.messages[-1].role == "user"
        for answer in sample.output[-1:] if answered else ():
            if not answer and any(sample.thinking.get("output", ())[-1:]):
                self._only_thought.append(sample.id)
            elif not answer or answer.isspace():
                self._empty.append(sample.id)
            elif "[[" in answer and _MARKER.search(answer):
                self._marked.append(sample.id)
        return True

    def finish(self, *, judged: bool, stand_ins: bool = False) -> list[str]:
        """Check what only the whole input shows, and give the notes for the summary."""
        if self._first is None:
            raise InputError("there are no rows to score")
        for name in sorted(self._unseen_groups):
            columns = ", ".join(self._first.metadata) or "none"
            raise InputError(f"--group-by {name}: no row has that column. Other columns: {columns}")
        notes = []
        if self.rows < self._offered:
            notes.append(f"a subset: the first {self.rows:,} of {self._offered:,} rows (--limit)")
        if self._thought:
            count = counted(self._thought, "row")
            notes.append(f"thinking was left out of the answers in {count} (--thinking strip)")
        if ids := self._only_thought:
            count = counted(len(ids), "answer is", "answers are")
            notes.append(f"{count} empty, as {ONLY_THINKING}: {some(ids)}")
        if self._user_last:
            count = counted(self._user_last, "conversation ends", "conversations end")
            notes.append(f"{count} with the user, so the answer is the one before")
        if self._empty:
            notes.append(f"{counted(len(self._empty), 'empty answer')}: {some(self._empty)}")
        if self._marked and judged:
            count = counted(len(self._marked), "answer holds", "answers hold")
            notes.append(f"{count} what looks like a verdict: {some(self._marked)}")
        if (
            self._all_same
            and self._first.output
            and self.rows >= _SAME_ANSWER_FROM
            and not stand_ins
        ):
            notes.append("every row has the same answer")
        return notes

    def holds_lists(self, column: str) -> bool:
        return column in self._lists

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()

    @property
    def stable_sha256(self) -> str | None:
        """`None` unless the rows hold something that varies between equal answers."""
        return self._stable_hash.hexdigest() if self._stable_hash else None


def _without_volatile(sample: Sample, timed: bool) -> bytes | None:
    """The line of an app's or `judge generate`'s answer, less its timing and price."""
    if not (timed or "recipe" in sample.metadata) or _VOLATILE.isdisjoint(sample.metadata):
        return None
    metadata = {name: cell for name, cell in sample.metadata.items() if name not in _VOLATILE}
    return jsontext.line(replace(sample, metadata=metadata).to_json())


def write_clusters(file: IO[bytes], clusters: Mapping[str, str]) -> str:
    """Give the samples in `file` their clusters, and return the file's new hash."""
    content = hashlib.sha256()
    with tempfile.TemporaryFile() as rewritten:
        for sample in read_samples(file):
            sample.cluster = clusters.get(sample.cluster or sample.id, sample.cluster)
            rewritten.write(line := jsontext.line(sample.to_json()))
            content.update(line)
        rewritten.seek(0)
        file.seek(0)
        shutil.copyfileobj(rewritten, file)
        file.truncate()
    return content.hexdigest()
