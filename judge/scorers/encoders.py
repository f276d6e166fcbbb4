"""Calls to models that are not judges: embeddings, classifiers and likelihoods."""

import base64
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from judge.calls.caller import NOT_CACHED, Caller
from judge.errors import CallFailed, RequestRejected, some
from judge.jsontext import Json
from judge.scorers.base import together
from judge.stats.intervals import Floats
from judge.types import Pin, Reply, Request

DEFAULT_NLI = (
    "hf:MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli@6f5cf0a2b59cabb106aca4c287eed12e357e90eb"
)


class Embedded(NamedTuple):
    vector: Floats
    tokens: Floats
    """A row a token. Every vector has length one."""


class Encoders:
    """One row's calls. Each list is sent at once, so that the backend can form batches."""

    def __init__(self, caller: Caller, *, truncate: bool) -> None:
        self._caller = caller
        self._params: Json = {"truncate": True} if truncate else {}
        self.counted: dict[str, float] = {}
        """What the row's values must also hold: that a text was cut, if one was."""

    async def embed(self, pin: Pin, texts: Sequence[str], *, tokens: bool) -> list[Embedded]:
        params = self._params | ({"tokens": "packed"} if tokens else {})
        replies = await self._call(
            pin.request(kind="embedding", prompt=text, params=params) for text in texts
        )
        return [_embedded(reply.data) for reply in replies]

    async def classify(
        self, pin: Pin, label: str, texts: Iterable[str | tuple[str, str]]
    ) -> list[float]:
        """The probability of a label, for each text or each pair of premise and hypothesis."""
        parts = ((t, {}) if isinstance(t, str) else (t[0], {"pair": t[1]}) for t in texts)
        replies = await self._call(
            pin.request(kind="classification", prompt=text, params=self._params | pair)
            for text, pair in parts
        )
        return [_chance_of(label, reply, pin) for reply in replies]

    async def choose(self, pin: Pin, prompts: Iterable[str], yes: str, no: str) -> list[float]:
        """For a text-to-text model: the probability of one word against another."""
        replies = await self._call(
            pin.request(kind="completion", prompt=prompt, options=(yes, no)) for prompt in prompts
        )
        masses = [math.fsum(reply.probabilities.values()) for reply in replies]
        if min(masses, default=1) < 0.5:
            raise CallFailed("no_probabilities", f"{pin.model} answers neither {yes} nor {no}")
        return [r.probabilities[yes] / mass for r, mass in zip(replies, masses, strict=True)]

    async def likelihoods(self, pin: Pin, texts: Iterable[str]) -> list[tuple[float, int]]:
        """Each text's log-probability from its start, and its number of tokens."""
        replies = await self._call(
            pin.request(kind="likelihood", prompt="", options=(text,), params={"rolling": True})
            for text in texts
        )
        return [(reply.data["logprobs"][0], reply.data["token_counts"][0]) for reply in replies]

    async def _call(self, requests: Iterable[Request]) -> list[Reply]:
        """Every call ends before a failure is raised, so its cause never depends on timing."""

        async def attempt(request: Request) -> Reply | CallFailed:
            try:
                return await self._caller.call(request)
            except CallFailed as failure:
                can_cut = failure.cause == "too_long" and request.kind != "completion"
                hint = ". --option truncate=true cuts it" if can_cut else ""
                return CallFailed(failure.cause, f"{request.model}: {failure.message}{hint}")

        outcomes = await together(map(attempt, requests))
        failures = [outcome for outcome in outcomes if isinstance(outcome, CallFailed)]
        if failures:
            raise next((f for f in failures if f.cause == NOT_CACHED), failures[0])
        replies = [outcome for outcome in outcomes if isinstance(outcome, Reply)]
        if any(reply.data.get("truncated") for reply in replies):
            self.counted["truncated"] = 1
        return replies


def _embedded(data: Json) -> Embedded:
    vector = np.array(data["embedding"], dtype=np.float64)
    packed = np.frombuffer(base64.b64decode(data.get("packed_tokens", "")), dtype=np.int8)
    return Embedded(_unit(vector), _unit(packed.reshape(-1, len(vector)).astype(np.float64)))


def _unit(vectors: Floats) -> Floats:
    lengths: Floats = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.maximum(lengths, 1e-12)


def _chance_of(label: str, reply: Reply, pin: Pin) -> float:
    for name, chance in reply.probabilities.items():
        if name.casefold() == label.casefold():
            return chance
    raise RequestRejected(
        f"{pin.model} has no label {label!r}. Its labels: {some(list(reply.probabilities), 20)}"
    )
