"""What the backends that call a server share: where it is, and which key it may be given."""

import json
import logging
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import ClassVar
from urllib.parse import urlsplit

from judge.backends.base import Backend, Connection, KeySource, Quotas, Spec
from judge.backends.credentials import RenewingKey, checked_key
from judge.backends.http import Http
from judge.backends.redaction import secrets_sent_to
from judge.errors import JudgeError, RequestRejected, UsageError
from judge.jsontext import Json
from judge.settings import ModelFacts, checked_url
from judge.types import Request

log = logging.getLogger(__name__)

OWN_KEY_NEEDED = "a judge with a base_url of its own needs its own api_key_env or key_command"

_NO_KEY = "none"

_SECONDS_A_TOKEN = 3600 / 128_000  # what Anthropic's SDK allows
_LIMIT_NAME = re.compile(r"max(imum)?[_ ](\w+[_ ])?tokens|output tokens|in the completion", re.I)
_TOO_HIGH = re.compile(r"too large|exceed|less than|<=|range|at most|maximum context", re.I)


class HostedBackend(Backend):
    reads_images = True
    url_variable: ClassVar[str]
    key_variables: ClassVar[tuple[str, ...]]
    headers_variable: ClassVar[str] = ""
    """The SDK's variable for further headers, one `Name: value` a line."""
    official_url: ClassVar[str]

    def __init__(self, spec: Spec, connection: Connection) -> None:
        super().__init__(spec, connection)
        own_url = os.environ.get(self.url_variable) or self.default_url()
        try:
            own_url = own_url and checked_url(own_url)
        except ValueError as error:
            raise UsageError(f"{self.url_variable}: {error}") from None
        self._base_url = connection.base_url or own_url
        self._trusted = not connection.untrusted or self._base_url == own_url
        self._uses_environment = self._base_url == own_url or (
            self._trusted and not connection.own_server
        )

        given = connection.api_key
        keys = [given] if isinstance(given, str) else []
        if self._uses_environment or not connection.own_server:
            keys += [os.environ.get(variable, "") for variable in self.key_variables]
        self._own_key = next(filter(None, keys), "").strip()
        lines = os.environ.get(self.headers_variable, "").splitlines()
        pairs = [line.split(":", 1) for line in lines if ":" in line]
        usual = {name.strip().lower(): value.strip() for name, value in pairs}
        own = {name.lower(): value for name, value in connection.headers.items()}
        self.extra_headers = (usual if self._uses_environment else {}) | (
            own if self._trusted else {}
        )
        words = [word for value in (*usual.values(), *own.values()) for word in value.split()]
        self.secrets = [self._own_key, *secrets_sent_to(self._base_url), *words]

        source = given if callable(given) else None
        if not source and not self._own_key and self._uses_environment:
            source = self.cloud_credentials()
        self._renewing = RenewingKey(source, self.secrets) if source and self._trusted else None
        self.http = Http(connection, self.secrets, self._note_quotas)

    def default_url(self) -> str:
        return self.official_url

    def cloud_credentials(self) -> KeySource | None:
        """Where a key comes from if the user gave none."""
        return None

    def key_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def _note_quotas(self, quotas: Quotas) -> None:
        self.quotas = quotas

    async def connect(self) -> None:
        await self.http.open()

    async def aclose(self) -> None:
        await self.http.aclose()

    @property
    def concurrency_grows(self) -> bool:
        return self.connection.concurrency_grows

    @property
    def base_url(self) -> str:
        return self._base_url

    @cached_property
    def host(self) -> str:
        return urlsplit(self._base_url).netloc.rpartition("@")[2]

    @property
    def self_hosted(self) -> bool:
        return not f".{self.host}".endswith(f".{self.official_url.split('/')[2]}")

    @cached_property
    def known(self) -> ModelFacts:
        return self.facts(self.connection.models)

    def url(self, route: str, *versions: str) -> str:
        """A route's address. The base URL may have a query, and end in one of the `versions`."""
        root, mark, query = self._base_url.partition("?")
        parent, _, last = root.rstrip("/").rpartition("/")
        return (parent if last in versions else root.rstrip("/")) + route + mark + query

    def time_limit(self, request: Request) -> float:
        limit = request.params.get("max_tokens", 0) if self.connection.timeout_grows else 0
        return float(max(self.connection.timeout, limit * _SECONDS_A_TOKEN))

    @cached_property
    def key(self) -> str:
        """The key that does not change. Only a call that misses the cache asks for it."""
        if not self._own_key and not self.self_hosted and self._trusted:
            raise RequestRejected(
                f"{self.key_variables[0]} is not set. Set it, name a server with --base-url, "
                f"or use --judge local"
                if self._uses_environment
                else OWN_KEY_NEEDED
            )
        checked_key(self._own_key)
        if (self._own_key or self.connection.api_key) and not self._trusted:
            log.warning(
                "judge.toml names the server %s, so your API key is not sent to it. "
                "If you trust it, pass it with --base-url",
                self.host,
            )
        return self._own_key if self._trusted and self._own_key else _NO_KEY

    @property
    def key_origin(self) -> str:
        """Where the key comes from, in words that hold no secret."""
        if self._renewing:
            return "your command or function" if self.connection.api_key else "the cloud's sign-in"
        if not (self._own_key and self._trusted):
            return "none"
        variables = (
            v for v in self.key_variables if os.environ.get(v, "").strip() == self._own_key
        )
        return next(variables, "the judge's own key")

    @asynccontextmanager
    async def authorized(self) -> AsyncIterator[str]:
        """The key for one call. If it is refused and can be renewed, the call is tried again."""
        if self.connection.unusable:
            raise RequestRejected(self.connection.unusable)
        if self._renewing:
            async with self._renewing.use() as key:
                yield key
        else:
            yield self.key

    def headers(self, key: str) -> dict[str, str]:
        return {"content-type": "application/json"} | self.key_headers(key) | self.extra_headers

    async def post(self, url: str, key: str, body: Json, request: Request) -> Json:
        content, seconds = json.dumps(body).encode(), self.time_limit(request)
        return await self.http.request(
            "POST", url, headers=self.headers(key), content=content, seconds=seconds
        )


def refuses_default_limit(error: JudgeError, request: Request) -> bool:
    """The room that a model was given to think is more than this server has.

    Sent no limit, the server applies its own, which is lower.
    """
    roomy = request.default_limit and request.params.get("max_tokens", 0) > 8192
    return roomy and bool(_LIMIT_NAME.search(str(error)) and _TOO_HIGH.search(str(error)))
