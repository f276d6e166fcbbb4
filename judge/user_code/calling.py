"""Calls a user's function, sync or async, with the parts of a row that it asks for by name."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, TypeVar

from judge.errors import UsageError
from judge.types import Sample

T = TypeVar("T")

Arguments = Mapping[str, Callable[[Sample], Any]]
"""What a function may ask for, by the name of its parameter."""


class UserFunction:
    def __init__(
        self, function: Callable[..., Any], offered: Arguments, *, sole: str | None = None
    ) -> None:
        """`sole` is given to a function whose one required parameter has another name."""
        self._function = function
        self._by_position: list[Callable[[Sample], Any]] = []
        self._by_name: dict[str, Callable[[Sample], Any]] = {}
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:
            raise UsageError(f"{function!r} has no signature. Wrap it in a function") from None
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        required = [p for p in named if p.default is p.empty]
        if any(p.kind is p.VAR_KEYWORD for p in parameters):
            taken = {p.name for p in named}
            self._by_name = {name: read for name, read in offered.items() if name not in taken}
        for parameter in named:
            read = offered.get(parameter.name)
            if read is None and sole and required == [parameter]:
                read = offered[sole]
            if read is None and parameter in required:
                raise UsageError(
                    f"the function takes {parameter.name!r}, which is none of {', '.join(offered)}"
                )
            if read and parameter.kind is parameter.POSITIONAL_ONLY:
                self._by_position.append(read)
            elif read:
                self._by_name[parameter.name] = read

    def __call__(self, sample: Sample) -> Any:
        """For an async function this gives the awaitable, and runs none of its body."""
        by_name = {name: read(sample) for name, read in self._by_name.items()}
        return self._function(*(read(sample) for read in self._by_position), **by_name)


async def in_thread(work: Callable[[], T]) -> T:
    """As `asyncio.to_thread`, but a function that never returns does not keep the process alive."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(future)
