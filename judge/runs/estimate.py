"""`--dry-run`: counts and prices the calls of a run, and makes none.

The scorer itself is run, so what is counted is exactly what a run would ask for.
"""

import asyncio
import heapq
from collections import Counter, deque
from dataclasses import dataclass, field, replace
from typing import IO

from judge.backends.base import Backend
from judge.calls.caller import Caller, DeferringCaller
from judge.calls.prompt_cache import PromptCache
from judge.calls.tokens import counter_for
from judge.inputs.sample_lines import read_samples
from judge.jsontext import Json, rounded
from judge.runs.batch import check_batchable
from judge.runs.manifest import Manifest
from judge.runs.options.registry import task_of
from judge.runs.pipeline import walk
from judge.types import Request

TYPICAL_REPLY = 200
TYPICAL_THINKING = 1000
"""Output tokens a call, for when no cached reply shows better."""

_THINKING_FROM = 8192
_REPLIES_SAMPLED = 200
_CALLS_WAITING = 32


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """What a run would spend. An unknown cost is `None`."""

    rows: int
    calls: int
    """Calls to be made. Identical ones count once."""
    calls_cached: int
    input_tokens: int
    output_tokens: int
    """A guess, from this run's cached replies if there are any."""
    cost_usd: float | None
    most_cost_usd: float | None
    """If every reply ran to its token limit."""
    cached_tokens: int = 0
    """The input tokens that would be read from prefixes marked for the provider's cache."""
    prompt_cache_saved_usd: float = 0.0
    """Already taken off `cost_usd`."""
    prices: Json = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class _Misses:
    """One model's missed calls, by size."""

    def __init__(self, backend: Backend, params: Json) -> None:
        self.backend, self.params = backend, params
        self.counter = counter_for((backend.sold_as or ("", backend.spec.model))[1])
        self.sizes = Counter[tuple[int, int, int, int]]()
        """A prompt's tokens, its reply's limit, and the tokens read from and written to a cache."""
        self._cache = PromptCache(backend.cache_minimum) if backend.cache_minimum else None
        self._waiting = deque[Request]()

    def add(self, request: Request) -> None:
        self._waiting.append(request)
        if self._cache:
            self._cache.expect(request)
        self.count_waiting(leave=_CALLS_WAITING if self._cache else 0)

    def count_waiting(self, leave: int = 0) -> None:
        """As in a run, a call's marks depend on the calls that wait behind it."""
        while len(self._waiting) > leave:
            request = self._waiting.popleft()
            tokens, read, written = self.counter.in_request(request), 0, 0
            if self._cache and any(marks := self._cache.choose(request)):
                self._cache.sent(marks)
                share = tokens / sum(len(text) for _, text in request.messages)
                read, end = (int(share * prefix.characters) if prefix else 0 for prefix in marks)
                written = max(0, end - read)
            self.sizes[tokens, self.backend.reply_limit(request), read, written] += 1


async def estimate(manifest: Manifest, caller: Caller, samples: IO[bytes], batch: bool) -> Estimate:
    if batch:
        check_batchable(manifest, caller)
    counter, task = CallCounter(caller), task_of(manifest)
    schedule = task.schedule(manifest, samples)
    if any(manifest.pins()):  # otherwise scoring calls nothing, and may be slow
        for scorer in (task.make_scorer(), *schedule.other_scorers()):
            await walk(read_samples(samples), scorer, counter.caller)
    found = await estimate_of(counter, manifest.rows, batch=batch)
    caveats = [schedule.caveat] if schedule.caveat else []
    return replace(found, notes=[*manifest.notes, *found.notes, *caveats])


class CallCounter:
    """Its `caller` reads the cache, and counts each miss in place of making the call."""

    def __init__(self, run: Caller) -> None:
        self.caller = DeferringCaller(run, self._count)
        self.seen: set[int] = set()
        self.models: dict[Backend, _Misses] = {}

    def _count(self, request: Request) -> bool:
        if (short_key := int(request.key[:16], 16)) not in self.seen:
            self.seen.add(short_key)
            backend = self.caller.gateway.routed(request).backend
            if backend not in self.models:
                self.models[backend] = _Misses(backend, request.params)
            self.models[backend].add(request)
        return True


async def estimate_of(counter: CallCounter, rows: int, *, batch: bool = False) -> Estimate:
    """Price the calls that have been counted."""
    caller, seen, models = counter.caller, counter.seen, counter.models
    typical = await asyncio.to_thread(_typical_replies, caller)
    inputs = outputs = cached = 0
    cost = most = saved = 0.0
    prices: Json = {}
    notes: list[str | None] = []
    for backend, misses in models.items():
        name, batched = backend.spec.model, batch and backend.batches() is not None
        price = await caller.gateway.prices.find(backend, misses.params, batch=batched)
        prices[name] = price and price.to_json()
        notes.append(misses.counter.caveat)
        if price is None:
            notes.append(f"no price is known for {backend.spec}; --price gives one")
        misses.count_waiting()
        for (size, limit, read, written), count in misses.sizes.items():
            usage = {"input_tokens": size}
            if not batched:  # a batch's calls are not marked
                usage |= {"cached_tokens": read, "cache_write_tokens": written}
                cached += count * read
            guess = TYPICAL_REPLY + TYPICAL_THINKING * (limit >= _THINKING_FROM)
            reply = min(limit, typical.get(name, guess))
            inputs, outputs = inputs + count * size, outputs + count * reply
            if price:
                cost += count * (price.of(usage | {"output_tokens": reply}) or 0)
                saved += count * price.saved_by_cache(usage)
                most += count * (price.of({"input_tokens": size, "output_tokens": limit}) or 0)
    if seen:
        notes.append(
            "calls that depend on a reply, such as asking again for an unreadable verdict or a "
            "later step of a scorer, are not counted"
        )
    known = None not in prices.values()
    return Estimate(
        rows=rows,
        calls=len(seen),
        calls_cached=caller.usage.calls_cached,
        input_tokens=inputs,
        output_tokens=outputs,
        cost_usd=rounded(cost) if known else None,
        most_cost_usd=rounded(most) if known else None,
        cached_tokens=cached,
        prompt_cache_saved_usd=rounded(saved),
        prices=prices,
        notes=list(dict.fromkeys(filter(None, notes))),
    )


def _typical_replies(caller: Caller) -> dict[str, int]:
    lengths: dict[str, list[int]] = {}
    for entry in map(
        caller.gateway.store.get, heapq.nsmallest(_REPLIES_SAMPLED, caller.record.keys)
    ):
        if entry and (tokens := entry.reply.usage.get("output_tokens")):
            lengths.setdefault(entry.request["model"], []).append(tokens)
    return {model: round(sum(tokens) / len(tokens)) for model, tokens in lengths.items()}
