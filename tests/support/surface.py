"""What a program written against judge may rely on, as one line a fact.

python -m tests.support.surface      adds what is new to the snapshot, and removes nothing
"""

import argparse
import asyncio
import contextlib
import dataclasses
import inspect
import io
import json
import re
import shutil
import tempfile
import tomllib
import typing
from importlib import import_module
from pathlib import Path

import httpx
import pytest

import judge
import judge.plugins
from judge.backends.registry import PROVIDERS
from judge.benchmarks.base import Job
from judge.benchmarks.registry import BENCHMARKS, find_benchmark
from judge.cli.main import COMMANDS, build_parser, main
from judge.cli.status import Exit
from judge.errors import UsageError
from judge.rubrics.loading import built_in_rubrics, load_rubric
from judge.rubrics.schema import Rubric
from judge.runs.suites.schema import Suite
from judge.service.app import running_service
from judge.service.config import Config
from judge.settings import Settings
from tests.support.files import ROOT

SNAPSHOT = ROOT / "tests/fixtures/surface.txt"

# api.py imports these on use, so its annotations name them without holding them.
_LATE_IMPORTS = (
    "analysis.align.report",
    "analysis.audit.report",
    "runs.generation.arguments",
    "runs.suites.plan",
)


_ALIASES = ("/health", "/metrics", "/docs")
_INTERNAL = re.compile(r"\(under=\)|\(_|untrusted_base_url|withheld|judge_name")


def surface(members=None):
    """`members` picks among the classes' attributes. Without it, all are listed."""
    parts = python_names(members), flags(), json_fields(), asyncio.run(routes()), keys(), names()
    return {line for part in parts for line in part if not _INTERNAL.search(line)}


def documented(path):
    """The names that the API's own page shows as code. Only these members are public."""
    if ".plugins." in path:
        page = ROOT / "docs/reference/architecture.md"
        _, text = page.read_text("utf-8").split("\n## Plug-ins\n")
    else:
        text = (ROOT / "docs/reference/api.md").read_text("utf-8")
        text = re.sub(r"(?s)\n## JSON output\n.*?(?=\n## )", "", text)  # fields, not members
    return set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`.*?`", text))))


def python_names(members):
    for module in (judge, judge.plugins):
        for name in module.__all__:
            path, thing = f"python {module.__name__}.{name}", getattr(module, name)
            yield path
            if inspect.isclass(thing):
                yield from _members(path, thing, members)
            elif callable(thing):
                yield from _parameters(path, thing)


def _members(path, kind, members):
    if kind is judge.plugins.Strict:  # its members are pydantic's
        return
    if issubclass(kind, Exception):
        yield from (f"{path} is a {base.__name__}" for base in kind.__mro__[1:-3])
    elif not dataclasses.is_dataclass(kind) and kind is not judge.plugins.Caller:
        yield from _parameters(path, kind.__init__)
    assigned = getattr(getattr(kind.__init__, "__code__", None), "co_names", ())
    own = {*dir(kind), *getattr(kind, "__annotations__", ())}
    if not dataclasses.is_dataclass(kind):
        own |= {name for name in assigned if f"self.{name}" in inspect.getsource(kind)}
    for name in (own & members(path) if members else own) - set(dir(Exception)):
        if not name.startswith("_"):
            yield f"{path}.{name}"
            if inspect.isfunction(member := getattr(kind, name, None)):
                yield from _parameters(f"{path}.{name}", member)


def _parameters(path, function):
    if inspect.iscoroutinefunction(function):
        yield f"{path} is awaited"
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_KEYWORD:
            yield from (f"{path}({key}=)" for key in _unpacked(parameter.annotation))
        elif parameter.kind is parameter.VAR_POSITIONAL:
            yield f"{path}(*)"
        else:
            yield f"{path}({parameter.name}=)"
            if parameter.default is not parameter.empty:
                yield f"{path}({parameter.name}=) is optional"
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                yield f"{path}({parameter.name}=) is at {place}"


def _unpacked(annotation):
    if isinstance(annotation, str):
        name = annotation.removeprefix("Unpack[").removesuffix("]")
        modules = (vars(import_module(f"judge.{module}")) for module in _LATE_IMPORTS)
        return next(module[name] for module in modules if name in module).__annotations__
    return [key for kind in typing.get_args(annotation) for key in kind.__annotations__]


