"""A Judge that many clients share."""

import inspect
import os
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from judge.api import Judge
from judge.backends.base import Backend, Spec
from judge.backends.registry import parse_spec
from judge.calls.budget import Cap
from judge.calls.caller import Caller
from judge.calls.pins import Defaults, pin_model
from judge.errors import MissingExtra, UsageError, unknown
from judge.jsontext import Json
from judge.scorers.base import together
from judge.service.config import Config
from judge.service.metrics import Metrics
from judge.settings import Settings
from judge.types import Pin, Reply, Request, Usage

_OF_ONE_MODEL = ("judge", "base_url", "price", "params", "rpm", "tpm", "key_command", "headers")
_OF_THE_SERVICE = ("api_key", "cache", "offline", "max_cost", "settings_near", "settings_file")


class ServedJudge(Judge):
    """It counts its calls, and passes chat requests through."""

    def __init__(self, name: str | None, metrics: Metrics, *, keyless: bool, **settings: Any):
        super().__init__(**settings)
        self.name = name or self.spec.model
        self._metrics = metrics
        self._connection = replace(self._connection, shared=True, own_server=keyless)

    @property
    def settings(self) -> Settings:
        return self._settings

    @cached_property
    def spec(self) -> Spec:
        return parse_spec(self._settings.judge or "")

    async def start(self, *, capped: bool) -> None:
        """Open the cache, and find what would make every request fail."""
        gateway = await self._open()
        self._shared_caller = Caller(gateway, checks=self._row_checks)
        self._announce_default(self._shared_caller)
        self.backend: Backend = gateway.backend(self.spec)
        self.bare_pin = Pin(
            provider=self.spec.provider, model=self.backend.record_name, revision=self.spec.revision
        )
        """The model with none of the operator's settings: a chat request brings its own."""
        gateway.route(self.bare_pin, self.spec)
        if self.spec.provider == "hf" and not gateway.offline:
            if not all(map(find_spec, ("torch", "transformers"))):
                raise MissingExtra(f"serving {self.spec}", "local")
            named = str(self._settings.judge)
            await pin_model(named, self._own_settings, Defaults(), self._shared_caller)
        if capped and not gateway.offline:
            await gateway.prices.require(self.backend, self._settings.params)

    async def replies(self, requests: list[Request], cap: Cap | None) -> tuple[list[Reply], bool]:
        """The replies, and whether any of them was paid for now."""
        caller = self._shared_caller.sibling(cap)
        try:
            replies = await together(caller.call(request) for request in requests)
        finally:
            self._count_usage(caller.usage)
        return replies, caller.usage.calls_made > 0

    def _count_usage(self, usage: Usage) -> None:
        self._metrics.count_usage(self.name, usage)


def served_judges(config: Config, flags: Json, metrics: Metrics) -> list[ServedJudge]:
    """The default comes first: the judge that the flags name, else the file's first."""
    judges = []
    if flags.get("judge") or not config.judges:
        judges.append(ServedJudge(None, metrics, keyless=False, **flags))
    elif unused := [name for name in _OF_ONE_MODEL if flags.get(name)]:
        raise UsageError(f"{unused[0]} is for the judge that --judge names, and it names none")
    shared = {name: value for name, value in flags.items() if name not in _OF_ONE_MODEL}
    known = {*inspect.signature(Judge).parameters, "api_key_env"} - {*_OF_THE_SERVICE}
    for name, entry in config.judges.items():
        own = dict(entry)
        try:
            if strays := sorted(own.keys() - known):
                raise UsageError(unknown("setting", strays[0], known))
            if "judge" not in own:
                raise UsageError('it needs a model, such as judge = "openai:MODEL"')
            if variable := own.pop("api_key_env", None):
                own["api_key"] = os.environ.get(str(variable))
                if not own["api_key"] and not flags.get("offline"):
                    raise UsageError(f"api_key_env: {variable} is not set")
            # A server of its own gets the key that is named for it, and never the usual one.
            keyless = "base_url" in own and not variable
            judges.append(ServedJudge(name, metrics, keyless=keyless, **shared | own))
        except UsageError as error:
            raise UsageError(f"judges.{name}: {error}") from None
    if len({judge.name for judge in judges}) < len(judges):
        raise UsageError(f"--judge and --config both name a judge {judges[0].name!r}")
    return judges
