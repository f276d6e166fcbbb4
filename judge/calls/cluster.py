"""The interface of a cluster, so that the layers below it need not import Ray."""

from collections.abc import Callable
from typing import Any, Protocol

from judge.backends.base import Backend
from judge.types import Reply, Request


class Sender(Protocol):
    """A backend, or its replicas on other machines."""

    @property
    def concurrency(self) -> int: ...

    async def send(self, request: Request) -> Reply: ...

    async def aclose(self) -> None: ...


class Cluster(Protocol):
    rows_in_flight: int
    """How many rows keep every node busy."""

    def replicas(self, backend: Backend) -> Sender:
        """For a backend that computes locally. Hosted calls are made by the driver."""
        ...

    def scorer(self, build: Callable[[], Any]) -> Any:
        """A scorer that works on the nodes, each making its own with the picklable `build`."""
        ...

    def close(self) -> None: ...
