"""`anthropic:` is Anthropic's Messages API, over httpx."""

from collections.abc import Mapping

from judge.backends.anthropic import wire
from judge.backends.anthropic.batches import AnthropicBatches
from judge.backends.hosted import HostedBackend
from judge.backends.known_models import with_defaults
from judge.backends.usage import reply_limit_in
from judge.settings import ModelFacts
from judge.types import Reply, Request

API_VERSION = "2026-10-21"

# Whether a model thinks unasked varies, so each gets room to.
_USUAL = ModelFacts(
    refuses=("temperature", "top_p", "top_k", "top_logprobs", "seed"), reasons="by_default"
)


class AnthropicBackend(HostedBackend):
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    headers_variable = "ANTHROPIC_CUSTOM_HEADERS"
    official_url = "https://api.anthropic.com"

    @property
    def sold_as(self) -> tuple[str, str]:
        return "anthropic", self.spec.model

    @property
    def cache_minimum(self) -> int:
        return self.known.cache_minimum or 0

    def facts(self, overrides: Mapping[str, ModelFacts]) -> ModelFacts:
        return with_defaults(super().facts(overrides), _USUAL)

    def reply_limit(self, request: Request) -> int:
        return reply_limit_in(wire.to_body(request))

    def batches(self) -> AnthropicBatches:
        return AnthropicBatches(self)

    def key_headers(self, key: str) -> dict[str, str]:
        return super().key_headers(key) | {"anthropic-version": API_VERSION}

    async def send(self, request: Request) -> Reply:
        body = wire.to_body(request)
        async with self.authorized() as key:
            answer = await self.post(self.url("/v1/messages", "v1"), key, body, request)
        return wire.to_reply(answer)
