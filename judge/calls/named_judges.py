"""From settings to connections. A judge that is named in them has a connection of its own."""

import os
from dataclasses import replace
from functools import partial

from judge.backends.base import Connection, KeySource
from judge.backends.credentials import key_from_command
from judge.backends.registry import LOCAL_JUDGES, owner_of_url, parse_spec
from judge.calls.gateway import Gateway
from judge.errors import UsageError, unknown
from judge.settings import JudgeSettings, Settings


def connection_of(settings: Settings, api_key: str | KeySource | None = None) -> Connection:
    """The connection of the models that are not named judges."""
    _check_name(settings)
    key, unusable = (api_key, None) if api_key else _key_of(settings)
    return Connection(
        base_url=settings.base_url,
        api_key=key,
        headers=settings.headers,
        provider=owner_of_url(settings.judge),
        untrusted=settings.untrusted_base_url,
        unusable=unusable,
        models=settings.models,
        timeout=settings.timeout,
        timeout_grows="timeout" not in settings.model_fields_set,
        device=settings.device,
        concurrency=settings.concurrency,
        concurrency_grows="concurrency" not in settings.model_fields_set,
        rpm=settings.rpm,
        tpm=settings.tpm,
    )


def resolve_judge(settings: Settings, gateway: Gateway) -> Settings:
    """If `settings.judge` is a named judge: connect it, and give its spec and its own settings."""
    _check_name(settings)
    name = settings.judge or ""
    is_default = settings.judge_name and settings.judges[settings.judge_name].judge == name
    own = settings.judges.get(settings.judge_name or "" if is_default else name)
    if own is None:
        return settings
    changes = {field: getattr(own, field) for field in own.model_fields_set}
    changes |= {"params": settings.params | own.params, "judge_name": None}
    merged = settings.model_copy(update=changes)

    key, unusable = _key_of(own)
    others = (key, own.base_url, settings.base_url, settings.api_key_env, settings.key_command)
    if is_default and not any(others):
        key = gateway.connection.api_key  # the argument of `Judge`
    spec = parse_spec(own.judge)
    connection = replace(
        connection_of(merged),
        base_url=own.base_url,
        api_key=key,
        headers=own.headers,
        untrusted=False,
        own_server=bool(own.base_url),
        unusable=unusable,
        price=own.price,
        shared=gateway.connection.shared,
    )
    backend = gateway.backend(spec, connection)
    if not backend.local and backend.connection.base_url != own.base_url:
        raise UsageError(
            f"{spec} is on two servers in this run, and their replies would share a cache. "
            f"Tell them apart with @REVISION"
        )
    return merged


def _key_of(settings: JudgeSettings) -> tuple[str | KeySource | None, str | None]:
    """The key, and why no call can be made if that is so. An offline run needs none."""
    if settings.key_command:
        return partial(key_from_command, settings.key_command), settings.withheld
    if not settings.api_key_env:
        return None, settings.withheld
    key = os.environ.get(settings.api_key_env)
    return key, settings.withheld if key else f"{settings.api_key_env} is not set"


def _check_name(settings: Settings) -> None:
    name, known = settings.judge, [*settings.judges, *LOCAL_JUDGES]
    if settings.judges and name and ":" not in name and name not in known:
        raise UsageError(f"{unknown('judge', name, known)}, or PROVIDER:MODEL")
