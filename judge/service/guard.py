"""What every request passes before it reaches a route: origin, token, rate and size."""

import math
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from judge.calls.limiter import CLIENT
from judge.service.accounts import Account, Accounts
from judge.service.call_routes import CALL_PATHS
from judge.service.config import Limits
from judge.service.metrics import Metrics
from judge.service.recent import RecentReplies
from judge.service.refusals import Refusal, too_many
from judge.service.sockets import from_another_site, names_loopback

DOCS_FILES = "/docs/files"
OPEN_PATHS = frozenset(
    {"/", "/docs", "/openapi.json", "/health", "/v1/health"}
    | {f"{DOCS_FILES}/{name}" for name in ("swagger-ui-bundle.js", "swagger-ui.css", "favicon.png")}
)

_JSON = b"application/json"


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        accounts: Accounts,
        limits: Limits,
        metrics: Metrics,
    ) -> None:
        self._app = app
        self._accounts = accounts
        self._limits = limits
        self._metrics = metrics
        self._recent = RecentReplies()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["path"] in OPEN_PATHS and scope["method"] == "GET"):
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._serve(scope, receive, noting_status)
        except Refusal as refusal:
            await refusal.response()(scope, receive, noting_status)
        finally:
            known = scope["path"] if scope["path"] in CALL_PATHS else "none"
            route = scope["route"].path if "route" in scope else known
            self._metrics.count_request(route, status, time.perf_counter() - started)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        self._check_origin(headers)
        scope["account"] = account = self._admit(headers)
        CLIENT.set(account.name)
        account.in_flight += 1
        try:
            await self._answer(scope, await self._read(headers, receive), receive, send)
        finally:
            account.in_flight -= 1

    async def _answer(self, scope: Scope, request: Message, receive: Receive, send: Send) -> None:
        body = request.get("body", b"")
        key = self._recent.key(scope, body)
        unread = [request]

        async def replaying() -> Message:
            return unread.pop() if unread else await receive()

        if reply := self._recent.get(key):
            self._metrics.count_cached(reply.judge, reply.calls)
            await reply.send(send)
        else:
            await self._app(scope, replaying, send)
        if "repeatable" in scope:
            self._recent.keep(key, scope["repeatable"])

    def _check_origin(self, headers: dict[bytes, bytes]) -> None:
        host = headers.get(b"host", b"").decode("latin-1")
        origin, site = headers.get(b"origin"), headers.get(b"sec-fetch-site")
        if from_another_site(_text(origin), _text(site), host):
            raise Refusal(403, "cross_origin", "a page from another origin cannot use this service")
        if not self._accounts.need_tokens and not names_loopback(host):
            raise Refusal(403, "host", "without tokens, this service answers only as localhost")

    def _admit(self, headers: dict[bytes, bytes]) -> Account:
        account = self._accounts.find(headers.get(b"authorization", b""))
        if account is None:
            message = "send one of this service's tokens as `Authorization: Bearer TOKEN`"
            raise Refusal(401, "invalid_api_key", message, headers={"www-authenticate": "Bearer"})
        if account.in_flight >= (most := self._limits.requests_in_flight):
            raise too_many("too_many_requests", f"the limit is {most:,} requests at once")
        rate = self._limits.requests_per_minute
        if rate and (wait := account.seconds_to_wait(rate)):
            message = f"the limit is {rate:,} requests a minute"
            raise too_many("rate_limit_exceeded", message, math.ceil(wait))
        return account

    async def _read(self, headers: dict[bytes, bytes], receive: Receive) -> Message:
        """The whole body as one message. One that is too large is refused before it is all read."""
        most = self._limits.body_mb * 2**20
        parts: list[bytes] = []
        size, announced = 0, int(headers.get(b"content-length", 0))
        while max(size, announced) <= most:
            message = await receive()
            if message["type"] != "http.request":
                return message
            parts.append(message.get("body", b""))
            size += len(parts[-1])
            if size <= most and not message.get("more_body"):
                if size and not headers.get(b"content-type", b"").lower().startswith(_JSON):
                    raise Refusal(415, "content_type", "send `Content-Type: application/json`")
                return {"type": "http.request", "body": b"".join(parts)}
        raise Refusal(413, "too_large", f"a body may be at most {self._limits.body_mb:g} MB")


def _text(header: bytes | None) -> str | None:
    return None if header is None else header.decode("latin-1")
