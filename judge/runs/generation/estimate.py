"""What generating would cost, and a draft of its file from which to price the judging."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

from judge.backends.usage import reply_limit_in
from judge.calls.caller import NOT_CACHED, Caller
from judge.errors import CallFailed
from judge.jsontext import Json
from judge.runs.estimate import TYPICAL_REPLY, CallCounter, Estimate, estimate_of
from judge.runs.generation.answerer import Answerer, Call
from judge.runs.generation.predictions import prediction_row
from judge.runs.generation.recipe import Model, QuestionSet
from judge.settings import Settings
from judge.types import Reply, Request

_ANSWERS_SAMPLED = 50


@dataclass(frozen=True, kw_only=True)
class Draft:
    estimate: Estimate
    rows: list[Json]
    """The predictions, with a stand-in for each answer that is still to be written."""
    stand_ins: int


class _Drafter(Answerer):
    """A stand-in takes a missing answer's place, so that what follows it can be counted."""

    def __init__(self, asked: QuestionSet, model: Model, caller: Caller) -> None:
        super().__init__(asked, model, caller)
        self.stand_ins = 0
        self._cached: list[str] = []

    async def _call(self, request: Request, calls: list[Call]) -> Reply:
        try:
            reply = await super()._call(request, calls)
        except CallFailed as lost:
            if (
                lost.cause != NOT_CACHED
                or self._prompt_format.measures_text
                or self._asked.recipe.likelihood
            ):
                raise
            reply = Reply(text=self._stand_in(request))
            calls.append((request, reply))
            return reply
        if len(self._cached) < _ANSWERS_SAMPLED:
            self._cached.append(reply.text)
        return reply

    def _stand_in(self, request: Request) -> str:
        """As long as the cached answers so far. The key keeps two from counting as one call."""
        self.stand_ins += 1
        if self._cached:
            return f"{request.key[:8]} {self._cached[self.stand_ins % len(self._cached)]}"
        return request.key[:8] + " the" * min(TYPICAL_REPLY, reply_limit_in(request.params))


async def draft(
    asked: QuestionSet, model: Model, settings: Settings, caller: Caller, *, batch: bool = False
) -> Draft:
    counter, samples, rows = CallCounter(caller), asked.recipe.samples, []
    drafter = _Drafter(asked, model, counter.caller)
    await drafter.pin(settings)
    for question, sample in product(asked.questions, range(samples)):
        with suppress(CallFailed):
            columns = await drafter.answer(question, sample)
            rows.append(prediction_row(asked, question, sample, columns))
    found = await estimate_of(counter, len(asked.questions) * samples, batch=batch)
    if drafter.stand_ins and any(len(question.input) > 1 for question in asked.questions):
        note = "a later turn is counted after a stand-in for the answer that it follows"
        found = replace(found, most_cost_usd=None, notes=[*found.notes, note])
    return Draft(estimate=found, rows=rows, stand_ins=drafter.stand_ins)
