"""One question put to the evaluated model: by writing, or by the likelihood of each option."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from pydantic import ValidationError

from judge.backends.registry import parse_spec
from judge.benchmarks.common.prompt_format import Sampling
from judge.calls.caller import Caller
from judge.calls.pins import Defaults, pin_model
from judge.calls.thinking_room import call_or_reuse
from judge.errors import CallFailed, UsageError
from judge.files import explain
from judge.jsontext import Json, rounded
from judge.runs.generation.recipe import Model, QuestionSet
from judge.runs.workers import for_each
from judge.settings import Settings
from judge.thinking import split_thinking
from judge.types import Message, Pin, Reply, Request, Sample

SAMPLING_TEMPERATURE = 0.8

_MOST_STOPS_SENT = 4
_RIVALS = {"chat": 20, "completion": 5}
_LABEL_ONLY = 'Leave out "Answer:", and write only X.'

Call = tuple[Request, Reply]


class Answerer:
    def __init__(
        self, asked: QuestionSet, model: Model, caller: Caller, *, timed: bool = True
    ) -> None:
        """Unless `timed`, answers carry no latency, and so are the same whenever they are made."""
        self._timed = timed
        self._asked, self._model, self._caller = asked, model, caller
        self._prompt_format = asked.prompt_format
        self._backend = caller.gateway.backend(parse_spec(model.model))
        self._pins: dict[Sampling, Pin] = {}

    async def pin(self, settings: Settings) -> list[Json]:
        """Fix the model under each of the benchmark's settings, and give the pins."""
        recipe = self._asked.recipe
        own = self._model.model_dump(
            include={"temperature", "system_prompt", "max_tokens", "params"}
        )
        try:
            settings = Settings(**own, models=settings.models)
        except ValidationError as error:
            raise UsageError(explain(error)) from None
        by_text = self._prompt_format.keeps_logprobs or any(
            k != v for k, v in self._prompt_format.candidates(self._asked.questions[0]).items()
        )
        if (
            self._prompt_format.measures_text or (recipe.likelihood and by_text)
        ) and not self._backend.local:
            raise UsageError("the likelihood of a whole text needs a local model, named hf:REPO")
        if recipe.samples > 1 and settings.temperature == 0:
            self._caller.warn("at temperature 0, the samples will hardly differ")
        for sampling in dict.fromkeys(map(self._prompt_format.sampling, self._asked.questions)):
            defaults = Defaults(
                temperature=sampling.temperature
                or SAMPLING_TEMPERATURE * (recipe.samples > 1)
                or None,
                max_tokens=sampling.max_tokens,
                needs_logprobs=recipe.likelihood and not self._backend.local,
                chats_freely=self._model.chat
                and not (recipe.likelihood or self._prompt_format.measures_text),
            )
            self._pins[sampling] = await pin_model(
                self._model.model, settings, defaults, self._caller
            )
        return [pin.to_json() for pin in self._pins.values()]

    def through(self, caller: Caller) -> "Answerer":
        """The same pinned model, asked through another caller."""
        other = copy.copy(self)
        other._caller = caller
        return other

    async def ask_all(self, workers: int) -> None:
        """Put every question, only for the calls that it takes."""
        rows = product(self._asked.questions, range(self._asked.recipe.samples))

        async def ask(_: int, row: tuple[Sample, int]) -> None:
            with suppress(CallFailed):
                await self.answer(*row)

        await for_each(rows, ask, workers, self._caller.gateway.rows_wanted)

    async def answer(self, question: Sample, sample: int) -> Json:
        """The columns of a prediction. Raises CallFailed."""
        calls: list[Call] = []
        if self._prompt_format.measures_text:
            columns = await self._measure(question, calls)
        elif self._asked.recipe.likelihood:
            columns = await self._choose(question, calls)
        else:
            columns = await self._write(question, sample, calls)
        return columns | {"model": self._pin(question).spec} | await self._spent(calls)

    def first_request(self, question: Sample) -> Request:
        if self._prompt_format.measures_text:
            return self._likelihood(question, "", question.input[:1], rolling=True)
        if not self._asked.recipe.likelihood:
            return self._request(question, [], 0)
        if self._backend.local:
            endings = [f" {text}" for text in self._prompt_format.candidates(question).values()]
            return self._likelihood(question, self._asked.text(question), endings)
        request = self._request(question, [], 0)
        messages = [
            Message(
                role, f"{text} {_LABEL_ONLY}" if role == "user" else text.removeprefix("Answer: ")
            )
            for role, text in request.messages
        ]
        params = request.params | {"max_tokens": 1, "top_logprobs": _RIVALS[request.kind]}
        return replace(request, messages=tuple(messages), params=params)

    async def _write(self, question: Sample, sample: int, calls: list[Call]) -> Json:
        answers: list[str] = []
        for _ in question.input:
            # As in any chat, a model is not shown its thinking of earlier turns.
            said = [split_thinking(answer).answer for answer in answers]
            reply = await self._call(self._request(question, said, sample), calls)
            if reply.finish == "filtered":
                raise CallFailed("filtered", "the provider's filter withheld the answer")
            if reply.finish == "length" and not reply.text:
                raise CallFailed("cut_off", "no answer within the token limit. Raise --max-tokens")
            text = reply.text
            for stop in () if self._model.chat else self._prompt_format.sampling(question).stop:
                text = text.partition(stop)[0]
            answers.append(text)
        cut = any(
            r.finish == "length" and r.text == a for (_, r), a in zip(calls, answers, strict=True)
        )
        columns = {
            "output": answers if len(answers) > 1 else text,
            "finish": "length" if cut else "stop",
        }
        if any(thoughts := [each.thinking or "" for _, each in calls]):
            columns["thinking"] = thoughts if len(thoughts) > 1 else thoughts[0]
        if reply.tokens:
            logprob = math.fsum(token["logprob"] for token in reply.tokens)
            return columns | {"confidence": rounded(math.exp(logprob))}
        return columns

    async def _choose(self, question: Sample, calls: list[Call]) -> Json:
        candidates = self._prompt_format.candidates(question)
        reply = await self._call(self.first_request(question), calls)
        if self._prompt_format.keeps_logprobs:
            return {"logprobs": dict(zip(candidates, reply.data["logprobs"], strict=True))}
        if self._backend.local:
            pairs = zip(candidates.values(), reply.data["logprobs"], strict=True)
            weights = [self._prompt_format.weigh(text, logprob) for text, logprob in pairs]
            chances = [math.exp(weight - max(weights)) for weight in weights]
        else:
            top = reply.tokens[0]["top"] if reply.tokens else {}
            chances = [
                math.fsum(math.exp(value) for token, value in top.items() if token.strip() == name)
                for name in candidates
            ]
        if not (total := math.fsum(chances)):
            raise CallFailed("unreadable", "no label is among the likeliest first tokens")
        shares = {name: rounded(c / total) for name, c in zip(candidates, chances, strict=True)}
        best = max(shares, key=shares.__getitem__)
        return {"output": best, "confidence": shares[best], "probabilities": shares}

    async def _measure(self, question: Sample, calls: list[Call]) -> Json:
        data = (await self._call(self.first_request(question), calls)).data
        return {"logprob": data["logprobs"][0], "tokens": data["token_counts"][0]}

    def _pin(self, question: Sample) -> Pin:
        return self._pins[self._prompt_format.sampling(question)]

    def _request(self, question: Sample, answers: Sequence[str], sample: int) -> Request:
        pin = self._pin(question)
        system = question.system if pin.system_prompt is None else pin.system_prompt
        if self._model.chat:
            opening = (Message("system", system),) if system else ()
            messages = opening + self._asked.messages(question, answers)
            return pin.request(messages=messages, repeat=sample)
        text = "\n\n".join(filter(None, [system, self._asked.text(question, answers)]))
        stop = list(self._prompt_format.sampling(question).stop[:_MOST_STOPS_SENT])
        return pin.request(kind="completion", prompt=text, params={"stop": stop}, repeat=sample)

    def _likelihood(
        self, question: Sample, prompt: str, endings: Sequence[str], **params: bool
    ) -> Request:
        pin = replace(self._pin(question), temperature=None, max_tokens=None, params={})
        return pin.request(kind="likelihood", prompt=prompt, options=tuple(endings), params=params)

    async def _call(self, request: Request, calls: list[Call]) -> Reply:
        request, reply = await call_or_reuse(self._caller, request)
        calls.append((request, reply))
        return reply

    async def _spent(self, calls: list[Call]) -> Json:
        """What the answer took when it was first made. What is not known is left out."""
        gateway = self._caller.gateway
        parts: dict[str, list[float | None]] = {}
        for request, reply in calls:
            entry = await gateway.look_up(request.key) if self._timed else None
            price = await gateway.prices.find(self._backend, request.params)
            counted = "input_tokens" in reply.usage
            for name, value in {
                "input_tokens": reply.usage.get("input_tokens"),
                "output_tokens": reply.usage.get("output_tokens", 0) if counted else None,
                "latency": entry.provenance.get("latency") if entry else None,
                "cost_usd": price.of_reply(request, reply) if price else None,
            }.items():
                parts.setdefault(name, []).append(value)
        return {
            name: round(sum(filter(None, values)), 9)
            for name, values in parts.items()
            if None not in values
        }
