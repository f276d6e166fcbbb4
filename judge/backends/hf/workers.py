"""Threads that run the models, so that the event loop never waits for one."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import TYPE_CHECKING

from judge.types import Reply, Request

if TYPE_CHECKING:
    from judge.backends.hf.model import Job, Model

_GATHERING = 0.005
"""Seconds that an idle worker gives a call's companions, such as its other order, to arrive."""


class Workers:
    """One thread for each copy of a model. Each takes its next batch from the calls that wait."""

    def __init__(self, loaders: Sequence[Callable[[], "Model"]]) -> None:
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._choosing = threading.Lock()
        self._arrived: list[tuple[Request, Future[Reply]]] = []
        self._ready: dict[Job, Future[Reply]] = {}
        self._threads = [
            threading.Thread(target=self._work, args=(load,), name="judge-model", daemon=True)
            for load in loaders
        ]
        for thread in self._threads:
            thread.start()

    async def answer(self, request: Request) -> Reply:
        future: Future[Reply] = Future()
        with self._changed:
            self._arrived.append((request, future))
            self._changed.notify_all()
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        """Blocks until the forward pass in progress has ended."""
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self, load: Callable[[], "Model"]) -> None:
        model: Model | None = None
        while self._wait_for_calls():
            try:
                model = model or load()
                batch = self._next_batch(model)
            except Exception as error:
                with self._choosing:
                    for future in [*self._ready.values(), *(f for _, f in self._take_arrived())]:
                        _settle(future, error)
                    self._ready = {}
            else:
                self._run(model, batch)

    def _wait_for_calls(self) -> bool:
        with self._changed:
            idle = not self._ready
            self._changed.wait_for(lambda: self._arrived or self._ready or self._closed.is_set())
        return not self._closed.wait(_GATHERING * idle)

    def _take_arrived(self) -> list[tuple[Request, Future[Reply]]]:
        with self._changed:
            arrived, self._arrived = self._arrived, []
        return arrived

    def _next_batch(self, model: "Model") -> dict["Job", Future[Reply]]:
        with self._choosing:
            for request, future in self._take_arrived():
                try:
                    model.check_images(request)
                    self._ready[model.prepare(request)] = future
                except Exception as error:
                    _settle(future, error)
            self._ready = {job: future for job, future in self._ready.items() if not future.done()}
            chosen = model.choose(list(self._ready)) if self._ready else []
            batch = {job: self._ready.pop(job) for job in chosen}
        with self._changed:
            self._changed.notify_all()
        return batch

    def _run(self, model: "Model", batch: dict["Job", Future[Reply]]) -> None:
        def unwanted() -> bool:
            return self._closed.is_set() or all(future.done() for future in batch.values())

        try:
            for job, outcome in model.answer(list(batch), unwanted) if batch else ():
                _settle(batch[job], outcome)
        except Exception as error:
            for future in batch.values():
                _settle(future, error)


def _settle(future: Future[Reply], outcome: Reply | Exception) -> None:
    with suppress(InvalidStateError):  # cancelled, or settled before the error
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
