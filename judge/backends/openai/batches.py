"""OpenAI's Batch API: a file of requests in, a file of answers and one of errors out."""

import json
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import IO, TYPE_CHECKING, Any, Protocol

from judge.backends.base import Transient
from judge.backends.batches import CLOCK_SKEW, BatchStatus
from judge.backends.http_errors import classify, json_lines
from judge.backends.redaction import scrub
from judge.errors import JudgeError, UsageError
from judge.jsontext import Json
from judge.types import Reply, Request

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_ENDED = ("completed", "expired", "cancelled", "failed")
_NEVER_RAN = ("batch_expired", "batch_cancelled")
_TAG = "judge_batch"


class Endpoint(Protocol):
    """What the batch API needs of its backend."""

    secrets: list[str]

    def body(self, request: Request) -> Json: ...

    def read(self, answer: Json, request: Request) -> Reply: ...

    def sdk(self, *, transfer: bool = False) -> AbstractAsyncContextManager["AsyncOpenAI"]: ...


class OpenAIBatches:
    most_requests = 50_000
    most_bytes = 190_000_000

    def __init__(self, backend: Endpoint, route: str) -> None:
        self._backend = backend
        self._route: Any = f"/v1{route}"

    def line(self, request: Request) -> bytes:
        if request.kind != "chat":
            raise UsageError(f"--batch takes chat requests, not {request.kind} requests")
        body = self._backend.body(request)
        line = {"custom_id": request.key, "method": "POST", "url": self._route, "body": body}
        return json.dumps(line).encode() + b"\n"

    async def upload(self, lines: IO[bytes]) -> str:
        lines.seek(0)
        async with self._backend.sdk(transfer=True) as client:
            file = await client.files.create(file=("judge.jsonl", lines.read()), purpose="batch")
            return file.id

    async def create(self, lines: IO[bytes], upload: str, tag: str) -> str:
        async with self._backend.sdk() as client:
            batch = await client.batches.create(
                input_file_id=upload,
                endpoint=self._route,
                completion_window="24h",
                metadata={_TAG: tag},
            )
            return batch.id

    async def find(self, tag: str, since: float, size: int) -> list[str]:
        async with self._backend.sdk() as client:
            async for batch in client.batches.list(limit=100):
                if (batch.metadata or {}).get(_TAG) == tag:
                    return [batch.id]
                if batch.created_at < since - CLOCK_SKEW:
                    break
        return []

    async def status(self, batch_id: str) -> BatchStatus:
        async with self._backend.sdk() as client:
            batch = await client.batches.retrieve(batch_id)
            counts, errors = batch.request_counts, batch.errors and batch.errors.data
            causes = "; ".join(f"{error.code}: {error.message}" for error in errors or ())
            return BatchStatus(
                ended=batch.status in _ENDED,
                done=counts.completed + counts.failed if counts else 0,
                cancelled=batch.status == "cancelled",
                refusal=scrub(causes or "no cause was given", self._backend.secrets)
                if batch.status == "failed"
                else None,
                queue_full="token_limit_exceeded" in causes,
                files=tuple(filter(None, (batch.output_file_id, batch.error_file_id))),
            )

    async def results(self, status: BatchStatus) -> AsyncIterator[tuple[str, Json | JudgeError]]:
        for file in status.files:
            async with (
                self._backend.sdk(transfer=True) as client,
                client.files.with_streaming_response.content(file) as download,
            ):
                async for line in json_lines(download.iter_bytes()):
                    if (outcome := self._outcome(line)) is not None:
                        yield str(line.get("custom_id")), outcome

    def _outcome(self, line: Json) -> Json | JudgeError | None:
        response = line.get("response") or {}
        body: Json = response.get("body") or {}
        error = line.get("error") or body.get("error")
        if not error:
            return body if response.get("status_code") == 200 else Transient("an empty result")
        if error.get("code") in _NEVER_RAN:
            return None
        return classify(response.get("status_code") or 200, error, {}, self._backend.secrets)

    def read(self, answer: Json, request: Request) -> Reply:
        return self._backend.read(answer, request)
