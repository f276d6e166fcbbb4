"""`bedrock:MODEL_ID`. A profile's ARN says nothing of its model, so `ARN@MODEL_ID` gives that."""

import asyncio
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from judge.backends.base import Connection, KeySource, Spec
from judge.backends.bedrock import wire
from judge.backends.hosted import HostedBackend, refuses_default_limit
from judge.backends.known_models import CLAUDE_IN_A_CLOUD, bare_name, facts_of, with_defaults
from judge.errors import CallFailed, MissingExtra, RequestRejected, UsageError
from judge.jsontext import Json
from judge.settings import ModelFacts
from judge.types import Reply, Request

_USUAL = ModelFacts(refuses=("top_logprobs",))


class BedrockBackend(HostedBackend):
    url_variable = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
    key_variables = ("AWS_BEARER_TOKEN_BEDROCK",)
    official_url = "https://amazonaws.com"

    def __init__(self, spec: Spec, connection: Connection) -> None:
        self._region = _region()
        self._credentials: Any = None
        is_alias = spec.revision and spec.model.startswith("arn:")
        self._model_id = spec.revision if is_alias and spec.revision else spec.model
        self._family = bare_name(self._model_id)
        super().__init__(spec, connection)

    def default_url(self) -> str:
        return self._region and f"https://bedrock-runtime.{self._region}.amazonaws.com"

    @property
    def self_hosted(self) -> bool:
        return bool(self.host) and super().self_hosted

    @property
    def sold_as(self) -> tuple[str, str]:
        return "aws", self._model_id.rpartition("/")[2]

    @property
    def cache_minimum(self) -> int:
        marks = self._family.startswith(("claude", "nova"))
        return (self.known.cache_minimum or 0) if marks else 0

    def facts(self, overrides: Mapping[str, ModelFacts]) -> ModelFacts:
        known = facts_of(self.spec.model, overrides, alias_of=self._model_id)
        thinks = self._family.startswith("claude") and not self._family.startswith("claude-3")
        return with_defaults(known, CLAUDE_IN_A_CLOUD if thinks else _USUAL)

    def cloud_credentials(self) -> KeySource:
        return self._find_credentials

    async def send(self, request: Request) -> Reply:
        body = wire.to_body(request, self._family)
        try:
            answer = await self._converse(body, request)
        except (RequestRejected, CallFailed) as refusal:
            if refusal.billed or not refuses_default_limit(refusal, request):
                raise
            del body["inferenceConfig"]["maxTokens"]
            answer = await self._converse(body, request)
        return wire.to_reply(answer)

    async def _converse(self, body: Json, request: Request) -> Json:
        if not self.base_url:
            raise RequestRejected("no AWS region is set. Set AWS_REGION, or give your profile one")
        url = self.url(f"/model/{quote(request.model, safe='')}/converse")
        async with self.authorized() as key:
            if self._credentials is None:
                return await self.post(url, key, body, request)
            content = json.dumps(body).encode()
            # Reading temporary credentials may renew them, which blocks.
            headers = await asyncio.to_thread(self._signed, url, content)
            return await self.http.request(
                "POST", url, headers=headers, content=content, seconds=self.time_limit(request)
            )

    def _find_credentials(self) -> str:
        """From botocore's chain: variables, profiles, single sign-on, or the machine's role."""
        try:
            import botocore.session
        except ImportError:
            raise MissingExtra("signing calls to Bedrock", "bedrock") from None
        self._credentials = botocore.session.get_session().get_credentials() or self._credentials
        if self._credentials is None:
            raise RequestRejected(
                "no AWS credentials were found. Set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK"
            )
        if not self._region:
            raise RequestRejected("no AWS region is set. Set AWS_REGION, or give your profile one")
        return str(self._credentials.access_key)

    def _signed(self, url: str, content: bytes) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            frozen = self._credentials.get_frozen_credentials()
        except (BotoCoreError, ClientError) as error:
            raise RequestRejected(f"cannot renew the AWS credentials: {error}") from None
        self.secrets += [part for part in frozen[:3] if part and part not in self.secrets]
        headers = {"content-type": "application/json"} | self.extra_headers
        message = AWSRequest("POST", url, headers, content)
        SigV4Auth(frozen, "bedrock", self._region).add_auth(message)
        return dict(message.headers)


def _region() -> str:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not region:
        with suppress(ImportError):
            import botocore.session
            from botocore.exceptions import BotoCoreError

            with suppress(BotoCoreError):  # a call says what is wrong with the profile
                region = botocore.session.get_session().get_config_variable("region")
    if region and not re.fullmatch(r"[a-z0-9-]+", region):
        raise UsageError("AWS_REGION: expected a name such as us-east-1")
    return region or ""
