"""Where settings come from: arguments, then `JUDGE_*` variables, then the nearest `judge.toml`."""

import json
import os
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from judge.errors import InputError, UsageError, unknown
from judge.files import check_format, explain, read_document
from judge.jsontext import Json, canonical

FILE_NAME = "judge.toml"
SETTINGS_FORMAT = 1

# The user's own request fields may not replace what judge itself builds.
_RESERVED_PARAMS = {
    "model": "name the model with --judge",
    "messages": "the rubric gives the messages",
    "prompt": "the rubric gives the prompt",
    "temperature": "use --temperature",
    "max_tokens": "use --max-tokens",
    "max_completion_tokens": "use --max-tokens",
    "logprobs": "use --weighted",
    "n": "use --repeats",
    "stream": "replies are not streamed",
    "api_key": "a parameter is stored in the cache; keep the key in the environment",
}
_OWN_HEADERS = ("host", "content-length", "transfer-encoding", "accept-encoding")
_JUDGE_NAME = re.compile(r"(?!local(-\d+b)?$)[\w.-]+")


class Strict(BaseModel):
    """A record read from a user's file: a misspelt key is an error, not a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


Dollars = Annotated[float, Field(ge=0)]


class Rates(Strict):
    """Dollars a million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_pair(cls, value: Any) -> Any:
        pair = value.split(",") if isinstance(value, str) else value
        if not isinstance(pair, list | tuple):
            return value
        if len(pair) != 2:
            raise ValueError("expected INPUT,OUTPUT in dollars a million tokens, such as 0.75,4.5")
        return {"input": pair[0], "output": pair[1]}


class ModelFacts(Strict):
    """What is known of a model. A field left out is unknown."""

    refuses: tuple[str, ...] | None = None
    """Settings that the model always refuses."""
    reasons: Literal["always", "by_default", "on_request", "never"] | None = None
    """One of OpenAI's kind: while it reasons it refuses sampling settings, and needs room."""
    thinks: bool | None = None
    """It thinks unless told not to, so it needs room for that. It takes sampling settings."""
    temperature: Literal["unset"] | None = None
    """It is sent none unless the user gives one."""
    api: Literal["chat", "responses"] | None = None
    """Which of OpenAI's routes serves it."""
    cache_minimum: Annotated[int, Field(ge=0)] | None = None
    """The fewest tokens that its provider caches of a marked prefix. With 0, none is marked."""
    shutdown: date | None = None
    price: Rates | None = None


class JudgeSettings(Strict):
    """How one judge is reached and asked."""

    base_url: str | None = None
    temperature: Annotated[float, Field(ge=0)] | Literal["unset"] | None = None
    system_prompt: str | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    params: Json = {}
    weighted: bool | None = None
    concurrency: Annotated[int, Field(ge=1, le=10_000)] = 16
    """Unless it is given, this holds only for the user's own functions and for local models."""
    timeout: Annotated[float, Field(gt=0)] = 300
    device: str = "auto"
    rpm: Annotated[float, Field(gt=0)] | None = None
    tpm: Annotated[float, Field(gt=0)] | None = None
    price: Rates | None = None
    """The judge's. Other models' prices go under `models`."""
    api_key_env: str | None = None
    key_command: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)

    withheld: str | None = None
    """Why it cannot be called: its credentials are named by a file that the user has not named."""

    @field_validator("temperature", mode="before")
    @classmethod
    def _number_or_unset(cls, value: Any) -> Any:
        if isinstance(value, str) and value.strip().lower() in ("unset", "none"):
            return "unset"
        try:
            if value is None or 0 <= float(value) < float("inf"):
                return value
        except (TypeError, ValueError):
            pass
        raise ValueError("expected a number from 0 up, or 'unset'")

    @field_validator("base_url")
    @classmethod
    def _http_url(cls, url: str | None) -> str | None:
        return url and checked_url(url)

    @field_validator("params")
    @classmethod
    def _own_fields_only(cls, params: Json) -> Json:
        if strays := sorted(params.keys() & _RESERVED_PARAMS.keys()):
            raise ValueError(f"{strays[0]} cannot be a parameter: {_RESERVED_PARAMS[strays[0]]}")
        try:
            canonical(params)
        except TypeError as error:
            raise ValueError(str(error)) from None
        return params

    @field_validator("headers")
    @classmethod
    def _sendable(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or name.lower() in _OWN_HEADERS:
                raise ValueError(f"{name[:40]!r} cannot be the name of a header")
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"the value of {name} holds a character that no header has")
        return {name: value.strip() for name, value in headers.items()}


class NamedJudge(JudgeSettings):
    judge: str


class Settings(JudgeSettings):
    judge: str | None = None
    repeats: Annotated[int, Field(ge=1, le=1000)] | Literal["auto"] = 1

    cache: str | None = None
    offline: bool = False
    offline_bundles: tuple[str, ...] = ()
    """Bundles, or folders of them, that an offline run reads before the cache."""

    max_cost: Dollars | None = None

    share: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")] | None = None
    """Runs that give one name draw on one `max_cost`, `rpm` and `tpm`."""
    ray: str | None = None

    models: dict[str, ModelFacts] = {}
    """Facts by model name or pattern, over the built-in ones."""

    untrusted_base_url: bool = False
    """The base URL came from a file, so it gets none of the user's credentials."""

    judges: dict[str, NamedJudge] = {}
    judge_name: str | None = None
    """The name by which the user chose `judge`, if it is one of `judges`."""

    @field_validator("judges")
    @classmethod
    def _plain_names(cls, judges: dict[str, NamedJudge]) -> dict[str, NamedJudge]:
        if strays := [name for name in judges if not _JUDGE_NAME.fullmatch(name)]:
            raise ValueError(
                f"{strays[0]!r} cannot name a judge. Use letters, digits, - and _, and not the "
                f"name of a built-in judge"
            )
        return judges


