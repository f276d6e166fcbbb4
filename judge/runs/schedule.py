"""Which of a run's rows are scored, and in what order."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import IO

from judge.inputs.sample_lines import read_samples, sample_on
from judge.runs.manifest import Manifest
from judge.runs.run import Summary
from judge.scorers.base import Scorer
from judge.types import Result, Sample

Keep = Callable[[Result], None]
ScoreRows = Callable[[Iterable[Sample], Keep, Scorer | None], Awaitable[None]]
"""It uses the task's scorer for `None`. Only those rows count towards the run's progress."""


class Schedule:
    """Every row, in input order. A run option may put another schedule in its place."""

    caveat = ""
    """Why a dry run cannot count its calls exactly."""

    def __init__(self, manifest: Manifest, samples: IO[bytes]) -> None:
        self._manifest = manifest
        self._samples = samples

    def other_scorers(self) -> list[Scorer]:
        """Those that it asks about every row, beside the task's."""
        return []

    async def score(self, score_rows: ScoreRows, in_order: Keep) -> Manifest:
        """Give each result to `in_order`, and return the manifest of the rows that were scored."""
        await score_rows(read_samples(self._samples), in_order, None)
        return self._manifest

    async def rehearse(self, score_rows: ScoreRows) -> None:
        """Go through the rows as `score` would, and leave the samples as they are."""
        await self.score(score_rows, lambda _: None)

    def describe(self, summary: Summary) -> None:
        """Add to the summary what a reader must know of the rows that were chosen."""

    def _located(self) -> Iterator[tuple[int, Sample]]:
        """Each sample, with where its line starts."""
        at = self._samples.seek(0)
        for line in self._samples:
            yield at, sample_on(line)
            at += len(line)

    def _sample_at(self, at: int) -> Sample:
        self._samples.seek(at)
        return sample_on(self._samples.readline())
