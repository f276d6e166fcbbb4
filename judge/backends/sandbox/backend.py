"""An `execution` request holds a program as its prompt. The reply's text is how it ended."""

import asyncio
import os
import sys
from collections.abc import Mapping

from judge.backends.base import Backend, Connection, Spec
from judge.backends.sandbox.isolation import Isolation, Sandbox
from judge.backends.sandbox.languages import run_program
from judge.backends.sandbox.toolchains import (
    LANGUAGES,
    Language,
    Toolchain,
    find_toolchain,
    lacking,
)
from judge.errors import CallFailed, RequestRejected
from judge.jsontext import Json
from judge.types import Reply, Request

ISOLATIONS: tuple[Isolation, ...] = ("bubblewrap", "landlock")

_UNCONFINED = "-unconfined"


def spec_of(language: str, *, confined: bool) -> str:
    return f"sandbox:{language}" + ("" if confined else _UNCONFINED)


class SandboxBackend(Backend):
    local = True

    def __init__(self, spec: Spec, connection: Connection) -> None:
        super().__init__(spec, connection)
        self._confined = not spec.model.endswith(_UNCONFINED)
        self._language = LANGUAGES.get(spec.model.removesuffix(_UNCONFINED))
        """`None` for Python."""
        self._tools: Toolchain | None = None
        self._isolation: Isolation | None = None
        self._choosing = asyncio.Lock()
        self._idle: list[Sandbox] = []

    @property
    def concurrency(self) -> int:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        return min(cores, self.connection.concurrency)

    def identify(self, params: Mapping[str, object], recorded: Json | None) -> Json:
        if self._language:
            return {"revision": find_toolchain(self._language).version}
        return {"revision": f"{sys.version_info.major}.{sys.version_info.minor}"}

    async def connect(self) -> None:
        async with self._choosing:
            if self._language:
                self._tools = self._tools or await self._try_toolchain(self._language)
            else:
                self._isolation = self._isolation or await self._choose()

    async def _try_toolchain(self, language: Language) -> Toolchain:
        """A broken toolchain would otherwise look like a model that gets everything wrong."""
        tools = await asyncio.to_thread(find_toolchain, language)
        trial = {"program": language.trial, "timeout": 60, "memory": 1024}
        try:
            result = await run_program(language, tools, trial, confined=self._confined)
        except CallFailed as failure:
            raise RequestRejected(
                f"{language.title} was not run, as its sandbox does not work here "
                f"({failure.message}). Install bubblewrap and libseccomp2. On a machine that you "
                f"can throw away, --option sandbox=off runs it unconfined"
            ) from None
        if result != "passed":
            raise lacking(language, f"a trial program {result}")
        return tools

    async def _choose(self) -> Isolation:
        if not hasattr(os, "fork"):
            raise RequestRejected("generated code cannot be run on Windows. Use WSL or a container")
        unconfined = not self._confined
        kinds: tuple[Isolation, ...] = ("none",) if unconfined else ISOLATIONS
        reasons = []
        for isolation in kinds if unconfined or sys.platform == "linux" else ():
            try:
                self._idle.append(await Sandbox.open(isolation))
            except CallFailed as failure:
                reasons.append(f"{isolation}: {failure.message}")
            else:
                return isolation
        raise RequestRejected(
            f"generated code was not run, as no sandbox works here "
            f"({'; '.join(reasons) or 'they need Linux'}). Install bubblewrap and libseccomp2. "
            f"On a machine that you can throw away, --option sandbox=off runs it unconfined"
        )

    async def send(self, request: Request) -> Reply:
        if request.kind != "execution":
            raise RequestRejected("the sandbox runs programs, and is not a model")
        job = {"program": request.prompt, **request.params}
        if self._language and self._tools:
            result = await run_program(self._language, self._tools, job, confined=self._confined)
            return Reply(text=result)
        assert self._isolation
        sandbox = self._idle.pop() if self._idle else await Sandbox.open(self._isolation)
        try:
            return Reply(text=await sandbox.run(job))
        finally:
            if sandbox.clean:
                self._idle.append(sandbox)
            else:
                await sandbox.close()

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().close()
