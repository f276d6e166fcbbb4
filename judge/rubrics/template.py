"""Rubric templates: Jinja in a sandbox, filled in one pass, so that users' text stays text."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, TemplateError, TemplateSyntaxError, meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from judge.errors import InputError

MAX_PROMPT_CHARS = 40_000_000

_MOST_REPEATS = 10_000
_DEEPEST_LOOPS = 3
# Macros and recursive loops can run without end, and a rubric has no other files to load.
_FORBIDDEN = (
    nodes.Macro,
    nodes.CallBlock,
    nodes.Import,
    nodes.FromImport,
    nodes.Include,
    nodes.Extends,
)
_UNBOUNDED_METHODS = {"center", "ljust", "rjust", "zfill", "expandtabs", "format", "format_map"}


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        sizes = [len(x) if hasattr(x, "__len__") else abs(x) for x in (left, right)]
        if operator == "**" or sizes[0] * sizes[1] > _MOST_REPEATS:
            raise SecurityError(f"the result of {operator} is too large for a rubric")
        return super().call_binop(context, operator, left, right)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return attr not in _UNBOUNDED_METHODS and super().is_safe_attribute(obj, attr, value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A column called `items` or `values` is the column, not the dict's method.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        found = super().getitem(obj, argument)
        return self.undefined(obj=obj, name=argument) if callable(found) else found


def tagged(text: object, name: str) -> str:
    """The text between tags that it does not itself contain, so it cannot close them."""
    text = str(text)
    if "</" in text:
        taken = set(re.findall(rf"</\s*({re.escape(name)}(?:-\d+)?)", text.lower()))
        names = (f"{name}-{n}" if n > 1 else name for n in range(1, len(taken) + 2))
        name = next(free for free in names if free not in taken)
    return f"<{name}>\n{text}\n</{name}>"


_ENVIRONMENT = _Sandbox(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_ENVIRONMENT.globals.clear()
_ENVIRONMENT.filters["tagged"] = tagged
for _name in ("random", "center"):  # one would never hit the cache, and one can fill the memory
    del _ENVIRONMENT.filters[_name]


class Template:
    def __init__(self, source: str, origin: str) -> None:
        self._origin = origin
        try:
            tree = _ENVIRONMENT.parse(source)
            self.variables = frozenset(meta.find_undeclared_variables(tree))
            self._template = _ENVIRONMENT.from_string(source)
            self._template.globals = {}  # there are none, and Jinja's ChainMap is slow to say so
        except TemplateSyntaxError as error:
            raise InputError(f"{origin}, line {error.lineno}: {error.message}") from None
        except (RecursionError, SyntaxError):
            raise InputError(f"{origin}: the template is nested too deeply") from None
        if forbidden := list(tree.find_all(_FORBIDDEN)):
            raise InputError(
                f"{origin}, line {forbidden[0].lineno}: a rubric has no macros or imports"
            )
        for loop in tree.find_all(nodes.For):
            if loop.recursive or _loop_depth(loop) > _DEEPEST_LOOPS:
                raise InputError(f"{origin}, line {loop.lineno}: loops are nested too deeply")

    def render(self, variables: Mapping[str, Any]) -> str:
        parts, size = [], 0
        try:
            context = self._template.new_context(dict(variables), shared=True)
            for part in self._template.root_render_func(context):
                parts.append(part)
                if (size := size + len(part)) > MAX_PROMPT_CHARS:
                    raise SecurityError(f"the prompt is over {MAX_PROMPT_CHARS:,} characters")
        except (TemplateError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            cause = str(error).replace("'dict object' has no attribute", "there is no value for")
            raise InputError(f"{self._origin}: {cause}") from None
        return "".join(parts)


def _loop_depth(loop: nodes.For) -> int:
    return 1 + max(map(_loop_depth, loop.find_all(nodes.For)), default=0)


@lru_cache(maxsize=256)
def compiled(source: str, origin: str) -> Template:
    return Template(source, origin)
