"""What a gateway needs of a cluster, on Ray."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from judge.backends.base import Backend
from judge.cluster.connection import connected, working_nodes
from judge.cluster.replicas import Replicas
from judge.cluster.shards import SHARD_ROWS, ShardedScorer

_MOST_ROWS_IN_FLIGHT = 20_000


class RayCluster:
    def __init__(self, address: str) -> None:
        self._stack = ExitStack()
        self._ray = self._stack.enter_context(connected(address))
        self._cpus = max(1, int(sum(node["Resources"]["CPU"] for node in working_nodes(self._ray))))
        self.rows_in_flight = min(_MOST_ROWS_IN_FLIGHT, 2 * self._cpus * SHARD_ROWS)

    def replicas(self, backend: Backend) -> Replicas:
        return Replicas(self._ray, backend)

    def scorer(self, build: Callable[[], Any]) -> ShardedScorer:
        return ShardedScorer(self._ray, build, self._cpus)

    def close(self) -> None:
        self._stack.close()
