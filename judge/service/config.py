"""The operator's file: all that a request may choose from, and who may ask."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from judge.benchmarks.registry import benchmark_for
from judge.errors import InputError, UsageError
from judge.files import check_format, explain, read_document
from judge.jsontext import Json
from judge.rubrics.loading import built_in_rubrics, is_built_in_name, load_rubric
from judge.rubrics.schema import Rubric
from judge.settings import Dollars, Strict

CONFIG_FORMAT = 1
TOKEN_NAME = r"^[A-Za-z0-9_.@-]{1,64}$"

Count = Annotated[int, Field(ge=1)]
TokenName = Annotated[str, Field(pattern=TOKEN_NAME)]


class Limits(Strict):
    body_mb: Annotated[float, Field(gt=0)] = 32
    running_runs: Count = 4
    # The rest are for each token, so that one client cannot shut the others out.
    queued_runs: Count = 32
    requests_in_flight: Count = 1024
    requests_per_minute: Count | None = None


class Token(Strict):
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    budget: Dollars | None = None


class OfferedBenchmark(Strict):
    """The flags of `judge score` that name files or models, and so are the operator's to give."""

    bench: str | None = None
    data: str | None = None
    baseline: str | None = None
    prompts: str | None = None
    options: Json = {}


class Config(Strict):
    format: int = CONFIG_FORMAT
    judges: dict[str, Json] = {}
    rubrics: tuple[str, ...] | None = None
    benchmarks: dict[str, OfferedBenchmark] = {}
    allow_code: bool = False
    tokens: dict[TokenName, Token] = {}
    limits: Limits = Limits()

    @model_validator(mode="after")
    def _tokens_differ(self) -> Self:
        if len({token.sha256 for token in self.tokens.values()}) < len(self.tokens):
            raise ValueError("two tokens have the same sha256")
        return self


def read_config(path: Path) -> Config:
    """Paths in the file are relative to it."""
    document = read_document(path)
    check_format(document.get("format", CONFIG_FORMAT), CONFIG_FORMAT, path)
    try:
        config = Config.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None

    def beside(name: str) -> str:
        found = (path.parent / Path(name).expanduser()).absolute()
        if not found.exists():
            raise InputError(f"{path}: there is nothing at {found}")
        return str(found)

    benchmarks = {}
    for name, offer in config.benchmarks.items():
        try:
            kind = benchmark_for(offer.bench or name)
        except UsageError as error:
            raise InputError(f"{path}: {error}") from None
        if kind and kind.runs_code and not config.allow_code:
            raise InputError(
                f"{path}: {name} runs its clients' code, so it needs allow_code = true"
            )
        files = offer.model_dump(include={"data", "baseline", "prompts"}, exclude_none=True)
        found = {role: beside(file) for role, file in files.items()}
        benchmarks[name] = offer.model_copy(
            update={"bench": kind.name if kind else offer.bench or name, **found}
        )
    rubrics = config.rubrics and tuple(
        r if is_built_in_name(r) else beside(r) for r in config.rubrics
    )
    return config.model_copy(update={"benchmarks": benchmarks, "rubrics": rubrics})


def offered_rubrics(config: Config) -> dict[str, tuple[str, Rubric]]:
    """By name: where each one is, and what it holds. By default, the general built-in ones."""
    built_in = built_in_rubrics()
    sources = [n for n in built_in if "/" not in n] if config.rubrics is None else config.rubrics
    offered = {}
    for source in sources:
        rubric = load_rubric(source)
        name = source if is_built_in_name(source) else rubric.name
        if name in offered:
            raise UsageError(f"two of the service's rubrics are called {name!r}")
        offered[name] = source, rubric
    return offered
