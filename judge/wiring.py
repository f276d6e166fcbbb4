"""Builds a gateway from the settings: its cache, limiter, budget and cluster."""

from contextlib import ExitStack
from functools import partial
from typing import Any

from judge.backends.base import Connection
from judge.cache.factory import SERVER_SCHEMES, open_offline, open_store
from judge.cache.memory import MemoryStore
from judge.calls.budget import Cap
from judge.calls.gateway import Gateway
from judge.calls.prices import PriceList
from judge.errors import UsageError
from judge.settings import Settings


def open_gateway(
    settings: Settings, connection: Connection, budget: Cap | None, uncached: bool = False
) -> Gateway:
    """It blocks: a store or a cluster may take seconds to open."""
    parts: dict[str, Any] = {"budget": budget, "prices": PriceList(settings)}
    if uncached and (settings.offline or settings.share or settings.ray):
        raise UsageError("`offline`, `share` and `ray` work through the cache, so they need one")
    if uncached:
        return Gateway(MemoryStore(), connection, **parts)
    if settings.offline:
        if settings.ray:
            raise UsageError("--offline opens no socket, so it cannot go with --ray")
        store = open_offline(settings.cache, settings.offline_bundles)
        return Gateway(store, connection, offline=True, **parts)
    if settings.share and not (settings.cache or "").startswith(SERVER_SCHEMES):
        raise UsageError("--share keeps its accounts on a server: give --cache redis://HOST")
    with ExitStack() as on_error:
        store = on_error.enter_context(open_store(settings.cache))
        if settings.share:
            from judge.cache.valkey import ValkeyStore
            from judge.calls.shared_limits import SharedBudget, SharedLimiter

            assert isinstance(store, ValkeyStore)
            parts["limiter_for"] = partial(SharedLimiter, store.link, settings.share)
            if settings.max_cost is not None:
                parts["budget"] = SharedBudget(store.link, settings.share, settings.max_cost)
        if settings.ray:
            from judge.cluster.ray_cluster import RayCluster

            parts["cluster"] = RayCluster(settings.ray)
        on_error.pop_all()
    return Gateway(store, connection, **parts)
