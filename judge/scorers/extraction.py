"""Finding the final answer in what a model wrote. `None` means that it gave none."""

import re
from collections.abc import Sequence

from judge.characters import plain
from judge.scorers.final_numbers import final_number
from judge.scorers.statements import (
    LONGEST_ANSWER,
    OR,
    last_boxed,
    own_answer,
    statements,
    without_markup,
)
from judge.scorers.text_match import relaxed_tokens
from judge.thinking import split_thinking

__all__ = ["chosen", "final_number", "last_boxed", "undecorated", "visible"]

_DECORATION = " \t\n*_`$\"'"
_OPTION_WORD = r"(?:(?:the )?(?:option|choice|letter|opción|вариант)\s+|选项)"
_MAYBE = r"(?:(?:maybe|possibly|perhaps|also|option|choice) ){0,2}"
_HEDGE = -1


def visible(output: str) -> str:
    """The reply without a reasoning model's thinking. Thinking that never ends leaves nothing."""
    return split_thinking(output).answer


def undecorated(answer: str) -> str:
    """Without Markdown, quotes and a closing full stop."""
    return answer.strip(_DECORATION).removesuffix(".").removesuffix("\u3002").strip(_DECORATION)


def chosen(text: str, labels: Sequence[str], choices: Sequence[str]) -> int | None:
    """Which option a reply picks, by its label or its text. A reply that hedges picks none."""
    text, options = own_answer(text), _Options([*map(plain, labels)], [*map(plain, choices)])
    for statement in statements(text):
        if (index := options.at_start(statement.text, stated=True)) is not None:
            return None if index == _HEDGE else index
    lines = [line[:LONGEST_ANSWER] for line in text.strip().splitlines()] or [""]
    for place in (text[:LONGEST_ANSWER], lines[-1], lines[0]):
        if (index := options.at_start(place, stated=False)) is not None:
            # A reply that only lists the options again has not chosen.
            listed = {options.at_start(line, stated=False) for line in lines[:30]}
            if index != _HEDGE and len(listed - {None}) < 2:
                return index
            break
    return options.singled_out(lines[-1])


class _Options:
    def __init__(self, labels: Sequence[str], choices: Sequence[str]) -> None:
        self._labels, self._choices = labels, choices
        self._folded = [label.casefold() for label in labels]
        self._words = [relaxed_tokens(choice) for choice in choices]
        names = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
        is_class = list(labels) == list(choices)
        self._label = f"((?i:{names}))" if is_class else f"({names})"

    def at_start(self, place: str, *, stated: bool) -> int | None:
        """The option with which a text begins, or `_HEDGE` if it goes on to offer another."""
        if (place := place.strip()) in self._labels:
            return self._labels.index(place)
        if (named := self._by_text(undecorated(place))) is not None and not self._is_label(place):
            return named
        bare = undecorated(re.sub(r"[{}$]", "", without_markup(place)))
        bare = undecorated(re.sub(f"(?i)^{_OPTION_WORD}", "", bare))
        if self._is_label(bare):
            return self._folded.index(undecorated(bare).strip("()[] ").casefold())
        if (named := self._by_text(bare)) is not None:
            return named
        # `A` and `I` are also words, so outside a stated answer a label needs a mark after it.
        after = r"(?![a-zA-Z0-9'\u2019\u00c0-\u024f])" if stated else r"(?=[.):\],*](?!\w))"
        if not (found := re.match(rf"[(\[]?{self._label}{after}", bare)):
            return None
        index, rest = self._folded.index(found[1].casefold()), bare[found.end() :]
        if self._hedges(index, rest):
            return _HEDGE
        if found[0] in ("A", "I") and re.match(r" (?!because|since|as\b|is\b)[a-z]", rest):
            return None
        return index

    def singled_out(self, line: str) -> int | None:
        """A last line's only label, if it is called correct, is in bold or follows a last colon."""
        label = rf"\(?{self._label}\)?"
        if self._labels == self._choices or re.search(r"(?i)\b(?:not|wrong|incorrect)\b|n't", line):
            return None
        found = re.search(
            rf"(?<!\w){label}\**(?: \([^()]*\))? is (?:the )?(?:correct|right|best|answer)\b"
            rf"|\*\*{label}(?:[.:)] [^*]*)?\*\*|: ?{label}[.\u3002]?\s*$",
            line,
        )
        named = set(re.findall(rf"(?<![a-zA-Z0-9]){self._label}(?![a-zA-Z0-9])", line))
        is_list_item = re.match(rf"\W{{0,6}}{self._label}[.):]", line)
        if not found or len(named) > 1 or is_list_item:
            return None
        return self._labels.index(next(filter(None, found.groups())))

    def _is_label(self, text: str) -> bool:
        return undecorated(text).strip("()[] ").casefold() in self._folded

    def _by_text(self, text: str) -> int | None:
        words = relaxed_tokens(text)
        return self._words.index(words) if words and self._words.count(words) == 1 else None

    def _hedges(self, index: int, rest: str) -> bool:
        """Whether the words after a label give another option, as its text or beside it."""
        if self._by_text(undecorated(rest).strip("()[].:- ")) not in (None, index):
            return True
        own = re.escape(self._choices[index].rstrip(".")) or "(?!)"
        rest = re.sub(rf"(?i)^\W{{0,4}}(?:{own}(?!\w)|(?<=\()(?!{OR})[^()]*\))", "", rest, count=1)
        joined = re.match(
            rf"[^\w\n]{{0,6}}?(?:((?i:{OR})|and\b|und\b|和)|[,/&\u3001])\W{{0,4}}", rest
        )
        if not joined:
            return False
        other = re.sub(rf"^{_MAYBE}\W{{0,2}}", "", rest[joined.end() :])
        if second := re.match(rf"{self._label}(?![a-zA-Z0-9])", other):
            # `B, A is wrong` is a reason, and no second choice.
            is_reason = not joined[1] and re.match(r"\)? is\b", other[second.end() :])
            return second[1].casefold() != self._folded[index] and not is_reason
        return bool(joined[1]) and self._by_text(undecorated(other)) not in (None, index)
