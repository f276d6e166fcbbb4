"""All HTTP to providers: proxies, TLS trust, time-outs, the limit on a reply, and redaction.

It has two clients, the openai SDK on its aiohttp transport and httpx. Both use the proxy that the
environment names and follow the rules here, and their errors leave this module as ours.
"""

import asyncio
import ssl
import urllib.request
import zlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from judge.backends.base import Connection, Quotas, Transient, billed
from judge.backends.http_errors import MAX_REPLY_BYTES, answer_in, classify, error_fields, quotas_in
from judge.backends.late_packages import import_without
from judge.backends.redaction import scrub
from judge.errors import CallFailed, JudgeError, RequestRejected
from judge.jsontext import Json

if TYPE_CHECKING:  # imported on the first cache miss: a cached run needs none of them
    import httpx
    from openai import AsyncOpenAI

CONNECT_TIMEOUT = 30
KEEP_ALIVE = 5
TRANSFER_TIMEOUT = 3600
"""For a batch's files, which can be 200 MB."""
MAX_DOWNLOAD_BYTES = 8 << 30
"""For the results of a batch, which are read a line at a time."""

_HEADERS = {"accept-encoding": "gzip"}  # the one encoding that is unpacked under the limit
_SDK_TYPES = [
    f"openai.types{part}" for part in ("", ".chat", ".responses", ".shared", ".shared_params")
]
_UNPACK_BYTES = 1 << 20
_MOST_CONNECTIONS = 1 << 16  # the scheduler limits the calls, and none should wait in the pool
_in_transfer = ContextVar("in_transfer", default=False)


def tls_context() -> ssl.SSLContext:
    """The system's certificates, or those that SSL_CERT_FILE or SSL_CERT_DIR names."""
    import httpx2

    return httpx2.create_ssl_context()


def proxy_for(url: str) -> str | None:
    """httpx's own reading of these variables fails on entries that do not concern the URL."""
    proxies, parts = urllib.request.getproxies(), urlsplit(url)
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    hosts = (parts.netloc.rpartition("@")[2], parts.hostname or "")
    if not proxy or any(map(urllib.request.proxy_bypass, hosts)):
        return None
    if proxy.lower().startswith("socks"):
        raise RequestRejected(
            f"the proxy for {parts.hostname} is a SOCKS proxy, which judge cannot use. Name an "
            f"HTTP proxy in {parts.scheme.upper()}_PROXY, or add the host to NO_PROXY"
        )
    return proxy if "://" in proxy else f"http://{proxy}"


def blocking_request(method: str, url: str, **options: Any) -> "httpx.Response":
    """For a cloud's auth library, so that signing in uses the same proxy and certificates."""
    import httpx

    return httpx.request(
        method, url, verify=tls_context(), proxy=proxy_for(url), trust_env=False, **options
    )


