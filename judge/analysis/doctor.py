"""Tries a judge with a few tiny calls. The report holds no secret, so it can be shared."""

import hashlib
import json
import platform
import struct
import time
import zlib
from dataclasses import replace
from importlib.metadata import version

from judge.backends.base import Backend, KeyRefused
from judge.backends.hosted import HostedBackend
from judge.backends.known_models import refused_settings
from judge.backends.redaction import scrub
from judge.backends.registry import parse_spec
from judge.calls.caller import Caller
from judge.calls.gateway import Gateway
from judge.calls.pins import DEFAULT_MAX_TOKENS, Defaults, pin_model
from judge.calls.thinking_room import THINKING_ROOM, was_thinking
from judge.errors import JudgeError, RequestRejected, UsageError
from judge.jsontext import Json
from judge.messages import Image
from judge.rubrics.prompts import TOP_LOGPROBS
from judge.settings import Settings
from judge.thinking import split_thinking
from judge.types import Message, Pin, Reply
from judge.version import __version__

DOCTOR_FORMAT = 1

_QUESTION = "What is 3 + 4? Answer with the number alone."
_SCHEMA = {
    "type": "object",
    "properties": {"sum": {"type": "integer"}},
    "required": ["sum"],
    "additionalProperties": False,
}
_FEWER_LOGPROBS = 5


async def check_judge(settings: Settings, gateway: Gateway) -> Json:
    """`gateway` has an empty store, so that every call is made."""
    if gateway.offline:
        raise UsageError("the doctor calls the judge, so it cannot work offline")
    caller = Caller(gateway)
    backend = gateway.backend(parse_spec(str(settings.judge)))
    pin = await pin_model(str(settings.judge), settings, Defaults(), caller)
    probe = _Probe(pin, backend, caller)
    checks = {"call": await probe.call()}
    if checks["call"]["works"]:
        refused = refused_settings(backend.facts(settings.models), pin.params)
        checks["log_probabilities"] = await probe.log_probabilities("top_logprobs" in refused)
        checks["schema"] = await probe.schema()
        checks["images"] = await probe.images()
    price = await gateway.prices.find(backend, pin.params)
    if price is None:
        probe.advice.append("--price IN,OUT, for costs and --max-cost: no price is known")
    if backend.self_hosted and not pin.revision:
        probe.advice.append(f"--judge {pin.spec}@REVISION, to state which weights answer")
    return {
        "format": DOCTOR_FORMAT,
        "judge": probe.safe(pin.spec),
        "server": backend.host,
        "key": backend.key_origin if isinstance(backend, HostedBackend) else "none",
        "sent": {"temperature": probe.pin.temperature, "max_tokens": pin.max_tokens},
        "params": sorted(pin.params),  # their values are the user's, and may be private
        "served_model": probe.served_model,
        "checks": checks,
        "price": price and price.to_json(),
        "advice": [probe.safe(line) for line in probe.advice],
        "calls_made": caller.usage.calls_made,
        "cost_usd": caller.usage.cost_usd,
        "versions": {"judge": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("openai", "httpx", "genai-prices")},
        "platform": f"{platform.system()} {platform.machine()}",
    }


class _Probe:
    def __init__(self, pin: Pin, backend: Backend, caller: Caller) -> None:
        self.pin, self._backend, self._caller = pin, backend, caller
        self.served_model: str | None = None
        self.advice: list[str] = []

    async def call(self) -> Json:
        started = time.monotonic()
        reply = await self._ask(_QUESTION)
        if _refuses(reply, "temperature") and self.pin.temperature is not None:
            self.pin = replace(self.pin, temperature=None)
            self.advice.append("--temperature unset, since the model refuses one")
            reply = await self._ask(_QUESTION)
        if isinstance(reply, JudgeError):
            return self._outcome(False, reply) | {"key_refused": isinstance(reply, KeyRefused)}
        names = (reply.served_model, reply.upstream)
        self.served_model = self.safe(" through ".join(filter(None, names))) or None
        detail = f"answered in {time.monotonic() - started:.1f} s"
        if was_thinking(reply):
            detail += ", after thinking"
            if (self.pin.max_tokens or 0) < THINKING_ROOM:
                room = DEFAULT_MAX_TOKENS + THINKING_ROOM
                self.advice.append(f"--max-tokens {room}, since the model thinks before it answers")
        if reply.finish != "stop":
            detail += f", and the reply ended as `{reply.finish}`"
        if "input_tokens" not in reply.usage:
            detail += ", with no token counts"
        return self._outcome(True, detail)

    async def log_probabilities(self, known_refused: bool) -> Json:
        if self._backend.reads_options:
            return self._outcome(True, "a local judge's verdicts are read from them")
        if known_refused:
            return self._outcome(False, "the model is known to refuse them with these settings")
        reply = await self._ask(_QUESTION, top_logprobs=TOP_LOGPROBS)
        fewer = _refuses(reply, "logprobs")
        if fewer:
            reply = await self._ask(_QUESTION, top_logprobs=_FEWER_LOGPROBS)
        if isinstance(reply, JudgeError):
            return self._outcome(False, reply)
        alternatives = max((len(token["top"]) for token in reply.tokens), default=0)
        if alternatives < 2:
            return self._outcome(False, "the reply names no other tokens than its own")
        limit = f" --param top_logprobs={_FEWER_LOGPROBS}" if fewer else ""
        self.advice.append(f"--weighted{limit}, for finer scores from the same calls")
        return self._outcome(True, f"{alternatives} tokens at a place")

    async def schema(self) -> Json:
        if self._backend.reads_options:
            return self._outcome(True, "a local judge is always held to the rubric's verdicts")
        # The prompt asks for no JSON, so only a schema that is enforced can bring it.
        reply = await self._ask(_QUESTION, json_schema=_SCHEMA)
        if isinstance(reply, JudgeError):
            return self._outcome(False, reply)
        try:
            kept = list(json.loads(split_thinking(reply.text).answer)) == ["sum"]
        except (ValueError, TypeError):
            kept = False
        if kept and self._backend.self_hosted:
            self.advice.append("--param constrain=true, so that every verdict can be read")
        return self._outcome(kept, "the reply keeps to it" if kept else "the server ignored it")

    async def images(self) -> Json:
        image = _green_square()
        reply = await self._ask(f"{image.marker}\nWhat colour is this? Answer in one word.", image)
        if isinstance(reply, JudgeError):
            return self._outcome(False, reply)
        saw = "green" in split_thinking(reply.text).answer.lower()
        return self._outcome(saw, f"it {'named' if saw else 'did not name'} a square's colour")

    def safe(self, text: str) -> str:
        return scrub(text, getattr(self._backend, "secrets", ()))

    def _outcome(self, works: bool, detail: object) -> Json:
        return {"works": works, "detail": self.safe(str(detail))}

    async def _ask(self, text: str, *images: Image, **params: object) -> Reply | JudgeError:
        request = self.pin.request(messages=(Message("user", text),), images=images, params=params)
        try:
            return await self._caller.call(request)
        except JudgeError as error:
            return error


def _refuses(reply: Reply | JudgeError, setting: str) -> bool:
    return isinstance(reply, RequestRejected) and setting in str(reply).lower()


def _green_square(side: int = 64) -> Image:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)  # 8-bit RGB
    pixels = zlib.compress((b"\0" + b"\0\xb0\0" * side) * side)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    png = b"\x89PNG\r\n\x1a\n" + chunks
    return Image(hashlib.sha256(png).hexdigest(), "image/png", png)
