"""What every importer shares: the request that a run would make, and a tally of what was read."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from judge.backends.base import Connection
from judge.backends.registry import PROVIDERS
from judge.benchmarks.base import Setup
from judge.benchmarks.common.data_files import first_match, folders_above, prompt_file
from judge.benchmarks.datasets import data_folder
from judge.cache.layered import ReadOnlyStores
from judge.calls.caller import Caller
from judge.calls.gateway import Gateway
from judge.errors import UsageError
from judge.inputs.rows import Row
from judge.rubrics.schema import Rubric
from judge.runs.pins import choose_method
from judge.scorers.base import JUDGE, Method
from judge.settings import Settings
from judge.types import Message, Reply, Request

T = TypeVar("T")


class Recording(NamedTuple):
    """One call of another tool. Without a reply, the call failed or its reply was not kept."""

    origin: str
    request: Request
    reply: Reply | None


@dataclass(kw_only=True)
class Context:
    """A file of judgments, and the user's flags that say how to read it."""

    path: Path
    judge: str | None = None
    data: str | None = None
    prompts: str | None = None
    flags: dict[str, None] = field(default_factory=dict)
    """For each protocol met, the flags with which `judge score` makes the same requests."""

    def places(self, bench: str) -> list[Path]:
        """Where upstream's other files may be: in `--data`, near this file, or downloaded."""
        data = Path(self.data).expanduser() if self.data else None
        named = [data, *folders_above(data)] if data else []
        return [*named, *folders_above(self.path), data_folder(bench)]

    def prompt_file(self, bench: str, patterns: tuple[str, ...]) -> Path:
        if self.prompts:
            return prompt_file(self.prompts, patterns)
        if found := first_match(self.places(bench), patterns):
            return found
        raise UsageError(
            f"{self.path} does not hold all that was sent to the judge. Give the official prompts "
            f"with --prompts ({Path(patterns[0]).name}), or run `judge data get {bench}`"
        )

    def method(self, bench: str, model: str, rubrics: dict[str, Rubric], prompts: Path) -> Method:
        """As a run with no settings of its own would ask this judge."""
        provider = "anthropic" if model.startswith("claude") else "openai"
        spec = self.judge or f"{provider if provider in PROVIDERS else 'openai'}:{model}"
        self.flags[f"--bench {bench} --judge {spec} --prompts {prompts}"] = None
        method = asyncio.run(_method(Setup(rubrics=rubrics), Settings(judge=spec)))
        if method.direct:
            raise UsageError(f"--judge {spec} is a local model, which writes no such replies")
        return method


async def _method(setup: Setup, settings: Settings) -> Method:
    gateway = Gateway(ReadOnlyStores([], "nowhere"), Connection(), offline=True)
    try:
        return await choose_method(setup, settings, Caller(gateway))
    finally:
        await gateway.aclose(0)


def request_for(method: Method, rubric: Rubric, user_prompt: str) -> Request:
    """Recordings keep the user message. The system message and settings are the protocol's."""
    system = [Message("system", rubric.system)] if rubric.system else []
    return method.pins[JUDGE].request(messages=(*system, Message("user", user_prompt)))


def cell(row: Row, name: str, kind: type[T], within: Any = None) -> T:
    cells = row.cells if within is None else within
    value = cells.get(name) if isinstance(cells, dict) else None
    if not isinstance(value, kind):
        what = {"str": "text", "list": "a list", "dict": "an object"}[kind.__name__]
        raise row.error(f"expected {what} under {name!r}")
    return value


Rows = Iterable[Row]
Recordings = Iterator[Recording]
