"""Reads a prompt that its publisher keeps in a Python file. The file is parsed, and never run."""

import ast
import warnings
from pathlib import Path
from typing import Any

from judge.errors import InputError
from judge.files import read_document, read_text

_MOST_STEPS = 10_000


def read_constant(path: Path, name: str) -> Any:
    """A Python file's top-level constant. A file of another kind holds that value alone."""
    if path.suffix != ".py":
        return read_document(path) if path.suffix == ".json" else read_text(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # of backslashes in a prompt
            module = ast.parse(read_text(path))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{path}: not a Python file ({error})") from None
    assigned = {
        target.id: statement.value
        for statement in module.body
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name)
    }
    if name not in assigned:
        raise InputError(f"{path}: it does not define {name}")
    steps = iter(range(_MOST_STEPS))  # names may refer to each other without end

    def value_of(node: ast.expr | None) -> Any:
        match node if next(steps, None) is not None else None:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=other) if other in assigned:
                return value_of(assigned[other])
            case ast.Dict(keys=keys, values=values):
                return {str(value_of(k)): value_of(v) for k, v in zip(keys, values, strict=True)}
            case ast.Call(func=ast.Attribute(value=text, attr="strip"), args=[], keywords=[]):
                return str(value_of(text)).strip()
        raise InputError(f"{path}, line {assigned[name].lineno}: {name} is not plain text or data")

    try:
        return value_of(assigned[name])
    except RecursionError:
        raise InputError(f"{path}: {name} refers to itself") from None
