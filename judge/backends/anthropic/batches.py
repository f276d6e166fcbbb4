"""Anthropic's Message Batches API."""

import json
from collections.abc import AsyncIterator
from datetime import datetime
from typing import IO, Any
from urllib.parse import quote

from judge.backends.anthropic import wire
from judge.backends.base import Transient
from judge.backends.batches import CLOCK_SKEW, BatchStatus
from judge.backends.hosted import HostedBackend
from judge.backends.http_errors import classify, json_lines
from judge.errors import JudgeError
from judge.jsontext import Json
from judge.types import Reply, Request

_BATCHES = "/v1/messages/batches"


class AnthropicBatches:
    most_requests = 100_000
    most_bytes = 240_000_000

    def __init__(self, backend: HostedBackend) -> None:
        self._backend = backend

    async def _ask(self, method: str, route: str, **options: Any) -> Json:
        backend = self._backend
        async with backend.authorized() as key:
            return await backend.http.request(
                method, backend.url(route, "v1"), headers=backend.headers(key), **options
            )

    def line(self, request: Request) -> bytes:
        line = {"custom_id": request.key, "params": wire.to_body(request)}
        return json.dumps(line).encode() + b"\n"

    async def upload(self, lines: IO[bytes]) -> str:
        return ""  # the requests go inline

    async def create(self, lines: IO[bytes], upload: str, tag: str) -> str:
        lines.seek(0)
        body = b'{"requests":[%b]}' % b",".join(lines)
        batch = await self._ask("POST", _BATCHES, content=body, transfer=True)
        if not isinstance(batch.get("id"), str):
            raise Transient("the server sent a batch with no id")
        return str(batch["id"])

    async def find(self, tag: str, since: float, size: int) -> list[str]:
        """A batch cannot carry our tag, so it is known by its time and size.

        Taking another batch for it is harmless: only results under our own keys are read.
        """
        page = await self._ask("GET", _BATCHES, params={"limit": 1000})
        try:
            return [
                batch["id"]
                for batch in page["data"]
                if sum(batch["request_counts"].values()) == size
                and datetime.fromisoformat(batch["created_at"]).timestamp() >= since - CLOCK_SKEW
            ]
        except (LookupError, TypeError, AttributeError, ValueError):
            raise Transient("the server sent a malformed list of batches") from None

    async def status(self, batch_id: str) -> BatchStatus:
        route = f"{_BATCHES}/{quote(batch_id, safe='')}"
        batch = await self._ask("GET", route)
        counts = batch.get("request_counts") or {}
        return BatchStatus(
            ended=batch.get("processing_status") == "ended",
            done=sum(counts.values()) - counts.get("processing", 0),
            cancelled=bool(batch.get("cancel_initiated_at")),
            # Not `results_url` itself: the key goes to no host that a response names.
            files=(f"{route}/results",) if batch.get("results_url") else (),
        )

    async def results(self, status: BatchStatus) -> AsyncIterator[tuple[str, Json | JudgeError]]:
        backend = self._backend
        for url in (backend.url(route, "v1") for route in status.files):
            async with (
                backend.authorized() as token,
                backend.http.stream(
                    "GET", url, headers=backend.headers(token), transfer=True
                ) as download,
            ):
                async for line in json_lines(download.aiter_bytes()):
                    key, result = str(line.get("custom_id")), line.get("result") or {}
                    if result.get("type") == "succeeded":
                        yield key, result.get("message") or {}
                    elif result.get("type") == "errored":
                        error = result.get("error") or {}
                        yield (
                            key,
                            classify(200, error.get("error", error), {}, backend.secrets),
                        )

    def read(self, answer: Json, request: Request) -> Reply:
        return wire.to_reply(answer)
