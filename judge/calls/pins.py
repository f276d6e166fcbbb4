"""Resolves a model's spec and the user's settings to a Pin."""

import asyncio
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import count

from judge.backends.base import Backend, Spec
from judge.backends.known_models import bare_name, is_reasoning, refused_settings, thinking_asked
from judge.backends.registry import EMBEDDED, EMBEDDED_CAVEAT, parse_spec
from judge.cache.entry import Entry
from judge.calls.caller import Caller
from judge.calls.thinking_room import THINKING_ROOM
from judge.errors import UsageError
from judge.jsontext import Json
from judge.settings import ModelFacts, Settings
from judge.types import Pin, Reply, Request

DEFAULT_MAX_TOKENS = 1024
SHUTDOWN_NOTICE = timedelta(days=180)

_FIRST_PROVIDERS = ("openai", "azure", "hf")
"""Caches hold their replies from before most models that think were given room."""


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What a rubric or benchmark asks for. The user's settings come first."""

    temperature: float | None = None
    system_prompt: str | None = None
    max_tokens: int | None = None
    params: Json = field(default_factory=dict)
    needs_logprobs: bool = False
    chats_freely: bool = False
    """Only then does a local model think unasked."""


async def pin_model(spec_text: str, settings: Settings, defaults: Defaults, caller: Caller) -> Pin:
    """Resolve a model and route its requests. Raises UsageError for a setting that it refuses."""
    spec = parse_spec(spec_text)
    backend = caller.gateway.backend(spec)
    facts = backend.facts(settings.models)
    # A local model has no wire format for a rubric's provider fields to go into.
    params = spec.params | ({} if backend.local else defaults.params) | settings.params
    refused = refused_settings(facts, params)

    # A router or a fine-tune may take what the maker's own model refuses, so the server decides.
    prefixed = bare_name(spec.model) != spec.model.lower() and spec.provider != "bedrock"
    if not prefixed or facts.refuses or spec.model in settings.models:
        _check_settings(spec, facts, params, settings, defaults)

    usual = defaults.temperature or 0.0
    temperature = settings.temperature if isinstance(settings.temperature, float) else None
    if settings.temperature is None:
        if "temperature" not in refused and facts.temperature != "unset":
            temperature = usual
        elif defaults.temperature is not None:
            caller.warn(f"{spec.model} refuses a temperature, so the rubric's is left unset")

    reasons = is_reasoning(facts, params) and not backend.local
    thinks = thinking_asked(params)
    if thinks is None:
        thinks = bool(facts.thinks) and (defaults.chats_freely or not backend.local)
    limit = settings.max_tokens or defaults.max_tokens or DEFAULT_MAX_TOKENS
    room = THINKING_ROOM if (reasons or thinks) and not settings.max_tokens else 0
    earlier: Json = {}
    if (prefixed or not reasons) and spec.provider in _FIRST_PROVIDERS:
        if room:
            earlier["max_tokens"] = limit
        if temperature is None and settings.temperature is None and not facts.refuses:
            earlier["temperature"] = usual

    identity = await _identity(backend, params, caller) if backend.local else {}
    system_prompt = settings.system_prompt
    pin = Pin(
        provider=spec.provider,
        model=identity.pop("model", backend.record_name),
        revision=identity.pop("revision", spec.revision),
        identity=identity,
        temperature=temperature,
        system_prompt=defaults.system_prompt if system_prompt is None else system_prompt,
        max_tokens=limit + room,
        earlier_defaults=earlier,
        default_limit=not settings.max_tokens,
        params={name: v for name, v in params.items() if name not in backend.identity_params},
    )
    caller.gateway.route(pin, spec)
    if caller.budgets and not caller.gateway.offline:
        await caller.gateway.prices.require(backend, params)
    _warn_of_limits(backend, facts, caller)
    return pin


def _check_settings(
    spec: Spec, facts: ModelFacts, params: Json, settings: Settings, defaults: Defaults
) -> None:
    asked = set(params)
    if defaults.needs_logprobs:
        asked.add("top_logprobs")
    if isinstance(settings.temperature, float):
        asked.add("temperature")
    if not (names := sorted(asked & refused_settings(facts, params))):
        return
    what, cure = names[0], "Leave it out"
    if what not in refused_settings(facts, params | {"reasoning_effort": "none"}):
        cure = "Give --param reasoning_effort=none, leave it out"
    if what == "top_logprobs":
        what, cure = "log-probabilities, which a weighted verdict needs", f"{cure} (--no-weighted)"
    raise UsageError(
        f"{spec.model} refuses {what}. {cure} or choose another judge. If that is out "
        f'of date, set `reasons` or `refuses` under [models."{spec.model}"] in judge.toml'
    )


def _warn_of_limits(backend: Backend, facts: ModelFacts, caller: Caller) -> None:
    spec = backend.spec
    if (spec.provider, spec.model) == (EMBEDDED.provider, EMBEDDED.model):
        caller.warn(EMBEDDED_CAVEAT)
    if caller.gateway.offline:
        return
    if backend.self_hosted and not spec.revision:
        caller.warn(
            f"{spec} is unpinned: a name on another server says nothing of the weights behind it. "
            f"State their version as {spec}@REVISION"
        )
    if facts.shutdown and facts.shutdown - date.today() < SHUTDOWN_NOTICE:
        verb = "was" if facts.shutdown <= date.today() else "is"
        caller.warn(
            f"{spec.model} {verb} due to be shut down by its provider on {facts.shutdown}. "
            f"Cached replies and run folders keep replaying"
        )


async def _identity(backend: Backend, params: Json, caller: Caller) -> Json:
    """A local model's identity is an entry like any other, so bundles carry it to other machines.

    Entries never change, so a changed folder gets a further record, and the last one holds.
    """
    gateway = caller.gateway
    chosen = {name: params[name] for name in backend.identity_params if name in params}

    def record(number: int) -> Request:
        return Request(
            kind="identity",
            provider=backend.spec.provider,
            model=backend.record_name,
            revision=backend.spec.revision,
            params=chosen,
            attempt=number,
        )

    identity: Json | None = None
    for number in count():
        entry = await gateway.look_up(record(number).key)
        if entry is None:
            break
        identity = entry.reply.data
        caller.record.keys.add(entry.key)
    if not gateway.offline:
        current = await asyncio.to_thread(backend.identify, chosen, identity)
        if current != identity:
            entry = await gateway.store.save(Entry.of(record(number), Reply(data=current)))
            identity = current
            caller.record.keys.add(entry.key)
    return dict(identity or {})
