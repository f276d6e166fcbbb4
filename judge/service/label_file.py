"""The file that a person's labels go into: one line for each row and check."""

import hashlib
import os
import tempfile
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from judge import jsontext
from judge.errors import InputError
from judge.files import check_format, replacing
from judge.inputs.labels import CHECK, FROM_REVIEW, LABELS_FORMAT, texts_hash
from judge.inputs.rows import read_rows
from judge.jsontext import Json
from judge.runs.run import Run
from judge.types import Sample


def default_labels(run_folder: Path) -> Path:
    return Path(f"{run_folder.resolve()}.labels.jsonl")


def review_beside(labels: Path) -> Path:
    return labels.with_name(f"{labels.stem.removesuffix('.labels')}.review.jsonl")


def lock_of(path: Path, purpose: str) -> Path:
    name = hashlib.sha256(bytes(path.resolve())).hexdigest()[:32]
    return Path(tempfile.gettempdir(), f"judge-{name}.{purpose}.lock")


class LabelFile:
    """It is rewritten, so it must be one that was written here, for this run's answers."""

    def __init__(self, path: Path, run_folder: Path, *, from_review: bool = False) -> None:
        self.path = path
        self._run_folder = run_folder
        self._from_review = from_review
        self._lines: dict[tuple[str, str | None], Json] = {}
        self._version: object = None
        self._catch_up()

    def lines(self, check: str | None) -> dict[str, Json]:
        """By id."""
        self._catch_up()
        return {id_: line for (id_, own), line in self._lines.items() if own == check}

    def put(self, sample: Sample, check: str | None, label: float, note: str | None) -> None:
        """It is on disk when this returns. A `note` of `None` keeps the row's old one."""
        with FileLock(lock_of(self.path, "writing")):
            self._catch_up()
            line = self._lines.get((sample.id, check), {}) | {"id": sample.id, "label": label}
            line |= {"texts": texts_hash(sample), "format": LABELS_FORMAT}
            old_note = line.pop("note", "")
            added: Json = {CHECK: check, FROM_REVIEW: self._from_review}
            added["note"] = old_note if note is None else note
            line |= {name: value for name, value in added.items() if value}
            lines = self._lines | {(sample.id, check): line}
            with replacing(self.path) as file:
                file.writelines(map(jsontext.line, lines.values()))
                file.flush()
                os.fsync(file.fileno())
            self._lines, self._version = lines, self._stored_version()

    def _catch_up(self) -> None:
        """Another check, tab or process may have written to it."""
        if (version := self._stored_version()) != self._version:
            self._lines, self._version = self._read() if version else {}, version

    def _stored_version(self) -> tuple[int, int, int] | None:
        if not self.path.exists() or not (status := self.path.stat()).st_size:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _read(self) -> dict[tuple[str, str | None], Json]:
        lines: dict[tuple[str, str | None], Json] = {}
        for row in read_rows(self.path):
            check_format(row.cells.get("format"), LABELS_FORMAT, row.origin)
            id_, check = str(row.cells.get("id")), row.cells.get(CHECK)
            key = id_, None if check is None else str(check)
            if key in lines:
                raise row.error(f"a second label for {id_!r}. Give each person a file with --out")
            if row.cells.get("texts") != self._hashes.get(id_, ""):
                raise InputError(
                    f"{row.origin}: a label of another run's answers. Move the file, or choose "
                    f"another with `judge label --out`"
                )
            if bool(row.cells.get(FROM_REVIEW)) != self._from_review:
                raise row.error("a review's labels and a random sample's go in separate files")
            lines[key] = row.cells
        return lines

    @cached_property
    def _hashes(self) -> dict[str, str]:
        return {sample.id: texts_hash(sample) for sample in Run(self._run_folder).samples()}
