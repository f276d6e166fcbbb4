"""Imports a library without the re-exports that nobody may need.

`import openai` defines every type of every API, because its packages of types re-export them all.
That is most of the time before a run's first call, and the calls use none of them.
"""

import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType

_lock = threading.RLock()


def import_without(library: str, packages: Sequence[str]) -> None:
    """Each package's `__init__` runs when a name is first wanted of it. Parents come first."""
    with _lock:
        if library not in sys.modules and (top := find_spec(library)):
            specs = {library: top}
            for name in packages:
                parent = specs.get(name.rpartition(".")[0])
                spec = parent and PathFinder.find_spec(name, parent.submodule_search_locations)
                if spec and spec.submodule_search_locations:
                    specs[name] = spec
                    sys.modules.setdefault(name, _late(spec))
    import_module(library)


def _late(spec: ModuleSpec) -> ModuleType:
    package = module_from_spec(spec)
    started = False

    def attribute(name: str) -> object:
        nonlocal started
        if PathFinder.find_spec(f"{spec.name}.{name}", spec.submodule_search_locations):
            return import_module(f"{spec.name}.{name}")
        with _lock:
            if spec.loader and not started:
                started = True
                spec.loader.exec_module(package)
        try:
            return vars(package)[name]
        except KeyError:
            raise AttributeError(f"module {spec.name!r} has no attribute {name!r}") from None

    vars(package)["__getattr__"] = attribute
    return package
