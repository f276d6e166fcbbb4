"""Sorting a provider's refusal into: wait and retry, fail this row, or stop the run."""

import json
import math
import re
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from judge.backends.base import (
    NO_QUOTAS,
    KeyRefused,
    Quota,
    Quotas,
    Transient,
    UnknownRefusal,
    billed,
)
from judge.backends.redaction import scrub
from judge.errors import CallFailed, JudgeError, ProviderError, RequestRejected
from judge.jsontext import Json

MAX_REPLY_BYTES = 64 << 20
"""Unpacked. The longest real replies, with 20 log-probabilities a token, are under half of it."""

_LARGEST_QUOTA = 1e15
_GATEWAY_TIMEOUTS = (504, 524)
_OVERLOADED = (498, 503, 529, *_GATEWAY_TIMEOUTS)
_NO_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|spend_limit_(exceeded|reached)"
)
_FILTERED = re.compile(
    r"content_filter|invalid_prompt|(content|bio|cyber)_policy|data_inspection_failed"
)
_FILTERED_IN_WORDS = re.compile(
    r"content (filtering|management) policy|input was flagged|Content Exists Risk"
    r"|ContentPolicyViolation"
)
_BAD_KEY = re.compile(
    r"API_KEY_(INVALID|EXPIRED)|security token included|API [Kk]ey (is )?(not valid|expired)"
)
_NO_SUCH_MODEL = re.compile(r"model_not_found|model identifier is invalid")
_DAILY_QUOTA = re.compile(r"'quotaId': '[^']*PerDay|[Tt]oo many tokens per day")
_RETRY_DELAY = re.compile(r"'retryDelay': '(\d{1,9}(?:\.\d+)?)s'")
_PASSING = (408, 409, 424, 429, 498)  # 424 is a fault in Bedrock's model, 498 is Groq at capacity
_OUT_OF_TOKENS = "output limit was reached"
_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|maximum (model|prompt|allowed) length"
    r"|(prompt|input|string) (is )?too long|request too large|string_above_max_length"
    r"|input token count|reduce the length of the messages|input tokens exceed"
    r"|tokens \+ `max_new_tokens` must be",
    re.IGNORECASE,
)
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
}
_WAYS_OUT = {
    "temperature": "--temperature unset sends none",
    "logprobs": "only --weighted and token rubrics ask for them",
    "top_logprobs": "--param top_logprobs=5 asks for fewer",
}


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from `retry-after-ms` or `Retry-After` (seconds or a date)."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers[name]) * unit
        except (KeyError, ValueError):
            continue
        if math.isfinite(seconds) and seconds >= 0:
            return seconds
    try:
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError, OverflowError):
        return None


def quotas_in(headers: Mapping[str, str]) -> Quotas:
    """OpenAI's and Anthropic's rate-limit headers. Nonsense, such as Azure's -1, is absent."""
    stated = {name: value for name, value in headers.items() if "ratelimit-" in name}
    if not stated:
        return NO_QUOTAS

    def number(name: str) -> float | None:
        try:
            value = float(stated[name])
        except (KeyError, ValueError):
            return None
        return value if 0 <= value < _LARGEST_QUOTA else None

    def quota(*patterns: str) -> Quota | None:
        for pattern in patterns:
            if (limit := number(pattern.format("limit")) or 0) >= 1:
                return Quota(limit, number(pattern.format("remaining")))
        return None

    return Quotas(
        quota("x-ratelimit-{}-requests", "anthropic-ratelimit-requests-{}"),
        quota(
            "x-ratelimit-{}-tokens",
            "anthropic-ratelimit-input-tokens-{}",
            "anthropic-ratelimit-tokens-{}",
        ),
    )


def error_fields(body: bytes) -> Json:
    """The error object of a body, however the server wrapped it."""
    try:
        error = json.loads(body)
    except (ValueError, RecursionError):
        return {"message": re.sub(r"<[^>]*>", " ", body[:2000].decode(errors="replace"))}
    if isinstance(error, list) and error:
        error = error[0]
    if isinstance(error, dict):
        error = error.get("error") or error
    return error if isinstance(error, dict) else {"message": str(error)}