class Http:
    """One backend's connections. `secrets` are removed from every message that it raises."""

    def __init__(
        self, connection: Connection, secrets: Sequence[str], on_quotas: Callable[[Quotas], None]
    ) -> None:
        self._connection = connection
        self._secrets = secrets
        self._on_quotas = on_quotas
        self._connecting = asyncio.Lock()
        self._sdk: AsyncOpenAI | None = None
        self._sdk_key = ""
        self._sdk_options: Json = {}
        self._tls: ssl.SSLContext | None = None
        # One httpx pool slows down with every call in flight, so each call has a client to itself.
        self._idle: list[httpx.AsyncClient] = []

    def json_of(self, headers: Mapping[str, str], content: bytes) -> Json:
        """The body of a successful response. The rate limits in its headers are passed on."""
        self._on_quotas(quotas_in(headers))
        return answer_in(content, headers, self._secrets)

    async def open_sdk(self) -> None:
        if not self._sdk_options:
            async with self._connecting:
                # Importing the SDK is slow, and the event loop should not wait for it.
                self._sdk_options = self._sdk_options or await asyncio.to_thread(self._transport)

    @asynccontextmanager
    async def sdk(
        self,
        create: Callable[..., "AsyncOpenAI"],
        key: str,
        *,
        transfer: bool = False,
        seconds: float | None = None,
    ) -> AsyncIterator["AsyncOpenAI"]:
        """The SDK's client, under a deadline, which is longer for a file `transfer`.

        `create` makes it from the key and the keyword arguments that set its transport.
        """
        await self.open_sdk()
        if self._sdk is None or key != self._sdk_key:
            client = create(key, **self._sdk_options)
            proxy_for(str(client.base_url))  # the SDK would speak HTTP to a SOCKS proxy
            self._sdk, self._sdk_key = client, key
        client = self._sdk
        import httpx2
        import openai

        try:
            async with self._deadline(transfer, seconds):
                yield client
        except openai.APIStatusError as error:
            raise self._refusal(error.response) from None
        except openai.APIConnectionError as error:
            raise self._lost(error.__cause__ or error) from None
        except (OSError, httpx2.RequestError) as error:
            raise self._lost(error) from None
        except (ValueError, AttributeError):  # the SDK does not check what it is sent
            raise billed(Transient("the server sent 200 with a malformed body")) from None

    async def open(self) -> None:
        """Load the certificates for `stream`, once for all of its clients: it takes 30 ms."""
        if self._tls is None:
            async with self._connecting:
                self._tls = self._tls or await asyncio.to_thread(tls_context)

    async def request(self, method: str, url: str, **options: Any) -> Json:
        async with self.stream(method, url, **options) as response:
            content = await response.aread()
        return self.json_of(response.headers, content)

    @asynccontextmanager
    async def stream(
        self,
        method: str,
        url: str,
        *,
        transfer: bool = False,
        seconds: float | None = None,
        **options: Any,
    ) -> AsyncIterator["httpx.Response"]:
        """A successful response through httpx, unread, under a deadline."""
        await self.open()
        import httpx

        if self._idle:  # a backend calls one host, so each of its clients has the same proxy
            client = self._idle.pop()
        else:
            rules = _rules(httpx, self._tls)
            client = httpx.AsyncClient(proxy=proxy_for(url), trust_env=False, **rules)
        try:
            async with (
                self._deadline(transfer, seconds),
                client.stream(method, url, **options) as response,
            ):
                if response.is_success:
                    yield response
                    return
                await response.aread()
        except (TimeoutError, httpx.RequestError) as error:
            unreachable = isinstance(
                error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError
            )
            raise self._lost(error, unreachable=unreachable) from None
        finally:
            self._idle.append(client)
        raise self._refusal(response)

    async def aclose(self) -> None:
        if self._sdk_options:
            await self._sdk_options["http_client"].aclose()
            self._sdk, self._sdk_options = None, {}
        while self._idle:
            await self._idle.pop().aclose()

    def _transport(self) -> Json:
        import_without("openai", _SDK_TYPES)
        import httpx2
        import openai

        rules = _rules(httpx2, tls_context())
        # The default transport's cost per call grows with the number of calls in flight.
        transport = openai.DefaultAioHttpClient(
            limits=httpx2.Limits(max_connections=_MOST_CONNECTIONS, keepalive_expiry=KEEP_ALIVE),
            **rules,
        )
        return {"http_client": transport, "timeout": rules["timeout"], "max_retries": 0}

    def _deadline(self, transfer: bool, seconds: float | None) -> asyncio.Timeout:
        _in_transfer.set(transfer)  # for the hook that limits the response
        return asyncio.timeout(
            TRANSFER_TIMEOUT if transfer else seconds or self._connection.timeout
        )

    def _refusal(self, response: Any) -> JudgeError:
        self._on_quotas(quotas_in(response.headers))
        fields = error_fields(response.content)
        return classify(response.status_code, fields, response.headers, self._secrets)

    def _lost(self, error: BaseException, *, unreachable: bool = False) -> JudgeError:
        """A call with no response. Unless it never connected, the model may have worked on it."""
        if isinstance(error, JudgeError):  # ours, which the SDK has wrapped
            return error
        words = (
            "no reply in time" if type(error) is TimeoutError else f"{type(error).__name__} {error}"
        )
        # The SDK's transport calls a dropped connection a ConnectTimeout too, so go by its words.
        unreachable = unreachable or "Cannot connect" in words or "Connection timeout to" in words
        words = scrub(words, self._secrets)
        if "CERTIFICATE_VERIFY_FAILED" in words:
            words += ". If your company has its own CA, name its file in SSL_CERT_FILE"
        fault = Transient(words, unreachable=unreachable, overloaded=True)
        return fault if unreachable else billed(fault)


def _rules(library: ModuleType, tls: ssl.SSLContext | None) -> Json:
    """The arguments of a client of httpx, or of httpx2, on which the SDK is built."""
    limited = _limited_stream(library.AsyncByteStream)

    async def limit_size(response: Any) -> None:
        is_download = (
            _in_transfer.get() and response.request.method == "GET" and response.is_success
        )
        # Left in place, the header would have the library unpack the body, with no limit.
        encoding = response.headers.pop("content-encoding", "").lower()
        packed = encoding in ("gzip", "x-gzip", "deflate")
        most = MAX_DOWNLOAD_BYTES if is_download else MAX_REPLY_BYTES
        response.stream = limited(response.stream, most, packed)

    return {
        "verify": tls,
        "headers": _HEADERS,
        "timeout": library.Timeout(None, connect=CONNECT_TIMEOUT),
        "event_hooks": {"response": [limit_size]},
    }


@cache
def _limited_stream(base: type) -> type:
    """Each library takes only streams of its own class."""
    return type("LimitedStream", (_LimitedStream, base), {})


class _LimitedStream:
    """A response's body. It unpacks gzip itself, so that the limit holds as it does."""

    def __init__(self, stream: Any, most: int, packed: bool) -> None:
        self._stream, self._most = stream, most
        self._gzip = zlib.decompressobj(zlib.MAX_WBITS | 32) if packed else None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            while chunk:
                part, chunk = self._unpack(chunk)
                if (size := size + len(part)) > self._most:
                    why = f"the server's reply is over the limit of {self._most >> 20:,} MB"
                    raise billed(CallFailed("too_large", why))
                yield part
        if self._gzip:
            yield self._gzip.flush()

    def _unpack(self, chunk: bytes) -> tuple[bytes, bytes]:
        """The next part of the body, and what is left of the chunk."""
        if not self._gzip:
            return chunk, b""
        try:
            part = self._gzip.decompress(chunk, _UNPACK_BYTES)
        except zlib.error:
            raise billed(Transient("the server sent a body that is not valid gzip")) from None
        return part, b"" if self._gzip.eof else self._gzip.unconsumed_tail

    async def aclose(self) -> None:
        await self._stream.aclose()
