"""`vertex:MODEL[@VERSION]` is Gemini or Claude on Vertex AI. The version is part of the name."""

import os
import re
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

from judge.backends.anthropic import wire as anthropic_wire
from judge.backends.base import Connection, KeySource, Spec
from judge.backends.gemini import wire
from judge.backends.gemini.backend import GeminiBackend
from judge.backends.hosted import HostedBackend
from judge.backends.http import CONNECT_TIMEOUT, blocking_request
from judge.backends.known_models import CLAUDE_IN_A_CLOUD, with_defaults
from judge.backends.usage import reply_limit_in
from judge.errors import MissingExtra, RequestRejected, UsageError
from judge.settings import ModelFacts
from judge.types import Reply, Request

ANTHROPIC_VERSION = "vertex-2023-10-16"

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class VertexBackend(GeminiBackend):
    url_variable = "GOOGLE_VERTEX_BASE_URL"
    key_variables = ()
    official_url = "https://aiplatform.googleapis.com"

    def __init__(self, spec: Spec, connection: Connection) -> None:
        self._location = os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
        if not re.fullmatch(r"[a-z0-9-]+", self._location):
            raise UsageError("GOOGLE_CLOUD_LOCATION: expected a name such as us-central1 or global")
        self._project = os.environ.get("GOOGLE_CLOUD_PROJECT")
        self._credentials: Any = None
        self._is_claude = spec.model.startswith("claude")
        super().__init__(spec, connection)

    def default_url(self) -> str:
        if self._location in ("us", "eu"):
            return f"https://aiplatform.{self._location}.rep.googleapis.com"
        region = "" if self._location == "global" else f"{self._location}-"
        return f"https://{region}aiplatform.googleapis.com"

    @property
    def self_hosted(self) -> bool:
        return not self.host.endswith(".googleapis.com")

    @property
    def cache_minimum(self) -> int:
        return (self.known.cache_minimum or 0) if self._is_claude else 0

    def facts(self, overrides: Mapping[str, ModelFacts]) -> ModelFacts:
        known = super().facts(overrides)
        return with_defaults(known, CLAUDE_IN_A_CLOUD) if self._is_claude else known

    def reply_limit(self, request: Request) -> int:
        if self._is_claude:
            return reply_limit_in(anthropic_wire.to_body(request))
        return super().reply_limit(request)

    def cloud_credentials(self) -> KeySource:
        return self._access_token

    def key_headers(self, key: str) -> dict[str, str]:
        headers = HostedBackend.key_headers(self, key)
        if payer := getattr(self._credentials, "quota_project_id", None):
            headers["x-goog-user-project"] = payer
        return headers

    async def send(self, request: Request) -> Reply:
        if self._is_claude:
            publisher, method = "anthropic", "rawPredict"
            body = anthropic_wire.to_body(request) | {"anthropic_version": ANTHROPIC_VERSION}
            del body["model"]
        else:
            publisher, method, body = "google", "generateContent", wire.to_body(request)
        model = quote("@".join(filter(None, (request.model, request.revision))), safe="@")
        async with self.authorized() as key:
            if not self._project:
                raise RequestRejected("GOOGLE_CLOUD_PROJECT is not set")
            place = f"projects/{quote(self._project, safe=':')}/locations/{self._location}"
            route = f"/v1/{place}/publishers/{publisher}/models/{model}:{method}"
            answer = await self.post(self.url(route, "v1", "v1beta1"), key, body, request)
        return (
            anthropic_wire.to_reply(answer) if self._is_claude else wire.to_reply(answer, request)
        )

    def _access_token(self) -> str:
        """From Application Default Credentials: a key file, gcloud's sign-in or the machine's."""
        try:
            import google.auth
        except ImportError:
            raise MissingExtra("signing in to Vertex AI", "vertex") from None
        if self._credentials is None:
            self._credentials, project = google.auth.default(scopes=_SCOPES)
            self._project = self._project or project
        self._credentials.refresh(_auth_request)
        return str(self._credentials.token)


def _auth_request(
    url: str, method: str = "GET", body: Any = None, headers: Any = None, **_: Any
) -> SimpleNamespace:
    """google-auth's transport interface."""
    answer = blocking_request(method, url, content=body, headers=headers, timeout=CONNECT_TIMEOUT)
    return SimpleNamespace(status=answer.status_code, headers=answer.headers, data=answer.content)
