"""A suite file."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from judge.benchmarks.datasets import DATASETS
from judge.benchmarks.registry import download_of
from judge.errors import InputError, UsageError, unknown
from judge.files import check_format, explain, read_document
from judge.runs.generation.recipe import Model
from judge.settings import Strict, checked_url

SUITE_FORMAT = 1
OWN_PROMPT = "default"
BUILT_IN = Path(__file__).with_name("builtin")


class Entrant(Model):
    name: str = ""
    model: str = ""
    base_url: str | None = None
    predictions: dict[str, str] = {}
    """Files that exist already, by benchmark name, or by `name:template`."""

    @field_validator("base_url")
    @classmethod
    def _http_url(cls, url: str | None) -> str | None:
        return url and checked_url(url)

    @property
    def title(self) -> str:
        return self.name or self.model


class Entry(Strict):
    name: str = ""
    bench: str | None = None
    rubric: str | None = None
    data: str | None = None
    download: tuple[str, ...] = ()
    """Its data sets in `judge data list`, the questions first. By default, the benchmark's."""
    baseline: str | None = None
    prompts: str | None = None
    examples: str | None = None
    fields: dict[str, str] = {}
    options: dict[str, Any] = {}
    group_by: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    """The table's columns. By default, the benchmark's headline."""
    templates: Annotated[tuple[str, ...], Field(min_length=1)] = (OWN_PROMPT,)
    shots: Annotated[int, Field(ge=0)] | None = None
    samples: Annotated[int, Field(ge=1)] = 1
    likelihood: bool = False
    perturb: tuple[str, ...] = ()
    """Kinds of variant to ask beside each question."""
    limit: Annotated[int, Field(ge=1)] | None = None

    @property
    def title(self) -> str:
        return self.name or self.bench or Path(self.rubric or "quality").stem

    @property
    def data_sets(self) -> list[str]:
        return list(self.download or filter(None, [download_of(self.bench)]))


class Suite(Strict):
    format: int = SUITE_FORMAT
    name: str = ""
    description: str = ""
    notes: tuple[str, ...] = ()
    models: tuple[Entrant, ...] = ()
    benchmarks: Annotated[tuple[Entry, ...], Field(min_length=1)]
    templates: dict[str, str] = {}
    skills: dict[str, tuple[str, ...]] = {}
    """For each skill, its datasets: a benchmark's name, or `name/group` for one of its tasks."""

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        titles = [entry.title for entry in self.benchmarks]
        for kind, names in (("benchmarks", titles), ("models", [m.title for m in self.models])):
            for name, count in Counter(names).items():
                if count > 1:
                    raise ValueError(f"two {kind} are called {name!r}. Give each a `name`")
        for entry in self.benchmarks:
            if strays := sorted(set(entry.templates) - {*self.templates, OWN_PROMPT}):
                raise ValueError(unknown("template", strays[0], [*self.templates, OWN_PROMPT]))
            if strays := sorted(set(entry.download) - DATASETS.keys()):
                raise ValueError(unknown("data set", strays[0], DATASETS))
            if "sandbox" in entry.options:
                raise ValueError("only --option on the command line can turn the sandbox off")
        given = [key.partition(":")[0] for model in self.models for key in model.predictions]
        named = [name.partition("/")[0] for names in self.skills.values() for name in names]
        for name in (*given, *named):
            if name not in titles:
                raise ValueError(unknown("benchmark", name, titles))
        if not all(model.title for model in self.models):
            raise ValueError("a model needs a `model`, or a `name` and `predictions`")
        return self


def built_in_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}


def load_suite(name: str | os.PathLike[str]) -> tuple[Suite, Path | None]:
    """The suite, and the folder that its paths start from. A built-in one has none."""
    known = built_in_suites()
    is_built_in = isinstance(name, str) and name in known
    path = known[str(name)] if is_built_in else Path(name).expanduser()
    if not path.suffix and not path.is_file():
        raise UsageError(unknown("suite", str(name), known))
    document = read_document(path)
    check_format(document.get("format", SUITE_FORMAT), SUITE_FORMAT, path)
    for key, field in (("models", "model"), ("benchmarks", "bench")):
        if isinstance(items := document.get(key), list):
            document[key] = [{field: item} if isinstance(item, str) else item for item in items]
    try:
        suite = Suite.model_validate({"name": path.stem, **document})
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None
    return suite, None if is_built_in else path.parent
