"""`gemini:` is the Gemini API, with a key from Google AI Studio."""

import re
from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import quote

from judge.backends.gemini import wire
from judge.backends.hosted import HostedBackend
from judge.backends.known_models import with_defaults
from judge.settings import ModelFacts
from judge.types import Reply, Request

_MAY_LOOP = re.compile(r"gemini-([3-9]|.*-latest)")
"""From Gemini 3 on, a low temperature can make a model repeat itself up to its token limit."""


class GeminiBackend(HostedBackend):
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    key_variables: ClassVar[tuple[str, ...]] = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    official_url = "https://generativelanguage.googleapis.com"

    @property
    def sold_as(self) -> tuple[str, str]:
        return "google", self.spec.model.removeprefix("models/")

    def facts(self, overrides: Mapping[str, ModelFacts]) -> ModelFacts:
        usual = ModelFacts(temperature="unset" if _MAY_LOOP.search(self.spec.model) else None)
        return with_defaults(super().facts(overrides), usual)

    def reply_limit(self, request: Request) -> int:
        return wire.reply_limit(request)

    def key_headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    async def send(self, request: Request) -> Reply:
        model = quote(request.model.removeprefix("models/"), safe="")
        url = self.url(f"/v1beta/models/{model}:generateContent", "v1", "v1beta")
        body = wire.to_body(request)
        async with self.authorized() as key:
            answer = await self.post(url, key, body, request)
        return wire.to_reply(answer, request)
