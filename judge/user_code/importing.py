"""Finds the function that `MODULE:FUNCTION` or `FILE.py:FUNCTION` names."""

import hashlib
import importlib
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from judge.errors import UsageError, unknown

_OWN_PREFIX = "judge_user_"


class Importer:
    """Runs each file once. A new Importer runs it again, as it may have been edited since."""

    def __init__(self) -> None:
        self._modules: dict[Path, ModuleType] = {}

    def function(self, target: str, folder: Path) -> Callable[..., Any]:
        """A relative file, or a module that is not installed, is looked for in `folder`."""
        place, _, name = target.rpartition(":")
        if not (place and all(map(str.isidentifier, name.split(".")))):
            raise UsageError(f"expected FILE.py:FUNCTION or MODULE:FUNCTION, not {target!r}")
        path = folder / Path(place if place.endswith(".py") else f"{place}.py").expanduser()
        if place.endswith(".py") and not path.is_file():
            raise UsageError(f"there is no file {path}")
        try:
            module = self._from_file(path) if path.is_file() else _from_name(place, folder)
        except (Exception, SystemExit) as error:
            raise UsageError(
                f"{place} cannot be imported: {type(error).__name__}: {error}"
            ) from error
        try:
            found: Any = reduce(getattr, name.split("."), module)
        except AttributeError:
            own = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
            raise UsageError(f"{place}: {unknown('function', name, own)}") from None
        if not callable(found):
            raise UsageError(f"{target} is not a function")
        function: Callable[..., Any] = found
        return function

    def _from_file(self, path: Path) -> ModuleType:
        path = path.resolve()
        imported = sys.modules.get(path.stem)
        if imported and Path(getattr(imported, "__file__", None) or "").resolve() == path:
            return imported
        if path not in self._modules:
            _make_importable(path.parent)
            module = ModuleType(_OWN_PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:12])
            module.__file__ = str(path)
            sys.modules[module.__name__] = module  # dataclasses and `inspect` look it up there
            # Not through importlib, whose bytecode cache misses an edit made within a second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
            self._modules[path] = module
        return self._modules[path]


def _from_name(name: str, folder: Path) -> ModuleType:
    _make_importable(folder.resolve())
    return importlib.import_module(name)


def _make_importable(folder: Path) -> None:
    """It goes last, so that no file in it can stand in for a library that judge imports."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
