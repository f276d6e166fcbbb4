"""Shards of rows as Ray tasks.

A task holds no state, so Ray can run a lost one again. It scores each row as far as the replies
that came with it allow, and otherwise names the calls that the row needs next. The driver makes
those as any run does, and sends the row out again.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from judge.calls.caller import Caller
from judge.errors import CallFailed, JudgeError, RunStopped
from judge.micro_batch import MicroBatcher
from judge.scorers.base import Scorer, together
from judge.types import Failure, Reply, Request, Sample, Score

SHARD_ROWS = 128
TASK_RETRIES = 10

_LOOP_TURNS = 8


class Need(NamedTuple):
    request: Request
    cached_only: bool


Answers = dict[tuple[str, bool], Reply | CallFailed | None]


@dataclass
class Row:
    sample: Sample
    retry_failed: bool
    answers: Answers = field(default_factory=dict)


Step = Score | Failure | list[Need] | JudgeError


class _Unanswered(JudgeError):
    """The row needs a reply that did not come with it."""


class _Transcript(Caller):
    """Stands in for the run's caller on a worker."""

    def __init__(self, row: Row) -> None:
        self.retry_failed = row.retry_failed
        self.needs: list[Need] = []
        self._answers = row.answers

    async def call(self, request: Request) -> Reply:
        reply = await self._answer(Need(request, cached_only=False))
        assert reply
        return reply

    async def cached(self, request: Request) -> Reply | None:
        return await self._answer(Need(request, cached_only=True))

    async def _answer(self, need: Need) -> Reply | None:
        if (name := (need.request.key, need.cached_only)) not in self._answers:
            self.needs.append(need)
            for _ in range(_LOOP_TURNS):  # calls made side by side get to name their needs too
                await asyncio.sleep(0)
            raise _Unanswered
        if isinstance(answer := self._answers[name], CallFailed):
            raise answer
        return answer


_scorers: dict[str, Scorer] = {}


def score_shard(name: str, build: Callable[[], Scorer], rows: list[Row]) -> list[Step]:
    """Runs on a worker, which builds a run's scorer once."""
    if name not in _scorers:
        _scorers.clear()
        _scorers[name] = build()

    async def steps() -> list[Step]:
        return [await _step(_scorers[name], row) for row in rows]

    return asyncio.run(steps())


async def _step(scorer: Scorer, row: Row) -> Step:
    transcript = _Transcript(row)
    try:
        return await scorer.score(row.sample, transcript)
    except _Unanswered:
        return transcript.needs
    except JudgeError as error:
        return error


class ShardedScorer:
    """A scorer whose work is done on the cluster."""

    def __init__(self, ray: Any, build: Callable[[], Scorer], cpus: int) -> None:
        self._ray = ray
        self._build = ray.put(build)
        self._task = ray.remote(num_cpus=1, max_retries=TASK_RETRIES)(score_shard)
        # Two shards a CPU, so that none idles while a result travels.
        self._send = MicroBatcher(self._run_shard, most=SHARD_ROWS, lanes=2 * cpus)

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        row = Row(sample, caller.retry_failed)

        async def meet(need: Need) -> None:
            name = need.request.key, need.cached_only
            try:
                ask = caller.cached if need.cached_only else caller.call
                row.answers[name] = await ask(need.request)
            except CallFailed as failure:
                row.answers[name] = failure

        while isinstance(step := await self._send(row), list):
            await together(map(meet, step))
        if isinstance(step, JudgeError):
            raise step
        return step

    async def _run_shard(self, rows: list[Row]) -> list[Step]:
        try:
            steps: list[Step] = await self._task.remote(self._build.hex(), self._build, rows)
        except self._ray.exceptions.RayError as error:
            raise RunStopped(f"a shard failed on Ray: {error}") from None
        return steps
