"""A message as the parts that a provider is sent: texts and images, with the cache's marks."""

from typing import NamedTuple

from judge.messages import Image
from judge.types import Request

EMPTY_TURN = "(empty)"
"""Most providers refuse an empty turn, and a reply that is asked about again may be one."""


class Part(NamedTuple):
    content: str | Image
    ends_prefix: bool = False
    """The provider should cache the prompt up to and including this part."""


def parts_of(request: Request, index: int, *, if_empty: str | None = None) -> list[Part]:
    text = request.messages[index].content
    if if_empty and not text.strip():
        return [Part(if_empty)]
    parts: list[Part] = []
    start = 0
    for end in (offset for message, offset in request.cache_marks if message == index):
        *before, last = request.parts(text[start:end])
        parts += [*map(Part, before), Part(last, ends_prefix=True)]
        start = end
    if text[start:] or not parts:
        parts += map(Part, request.parts(text[start:]))
    return parts


def plain_text(parts: list[Part]) -> str | None:
    """The message as one string, if it needs no more than that."""
    (content, marked), *others = parts
    return content if isinstance(content, str) and not marked and not others else None
