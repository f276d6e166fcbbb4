"""The shapes in which people store turns: a string, a list, chat messages, an API reply.

Each function raises ValueError with the cause; the caller adds the file and line.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from judge.inputs.image_sources import load_image
from judge.inputs.message_forms import decoded, is_chat, reply_in, several_choices, uniform
from judge.inputs.message_parts import are_parts, as_text, first_of
from judge.inputs.reading import current_reading
from judge.jsontext import Json
from judge.messages import ChatMessage, ToolCall, calls_made, with_typed_marks_noted

_CONTENT_ALONE = {"content", "token_len"}
_BESIDE_TEXT = {"index", "finish_reason", "type"}


class Step(NamedTuple):
    """A message, and what of it the turn's text shows."""

    message: ChatMessage
    texts: tuple[str, ...]
    calls: tuple[str, ...] = ()
    """As the file wrote them, since they are part of cache keys."""


@dataclass
class Turn:
    """Neighbouring messages of one side are one text; tool traffic belongs to the assistant's."""

    asked: list[Step] = field(default_factory=list)
    reply: list[Step] = field(default_factory=list)

    @property
    def input(self) -> str:
        return "\n\n".join(s.message.content for s in self.asked if s.message.role == "user")

    @property
    def output(self) -> str:
        return reply_text(self.reply)


@dataclass
class Conversation:
    turns: list[Turn] = field(default_factory=list)
    system: str | None = None

    @property
    def inputs(self) -> list[str]:
        return [turn.input for turn in self.turns]

    @property
    def replies(self) -> list[list[Step]]:
        """One fewer than the turns if the user spoke last."""
        return [turn.reply for turn in self.turns if turn.reply]


def text_of(value: Any) -> str:
    """A number or a structured answer is judged as its JSON text."""
    if isinstance(value, str):
        return value
    if value is None:
        raise ValueError('is null. Write "" for an empty text, or remove the row')
    if (message := _message_in(value)) is not None:
        return reply_text(_steps([message | {"role": "assistant"}], None, strip=False))
    if isinstance(value, dict) and "text" in value and value.keys() & _BESIDE_TEXT:
        return text_of(value["text"])
    return as_text(value)


def _message_in(value: Any) -> Json | None:
    if not isinstance(value, dict):
        return {"content": value} if are_parts(value) else None
    if isinstance(message := value.get("message"), dict):
        return message
    is_message = "role" in value and value.keys() & {"content", "parts", "tool_calls"}
    return value if is_message or ("content" in value and value.keys() <= _CONTENT_ALONE) else None


def texts_of(value: Any) -> list[str]:
    """References or passages: none, one or a list."""
    items = value if isinstance(value, list) else [value]
    texts = [text_of(item) for item in items if item is not None]
    return texts if any(text.strip() for text in texts) else []


def replies_of(value: Any, folder: Path | None = None) -> list[list[Step]]:
    """One reply a turn. `folder` is where the row's images lie."""
    if isinstance(value, str):
        return [[_said("assistant", value)]]
    if isinstance(value, dict) and "status_code" in value and "body" in value:  # a batch's line
        value = value["body"] if value["status_code"] == 200 else None
    if isinstance(value, dict) and isinstance(value.get("choices"), list):
        value = value["choices"]
    if (messages := reply_in(value)) is not None:
        return [_steps(messages, folder) or [_said("assistant", "")]]
    if is_chat(value):
        return chat_of(value, folder).replies
    if not isinstance(value, list) or are_parts(value):
        return [_one_side("assistant", value, folder)]
    if value and isinstance(value[0], dict) and value[0].keys() & {"turns", "message", "index"}:
        if len(value) > 1:
            raise several_choices(len(value))
        turns = value[0].get("turns", value)
        value = turns if isinstance(turns, list) else [turns]
    return [_one_side("assistant", turn, folder) for turn in value or [""]]


def questions_of(value: Any, folder: Path | None = None) -> Conversation:
    if is_chat(value):
        return chat_of(value, folder)
    turns = value if isinstance(value, list) and not are_parts(value) else [value]
    return Conversation([Turn(_one_side("user", turn, folder)) for turn in turns])


def chat_of(messages: Any, folder: Path | None = None) -> Conversation:
    if isinstance(messages, str) and isinstance(messages := decoded(messages), str):
        raise ValueError("is text, not a list of messages")
    chat = Conversation()
    for step in _steps(messages, folder):
        role, text = step.message.role, step.message.content
        if role == "system":
            chat.system = f"{chat.system}\n\n{text}" if chat.system else text
            if chat.turns:  # an instruction given on the way keeps its place
                (chat.turns[-1].reply or chat.turns[-1].asked).append(step)
            continue
        if not chat.turns or (role == "user" and chat.turns[-1].reply):
            chat.turns.append(Turn())
        (chat.turns[-1].asked if role == "user" else chat.turns[-1].reply).append(step)
    return chat


