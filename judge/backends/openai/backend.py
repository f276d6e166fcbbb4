"""`openai:` is OpenAI, or any server that speaks its protocol."""

import base64
import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import parse_qsl, unquote

from judge.backends.base import Connection, Spec, billed
from judge.backends.batches import BatchApi
from judge.backends.hosted import HostedBackend, refuses_default_limit
from judge.backends.openai import responses, wire
from judge.backends.openai.batches import OpenAIBatches
from judge.backends.openai.quirks import check_whole_prompt, note_deployment, without_folders
from judge.backends.usage import reply_limit_in
from judge.errors import CallFailed, JudgeError, RequestRejected
from judge.jsontext import Json
from judge.types import Reply, Request

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
_ONLY_RESPONSES = re.compile(r"(only supported in|use the) /?(v1/)?responses", re.IGNORECASE)
_PRICED_TIERS = ("default", "flex", "priority", "fast")


class OpenAIBackend(HostedBackend):
    url_variable = "OPENAI_BASE_URL"
    key_variables: ClassVar[tuple[str, ...]] = ("OPENAI_API_KEY",)
    headers_variable = "OPENAI_CUSTOM_HEADERS"
    official_url = "https://api.openai.com/v1"

    def __init__(self, spec: Spec, connection: Connection) -> None:
        super().__init__(spec, connection)
        self._compatible = self.self_hosted
        # OpenAI's newer models know only the new name, and some other servers only the old one.
        self._token_limit_name = "max_tokens" if self._compatible else "max_completion_tokens"
        # A router, known by the vendor's prefix, serves every model by its chat route.
        routed = "/" in spec.model and spec.model not in connection.models
        self._uses_responses = self.known.api == "responses" and not routed
        is_gpt = spec.model.startswith("gpt-") and spec.provider == "openai"
        self._marks_cache = is_gpt and bool(self.known.cache_minimum)

    @property
    def sold_as(self) -> tuple[str, str] | None:
        return "openai", self.spec.model

    @property
    def cache_minimum(self) -> int:
        return (self.known.cache_minimum or 0) if self._marks_cache else 0

    def reply_limit(self, request: Request) -> int:
        return reply_limit_in(self.body(request))

    def weight(self, request: Request) -> int:
        return max(super().weight(request), int(request.params.get("max_tokens", 0)))

    def batches(self) -> BatchApi | None:
        return OpenAIBatches(self, responses.ROUTE if self._uses_responses else wire.ROUTES["chat"])

    def body(self, request: Request) -> Json:
        if request.cache_marks and not self._marks_cache:
            request = replace(request, cache_marks=())
        if self._uses_responses and request.kind == "chat":
            body = responses.to_body(request)
        else:
            body = wire.to_body(request, self._token_limit_name)
        if self._marks_cache and request.kind == "chat":
            # Left to itself, the server charges for caching every prompt, although few come again.
            body.setdefault("prompt_cache_options", {"mode": "explicit"})
        return body

    def read(self, answer: Json, request: Request) -> Reply:
        try:
            to_reply = responses.to_reply if answer.get("object") == "response" else wire.to_reply
            reply = to_reply(answer, request)
            if self._compatible:
                check_whole_prompt(request, reply)
                if reply.served_model and reply.served_model != request.model:
                    reply.served_model = without_folders(reply.served_model)
        except JudgeError as error:
            raise billed(error) from None
        tier = answer.get("service_tier")
        if tier in _PRICED_TIERS and tier != request.params.get("service_tier", "default"):
            reply.service_tier = tier
        return reply

    async def send(self, request: Request) -> Reply:
        body, tried = self.body(request), []
        while True:
            try:
                return await self._exchange(body, request)
            except (RequestRejected, CallFailed) as refusal:
                tried.append(body)
                body = self._another_form(body, refusal, request)
                if refusal.billed or body in tried:
                    raise _with_hint(refusal, request) from None

    def _another_form(self, body: Json, refusal: JudgeError, request: Request) -> Json:
        """The same call in a form that this server may take. If there is none, `body` itself."""
        words = str(refusal)
        used, other = _LIMIT_NAMES if "max_tokens" in body else reversed(_LIMIT_NAMES)
        if "messages" in body and _ONLY_RESPONSES.search(words):
            self._uses_responses = True
            return self.body(request)
        if "prompt_cache_options" in body and "prompt_cache" in words:
            self._marks_cache = False
            return self.body(request)
        if refuses_default_limit(refusal, request):
            return {name: value for name, value in body.items() if name != used}
        if used in body and isinstance(refusal, RequestRejected) and _refuses_the_name(words, used):
            self._token_limit_name = other
            return {other if name == used else name: value for name, value in body.items()}
        return body

    async def _exchange(self, body: Json, request: Request) -> Reply:
        is_other_route = request.kind == "chat" and "messages" not in body
        route = responses.ROUTE if is_other_route else wire.ROUTES[request.kind]
        async with self.sdk(seconds=self.time_limit(request)) as client:
            import httpx2

            content = json.dumps(body).encode()
            response = await client.post(route, content=content, cast_to=httpx2.Response)
        reply = self.read(self.http.json_of(response.headers, response.content), request)
        note_deployment(reply, request, response.headers)
        return reply

    @asynccontextmanager
    async def sdk(
        self, *, transfer: bool = False, seconds: float | None = None
    ) -> AsyncIterator["AsyncOpenAI"]:
        async with (
            self.authorized() as key,
            self.http.sdk(self._create_client, key, transfer=transfer, seconds=seconds) as client,
        ):
            yield client

    async def connect(self) -> None:
        await self.http.open_sdk()

    def _create_client(self, key: str, **transport: Any) -> "AsyncOpenAI":
        import openai

        # The SDK reads these from the environment itself, so they must be taken out by name.
        custom = os.environ.get(self.headers_variable, "").splitlines()
        names = [line.split(":")[0].strip() for line in custom if ":" in line]
        if not self._uses_environment:
            names += ["OpenAI-Organization", "OpenAI-Project"]
        spelling = {name.lower(): name for name in [*names, "Authorization"]}
        headers: Json = dict.fromkeys(names, openai.omit)
        headers |= {spelling.get(name, name): value for name, value in self.extra_headers.items()}
        return self._sdk_client(key, admin_api_key="", default_headers=headers, **transport)

    def _sdk_client(self, key: str, **options: Any) -> "AsyncOpenAI":
        import openai

        if "authorization" not in map(str.lower, self.connection.headers) or not self._trusted:
            options["default_headers"]["Authorization"] = f"Bearer {key}"
        if "base_url" not in options:
            root, _, query = self.base_url.partition("?")
            if login := re.match(r"\w+://([^/]*@)", root):
                # aiohttp refuses a login in the URL beside the header, which httpx would replace.
                user, _, password = login[1][:-1].partition(":")
                pair = base64.b64encode(unquote(f"{user}:{password}").encode()).decode()
                options["default_headers"]["Authorization"] = f"Basic {pair}"
                root = root.replace(login[1], "", 1)
            options |= {"base_url": root, "default_query": dict(parse_qsl(query, True))}
        return openai.AsyncOpenAI(api_key=key, **options)


def _with_hint(refusal: JudgeError, request: Request) -> JudgeError:
    """Groq holds a call's whole limit against the tokens that a key may use in a minute."""
    if isinstance(refusal, CallFailed) and "(TPM)" in refusal.message and request.default_limit:
        refusal.message += ". The reply's limit counts towards that, and --max-tokens lowers it"
    return refusal


def _refuses_the_name(refusal: str, name: str) -> bool:
    """Either name sets the same limit, so sending the other changes nothing that was asked for."""
    if name == "max_tokens":
        return "max_completion_tokens" in refusal
    return name in refusal and "unrecognized" in refusal.lower()
