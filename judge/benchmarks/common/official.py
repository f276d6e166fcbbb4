"""Upstream's prompts as rubrics, and how a run differs from the official protocol."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from judge.benchmarks.base import Setup
from judge.errors import InputError
from judge.jsontext import Json, digest
from judge.rubrics.loading import rubric_from
from judge.rubrics.schema import Rubric
from judge.scorers.base import JUDGE, Method
from judge.settings import Strict
from judge.stats.table import ScoreTable

UPSTREAM = "upstream/"
"""How the name of a rubric made from `--prompts` begins."""

_DIFFERENT = {"data": "questions or references", "baseline": "baseline"}


class OfficialOption(Strict):
    official: bool = False
    """Keep the official scorer's bugs."""


def upstream_rubric(
    name: str,
    template: Any,
    placeholders: Mapping[str, str],
    origin: str,
    *,
    marks: tuple[str, str] = ("{", "}"),
    **keys: Any,
) -> Rubric:
    """`placeholders` give the rubric's expression for each name between `marks`.

    Other braces stay text.
    """
    if not isinstance(template, str) or not isinstance(keys.get("system", ""), str):
        raise InputError(f"{origin}: the prompt {name} is not text")
    names = "|".join(map(re.escape, placeholders))
    opening, closing = map(re.escape, marks)
    source = re.sub(
        rf"{opening}({names}){closing}|[{{\r]",
        lambda found: f"{{{{ {placeholders[found[1]] if found[1] else repr(found[0])} }}}}",
        template,
    )
    source += "\n" if source.endswith("\n") else ""  # a template's last line break is dropped
    return rubric_from({"name": UPSTREAM + name, "prompt": source, **keys}, origin)


def is_upstream(rubric: Rubric) -> bool:
    return rubric.name.startswith(UPSTREAM)


def prompts_digest(setup: Setup) -> str:
    rubrics = [rubric for rubric in setup.rubrics.values() if is_upstream(rubric)]
    return digest(sorted([rubric.system, rubric.prompt] for rubric in rubrics))[:16]


@dataclass(frozen=True, kw_only=True)
class Official:
    """The published protocol. Files are known by how their content's hash begins."""

    judges: tuple[str, ...]
    prompts: tuple[str, ...]
    digests: Mapping[str, str] = field(default_factory=dict)
    temperature: float = 0
    max_tokens: int

    def differences(self, setup: Setup, method: Method) -> list[str]:
        """In the judge, the prompts and the data."""
        pin, rubrics = method.pins[JUDGE], list(setup.rubrics.values())
        found = []
        if pin.model not in self.judges:
            found.append(f"the judge is {pin.spec}, not {self.judges[0]}")
        if method.panel or method.cascade:
            found.append("a panel of judges" if method.panel else "a cascade of judges")
        if not any(map(is_upstream, rubrics)):
            found.append("built-in prompts (--prompts takes the official ones)")
        elif prompts_digest(setup) not in self.prompts:
            found.append("prompts other than the official ones")
        else:
            found += self._settings(method, rubrics)
        return found + [
            f"other {_DIFFERENT[role]} than the official one{('s' if role == 'data' else '')}"
            for role, start in self.digests.items()
            if role in setup.digests and not setup.digests[role].startswith(start)
        ]

    def _settings(self, method: Method, rubrics: list[Rubric]) -> list[str]:
        pin, found = method.pins[JUDGE], []
        wanted = {"temperature": self.temperature, "max_tokens": self.max_tokens}
        wanted |= rubrics[0].judge.params
        sent = {"temperature": pin.temperature, "max_tokens": pin.max_tokens} | pin.params
        for name in wanted | sent:
            if sent.get(name) != wanted.get(name):
                found.append(f"{name} {_shown(sent.get(name))}, not {_shown(wanted.get(name))}")
        if pin.system_prompt is not None and {r.system for r in rubrics} != {pin.system_prompt}:
            found.append("another system prompt")
        if method.weighted and rubrics[0].verdict.form != "token":
            found.append("verdicts weighted by their probabilities")
        if method.repeats > 1:
            found.append(f"{method.repeats} repeats")
        return found


def _shown(value: object) -> str:
    return "unset" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def statement(differences: list[str], table: ScoreTable, rows: int) -> Json:
    """The summary's word on the protocol. `rows` is how many the whole benchmark has."""
    if len(table) < rows:
        differences = [*differences, f"a subset: {len(table):,} of {rows:,} rows were scored"]
    return {"official": not differences, "differences": differences}


def object_schema(**fields: str | list[str]) -> Json:
    """The JSON Schema of a structured reply. Each field is a type's name, or its choices."""
    properties = {
        name: {"type": kind} if isinstance(kind, str) else {"type": "string", "enum": kind}
        for name, kind in fields.items()
    }
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": properties} | closed
