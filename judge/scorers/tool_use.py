"""Reading tool calls as models write them, and comparing them with the accepted ones."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

_NESTED_UNDER = ("tool_calls", "function_call", "function", "choices", "message", "content")
_ARGUMENTS = ("arguments", "parameters", "input", "args")
_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
_LONGEST_PYTHON = 20_000
_MOST_TRIES = 200
_OPENING = re.compile(r"[\[{]")


class Call(NamedTuple):
    name: str
    arguments: Any
    lists_values: bool = False
    """Each argument is a list of accepted values, in which "" lets it be left out."""


def calls_in(text: str) -> list[Call]:
    """From JSON in any wrapping (a message, tags, a fence), or from Python's `[f(x=1)]`."""
    if calls := _python_calls(re.sub(r"```\w*", "", text).strip()):
        return calls
    at, misses = 0, 0
    while misses < _MOST_TRIES and (start := _OPENING.search(text, at)):
        try:
            value, at = json.JSONDecoder().raw_decode(text, start.start())
            calls += _json_calls(value)
        except _UNREADABLE:
            at, misses = start.end(), misses + 1
    return calls


def _json_calls(value: Any) -> list[Call]:
    if isinstance(value, list):
        return [call for item in value for call in _json_calls(item)]
    if not isinstance(value, dict):
        return []
    given = [value[key] for key in _ARGUMENTS if key in value]
    if isinstance(value.get("name"), str) and (given or len(value) == 1):
        return [Call(value["name"], _decoded(given[0] if given else None))]
    if nested := [value[key] for key in _NESTED_UNDER if isinstance(value.get(key), dict | list)]:
        return _json_calls(nested)
    if (
        len(value) == 1
        and isinstance(arguments := _decoded(*value.values()), dict)
        and all(value.values())
    ):
        return [Call(next(iter(value)), arguments)]
    return []


def _decoded(arguments: Any) -> Any:
    with suppress(*_UNREADABLE):
        return (
            json.loads(arguments) if isinstance(arguments, str) and arguments else arguments or {}
        )
    return arguments


def _python_calls(text: str) -> list[Call]:
    if len(text) > _LONGEST_PYTHON:
        return []
    with suppress(*_UNREADABLE), warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text, mode="eval").body
        nodes = tree.elts if isinstance(tree, ast.List | ast.Tuple) else [tree]
        return [
            Call(
                ast.unparse(node.func),
                {str(index): ast.unparse(value) for index, value in enumerate(node.args)}
                | {word.arg or "": _literal(word.value) for word in node.keywords},
            )
            for node in nodes
            if isinstance(node, ast.Call)
        ]
    return []


def _literal(node: ast.expr) -> Any:
    with suppress(*_UNREADABLE):
        return json.loads(json.dumps(ast.literal_eval(node)))
    text = ast.unparse(node)
    return {"true": True, "false": False, "null": None}.get(text, text)


def accepted_sets(reference: Any) -> list[list[Call]]:
    """A call, a list of calls that are all needed, or a list of such lists. Raises ValueError."""
    items = reference if isinstance(reference, list) else [reference]
    several = bool(items) and all(isinstance(item, list) for item in items)
    return [list(map(_accepted, one)) for one in (items if several else [items])]


def _accepted(item: Any) -> Call:
    if isinstance(item, dict) and len(item) == 1 and not item.keys() & {"name", "function"}:
        ((name, values),) = item.items()
        if isinstance(values, dict) and all(isinstance(v, list) for v in values.values()):
            return Call(name, values, lists_values=True)
    elif len(calls := _json_calls(item)) == 1 and isinstance(calls[0].arguments, dict):
        return calls[0]
    raise ValueError(
        'an accepted call is {"name": NAME, "arguments": {...}} or {NAME: {ARGUMENT: [VALUE, ...]}}'
    )


def compare_calls(made: Sequence[Call], wanted: Sequence[Call]) -> tuple[bool, bool]:
    """Whether the names are right, and whether the arguments are too. Order does not count."""
    if sorted(call.name for call in made) != sorted(call.name for call in wanted):
        return False, False

    def fits(one: int, other: int) -> bool:
        name, values, lists_values = wanted[other]
        same = _among if lists_values else equal_values
        return made[one].name == name and same(made[one].arguments, values)

    return True, not unpaired(len(made), len(wanted), fits)[0]


def unpaired(
    ones: int, others: int, fits: Callable[[int, int], bool]
) -> tuple[list[int], list[int]]:
    """The numbers of those on each side that the best pairing leaves over.

    Taking the first call that fits could use up the only partner of a later one.
    """
    partners: dict[int, int] = {}

    def place(one: int, tried: set[int]) -> bool:
        for other in sorted(range(others), key=partners.__contains__):  # free ones first
            if other not in tried and fits(one, other):
                tried.add(other)
                if other not in partners or place(partners[other], tried):
                    partners[other] = one
                    return True
        return False

    left = [one for one in range(ones) if not place(one, set())]
    return left, [other for other in range(others) if other not in partners]


def equal_values(value: Any, wanted: Any) -> bool:
    """As JSON values: 1 is 1.0, and is neither true nor "1"."""
    if isinstance(value, dict) and isinstance(wanted, dict):
        return value.keys() == wanted.keys() and all(
            equal_values(value[k], wanted[k]) for k in value
        )
    if isinstance(value, list) and isinstance(wanted, list):
        return len(value) == len(wanted) and all(map(equal_values, value, wanted))
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)


def _among(arguments: Any, accepted: dict[str, list[Any]]) -> bool:
    if not isinstance(arguments, dict) or arguments.keys() - accepted.keys():
        return False
    return all(
        any(_near(arguments[name], value) for value in values)
        if name in arguments
        else "" in values
        for name, values in accepted.items()
    )


def _near(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict) and all(isinstance(values, list) for values in wanted.values()):
        return _among(value, wanted)
    if isinstance(value, list) and isinstance(wanted, list):
        return len(value) == len(wanted) and all(map(_near, value, wanted))
    if isinstance(value, str) and isinstance(wanted, str):
        value, wanted = (
            re.sub(r"[ ,./_*^-]", "", t).lower().replace("'", '"') for t in (value, wanted)
        )
    return equal_values(value, wanted)
