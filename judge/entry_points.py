"""Finding what other packages register. It is asked only about names that are not built in."""

import hashlib
import inspect
import sys
from contextlib import suppress
from typing import Any

from judge.errors import UsageError

BACKENDS = "judge.backends"
BENCHMARKS = "judge.benchmarks"
SCORERS = "judge.scorers"


def registered(group: str) -> set[str]:
    from importlib.metadata import entry_points

    return entry_points(group=group).names


def version_of(plugin: type) -> dict[str, str]:
    """The version of its package, and a hash of its module, as far as they can be found."""
    from importlib.metadata import entry_points

    found = {}
    for point in (*entry_points(group=SCORERS), *entry_points(group=BENCHMARKS)):
        if point.dist and point.module.partition(".")[0] == plugin.__module__.partition(".")[0]:
            found["version"] = point.dist.version
    with suppress(OSError, TypeError, KeyError):
        source = inspect.getsource(sys.modules[plugin.__module__])
        found["source"] = hashlib.sha256(source.encode()).hexdigest()
    return found


def load(group: str, name: str, base: type = object) -> Any:
    """The class registered under `name`, which must be one of `registered(group)`."""
    from importlib.metadata import entry_points

    points = {point.value: point for point in entry_points(group=group, name=name)}
    if len(points) > 1:
        raise UsageError(f"several packages register {name!r} in {group}: {', '.join(points)}")
    ((where, point),) = points.items()
    try:
        found = point.load()
    except Exception as error:
        raise UsageError(f"the plug-in {name!r} ({where}) does not load: {error!r}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        wanted = "a class" if base is object else f"a subclass of {base.__name__}"
        raise UsageError(f"the plug-in {name!r} ({where}) is not {wanted}")
    return found
