"""Parts a reasoning model's thinking from what it then said: in answers and in judges' replies."""

import re
from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

_NAME = r"(?:\w{1,8}:)?(?:think|thinking|thought)"
_CHANNEL = r"(?:<\|start\|>assistant)?<\|channel\|>"
_OPENING = (
    rf"<{_NAME}>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|START_THINKING\|>|<\|channel>thought"
    rf"|{_CHANNEL}(?:analysis|commentary)(?:<\|message\|>)?"
)
_CLOSING = (
    rf"</{_NAME}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|END_THINKING\|>|<channel\|>"
    rf"|(?:<\|end\|>)?{_CHANNEL}final(?: ?<\|constrain\|>\w{{1,20}})?<\|message\|>"
)
_TAG = re.compile(f"(?P<opening>{_OPENING})|{_CLOSING}")
_ANY_CLOSING = re.compile(_CLOSING)
_AT_START = re.compile(rf"\s*(?:{_OPENING})")
# gpt-oss, decoded without its special tokens, runs the names of its channels into the text.
_BARE_CHANNELS = re.compile(r"\s*analysis(?=\S)(.*)assistantfinal", re.DOTALL)
_BARE_ANALYSIS = re.compile(r"\s*analysis(?=(?:We|The|User|I|Need) )")
# Bedrock moves Kimi's thinking to a field of its own, and can leave the opening tag behind.
_LEFT_BEHIND = re.compile(r" <think> (?=[^\n<]*[.!?]\Z)")
_FENCE = re.compile(r"^ {0,3}```", re.MULTILINE)
_LEAD = re.compile(r"(?:[ \t]*\r?\n)+| (?! )|")  # not the indent of a first line of code
_ANSWER_OPENING = re.compile(r"\A(?:<\|begin_of_solution\|>|<\|START_RESPONSE\|>)\n*")
_END_TOKENS = (
    *("<|return|>", "<|end|>", "<turn|>", "<|im_end|>", "<|endoftext|>", "<｜end▁of▁sentence｜>"),
    *("<|end_of_solution|>", "<|END_RESPONSE|>"),
)
_QUOTES = ("``", '""', "''", "“”", "‘’", "()")


class Split(NamedTuple):
    answer: str
    """What a user would be shown. It is the text itself if that holds no thinking."""
    thinking: str = ""
    end: int = 0
    """Where in the text the last of the thinking ends; 0 if there is none."""
    unfinished: bool = False
    """The text ends inside its thinking."""


def split_thinking(text: str, quotable: Sequence[str] = ()) -> Split:
    """A chat template may have supplied the opening tag, so a closing tag alone ends thinking too.

    A tag in quotation marks, in a block of code or inside a sentence is only mentioned. So is a
    closing tag that was never opened and that one of the `quotable` texts holds.
    """
    if bare := _BARE_CHANNELS.match(text):
        return Split(text[bare.end() :].strip(), bare[1].strip(), bare.end())
    if bare := _BARE_ANALYSIS.match(text):
        return Split("", text[bare.end() :].strip(), len(text), unfinished=True)
    if stray := _LEFT_BEHIND.match(text):
        return Split(text[stray.end() :], "", stray.end())
    if "<" not in text and "THINK]" not in text and "◁" not in text:
        return Split(text)
    return _split_at_tags(text, quotable)


def holds_thinking(text: str) -> bool:
    """Whether a text, such as a prompt with answers inside it, has a tag of thinking anywhere."""
    return "assistantfinal" in text or bool(_TAG.search(text))


def _split_at_tags(text: str, quotable: Sequence[str]) -> Split:
    starts_thinking = _AT_START.match(text)
    quoted = set() if starts_thinking else {t for s in quotable for t in _ANY_CLOSING.findall(s)}
    fences = [fence.start() for fence in _FENCE.finditer(text)]
    said: list[str] = []
    thoughts: list[str] = []
    end = 0
    opened: re.Match[str] | None = None
    leads = False  # nothing was said between the last thinking, or the start, and `opened`
    for tag in _TAG.finditer(text):
        if _in_quotation_marks(text, tag) or tag[0] in quoted:
            continue
        if not leads and (_in_code(fences, end, tag) or _in_a_sentence(text, tag)):
            continue
        if tag["opening"]:
            if not opened:
                opened, leads = tag, not text[end : tag.start()].strip()
            continue
        if opened:
            said.append(text[end : opened.start()])
        thoughts.append(text[opened.end() if opened else end : tag.start()])
        end, opened, leads = tag.end(), None, False
    unfinished = opened is not None and (leads or end > 0)
    if opened and unfinished:
        said.append(text[end : opened.start()])
        thoughts.append(text[opened.end() :])
        end = len(text)
    if not end:
        return Split(text)
    answer = "\n\n".join(filter(None, map(_trimmed, [*said, text[end:]])))
    return Split(answer, "\n\n".join(filter(None, map(str.strip, thoughts))), end, unfinished)


def _in_quotation_marks(text: str, tag: re.Match[str]) -> bool:
    if text.endswith("```", 0, tag.start()):  # a block of code ends there
        return False
    return text[max(0, tag.start() - 1) : tag.start()] + text[tag.end() : tag.end() + 1] in _QUOTES


def _in_code(fences: list[int], since: int, tag: re.Match[str]) -> bool:
    before = bisect(fences, tag.start())
    return (before - bisect(fences, since - 1)) % 2 == 1 and before < len(fences)


def _in_a_sentence(text: str, tag: re.Match[str]) -> bool:
    before, after = text[max(0, tag.start() - 2) : tag.start()], text[tag.end() : tag.end() + 2]
    return bool(re.fullmatch(r"[\w,:>] ", before) and re.match(r" [a-z]|[.,;:?]|\Z", after))


def _trimmed(said: str) -> str:
    said = _ANSWER_OPENING.sub("", _LEAD.sub("", said, count=1)).rstrip()
    for token in _END_TOKENS:
        said = said.removesuffix(token).rstrip()
    return said
