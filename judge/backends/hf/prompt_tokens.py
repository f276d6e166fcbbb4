"""From messages to token ids, with users' text kept as text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from itertools import compress, count
from operator import ne
from typing import Any

from jinja2 import TemplateError

from judge.errors import CallFailed
from judge.types import Message

_SLOT = re.compile("\ue000(\\d+)\ue001")
_ASKED, _ANSWERED = Message("user", "\ue002"), Message("assistant", "\ue003")
_TAIL = 200
_OPEN_THOUGHT = re.compile(r"<(think(?:ing)?)>\s*\Z")
_DATE = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")


class Prompter:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder.values()
        self._special = {*tokenizer.all_special_tokens, *(t.content for t in added if t.special)}
        first = tokenizer("a")["input_ids"][:1]
        self._start: list[int] = first if first == [tokenizer.bos_token_id] else []
        self._reply_starts: dict[bool | None, str] = {}

    def encode(
        self,
        messages: Sequence[Message],
        opening: str | None,
        *,
        thinking: bool | None = None,
        thought: str = "",
    ) -> list[int]:
        """The chat up to and including the reply's `opening`, or with `None` the chat alone.

        `thinking` is the template's switch, and `None` leaves it as it is. A `thought` is what the
        model wrote before its answer, with its own tags.
        """
        texts = [*(text for _, text in messages), opening or ""]

        def render(chat: Sequence[Message]) -> str:
            text = self._render(chat, closed=opening is None, thinking=thinking) + thought
            answers_next = opening or (opening == "" and thinking is False)
            return text + self._to_answer(thinking) if answers_next and not thought else text

        if not any(special in text for text in texts for special in self._special):
            return self._ids(render(messages) + texts[-1])
        # Only the template may give special tokens, so the texts are encoded apart from it.
        slots = [Message(role, f"\ue000{n}\ue001") for n, (role, _) in enumerate(messages)]
        ids: list[int] = []
        for index, part in enumerate(_SLOT.split(render(slots))):
            ids += self.plain(texts[int(part)]) if index % 2 else self._ids(part)
        return ids + self.plain(texts[-1])

    def plain(self, text: str) -> list[int]:
        """Text with no template, in which nothing is a special token."""
        return self._ids(text, as_text=True)

    def without_special_tokens(self, text: str) -> str:
        """For a text that is tokenized along with a template: a space breaks each such token."""
        for special in self._special:
            text = text.replace(special, f"{special[0]} {special[1:]}")
        return text

    def document(self, text: str) -> list[int]:
        """Plain text from its start. An empty one still has a token to predict from."""
        ids = self._start + self.plain(text)
        bos = self._tokenizer.bos_token_id
        return ids or [self._tokenizer.eos_token_id if bos is None else bos]

    def continuations(self, context: str, options: Sequence[str]) -> tuple[int, list[list[int]]]:
        """Each option's tokens after the context, and how many of the context's they replace.

        A tokenizer may join the context's last character to an option's first.
        """
        tail = context[-_TAIL:]
        before = self.plain(tail)
        wholes = [self.plain(tail + option) for option in options]
        kept = min(shared_length(before, whole) for whole in wholes)
        return len(before) - kept, [whole[kept:] for whole in wholes]

    def opened_thought(self, thinking: bool | None) -> str:
        """The tag with which the template itself begins the model's thinking, if it does."""
        found = _OPEN_THOUGHT.search(self._reply_start(thinking))
        return found[0] if found else ""

    @cached_property
    def answer_header(self) -> str:
        """What a past answer has before its text, and a new one lacks: gpt-oss's final channel."""
        start = self._reply_start(False)
        try:
            past = self._render([_ASKED, _ANSWERED], closed=True, thinking=False)
        except CallFailed:
            return ""
        before, found, _ = past.partition(_ASKED.content)[2].partition(_ANSWERED.content)
        header = before.removeprefix(start) if found and before.startswith(start) else ""
        return header if header.strip() and "think" not in header else ""

    def _to_answer(self, thinking: bool | None) -> str:
        """What leads from the template's last token to the answer. Some ignore their switch."""
        if opened := self.opened_thought(thinking):
            closing = opened.strip().replace("<", "</")
            return f"\n{closing}\n\n" if opened.endswith("\n") else closing
        return self.answer_header

    def _reply_start(self, thinking: bool | None) -> str:
        if thinking not in self._reply_starts:
            try:
                chat = self._render([_ASKED], closed=False, thinking=thinking)
            except CallFailed:
                chat = ""
            self._reply_starts[thinking] = chat.partition(_ASKED.content)[2]
        return self._reply_starts[thinking]

    def _render(self, messages: Sequence[Message], *, closed: bool, thinking: bool | None) -> str:
        if not self._tokenizer.chat_template:
            start = self._tokenizer.bos_token if self._start else ""
            return start + joined(messages) + ("\n\n" if not closed else "")
        apply = partial(self._apply_template, closed=closed, thinking=thinking)
        (role, system), *rest = messages
        if role == "system" and rest:
            with suppress(CallFailed):
                if system.strip() in (rendered := apply(messages)):
                    return rendered
            # The template refuses or drops a system message, so it opens the first turn instead.
            messages = [Message(rest[0].role, f"{system}\n\n{rest[0].content}"), *rest[1:]]
        return apply(messages)

    def _apply_template(
        self, messages: Sequence[Message], *, closed: bool, thinking: bool | None
    ) -> str:
        parts = self._wants_parts
        try:
            rendered = self._tokenizer.apply_chat_template(
                [_turn(message, as_parts=parts) for message in messages],
                tokenize=False,
                add_generation_prompt=not closed,
                chat_template=_undated(self._tokenizer.get_chat_template()),
                **({} if thinking is None else {"enable_thinking": thinking}),
            )
        except TemplateError as error:
            raise CallFailed("refused", f"the model's chat template says: {error}") from None
        return str(rendered)

    @cached_property
    def _wants_parts(self) -> bool:
        """Some templates, such as Llama Guard 3-1B's, drop plain text without an error."""
        for as_parts in (False, True):
            chat = [_turn(Message("user", "\ue000"), as_parts=as_parts)]
            with suppress(TemplateError, TypeError):
                if "\ue000" in self._tokenizer.apply_chat_template(chat, tokenize=False):
                    return as_parts
        return False

    def _ids(self, text: str, *, as_text: bool = False) -> list[int]:
        encoded = self._tokenizer(
            text, add_special_tokens=False, split_special_tokens=as_text, verbose=False
        )
        return list(encoded["input_ids"])


def _turn(message: Message, *, as_parts: bool) -> dict[str, Any]:
    parts = [{"type": "text", "text": message.content}]
    return {"role": message.role, "content": parts if as_parts else message.content}


def _undated(template: str) -> str:
    """Some templates print today's date, which would change the prompt under one key."""
    return _DATE.sub(lambda call: repr(datetime(2025, 1, 1).strftime(call[2])), template)


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differing = compress(count(), map(ne, first, second))
    return next(differing, min(len(first), len(second)))


def joined(messages: Sequence[Message]) -> str:
    """A chat, for a model that has no template."""
    return "\n\n".join(text for _, text in messages)
