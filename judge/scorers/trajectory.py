"""Scorers that put a whole conversation before the judge."""

import re
from dataclasses import replace

from judge.calls.caller import Caller
from judge.errors import CallFailed
from judge.rubrics.transcript import transcript_of
from judge.scorers.base import Scorer
from judge.scorers.llm_judge import SingleScorer
from judge.thinking import split_thinking
from judge.types import Failure, Judgment, Message, Sample, Score

_STEP_AT_FAULT = re.compile(r"step at fault\W{0,8}(?:step\W{0,3})?(\d{1,6}|none)\b", re.IGNORECASE)
_WHICH_STEP = "At which of the assistant's steps does the fault first show? Reply with its number."


class TrajectoryScorer(SingleScorer):
    """For a rubric that shows the `transcript`. A failing row's detail has the `step` at fault."""

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        outcome = await super().score(sample, caller)
        if isinstance(outcome, Failure):
            return outcome
        best = self.verdict.bounds[1]
        faulting = [
            j for j in outcome.judgments if self.verdict.options.get(j.verdict or "") != best
        ]
        if not faulting:
            return outcome
        step = step_named(faulting[0].reasoning, len(sample.conversation))
        if step is None and self.request(sample).options:
            return await self._with_step_asked(outcome, faulting[0], sample, caller)
        return outcome if step is None else replace(outcome, detail={"step": step})

    async def _with_step_asked(
        self, score: Score, fault: Judgment, sample: Sample, caller: Caller
    ) -> Score:
        """A judge that writes no reasons is held to the numbers of the assistant's steps."""
        steps = [n for n, m in enumerate(sample.conversation, 1) if m.role == "assistant"]
        if len(steps) < 2:
            return replace(score, detail={"step": steps[0]}) if steps else score
        first = self.request(sample)
        said = (Message("assistant", fault.reasoning), Message("user", _WHICH_STEP))
        options = tuple(f" {step}" for step in steps)
        request = replace(first, messages=first.messages + said, opening="Step", options=options)
        try:
            chances = (await caller.call(request)).probabilities
        except CallFailed as lost:  # the verdict stands without it
            return replace(score, detail={"step_unknown": lost.cause})
        return replace(score, detail={"step": int(max(chances, key=chances.__getitem__))})


def step_named(reply: str, steps: int) -> int | None:
    """The last one that the reply names, if the conversation has such a step."""
    named = _STEP_AT_FAULT.findall(split_thinking(reply).answer)[-1:]
    return next((int(n) for n in named if n.isdecimal() and 1 <= int(n) <= steps), None)


class WholeConversation:
    """Gives a rubric that was written for one answer the whole transcript as that answer."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        request = next(filter(None, sample.input), "")
        whole = transcript_of(sample.conversation)
        seen = replace(sample, input=[request], output=[whole], system=None, messages=[])
        return await self._scorer.score(seen, caller)
