"""`azure:DEPLOYMENT[@MODEL]`. A deployment's name says nothing, so `@MODEL` gives its price."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from judge.backends.base import Connection, Spec
from judge.backends.hosted import OWN_KEY_NEEDED
from judge.backends.known_models import facts_of
from judge.backends.openai.backend import OpenAIBackend
from judge.errors import RequestRejected
from judge.settings import ModelFacts

if TYPE_CHECKING:
    from openai import AsyncOpenAI


class AzureBackend(OpenAIBackend):
    url_variable = "AZURE_OPENAI_ENDPOINT"
    key_variables = ("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY")
    official_url = ""

    def __init__(self, spec: Spec, connection: Connection) -> None:
        super().__init__(spec, connection)
        self._token_limit_name = "max_completion_tokens"

    @property
    def self_hosted(self) -> bool:
        return True

    @property
    def sold_as(self) -> tuple[str, str] | None:
        return ("azure", self.spec.revision) if self.spec.revision else None

    def facts(self, overrides: Mapping[str, ModelFacts]) -> ModelFacts:
        return facts_of(self.spec.model, overrides, alias_of=self.spec.revision)

    def batches(self) -> None:
        return None

    def _sdk_client(self, key: str, **options: Any) -> "AsyncOpenAI":
        if not self.base_url:
            raise RequestRejected("AZURE_OPENAI_ENDPOINT is not set. Set it, or give --base-url")
        if not (self._own_key or self._renewing):
            usual = "set AZURE_OPENAI_API_KEY, or AZURE_OPENAI_AD_TOKEN"
            raise RequestRejected(OWN_KEY_NEEDED if self.connection.own_server else usual)
        import openai

        # The portal shows an endpoint in several forms, up to a deployment's whole URL.
        parts = urlsplit(self.base_url)
        prefix = f"{parts.path}/".partition("/openai/")[0].rstrip("/")
        endpoint = f"{parts.scheme}://{parts.netloc}{prefix}"
        if not (version := os.environ.get("OPENAI_API_VERSION")):
            # A dated version refuses the models and settings that came after it.
            return super()._sdk_client(key, base_url=f"{endpoint}/openai/v1", **options)
        is_token = (
            self._renewing or self._own_key == os.environ.get("AZURE_OPENAI_AD_TOKEN", "").strip()
        )
        credential: dict[str, Any] = {"azure_ad_token" if is_token else "api_key": key}
        return openai.AsyncAzureOpenAI(
            azure_endpoint=endpoint,
            azure_deployment=self.spec.model,
            api_version=version,
            **credential,
            **options,
        )
