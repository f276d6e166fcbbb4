"""The calls of an alignment: verdicts under each candidate rubric, and drafts of guidelines."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from judge.analysis.align.dataset import LabelledRow, with_rubric
from judge.calls.caller import NOT_TRIED, Caller, DeferringCaller
from judge.calls.pins import Defaults, pin_model
from judge.errors import CallFailed, RunStopped
from judge.rubrics.schema import Rubric
from judge.rubrics.styles import CONSTRAIN, EXPLAIN
from judge.rubrics.verdicts import visible_text
from judge.runs.execute import OnProgress, Progress
from judge.runs.pins import choose_method
from judge.runs.pipeline import score_samples
from judge.runs.task import scorer_task
from judge.scorers.base import JUDGE, ScorerSpec
from judge.settings import Settings
from judge.stats.intervals import Floats
from judge.types import Message, Pin, Result

_LOCAL_DRAFT_TOKENS = 200
_TYPICAL_DRAFT = "A guideline of about the length that a judge would write for one kind of case.\n"


class Calls:
    def __init__(
        self,
        spec: ScorerSpec,
        writer: Pin,
        caller: Caller,
        workers: int,
        on_progress: OnProgress | None,
    ) -> None:
        self.spec, self._writer, self._caller = spec, writer, caller
        self._workers, self._on_progress = workers, on_progress
        self._asked = self._done = 0
        self.failures: Counter[str] = Counter()
        self.reasons: dict[LabelledRow, str] = {}
        """The first reasoning that the judge gave for each row."""
        self.guessing = False
        """A dry run has met a reply that is not cached, and now counts the longest path."""

    @classmethod
    async def pinned(
        cls, spec: ScorerSpec, settings: Settings, caller: Caller, on_progress: OnProgress | None
    ) -> Self:
        settings = settings.model_copy(update={"judge": spec.judge or settings.judge})
        # A check may ask for plain verdicts, but a pass mark needs the probabilities behind them.
        setup = replace(spec.setup, weighted=None)
        method = await choose_method(setup, settings, caller)
        params = {name: value for name, value in settings.params.items() if name != CONSTRAIN}
        defaults = Defaults()
        if method.direct:
            # `explain` keeps a thinking model from spending these few tokens on its thoughts.
            params, defaults = params | {EXPLAIN: True}, Defaults(max_tokens=_LOCAL_DRAFT_TOKENS)
        prose = settings.model_copy(update={"params": params, "max_tokens": None})
        writer = await pin_model(str(settings.judge), prose, defaults, caller)
        spec = replace(spec, setup=setup, method=method)
        return cls(spec, writer, caller, 2 * settings.concurrency, on_progress)

    @property
    def judge(self) -> str:
        return self.spec.method.pins[JUDGE].spec

    async def scores(self, rubric: Rubric, rows: Sequence[LabelledRow]) -> Floats:
        """As `judge score` would give them, with NaN where a row has no verdict."""
        task = scorer_task(with_rubric(self.spec, rubric))
        results: list[Result] = []
        self._asked += len(rows)
        await score_samples(
            (row.sample for row in rows),
            task.make_scorer(),
            self._caller,
            group_by=(),
            workers=self._workers,
            finished=self._finished,
            in_order=results.append,
        )
        (metric, _), (low, high) = task.headline, rubric.bounds
        scores = np.array([result.scores.get(metric, np.nan) for result in results])
        for n, (row, result) in enumerate(zip(rows, results, strict=True)):
            if result.failure is None:
                self.reasons.setdefault(row, "\n".join(j.reasoning for j in result.judgments[:1]))
            elif self._stands_in(result.failure.cause, result.failure.message):
                scores[n] = (low, high)[n % 2]
        return scores

    async def draft(self, prompt: str) -> str:
        """What the judge writes, or nothing if it gives no whole line."""
        request = self._writer.request(messages=(Message("user", prompt),))
        try:
            reply = await self._caller.call(request)
            if reply.finish == "length":
                reply = replace(reply, text=reply.text.rpartition("\n")[0], finish="stop")
            return visible_text(reply).strip()
        except CallFailed as lost:
            stand_in = f"{request.key}\n{_TYPICAL_DRAFT * 6}"
            return stand_in if self._stands_in(lost.cause, lost.message) else ""

    def _stands_in(self, cause: str, message: str) -> bool:
        """Count a failure. A call that was not tried stops the work, unless this is a dry run."""
        if cause not in NOT_TRIED:
            self.failures[cause] += 1
            return False
        if not isinstance(self._caller, DeferringCaller):
            raise RunStopped(f"{message}. No rubric was written")
        self.guessing = True
        return True

    def _finished(self, result: Result) -> None:
        self._done += 1
        if self._on_progress:
            usage, bound = self._caller.usage, self._caller.gateway.bound()
            self._on_progress(Progress(result, self._done, self._asked, usage, bound))
