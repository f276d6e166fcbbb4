"""The user's choices that hold for every file of a job, however deep in a benchmark it is read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from judge.errors import UsageError
from judge.images import ImageStore
from judge.thinking import Split, split_thinking


@dataclass(frozen=True)
class Reading:
    keep_thinking: bool = False
    images_from: Sequence[str] = ()
    """Folders and address prefixes from which images may come, beside each file's own folder."""
    images: ImageStore | None = None
    """Without a store, an image is refused."""
    notes: list[str] = field(default_factory=list)
    """What the readers have to say in the run's summary."""
    unshown: list[str] = field(default_factory=list)
    """The rows with a column that seems to name a picture, which the judge is not shown."""

    def split(self, answer: str) -> Split:
        return Split(answer) if self.keep_thinking else split_thinking(answer)


def keeps_thinking(choice: str | None) -> bool:
    if choice not in (None, "strip", "keep"):
        raise UsageError(f"--thinking is strip or keep, not {choice!r}")
    return choice == "keep"


_CURRENT: ContextVar[Reading] = ContextVar("reading")


def current_reading() -> Reading:
    return _CURRENT.get(None) or Reading()


@contextmanager
def reading_with(reading: Reading) -> Iterator[Reading]:
    token = _CURRENT.set(reading)
    try:
        yield reading
    finally:
        _CURRENT.reset(token)
