"""One stored call, and its two encodings: in a store, and as a line of a bundle."""

import hashlib
import json
import re
import shlex
import zlib
from dataclasses import dataclass, field
from typing import Self, get_args

from judge.errors import CacheError, InputError
from judge.files import check_format
from judge.jsontext import Json, canonical, parsed
from judge.types import Finish, Reply, Request

ENTRY_FORMAT = 1

_FIELD_TYPES: dict[str, type] = {
    "text": str,
    "finish": str,
    "served_model": str,
    "usage": dict,
    "tokens": list,
    "probabilities": dict,
    "data": dict,
}
_FINISHES = get_args(Finish)


def _has_sound_parts(reply: Json) -> bool:
    """A bundle has no checksum, and may have been edited or written by another program."""
    try:
        sum(reply.get("usage", {}).values(), sum(reply.get("probabilities", {}).values()))
        for token in reply.get("tokens", ()):
            sum(token["top"].values(), token["logprob"] + len(token["text"].strip()))
    except (LookupError, TypeError, AttributeError, OverflowError):
        return False
    return reply.get("finish", "stop") in _FINISHES


class DamagedEntry(CacheError):
    def __init__(self, key: str, cause: str) -> None:
        super().__init__(f"cache entry {key} is damaged: {cause}")


class DamagedFile(CacheError):
    """The file that holds the entries cannot be read as a whole."""

    def __init__(self, location: object, problem: str) -> None:
        command = f"judge cache prune --damaged --cache {shlex.quote(str(location))}"
        super().__init__(f"{problem}. `{command}` salvages every entry that can still be read")
        self.location = str(location)


class DamagedBundle(DamagedFile, InputError):
    """A bundle is a user's file too."""


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    request_json: bytes
    reply_json: bytes
    provenance: Json = field(default_factory=dict)
    """`time`, `latency` and a hash of the `host`. It stays out of keys and bundles."""

    @classmethod
    def of(cls, request: Request, reply: Reply, provenance: Json | None = None) -> Self:
        return cls(request.key, request.canonical, canonical(reply.to_json()), provenance or {})

    @property
    def request(self) -> Json:
        request: Json = json.loads(self.request_json)
        return request

    @property
    def reply(self) -> Reply:
        return Reply.from_json(parsed(self.reply_json))

    def to_stored(self) -> bytes:
        """One JSON object on three lines, so that a reader can check its parts unparsed."""
        return b'{"format":%d,"crc32":%d,"provenance":%b,\n"reply":%b,\n"request":%b}' % (
            ENTRY_FORMAT,
            zlib.crc32(self.reply_json),
            canonical(self.provenance),
            self.reply_json,
            self.request_json,
        )

    @classmethod
    def from_stored(cls, key: str, stored: bytes) -> Self:
        try:
            head, reply, request = stored.split(b"\n")
            header = parsed(head[:-1] + b"}")
            unknown = header["format"] > ENTRY_FORMAT
            checksum, provenance = header["crc32"], dict(header["provenance"])
        except (ValueError, KeyError, TypeError):
            unknown = True
        if unknown:  # a newer entry, however it is laid out, must not be replaced as damaged
            if stated := re.match(rb'\{"format": ?([1-9]\d{0,8})\b', stored):
                check_format(int(stated[1]), ENTRY_FORMAT, f"cache entry {key}")
            raise DamagedEntry(key, "it is not an entry")
        reply, request = reply[len('"reply":') : -1], request[len('"request":') : -1]
        if hashlib.sha256(request).hexdigest() != key:
            raise DamagedEntry(key, "its request does not hash to its key")
        if zlib.crc32(reply) != checksum:
            raise DamagedEntry(key, "its reply fails its checksum")
        return cls(key, request, reply, provenance)

    def to_line(self) -> bytes:
        return b'{"key":"%b","reply":%b,"request":%b}\n' % (
            self.key.encode(),
            self.reply_json,
            self.request_json,
        )

    @classmethod
    def from_line(cls, line: bytes) -> Self:
        """Raises ValueError with the cause if the line is not a sound entry."""
        try:
            stored = json.loads(line)
            key, request, reply = stored["key"], stored["request"], stored["reply"]
            request_json, reply_json = canonical(request), canonical(reply)
            named = all(isinstance(request[name], str) for name in ("kind", "provider", "model"))
            typed = all(isinstance(reply.get(n, t()), t) for n, t in _FIELD_TYPES.items())
        except (KeyError, TypeError, AttributeError, RecursionError):
            raise ValueError("expected an object with key, request and reply") from None
        if not (named and typed and _has_sound_parts(reply)):
            raise ValueError("a field of the request or the reply has the wrong type")
        if hashlib.sha256(request_json).hexdigest() != key:
            raise ValueError("the request does not hash to its key")
        return cls(key, request_json, reply_json)
