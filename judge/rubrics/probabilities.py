"""The expected score over the probabilities of a verdict's tokens."""

import math
from collections import defaultdict
from collections.abc import Collection

from judge.errors import CallFailed
from judge.jsontext import Json, rounded
from judge.rubrics.schema import Verdict
from judge.types import Reply

_NEGLIGIBLE = 0.01


def expected_value(chances: dict[str, float], verdict: Verdict) -> tuple[float, float]:
    """The mean worth once the options' probabilities sum to one, and what they summed to before."""
    if not chances.keys() <= verdict.options.keys() or min(chances.values(), default=0) < 0:
        raise _unusable("the reply's probabilities are not those of the verdicts")
    mass = math.fsum(chances.values())
    if not mass > 0:
        raise _unusable("no verdict is among the likely tokens")
    total = math.fsum(chance * verdict.options[name] for name, chance in chances.items())
    return rounded(total / mass), rounded(mass)


def option_probabilities(
    reply: Reply, options: Collection[str], start: int, chosen: str | None = None
) -> dict[str, float]:
    """Each option's probability at the place in the reply's text where the verdict starts.

    Along the tokens of the `chosen` verdict, each rival token is a path that left it there.
    """
    if chosen is not None and chosen not in options:
        raise _unusable(f"the verdict {chosen} is not one of the scale's whole numbers")
    index, lead = _token_at(reply, start)
    chances: dict[str, float] = defaultdict(float)
    written, reached = "", 1.0
    for token in reply.tokens[index:]:
        rivals = {token["text"]: token["logprob"], **token["top"]}
        goes_on = chosen is not None and any(
            _is_proper_prefix((written + token["text"].removeprefix(lead)).lstrip(), option)
            for option in options
        )
        for text, logprob in rivals.items():
            if text == token["text"] and goes_on:
                continue
            if text.startswith((lead, lead.strip())):
                path = written + text.removeprefix(lead if text.startswith(lead) else lead.strip())
                if name := _option_of(path.lstrip(), options):
                    chances[name] += reached * math.exp(min(0, logprob))
        if not goes_on:
            break
        written = (written + token["text"].removeprefix(lead)).lstrip()
        reached, lead = reached * math.exp(min(0, rivals[token["text"]])), ""
    else:
        if written in options:
            chances[written] += reached
    if not chances:
        raise _unusable("no verdict is among the likely tokens")
    _refuse_split_numbers(chances, options, chosen)
    return dict(chances)


def _token_at(reply: Reply, start: int) -> tuple[int, str]:
    """The token that holds a character of the text, and its characters before that one."""
    tokens: list[Json] = reply.tokens
    if not tokens:
        raise _unusable("the reply has no log-probabilities")
    if start == 0:
        return next((n for n, token in enumerate(tokens) if token["text"].strip()), 0), ""
    # Counted from the end: thinking, or a character split over tokens, may shift the beginning.
    joined, tail = "".join(token["text"] for token in tokens), reply.text[start:].rstrip()
    offset = joined.rfind(tail)
    if offset < 0 and joined.startswith(reply.text[: start + 1]):
        offset = start
    for index, token in enumerate(tokens if offset >= 0 else ()):
        if offset < len(token["text"]):
            return index, token["text"][:offset]
        offset -= len(token["text"])
    raise _unusable("the reply's tokens do not spell its text")


def _is_proper_prefix(text: str, option: str) -> bool:
    return bool(text) and option != text and option.startswith(text)


def _option_of(path: str, options: Collection[str]) -> str | None:
    """The option that a path completes, or the only one that it can go on to."""
    spellings = [(path, {option: option for option in options})]
    if len(folded := {option.casefold(): option for option in options}) == len(options):
        spellings.append((path.casefold(), folded))
    for text, names in spellings:
        whole = [n for n in names if text.startswith(n) and not text[len(n) : len(n) + 1].isalnum()]
        begun = [n for n in names if _is_proper_prefix(text, n)]
        if whole or len(begun) == 1:
            return names[max(whole or begun, key=len)]
    return None


def _refuse_split_numbers(
    chances: dict[str, float], options: Collection[str], chosen: str | None
) -> None:
    """A tokenizer that writes 10 as "1", "0" leaves a rival "1" that may mean either."""
    chosen = chosen or max(chances, key=chances.__getitem__)
    for short, chance in chances.items():
        for long in options:
            hidden = _is_proper_prefix(short, long) and long not in chances and short != chosen
            numeric = hidden and chance > _NEGLIGIBLE and (short + long + chosen).isdecimal()
            if numeric and abs(int(chosen) - int(long)) < abs(int(chosen) - int(short)):
                raise _unusable(
                    f'the rival token "{short}" may begin {long}; use a scale of single digits'
                )


def _unusable(cause: str) -> CallFailed:
    return CallFailed("no_probabilities", cause)