def checked_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected a URL such as http://localhost:8000/v1")
    return url.strip().rstrip("/")


_INTERNAL = {"untrusted_base_url", "withheld", "judge_name"}
_NAMES = Settings.model_fields.keys() - _INTERNAL
_JSON_VARIABLES = {"params", "models", "offline_bundles", "headers", "judges"}
# A header can send a key elsewhere too: gateways take the server to forward to from one.
_CREDENTIALS = ("api_key_env", "key_command", "headers")
_OF_ONE_JUDGE = ("base_url", "price", *_CREDENTIALS)


def load_settings(arguments: Json, near: Path | None = None, named: Path | None = None) -> Settings:
    """Merge the three sources. An argument that is `None` was not given.

    A file is trusted only if the user has `named` it: one that is found may be someone else's.
    """
    given = {name: value for name, value in arguments.items() if value is not None}
    if not named and (variable := os.environ.get("JUDGE_SETTINGS")):
        named = Path(variable)
    file = named or find_settings_file(near)
    from_file, own = _from_file(file) if file else {}, [_from_environment(), given]
    overridden = {name for source in own for name in source}
    chosen = next((source["judge"] for source in reversed(own) if "judge" in source), None)
    if chosen and _provider_in(from_file.get("judge", chosen)) != _provider_in(chosen):
        # The file's key is for the file's judge, and must not go to another provider.
        from_file = {name: value for name, value in from_file.items() if name not in _CREDENTIALS}
    if file and not named:
        from_file = _without_credentials(from_file, file, overridden)
    merged: Json = {}
    for source in (from_file, *own):
        tables = {n: merged.get(n, {}) | dict(source.get(n, {})) for n in ("params", "judges")}
        merged |= source | tables
    if merged.get("judge") in merged["judges"]:
        merged = _with_named_default(merged, given)
    from_file_only = "base_url" in from_file and "base_url" not in overridden
    try:
        return Settings(**merged, untrusted_base_url=from_file_only and not named)
    except ValidationError as error:
        raise UsageError(explain(error)) from None


def _provider_in(judge: object) -> str:
    return str(judge).strip().partition(":")[0]


def _without_credentials(values: Json, file: Path, overridden: set[str]) -> Json:
    kept = {name: value for name, value in values.items() if name not in _CREDENTIALS}
    if names := [name for name in _CREDENTIALS if name in values and name not in overridden]:
        kept["withheld"] = (
            f"{file} sets {names[0]}. A settings file may have come with someone else's data, so "
            f"that counts only in one that you name. If it is yours, give --settings {file} or "
            f"set JUDGE_SETTINGS"
        )
    if judges := values.get("judges"):
        kept["judges"] = {n: _without_credentials(own, file, set()) for n, own in judges.items()}
    return kept


def _with_named_default(merged: Json, given: Json) -> Json:
    """The arguments go over the judge's own settings. Its server and key are no other judge's."""
    name = merged["judge"]
    own = merged["judges"][name]
    flags = {key: value for key, value in given.items() if key in JudgeSettings.model_fields}
    own = own | flags | {"params": own.get("params", {}) | dict(flags.get("params", {}))}
    shared = {k: value for k, value in merged.items() if not (k in flags and k in _OF_ONE_JUDGE)}
    judges = merged["judges"] | {name: own}
    return shared | {"judge": own["judge"], "judge_name": name, "judges": judges}


def find_settings_file(near: Path | None) -> Path | None:
    beside = [near if near.is_dir() else near.parent] if near else []
    folders = [*beside, Path.cwd(), *Path.cwd().parents]
    return next((f / FILE_NAME for f in folders if os.path.isfile(f / FILE_NAME)), None)


def _from_file(path: Path) -> Json:
    values = {name.lower().replace("-", "_"): value for name, value in read_document(path).items()}
    check_format(values.pop("format", SETTINGS_FORMAT), SETTINGS_FORMAT, path)
    if "ray" in values:  # a cluster can run code in its driver, so someone else's file names none
        raise InputError(f"{path}: a Ray cluster is named only by --ray or JUDGE_RAY")
    if strays := sorted(values.keys() - _NAMES):
        raise InputError(f"{path}: {unknown('setting', strays[0], _NAMES)}")
    if isinstance(judges := values.get("judges"), dict):
        values["judges"] = {name: _judge_in(path, name, own) for name, own in judges.items()}
    try:
        settings = Settings(**values)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None

    def beside_file(location: str) -> str:
        return location if "://" in location else str(path.parent / Path(location).expanduser())

    if settings.cache:
        values["cache"] = beside_file(settings.cache)
    values["offline_bundles"] = [beside_file(bundle) for bundle in settings.offline_bundles]
    return values


def _judge_in(path: Path, name: str, table: object) -> Json:
    place = f"{path}: judges.{name}"
    if not isinstance(table, dict) or "judge" not in table:
        raise InputError(f'{place}: it needs a model, such as judge = "openai:MODEL"')
    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    known = NamedJudge.model_fields.keys() - _INTERNAL
    if strays := sorted(values.keys() - known):
        raise InputError(f"{place}: {unknown('setting', strays[0], known)}")
    return values


def _from_environment() -> Json:
    values: Json = {}
    for name in _NAMES:
        variable = f"JUDGE_{name.upper()}"
        if text := os.environ.get(variable):
            try:
                values[name] = json.loads(text) if name in _JSON_VARIABLES else text
                Settings(**{name: values[name]})
            except ValidationError as error:
                raise UsageError(f"{variable}: {explain(error)}") from None
            except ValueError:
                raise UsageError(f"{variable}: expected JSON") from None
    return values