def image_steps(value: Any, folder: Path | None) -> list[Step]:
    """The user's showing of the images that a column names: none, one or a list."""
    value = decoded(value)
    sources = [item for item in (value if isinstance(value, list) else [value]) if item]
    parts = [{"type": "image", "image": source} for source in sources]
    return _steps([{"role": "user", "content": parts}], folder) if parts else []


def reply_text(reply: list[Step]) -> str:
    """What the assistant said, called and got back in one turn.

    Calls and results show their ids only where their order would mislead.
    """
    if len(reply) == 1 and not reply[0].calls and reply[0].message.role == "assistant":
        return with_typed_marks_noted(reply[0].message.content)
    calls = calls_made([step.message for step in reply])
    results = [call.result_step or len(reply) + 1 for call in calls]
    in_order = results == sorted(results)
    numbers = iter(range(1, len(calls) + 1))
    labels = {call.result_step: call.id or str(n) for n, call in enumerate(calls, 1)}
    lines: list[str] = []
    for number, (message, texts, written) in enumerate(reply, 1):
        if message.role == "tool":
            named = "" if in_order else f"(id {labels.get(number, message.tool_call_id)}) "
            failed = "(failed) " if message.is_error else ""
            lines.append(f"[tool result] {named}{failed}{with_typed_marks_noted(message.content)}")
        elif message.role == "assistant":
            lines += map(with_typed_marks_noted, texts)
            for call, text, count in zip(message.tool_calls, written, numbers, strict=False):
                lines.append(f"[tool call] {'' if in_order else f'(id {call.id or count}) '}{text}")
    return "\n\n".join(lines)


def thinking_in(reply: list[Step]) -> str:
    return "\n\n".join(step.message.thinking for step in reply if step.message.thinking)


def _one_side(role: Any, value: Any, folder: Path | None) -> list[Step]:
    if (message := None if isinstance(value, str) else _message_in(value)) is None:
        return [_said(role, text_of(value))]
    return _steps([message | {"role": role}], folder)


def _said(role: Any, text: str) -> Step:
    thinking = ""
    if role == "assistant":
        text, thinking, *_ = current_reading().split(text)
    return Step(ChatMessage(role, text, thinking), (text,))


def _steps(messages: Any, folder: Path | None, *, strip: bool = True) -> list[Step]:
    steps: list[Step] = []
    for message in uniform(messages):
        step = _step(message, folder, strip)
        before = steps[-1] if steps else None
        # The Responses API gives a message's thinking as an item of its own.
        if before and not (before.texts or before.calls) and _same_speaker(before, step):
            thinking = thinking_in([steps.pop(), step])
            step = step._replace(message=replace(step.message, thinking=thinking))
        steps.append(step)
    return steps


def _same_speaker(first: Step, second: Step) -> bool:
    return first.message.role == second.message.role == "assistant"


def _step(message: Json, folder: Path | None, strip: bool) -> Step:
    texts = tuple(
        part if isinstance(part, str) else load_image(part["image_url"], folder).marker
        for part in message["content"]
    )
    content, thoughts = "\n\n".join(texts), [message.get("reasoning")]
    if strip and message["role"] == "assistant" and (split := current_reading().split(content)).end:
        content, texts = split.answer, (split.answer,) if split.answer else ()
        thoughts.append(split.thinking)
    calls = message.get("tool_calls", ())
    called = [call.get("function", call) if isinstance(call, dict) else call for call in calls]
    typed = ChatMessage(
        message["role"],
        content,
        "\n\n".join(filter(None, thoughts)),
        tuple(map(typed_call, calls)),
        _name(message.get("tool_call_id")),
        _name(message.get("name")),
        message.get("is_error", False),
    )
    return Step(typed, texts, tuple(map(as_text, called)))


def typed_call(call: Any) -> ToolCall:
    """From a call in any tool's form, or from a tool's name alone."""
    if not isinstance(call, dict):
        return ToolCall(as_text(call))
    called = first_of(call, "function", "custom")
    called = called if isinstance(called, dict) else call
    names = ("arguments", "args", "kwargs", "input", "parameters", "input_parameters")
    arguments = first_of(called, *names, "inputParameters")
    return ToolCall(
        str(called.get("name", "")),
        {} if arguments in (None, "") else decoded(arguments),
        _name(first_of(call, "call_id", "id")),
    )


def _name(value: Any) -> str | None:
    return None if value in (None, "") else str(value)
