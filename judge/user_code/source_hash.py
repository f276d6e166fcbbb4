"""A hash of a function's source, so that an edited check is not taken for the old one."""

import dis
import inspect
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from judge.jsontext import digest

_PLAIN = (bool, int, float, str, type(None), re.Pattern)


def source_hash(function: Any) -> str:
    """It also covers the helpers in the function's own file, and the constants that they read."""
    return digest(list(_parts(function, set())))


def _parts(value: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(value, _PLAIN):
        yield repr(value)
    elif isinstance(value, tuple | frozenset):
        items = value if isinstance(value, tuple) else sorted(value, key=repr)
        yield from (part for item in items for part in _parts(item, seen))
    elif isinstance(value, partial):
        yield from _parts((value.func, value.args, tuple(value.keywords.items())), seen)
    elif callable(value) and id(value) not in seen:
        seen.add(id(value))
        function = inspect.unwrap(getattr(value, "__func__", value))
        if isinstance(function, FunctionType):
            yield from _function_parts(function, seen)
        else:
            kind = function if isinstance(function, type) else type(function)
            yield _source(kind) or getattr(function, "__qualname__", kind.__qualname__)


def _function_parts(function: FunctionType, seen: set[int]) -> Iterator[str]:
    code = function.__code__
    steps = list(_instructions(code))
    # For a lambda `inspect` gives the whole line, with whatever else stands on it.
    source = None if code.co_name == "<lambda>" else _source(function)
    yield source or repr([(step.opname, _operand(step.argval)) for step in steps])
    yield from _parts(function.__defaults__, seen)
    # What the function assigns to is its state, such as a count of calls.
    state = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            yield from _parts(None if name in state else cell.cell_contents, seen)
    for name in sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"} - state):
        value = function.__globals__.get(name)
        is_foreign = callable(value) and getattr(value, "__module__", None) != function.__module__
        # A global text is as likely a key or a path, which differ between machines.
        if not (is_foreign or isinstance(value, str)):
            yield from _parts(value, seen)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _operand(value: Any) -> Any:
    if isinstance(value, frozenset):
        return sorted(value, key=repr)
    return None if isinstance(value, CodeType) else value


def _source(defined: Any) -> str | None:
    try:
        return textwrap.dedent(inspect.getsource(defined))
    except (OSError, TypeError):
        return None
