"""Removes credentials from text that a server sent."""

import base64
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from html.entities import html5
from urllib.parse import unquote, unquote_plus, urlsplit

from judge.jsontext import valid_unicode

_KEY_LIKE = re.compile(r"\b(sk|key|Bearer)[-_ ][\w*.-]{16,}|\bBasic [A-Za-z0-9+/]{12,}=*")
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s@]+@")
_TOKEN_IN_PATH = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w~=+-]{20,}")
_PUBLIC_PARAMETERS = ("api-version", "alt")
_MESSAGE_LIMIT = 300
_SEARCHED = 20_000
_SHORTEST = 6
"""A shorter secret is removed only where it stands alone, or it would eat parts of words."""
_OPENING = 12
"""So much of a secret is removed even if the server has cut off the rest."""


def secrets_sent_to(url: str) -> list[str]:
    """The credentials that go with a call to `url`, besides its key: in the URL, or a proxy's."""
    proxies = [os.environ[name] for name in os.environ if name.lower().endswith("_proxy")]
    found = [secret for address in (url, *proxies) for secret in _login_in(address)]
    parts = urlsplit(url)
    for pair in parts.query.split("&"):
        name, equals, value = pair.partition("=")
        if name not in _PUBLIC_PARAMETERS:
            found += [unquote_plus(value), unquote(value)] if equals else [unquote(name)]
    return [*filter(None, found), *filter(_TOKEN_IN_PATH.fullmatch, parts.path.split("/"))]


def _login_in(url: str) -> list[str]:
    login = url.rpartition("://")[2].partition("/")[0].rpartition("@")[0]
    if not login:
        return []
    user, _, password = map(unquote, login.partition(":"))
    # Clients differ in which of the two encodings they give to HTTP's basic authentication.
    basic = (f"{user}:{password}".encode(encoding, "replace") for encoding in ("utf-8", "latin-1"))
    return [password or user, *(base64.b64encode(pair).decode().rstrip("=") for pair in basic)]


def scrub(text: str, secrets: Iterable[str | None]) -> str:
    """Make a server's words safe to print and store: some echo the request back."""
    text = without_secrets(text[:_SEARCHED], secrets)
    text = _URL_PASSWORD.sub("", _KEY_LIKE.sub("[key]", text))
    return valid_unicode(" ".join(text.split())[:_MESSAGE_LIMIT])


def without_secrets(text: str, secrets: Iterable[str | None]) -> str:
    """The text with each secret removed, however it is escaped for a URL, JSON or HTML."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = _pattern_of(secret).sub("[key]", text)
    return text


@lru_cache(maxsize=64)
def _pattern_of(secret: str) -> re.Pattern[str]:
    letters = [_spellings(letter) for letter in secret]
    if len(secret) < _SHORTEST:
        return re.compile(rf"(?<!\w){''.join(letters)}(?!\w)")
    rest = "".join(f"{letter}?+" for letter in letters[_OPENING:])
    return re.compile("".join(letters[:_OPENING]) + rest)


def _spellings(letter: str) -> str:
    if letter.isascii() and letter.isalnum():
        return letter
    code = ord(letter)
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in letter.encode(errors="replace")),
        rf"\\+u{code:04x}",
        f"&#(?:0*{code}|x0*{code:x});",
        *(f"&{name}" for name, text in html5.items() if text == letter and name.endswith(";")),
        *([r"\+"] if letter == " " else []),
    ]
    return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,4}}{re.escape(letter)})"
