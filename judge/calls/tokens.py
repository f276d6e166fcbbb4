"""Counting a prompt's tokens before it is sent. It never uses the network."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from judge.jsontext import canonical
from judge.types import Request

# Each table's name in tiktoken's cache, and its SHA-256. tiktoken fetches a missing or changed
# table with no time limit, so it is only asked for one that is there.
_TABLES = {
    "cl100k_base": (
        "9b5ad71b2ce5302211f9c61530b329a4922fc6a4",
        "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    ),
    "o200k_base": (
        "fb374d419588a4632f3f557e76b4b70aebbca790",
        "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    ),
}
_OLDER_MODELS = re.compile(r"gpt-(3\.?5|4(?![o.])|4-)|text-embedding")
_OWN_MODELS = re.compile(r"(ft:)?(gpt-|chatgpt-|o\d|text-embedding)")
_PIECE = re.compile(
    r"[A-Za-z]{1,9}|\d{1,3}|[!-/:-@\[-`{-~]{1,3}\n*|\n+| {2,}|[^\x00-\u2e7f]|[^\x00-\x7f]{1,3}"
)
_FRAMING = 4
_TYPICAL_IMAGE = 1000
_REPLY_OPENING = 3


class Counter(NamedTuple):
    in_text: Callable[[str], int]
    method: str
    caveat: str | None = None

    def in_request(self, request: Request) -> int:
        texts = [message.content for message in request.messages]
        framing = _FRAMING * len(texts) + _REPLY_OPENING * bool(texts)
        framing += _TYPICAL_IMAGE * len(request.images)
        if schema := request.params.get("json_schema"):
            texts.append(canonical(schema).decode())
        return framing + sum(map(self.in_text, filter(None, [*texts, request.prompt])))


def rough_count(text: str) -> int:
    """A token for each short word, group of digits or marks, and character of an Asian script."""
    return len(_PIECE.findall(text))


def counter_for(model: str) -> Counter:
    table = "cl100k_base" if _OLDER_MODELS.match(model) else "o200k_base"
    folders = map(os.environ.get, ("TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR"))
    folder = next((f for f in folders if f is not None), None)
    if folder is None:
        folder = os.path.join(tempfile.gettempdir(), "data-gym-cache")
    if not (folder and _is_sound(Path(folder, _TABLES[table][0]), _TABLES[table][1])):
        return Counter(
            rough_count,
            "estimated from the text",
            f"tokens are estimated, as tiktoken's table is not on this machine. To fetch it: "
            f"python -c \"import tiktoken; tiktoken.get_encoding('{table}')\"",
        )
    import tiktoken

    encode = tiktoken.get_encoding(table).encode_ordinary
    caveat = f"{model} has a tokenizer of its own, so tiktoken's counts are rough"
    return Counter(
        lambda text: len(encode(text)),
        f"tiktoken {table}",
        None if _OWN_MODELS.match(model) else caveat,
    )


def _is_sound(path: Path, sha256: str) -> bool:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() == sha256
    except OSError:
        return False
