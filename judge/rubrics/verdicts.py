"""Reading the judge's verdict from its reply. Nothing is clamped, rescaled or guessed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from judge.characters import ascii_digits, original_offset, plain
from judge.errors import CallFailed
from judge.rubrics import mentions as found
from judge.rubrics.mentions import Mention
from judge.rubrics.probabilities import expected_value, option_probabilities
from judge.rubrics.schema import Verdict
from judge.rubrics.settling import Layout
from judge.thinking import split_thinking
from judge.types import Reply

PARSER_VERSION = 2
"""Stored in every manifest. Raise it when any reply or answer comes to be read differently."""

_NUMBER = re.compile(rf"\s*({found.NUMBER})\s*(?:{found.OUT_OF}\s*)?")
_ENDINGS = {
    "length": ("cut_off", "the reply reached its token limit; raise --max-tokens"),
    "filtered": ("filtered", "the provider's content filter stopped the reply"),
    "refused": ("refused", "the judge refused to answer"),
}


class Reading(NamedTuple):
    verdict: str
    value: float
    mass: float | None = None


def read_verdict(
    reply: Reply,
    verdict: Verdict,
    *,
    judged: Sequence[str] = (),
    weighted: bool = False,
    prompt: str = "",
) -> Reading:
    """Raises CallFailed with the cause.

    `judged` are the texts that the judge may quote from. `prompt` is the rubric's own wording,
    which may show a heading for the verdict.
    """
    if reply.probabilities:
        return _read_options(reply, verdict, weighted)
    by_token = verdict.form == "token"
    if not (by_token and reply.finish == "length"):
        check_finished(reply)
    if by_token:
        chances = option_probabilities(reply, verdict.options, 0)
        return Reading(max(chances, key=chances.__getitem__), *expected_value(chances, verdict))

    hidden = _thinking_length(reply.text, judged)
    text = found.readable(reply.text[hidden:], verdict)
    layout, own_pattern = Layout(text, judged, prompt), verdict.pattern is not None
    mentions = found.find_mentions(text, verdict)
    mention = layout.settle(mentions, verdict.several, own_pattern=own_pattern)
    if verdict.json_schema and mention.whole is not None:
        _check_against_schema(mention, verdict)
    if verdict.form != "json" and not own_pattern and verdict.several != "first":
        layout.check_unmarked(mention, verdict.options)
    name, value = _worth(mention.said, verdict)
    if not weighted:
        return Reading(name, value)
    start = hidden + original_offset(reply.text[hidden:], mention.start)
    chances = option_probabilities(reply, verdict.options, start, name)
    return Reading(name, *expected_value(chances, verdict))


def visible_text(reply: Reply, judged: Sequence[str] = ()) -> str:
    """A finished reply without the judge's thinking, for a benchmark's own parser."""
    check_finished(reply)
    return reply.text[_thinking_length(reply.text, judged) :]


def check_finished(reply: Reply) -> None:
    if reply.finish != "stop":
        raise CallFailed(*_ENDINGS[reply.finish])


def _read_options(reply: Reply, verdict: Verdict, weighted: bool) -> Reading:
    chances = {option.strip(): chance for option, chance in reply.probabilities.items()}
    value, mass = expected_value(chances, verdict)
    chosen = max((name for name in chances if reply.text.endswith(name)), key=len, default=None)
    chosen = chosen or max(chances, key=chances.__getitem__)
    return Reading(chosen, value if weighted else verdict.options[chosen], mass)


def _thinking_length(text: str, judged: Sequence[str]) -> int:
    """A draft in the model's thinking is not its verdict."""
    split = split_thinking(text, judged)
    if split.unfinished:
        raise CallFailed("cut_off", "the reply ends inside the judge's thinking")
    return split.end


def _worth(said: str, verdict: Verdict) -> tuple[str, float]:
    if verdict.choices:
        for case in (str.strip, str.casefold):
            spelt = case(_compact(said))
            names = [name for name in verdict.choices if case(_compact(name)) == spelt]
            if len(names) == 1:
                return names[0], verdict.choices[names[0]]
        raise CallFailed("out_of_scale", f"{said[:40]!r} is not one of {list(verdict.choices)}")
    number = _NUMBER.fullmatch(ascii_digits(said))
    if not number:
        raise CallFailed("unreadable", f"the verdict {said[:40]!r} is not a number")
    low, high = verdict.bounds
    if not low <= float(number[1]) <= high or (number[2] and float(number[2]) != high):
        raise CallFailed("out_of_scale", f"{said} is not on the scale from {low:g} to {high:g}")
    return number[1], float(number[1])


def _compact(choice: str) -> str:
    return plain(choice).replace(" ", "")


def _check_against_schema(mention: Mention, verdict: Verdict) -> None:
    from jsonschema import Draft202012Validator

    for error in Draft202012Validator(verdict.json_schema or {}).iter_errors(mention.whole):
        cause = "out_of_scale" if list(error.path) == [verdict.field] else "unreadable"
        raise CallFailed(cause, f"the reply breaks the schema: {error.message[:200]}")
