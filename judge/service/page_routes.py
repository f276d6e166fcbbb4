"""The page's requests and replies, in a form that both of its servers can pass on."""

import json
import logging
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import parse_qs

from judge.errors import JudgeError
from judge.jsontext import Json

log = logging.getLogger(__name__)

HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}


class NotFound(JudgeError):
    pass


@dataclass(frozen=True)
class PageRequest:
    method: str
    route: str
    query: str = ""
    body: bytes = b""

    def values(self, name: str) -> list[str]:
        return parse_qs(self.query).get(name, [])

    def value(self, name: str) -> str:
        return next(iter(self.values(name)), "")


class PageReply(NamedTuple):
    status: int
    body: bytes
    media_type: str = "application/json"


Routes = Callable[[PageRequest], Json]


def answer(routes: Routes, request: PageRequest, private_path: str = "") -> PageReply:
    """`private_path` is a folder of the server's, which an error's message must not give away."""
    try:
        return PageReply(200, json.dumps(routes(request), separators=(",", ":")).encode())
    except JudgeError as error:
        message = str(error).replace(private_path, "")
        return error_reply(404 if isinstance(error, NotFound) else 422, message)
    except OSError as error:
        return error_reply(507, f"a file cannot be read or written: {error.strerror}")
    except Exception:
        log.error("the request for %s failed:\n%s", request.route, traceback.format_exc())
        return error_reply(500, "a fault in judge. Its log has the details")


def error_reply(status: int, message: str) -> PageReply:
    return PageReply(status, json.dumps({"error": {"message": message}}).encode())