def flags():
    for group in COMMANDS.values():
        for command in group:
            yield from _flags_of(f"command judge {command}", build_parser(command))
    yield from (f"status {status.value} {status.name.lower()}" for status in Exit)


def _flags_of(path, parser):
    yield path
    place = 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield from _flags_of(f"{path} {name}", below)
        elif not isinstance(action, argparse._HelpAction):
            place += not action.option_strings
            for flag in action.option_strings or [f"ARGUMENT-{place}"]:
                yield f"{path} {flag}" + " VALUE" * bool(
                    action.option_strings and action.nargs != 0
                )
                yield from (f"{path} {flag} {choice}" for choice in action.choices or ())


def json_fields():
    """What `--json` prints for two runs from the frozen cache."""
    score = "score preds.jsonl --judge openai:test-judge-2026-01-01@r1 --cache store --offline"
    commands = [
        f"{score} --out one",
        f"{score} --limit 1 --dry-run",
        "show one",
        "compare one one",
        "rank one single-run --force",
        "plan --detect 1 --sd 2",
        "holdout ledger.json one",
        "cache stats --cache store",
    ]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "tests/fixtures/format-1", ".", dirs_exist_ok=True)
        for command in commands:
            with (
                contextlib.redirect_stdout(io.StringIO()) as out,
                contextlib.redirect_stderr(io.StringIO()),
            ):
                assert main([*command.split(), "--json"]) == 0, command
            name = command.split()[0] + " --dry-run" * ("--dry-run" in command)
            yield from _paths(f"json {name} ", json.loads(out.getvalue()))


def _paths(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _paths(path, item)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield path + name
            yield from _paths(f"{path}{name}.", item)


async def routes():
    with tempfile.TemporaryDirectory() as folder:
        settings = {"judge": "openai:m", "cache": f"{folder}/cache"}
        async with (
            running_service(Config(), settings, Path(folder)) as app,
            httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client,
        ):
            described = (await client.get("http://localhost/openapi.json")).json()
            aliases = {path: await client.get(f"http://localhost{path}") for path in _ALIASES}
    schemas = described["components"]["schemas"]
    lines = [f"route GET {path}" for path, response in aliases.items() if response.is_success]
    for path, operations in described["paths"].items():
        for method, operation in operations.items():
            lines.append(route := f"route {method.upper()} {path}")
            lines += (f"{route} ?{p['name']}" for p in operation.get("parameters", ()))
            for part, body in {
                "in": operation.get("requestBody"),
                **operation["responses"],
            }.items():
                if not part.endswith("XX") or path == "/v1/rate":
                    lines += _fields(f"{route} {part} ", body, schemas)
    return lines


def _fields(path, node, schemas):
    """Every property that a JSON schema reaches, by its path."""
    if isinstance(node, list):
        for item in node:
            yield from _fields(path, item, schemas)
    elif isinstance(node, dict):
        if "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            yield from _fields(path, schemas[name], schemas)
        for name, below in node.get("properties", {}).items():
            yield path + name
            yield from _fields(f"{path}{name}.", below, schemas)
        yield from _fields(path, [v for k, v in node.items() if k != "properties"], schemas)


def keys():
    files = {"judge.toml": Settings, "rubric": Rubric, "suite": Suite, "service": Config}
    for name, model in files.items():
        schema = model.model_json_schema()
        schemas = schema.pop("$defs", {})
        yield from _fields(f"key {name} ", schema, schemas)


def names():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    yield from (f"extra {name}" for name in project["optional-dependencies"])
    yield from (f"provider {name}" for name in PROVIDERS)
    for name in BENCHMARKS:
        yield f"bench {name}"
        with pytest.raises(UsageError, match="Known: ") as refusal:
            find_benchmark(name).load(Job(predictions=[], options={"?": 1}), print)
        options = set(str(refusal.value).partition("Known: ")[2].split(", ")) - {"none"}
        yield from (f"bench {name} --option {option}" for option in options)
    for name in built_in_rubrics():
        yield f"rubric {name}"
        yield from (f"rubric {name} --option {option}" for option in load_rubric(name).options)


def snapshot():
    return set(SNAPSHOT.read_text("utf-8").splitlines())


if __name__ == "__main__":
    lines = sorted(surface(documented) | (snapshot() if SNAPSHOT.exists() else set()))
    SNAPSHOT.write_text("".join(f"{line}\n" for line in lines), "utf-8")