def answer_in(body: bytes, headers: Mapping[str, str], secrets: Iterable[str | None]) -> Json:
    """The JSON object of a 200. A router that fails during generation puts its error there."""
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        answer = None
    if not isinstance(answer, dict):
        raise billed(Transient("the server sent 200 with a body that is not a JSON object"))
    if answer.get("error"):
        raise billed(classify(200, error_fields(body), headers, secrets))
    return answer


async def json_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[Json]:
    """The objects of a download. Only a newline ends one: a reply may hold U+2028."""
    pending = bytearray()
    async for chunk in chunks:
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for line in filter(bytearray.strip, lines):
                yield _object_in(line)
        if len(pending) > MAX_REPLY_BYTES:
            raise ProviderError(f"a result is over the limit of {MAX_REPLY_BYTES >> 20} MB")
    if pending.strip():
        yield _object_in(pending)


def _object_in(line: bytearray) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(line), dict):
            return found
    raise Transient("the download holds a line that is not a JSON object")


def _status_meant(error: Json) -> int:
    """For an error that came with no status of its own: inside a 200, or in a batch's results."""
    if isinstance(code := error.get("code"), int) and 400 <= code < 600:
        return code
    if _TOO_LONG.search(str(error)) or _FILTERED.search(str(code)):
        return 400
    return _STATUS_OF_TYPE.get(str(error.get("type")), 500)


def classify(
    status: int, error: Json, headers: Mapping[str, str], secrets: Iterable[str | None]
) -> JudgeError:
    codes = f"{error.get('code')} {error.get('type')} {error.get('details')}"
    words = str(error.get("message") or error.get("Message") or error.get("detail") or error)
    if isinstance(upstream := error.get("metadata"), dict) and upstream.get("raw"):
        words += f": {upstream['raw']}"  # OpenRouter's own message only says that there was one
        codes += f" {upstream['raw']}"
    message = scrub(f"HTTP {status}: {words}", secrets)
    status = _status_meant(error) if status == 200 else status
    should_retry = headers.get("x-should-retry")

    if status == 402 or _NO_QUOTA.search(codes) or "credit balance is too low" in words:
        return ProviderError(f"the provider's quota or credit is used up ({message})")
    if status == 429 and _DAILY_QUOTA.search(f"{codes} {words}"):
        return ProviderError(f"the provider's quota for the day is used up ({message})")
    if status == 413 or (status in (400, 422, 429) and _TOO_LONG.search(f"{codes} {words}")):
        return CallFailed("too_long", message)
    if status in (400, 403) and (_FILTERED.search(codes) or _FILTERED_IN_WORDS.search(words)):
        return CallFailed("filtered", message)
    if status == 400 and _OUT_OF_TOKENS in words:  # OpenAI's newer models, in place of `length`
        return billed(CallFailed("cut_off", message))
    if should_retry == "true" or status in _PASSING or status >= 500:
        wait = retry_after(headers)
        if wait is None and (delay := _RETRY_DELAY.search(codes)):  # Gemini sends no header
            wait = float(delay[1])
        fault = (
            CallFailed("transport", message)
            if should_retry == "false"
            else Transient(
                message,
                retry_after=wait,
                rate_limited=status == 429,
                overloaded=status in _OVERLOADED,
            )
        )
        # A gateway that tires of waiting does not stop the model behind it.
        return billed(fault) if status in _GATEWAY_TIMEOUTS else fault
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(f"{codes} {words}")):
        return KeyRefused(f"the provider refused the API key ({message})")
    if status == 404 or (status == 400 and _NO_SUCH_MODEL.search(f"{codes} {words}")):
        return RequestRejected(f"the provider knows no such model or route ({message})")
    setting = f"the setting {scrub(str(error['param']), secrets)}" if error.get("param") else ""
    hints = "".join(f". {hint}" for name, hint in _WAYS_OUT.items() if name in setting + words)
    kind = UnknownRefusal if status in (400, 422) else RequestRejected
    return kind(f"the provider refused {setting or 'the request'} ({message}){hints}")
