"""Finding a rubric, and checking it before any call is made."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from judge.errors import InputError, UsageError, unknown
from judge.files import check_format, explain, read_document
from judge.jsontext import Json
from judge.rubrics.prompts import CONVERSATION_VARIABLES, VARIABLES
from judge.rubrics.schema import RUBRIC_FORMAT, Rubric
from judge.rubrics.template import compiled

_INSTALLED = Path(__file__).with_name("builtin")
BUILT_IN = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[2] / "rubrics"

FIRST_VERSION = "@1"
"""A rubric's first version is the file `name.toml`, and later ones are `name@2.toml` and so on."""

# As in a prompt's `\boxed` or `\frac`, or a pattern's word boundary.
_UNMEANT_ESCAPES = {"\b": r"\b", "\f": r"\f"}


def built_in_rubrics() -> dict[str, Path]:
    """By name. A benchmark's own rubrics are in a folder, and are named `folder/name`."""
    paths = sorted(BUILT_IN.rglob("*.toml"), key=lambda path: (len(path.parts), path))
    return {path.relative_to(BUILT_IN).with_suffix("").as_posix(): path for path in paths}


def is_built_in_name(name: str) -> bool:
    return name.removesuffix(FIRST_VERSION) in built_in_rubrics()


def find_rubric(name: str | os.PathLike[str]) -> Path:
    known = built_in_rubrics()
    if isinstance(name, str) and (path := known.get(name.removesuffix(FIRST_VERSION))):
        return path
    path = Path(name).expanduser()
    if path.is_file() or path.suffix:
        return path
    for ending in (".toml", ".yaml", ".yml", ".json"):
        if Path(f"{path}{ending}").is_file():
            raise UsageError(f"unknown rubric {str(name)!r}. For the file, write {name}{ending}")
    raise UsageError(unknown("rubric", str(name), known))


def load_rubric(name: str | os.PathLike[str]) -> Rubric:
    """A built-in rubric by name, or a file."""
    path = find_rubric(name)
    named: Json = {"name": path.stem}
    if isinstance(name, str) and is_built_in_name(name) and "@" in name:
        named = {"name": path.stem.partition("@")[0], "version": int(name.rpartition("@")[2])}
    rubric = rubric_from(named | read_document(path), str(path))
    for text in (rubric.system, rubric.prompt, rubric.verdict.pattern or ""):
        for character, escape in _UNMEANT_ESCAPES.items():
            if character in text:
                raise InputError(
                    f"{path}: {escape} in double quotes is a control character. "
                    f"Write \\{escape}, or use 'single quotes'"
                )
    return rubric


def is_built_in(rubric: Rubric) -> bool:
    paths = built_in_rubrics().items()
    named = [name for name, path in paths if path.stem.partition("@")[0] == rubric.name]
    return any(load_rubric(name).to_json() == rubric.to_json() for name in named)


def has_text_of(rubric: Rubric, built_in: str) -> bool:
    """Whatever the rubric is called: a benchmark names its own with their folder."""
    return load_rubric(built_in).to_json() | {"name": rubric.name} == rubric.to_json()


def rubric_from(document: Json, origin: str) -> Rubric:
    check_format(document.get("format", RUBRIC_FORMAT), RUBRIC_FORMAT, origin)
    try:
        rubric = Rubric.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{origin}: {explain(error)}") from None
    if strays := sorted(rubric.options.keys() & VARIABLES[rubric.kind]):
        raise InputError(f"{origin}: an option may not be called {strays[0]!r}, as a variable is")
    if rubric.prompt:
        _check_prompt(rubric, rubric.prompt, f"{origin}: prompt")
    if rubric.direct.prompt:
        shown = rubric.direct.prompt + (rubric.direct.pair or "")
        _check_prompt(rubric, shown, f"{origin}: direct.prompt")
    if any(
        f"{{{{ {name} }}}}" in rubric.system for name in VARIABLES[rubric.kind] | {*rubric.options}
    ):
        raise InputError(f"{origin}: `system` is sent as it stands; put variables in `prompt`")
    return rubric


def _check_prompt(rubric: Rubric, source: str, origin: str) -> None:
    used = compiled(source, origin).variables
    # A pair of answers has no one conversation, but the tools are the same for both.
    whole = set(CONVERSATION_VARIABLES) if rubric.kind == "single" else {"tools"}
    allowed = VARIABLES[rubric.kind] | rubric.options.keys() | whole
    if strays := sorted(used - allowed):
        raise InputError(
            f"{origin}: {unknown(f'variable for a {rubric.kind} rubric', strays[0], allowed)}"
        )
    for suffix in ("_a", "_b") if rubric.kind == "pairwise" else ("",):
        if not used & {
            f"output{suffix}",
            f"outputs{suffix}",
            *(whole - {"tools", *rubric.options}),
        }:
            raise InputError(
                f"{origin} never shows the judge the answer. Write {{{{ output{suffix} }}}} in it"
            )


def option_values(rubric: Rubric, given: Mapping[str, Any]) -> Json:
    """A value for each of the rubric's options, of the type of its default."""
    values: Json = {}
    for name, option in rubric.options.items():
        value = given.get(name, option.default)
        if value is None or (option.default is None and not str(value).strip()):
            about = f" ({option.help})" if option.help else ""
            raise UsageError(f"the rubric {rubric.name} needs --option {name}=...{about}")
        if option.default is not None and not isinstance(option.default, str):
            try:
                value = TypeAdapter(type(option.default)).validate_python(value)
            except ValidationError as error:
                raise UsageError(f"--option {name}: {explain(error)}") from None
        values[name] = value
    return values
