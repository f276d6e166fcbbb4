"""A conversation as it happened: typed messages, with their thinking, tool calls and images."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Literal, Self

from judge.jsontext import Json

Role = Literal["system", "user", "assistant", "tool"]

TYPED_NOTE = "(typed as text, no tool was used)"

_IMAGE_MARKER = re.compile(r"(\[image [0-9a-f]{16}\])")
_TOOL_MARK = re.compile(r"^[ \t]*\[tool (?:call|result)\]", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Image:
    """A picture, known by its hash. In a text, its `marker` stands where the picture goes."""

    sha256: str
    media_type: str
    data: bytes = field(default=b"", repr=False, compare=False)
    """Never in a key, a cache or `samples.jsonl`, so it is empty in what is read from those."""

    @property
    def marker(self) -> str:
        return f"[image {self.sha256[:16]}]"

    @property
    def format(self) -> str:
        """`png`, `jpeg`, `gif` or `webp`."""
        return self.media_type.removeprefix("image/")

    @property
    def file_name(self) -> str:
        return f"{self.sha256}.{self.format}"

    @property
    def base64(self) -> str:
        return b64encode(self.data).decode()

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"

    def to_json(self) -> Json:
        return {"sha256": self.sha256, "media_type": self.media_type}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        """A request that waits on disk to be sent has its images' `base64` too."""
        return cls(stored["sha256"], stored["media_type"], b64decode(stored.get("base64", "")))


def with_images(text: str, images: Sequence[Image]) -> list[str | Image]:
    """The text in parts, with each of the images in the place of its marker."""
    by_marker = {image.marker: image for image in images if image.marker in text}
    if not by_marker:
        return [text]
    return [by_marker.get(part, part) for part in _IMAGE_MARKER.split(text) if part.strip()]


def markers_in(texts: Iterable[str]) -> list[str]:
    """The images' markers, each once, in order."""
    return list(dict.fromkeys(marker for text in texts for marker in _IMAGE_MARKER.findall(text)))


def with_typed_marks_noted(text: str) -> str:
    """Keeps a text from passing for the tool traffic that a turn's text shows beside it."""
    return _TOOL_MARK.sub(rf"{TYPED_NOTE} \g<0>", text) if "[" in text else text


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: Any = field(default_factory=dict)
    """An object; or the model's text, if that is not JSON."""
    id: str | None = None

    def to_json(self) -> Json:
        return {"name": self.name, "arguments": self.arguments} | (
            {"id": self.id} if self.id else {}
        )


@dataclass(frozen=True, slots=True)
class ChatMessage:
    """One step of a conversation. A tool's result is a message of its own, with the role `tool`."""

    role: Role
    content: str = ""
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    name: str | None = None
    """Of the tool whose result this is."""
    is_error: bool = False

    def __getitem__(self, name: str) -> Any:
        """`message["role"]` works too, as it does on the providers' own messages."""
        if name not in self.__slots__:
            raise KeyError(name)
        return getattr(self, name)

    def to_json(self) -> Json:
        fields = {name: getattr(self, name) for name in self.__slots__}
        fields["tool_calls"] = [call.to_json() for call in self.tool_calls]
        return {name: value for name, value in fields.items() if value}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        calls = tuple(ToolCall(**call) for call in stored.get("tool_calls", ()))
        return cls(**{**stored, "tool_calls": calls})


@dataclass(slots=True)
class MadeCall:
    """A tool call with what came of it. Steps count a conversation's messages from 1."""

    name: str
    arguments: Any
    id: str | None
    step: int
    result: ChatMessage | None = None
    result_step: int | None = None


def calls_made(messages: Sequence[ChatMessage]) -> list[MadeCall]:
    """Every call in order, each with its result.

    Logs reuse ids, so a result belongs to the latest open call with its id. One whose id fits no
    call belongs to the first open call of its tool, among those last made.
    """
    calls: list[MadeCall] = []
    by_id: dict[str | None, list[MadeCall]] = {}
    waiting: list[MadeCall] = []
    answering = False
    for step, message in enumerate(messages, 1):
        if message.tool_calls:
            made = [MadeCall(c.name, c.arguments, c.id, step) for c in message.tool_calls]
            waiting, answering = made if answering else waiting + made, False
            calls += made
            for call in reversed(made):
                by_id.setdefault(call.id, []).append(call)
        if message.role == "tool":
            answering = True
            named = by_id.get(message.tool_call_id, []) if message.tool_call_id else []
            of_its_tool = (call for call in waiting if message.name in (None, call.name))
            candidates = reversed(named) if named else of_its_tool
            if found := next((call for call in candidates if call.result is None), None):
                found.result, found.result_step = message, step
    return calls


def plain_conversation(
    system: str | None, inputs: Sequence[str], outputs: Sequence[str], thinking: Sequence[str] = ()
) -> list[ChatMessage]:
    messages = [ChatMessage("system", system)] if system else []
    for question, answer, thought in zip_longest(inputs, outputs, thinking):
        if question is not None:
            messages.append(ChatMessage("user", question))
        if answer is not None:
            messages.append(ChatMessage("assistant", answer, thought or ""))
    return messages
