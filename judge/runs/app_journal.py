"""The answers that an app gave in an unfinished run, so that it is not asked for them again."""

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from judge import jsontext
from judge.files import SpillStore, check_format
from judge.jsontext import Json
from judge.types import NOT_GENERATED

JOURNAL_FORMAT = 1


class AppJournal:
    """A file in the user's cache folder, which is deleted once the run is written.

    Failures are not saved, so a resumed run tries them again.
    """

    def __init__(self) -> None:
        self.path: Path | None = None
        self._file: IO[bytes] | None = None
        self._lock: FileLock | None = None

    @cached_property
    def _answers(self) -> SpillStore:
        return SpillStore()

    def resume(self, key: str) -> int:
        """Take over what a run with this key has left, and say how many answers that is."""
        path = user_cache_path("judge") / "app-answers" / f"{key[:32]}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._lock = FileLock(path.with_suffix(".lock"), thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:  # the same run is going on elsewhere, and its answers are its own
            return 0
        self._file = path.open("a+b")
        self._file.seek(0)
        line = b"\n"
        for number, line in enumerate(self._file, 1):
            with suppress(ValueError):  # cut short by the kill
                stored = json.loads(line)
                check_format(stored.get("format"), JOURNAL_FORMAT, f"{path}, line {number}")
                self._answers.put(stored["id"], jsontext.line(stored["answer"]))
        if not line.endswith(b"\n"):
            self._file.write(b"\n")
        self.path = path
        return len(self._answers)

    def find(self, id_: str) -> Json | None:
        stored = self._answers.get(id_)
        return None if stored is None else dict(json.loads(stored))

    def add(self, id_: str, answer: Json) -> None:
        self._answers.put(id_, jsontext.line(answer))
        if self._file and NOT_GENERATED not in answer["metadata"]:
            self._file.write(jsontext.line({"format": JOURNAL_FORMAT, "id": id_, "answer": answer}))
            self._file.flush()

    def discard(self) -> None:
        if self._file and self.path:
            self._file.close()
            self.path.unlink(missing_ok=True)

    def close(self) -> None:
        if "_answers" in vars(self):
            self._answers.close()
        if self._file:
            self._file.close()
        if self._lock:
            self._lock.release()
