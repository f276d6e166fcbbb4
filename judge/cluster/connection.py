"""Joining a Ray cluster, or starting one that talks to nothing outside this machine."""

import logging
import os
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from judge.errors import MissingExtra, UsageError
from judge.version import __version__

LOCAL = "local"

_CHECK_TIMEOUT = 120


def quiet_environment(home: Path) -> dict[str, str]:
    """Variables under which Ray stays on loopback and does not ask which cloud it runs in.

    It asks the clouds' metadata addresses even with usage statistics off, unless it finds a
    cluster file in the home folder. So it is given a home of its own, and the caches stay put.
    """
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n", encoding="utf-8")
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # or a cluster reports that its reports are off
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """The `ray` module, connected. A connection that the program already has is used and kept."""
    with ExitStack() as stack:
        variables = {"RAY_USAGE_STATS_ENABLED": "0"}
        if address == LOCAL:
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="judge-ray-"))
            variables = quiet_environment(Path(home))
        with _environment(variables):
            try:
                import ray
            except ModuleNotFoundError:
                raise MissingExtra("--ray", "ray") from None
            if not ray.is_initialized():
                own = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
                try:
                    ray.init(
                        address,
                        logging_level=logging.ERROR,
                        log_to_driver=False,
                        **(own if address == LOCAL else {}),
                    )
                except (ConnectionError, ValueError, RuntimeError) as error:
                    raise UsageError(f"cannot join Ray at {address}: {error}") from None
                stack.callback(ray.shutdown)
        _check_nodes(ray)
        yield ray


def on_node(node: Mapping[str, Any]) -> Any:
    """Ray's option for placing work on a node, or elsewhere once that node is gone."""
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)


def working_nodes(ray: Any) -> list[Any]:
    """A head that was given no CPUs does no work."""
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]


def _check_nodes(ray: Any) -> None:
    """Another version of judge could score a row differently."""

    def version() -> str | None:  # nested, so that it is sent whole to a node that lacks judge
        try:
            from judge.version import __version__ as installed
        except ImportError:
            return None
        return installed

    nodes = working_nodes(ray)
    if not nodes:
        raise UsageError("the Ray cluster has no node with CPUs")
    ask = ray.remote(num_cpus=0)(version)
    asked = [ask.options(scheduling_strategy=on_node(node)).remote() for node in nodes]
    try:
        versions = ray.get(asked, timeout=_CHECK_TIMEOUT)
    except ray.exceptions.RayError as error:
        raise UsageError(f"the Ray cluster runs no task: {error}") from None
    for node, found in zip(nodes, versions, strict=True):
        if found != __version__:
            raise UsageError(
                f"the Ray node {node['NodeManagerAddress']} has "
                f"{f'judge {found}' if found else 'no judge installed'}; it needs {__version__}"
            )
