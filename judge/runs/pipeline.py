"""Scores samples concurrently, and returns their results in input order."""

import pickle
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import IO

from judge.backends.base import UnknownRefusal
from judge.calls.caller import Caller, DeferringCaller
from judge.errors import RequestRejected
from judge.inputs.columns import label, look_up
from judge.runs.diagnostics.detector import traits_of
from judge.runs.groups import NO_GROUP
from judge.runs.workers import for_each
from judge.scorers.base import Scorer
from judge.types import Result, Sample

MOST_IN_MEMORY = 4096
"""Results that wait for a slower row before them. Further ones wait in a file."""

_WALKERS = 32


async def score_sample(
    sample: Sample, scorer: Scorer, caller: Caller, group_by: Iterable[str] = ()
) -> Result:
    try:
        outcome = await scorer.score(sample, caller)
    except UnknownRefusal as refusal:
        raise RequestRejected(f"row {sample.id}: {refusal}") from None
    groups = {name: label(look_up(sample.metadata, name)) or NO_GROUP for name in group_by}
    return Result.of(sample, outcome, groups)


async def score_samples(
    samples: Iterable[Sample],
    scorer: Scorer,
    caller: Caller,
    *,
    group_by: tuple[str, ...],
    diagnostics: tuple[str, ...] = (),
    workers: int,
    finished: Callable[[Result], None],
    in_order: Callable[[Result], None],
) -> None:
    """Each result goes to `finished` at once, and to `in_order` once all before it have.

    `workers` rows are scored at once, or more if the models have slots for them.
    """
    reorderer = Reorderer(in_order)

    async def score(index: int, sample: Sample) -> None:
        caller.images.used.update(sample.images)
        result = await score_sample(caller.images.filled(sample), scorer, caller, group_by)
        if diagnostics:
            result.traits.update(traits_of(sample, result, diagnostics))
        finished(result)
        reorderer.add(index, result)

    with closing(reorderer):
        await for_each(samples, score, workers, caller.gateway.rows_wanted)


def _ignore(_: Result) -> None: ...


async def walk(
    samples: Iterable[Sample],
    scorer: Scorer,
    caller: DeferringCaller,
    *,
    workers: int = _WALKERS,
    in_order: Callable[[Result], None] = _ignore,
) -> None:
    """Score the rows only to learn which calls they need."""
    await score_samples(
        samples, scorer, caller, group_by=(), workers=workers, finished=_ignore, in_order=in_order
    )


class Reorderer:
    def __init__(self, release: Callable[[Result], None]) -> None:
        self._release = release
        self._next = 0
        self._waiting: dict[int, Result | int] = {}
        """A result, or where it lies in the spill file."""
        self._spill: IO[bytes] | None = None

    def add(self, index: int, result: Result) -> None:
        full = index != self._next and len(self._waiting) >= MOST_IN_MEMORY
        self._waiting[index] = self._put_aside(result) if full else result
        while (due := self._waiting.pop(self._next, None)) is not None:
            self._next += 1
            self._release(self._take_back(due) if isinstance(due, int) else due)

    def close(self) -> None:
        if self._spill:
            self._spill.close()

    # The file has no name and only this object writes it, so unpickling runs no one else's code.
    def _put_aside(self, result: Result) -> int:
        self._spill = self._spill or tempfile.TemporaryFile()  # noqa: SIM115
        offset = self._spill.seek(0, 2)
        pickle.dump(result, self._spill)
        return offset

    def _take_back(self, offset: int) -> Result:
        assert self._spill
        self._spill.seek(offset)
        result: Result = pickle.load(self._spill)
        return result
