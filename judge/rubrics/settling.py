"""Chooses the verdict among a reply's markers by where they stand, never by the words around them.

Markers that agree need no choice. Where they disagree, the last must be declared in the form that
the prompt asks for. Otherwise the reply is unreadable, and the judge is asked again.
"""

import re
from bisect import bisect
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise

from judge.characters import ascii_digits, plain
from judge.errors import CallFailed
from judge.rubrics.mentions import RATING, Mention

_MOST_MENTIONS = 200
_NEARBY = 400
_HEADING_WORDS = r"(?:(?:final|overall) )?(?:rating|scores?|verdict)"
_USUAL_HEADING = re.compile(_HEADING_WORDS)
_HEADED_LINE = re.compile(
    rf"(?:^|(?<=[.!?] ))[ *_#-]{{0,8}}({_HEADING_WORDS})[*_]{{0,2}}:"
    r"[ *_\[]{0,8}([^\s*_\[].{0,200})",
    re.IGNORECASE | re.MULTILINE,
)
_VALUE_AFTER_COLON = re.compile(r"(?m)(?::|\[\[)[ *_\[]{0,8}([^\n:\[\]*]{1,40})[\]*. \r]{0,8}$")
_SECOND_CHOICE = re.compile(r"\**(?: ?[-\u2013~/] ?| or )(\w{1,40})[. ]{0,4}$", re.MULTILINE)
_LAST_WORD = re.compile(r"\b(\w+)\W*\Z")
_SENTENCE_END = re.compile(r"[.!?]\s|[\u3002\uff01\uff1f\u0964\u061f]")
_FENCE = re.compile(r"```\w*")
# Not thinking as a chat template marks it, but a draft all the same.
_DRAFT = re.compile(r"\s*<(\w{0,12}(?:reason|scratch|analy|draft|reflect)\w{0,12})>.*?</\1>", re.S)
_DECORATION = " \t\r*_#->\\[`\"'\u201c\u2018\u00ab\u300c\u2705\u274c"
_QUOTATION = re.compile("„[^“]*“|“[^”]*”|«[^»]*»|「[^」]*」")
_OPEN_QUOTE = re.compile("[„“«「]")
_QUOTE_MARK = re.compile('["`„“«「]')
_IGNORED = str.maketrans("", "", " \t\r\n\\*`")
_WORD = re.compile(r"[^\W_]")


def _squeezed(text: str) -> str:
    return plain(text).translate(_IGNORED)


def _value(said: str) -> str:
    """One spelling for `7`, `7.0` and `7/10`, and for `a` and `A`."""
    number = RATING.fullmatch(said.strip())
    return str(float(number[1])) if number else ascii_digits(said).replace(" ", "").casefold()


def _unreadable(why: str) -> CallFailed:
    return CallFailed("unreadable", why)


def _agreed(mentions: Sequence[Mention]) -> Mention:
    if len(different := {_value(m.said): m.said[:20] for m in mentions}) > 1:
        raise _unreadable(f"the reply gives several verdicts: {[*different.values()][:5]}")
    return next((m for m in reversed(mentions) if not m.broken), mentions[-1])


class Layout:
    """A reply without its thinking, the texts that it may quote, and the prompt that it answers."""

    def __init__(self, text: str, judged: Sequence[str], prompt: str = "") -> None:
        self._text, self._judged, self._prompt = text, judged, prompt

    def settle(
        self, mentions: Sequence[Mention], several: str = "last", *, own_pattern: bool = False
    ) -> Mention:
        """Raises CallFailed if the form of the reply does not show which marker is the verdict."""
        if len(mentions) > _MOST_MENTIONS:
            _agreed(mentions)
            mentions = mentions[-_MOST_MENTIONS:]
        # Brackets in the reasons that hold no verdict matter only once a verdict has been given.
        last = max((m.start for m in mentions if not m.broken), default=-1)
        mentions = [
            m
            for m in mentions
            if not m.broken or m.start > last >= 0 or self._heading(m) is not None
        ]
        if not mentions:
            raise _unreadable("the reply holds no verdict")
        own = self._own(mentions)
        if not own:
            raise _unreadable("the reply only quotes a verdict")
        if len(mentions) == 1:
            chosen = own[0]
        elif several == "must_agree":
            chosen = _agreed(own)
        elif several == "first":
            listed = self._listed(own)
            chosen = next((m for m in own if m.start not in listed), None) or _agreed(own)
        else:
            chosen = self._last(own, mentions, own_pattern)
        if chosen.broken:
            raise _unreadable(f"the verdict {chosen.said[:40]!r} is not in the form asked for")
        return chosen

    def check_unmarked(self, chosen: Mention, options: Collection[str]) -> None:
        """A marker in the reasons must not stand in for a verdict written without one."""
        text, heading = self._text, self._heading(chosen)
        declared = self._is_asked_for(heading)
        if declared and chosen.span[1] == len(text):
            return
        lines = [
            (m, m[2])
            for m in _HEADED_LINE.finditer(text)
            if "]]" not in m[2]
            and (m.start() >= chosen.span[1] or (not declared and m[2][0].isdigit()))
            and (not declared or m[1].casefold().endswith(heading or ""))
        ]
        value, values = _value(chosen.said), {_value(option) for option in options}
        for m in _VALUE_AFTER_COLON.finditer(text, chosen.span[1]):
            # A heading in any language, or a marker that was left open.
            is_verdict = "]]" not in m[0] and _value(m[1].strip(" .\r\u3002")) in values
            if is_verdict and (not declared or self._revises(m)):
                lines.append((m, m[1]))
        if (hedge := _SECOND_CHOICE.match(text, chosen.span[1])) and _value(hedge[1]) in values:
            lines.append((hedge, hedge[1]))
        if not heading and chosen.span[0] == chosen.start:  # a label, which has no brackets
            ending = _LAST_WORD.search(text, max(chosen.span[1], len(text) - _NEARBY))
            lines += [(ending, ending[1])] if ending and _value(ending[1]) in values else []
        for line, said in lines:
            repeats = re.match(rf"{re.escape(chosen.said)}(?!\w|\.\d)", said, re.IGNORECASE)
            if not (repeats or _value(said) == value or self._in_quotes(line.end() - len(said))):
                raise _unreadable(f"the verdict {line[0][:40]!r} is not in the form asked for")

    def _revises(self, value: re.Match[str]) -> bool:
        """It ends the reply, under a heading that the prompt does not ask for as well."""
        line = self._text[max(0, value.start() - _NEARBY) : value.start()].rpartition("\n")[2]
        heading = line.strip(_DECORATION).casefold()
        is_asked = bool(heading) and f"{heading}:" in self._prompt.casefold()
        return not (is_asked or _WORD.search(self._text, value.end()))

    def _own(self, mentions: Sequence[Mention]) -> list[Mention]:
        """Without quotations. What the judged text also holds counts only where it is declared."""
        draft = _DRAFT.match(self._text)
        unquoted = [m for m in mentions if not self._is_quoted(m)]
        if draft and _WORD.search(self._text, draft.end()):
            unquoted = [m for m in unquoted if m.start >= draft.end()]
        if len(unquoted) == 1 and self._claims(unquoted[0]):
            return unquoted  # the usual reply, which needs no search of the judged text
        if not unquoted and not _WORD.search(self._text, mentions[-1].span[1]):
            unquoted = list(mentions)  # the judge ends on the form that it was shown, in quotes
        unseen = {m.start for m in unquoted if not self._is_planted(m)}
        return [
            m
            for m in unquoted
            if m.start in unseen
            or (self._claims(m) and not (unseen and self._is_planted(m, self._line_before(m))))
        ]

    def _claims(self, mention: Mention) -> bool:
        """Whether the judge gives, as its own, a verdict that the judged text also holds."""
        heading, before = self._heading(mention), self._line_before(mention)
        if not (heading == "" or self._is_asked_for(heading)) or self._is_introduced(mention):
            return False
        if before.lstrip().startswith(">") or self._in_quotes(mention.span[0]):
            return False
        *earlier, sentence = _SENTENCE_END.split(before)
        last_word = earlier[-1].rpartition(" ")[2] if earlier else ""
        echo = before[len(before) - len(sentence) - len(last_word) - 2 :]
        return not (last_word and self._is_planted(mention, echo))

    def _last(self, own: list[Mention], every: Sequence[Mention], own_pattern: bool) -> Mention:
        last = own[-1]
        rivals = [m for m in every if _value(m.said) != _value(last.said)]
        if not rivals:
            return _agreed(own)
        starts = {m.start for m in own}
        own_rivals = [m for m in rivals if m.start in starts]
        if not own_rivals:
            # A quotation that comes last may be the verdict after all, unless another is declared.
            if rivals[-1].start < last.start or any(map(self._is_declared, own)):
                return _agreed(own)
            return _agreed([last, rivals[-1]])
        listed = self._listed(own)
        closes = not _WORD.search(_FENCE.sub("", self._text[last.span[1] :]))
        stands = (own_pattern and closes) or self._overrules(last, own_rivals, listed, closes)
        return last if stands and last.start not in listed else _agreed([*own_rivals, last])

    def _overrules(
        self, last: Mention, rivals: list[Mention], listed: set[int], closes: bool
    ) -> bool:
        heading = self._heading(last)
        if heading is None or self._line_before(last).lstrip().startswith(">"):
            return False
        if all(m.start in listed for m in rivals):
            return closes or self._is_asked_for(heading)
        if self._is_asked_for(heading):
            equals = [m for m in rivals if self._is_declared(m)]
            # The same heading again, as the reply's last words, is a revision.
            revises = all(heading.endswith(self._heading(m) or "") for m in equals)
            return not equals or (revises and closes and not self._is_introduced(last))
        in_passing = not any(self._heading(m) or self._is_declared(m) for m in rivals)
        before = _FENCE.sub("", self._text[max(0, last.span[0] - _NEARBY) : last.span[0]])
        runs_on = before.rstrip(_DECORATION + "\n")[-1:].isalnum() and "\n\n" not in before[-8:]
        stands_alone = heading == "" and not (runs_on or self._is_introduced(last))
        return stands_alone and closes and in_passing

    def _listed(self, mentions: Sequence[Mention]) -> set[int]:
        """Different verdicts in one sentence are the instructions said back, or a hesitation."""
        listed = set()
        for first, second in pairwise(mentions):
            between = self._text[first.span[1] : second.span[0]]
            apart = "\n" in between or _SENTENCE_END.search(between)
            if not apart and _value(first.said) != _value(second.said):
                listed |= {first.start, second.start}
        return listed

    def _heading(self, mention: Mention) -> str | None:
        """The words and colon that open its sentence; "" if it opens one; else None."""
        lead = _SENTENCE_END.split(self._line_before(mention))[-1].strip(_DECORATION)
        if lead and not lead.endswith((":", "\uff1a")):
            return None
        return lead[:-1].strip(_DECORATION).casefold()

    def _is_asked_for(self, heading: str | None) -> bool:
        """`Rating:`, `Verdict:` or the heading that the rubric's own prompt shows."""
        if not heading:
            return False
        if _USUAL_HEADING.fullmatch(heading):
            return True
        return f"{_squeezed(heading)}:[[" in _squeezed(self._prompt).casefold()

    def _is_declared(self, mention: Mention) -> bool:
        """It stands under the heading asked for, or alone on its line."""
        heading = self._heading(mention)
        after = self._text[mention.span[1] : mention.span[1] + _NEARBY].partition("\n")[0]
        alone = heading == "" and (mention.broken or not _WORD.search(after))
        return alone or self._is_asked_for(heading)

    def _is_introduced(self, mention: Mention) -> bool:
        """Its line follows one such as `The answer ends with:`."""
        start = mention.span[0] - len(self._line_before(mention))
        previous = _FENCE.sub("", self._text[max(0, start - _NEARBY) : start]).rstrip()
        if not previous.rstrip(_DECORATION).endswith((":", "\uff1a")):
            return False
        lead = _SENTENCE_END.split(previous.rpartition("\n")[2])[-1].strip(_DECORATION)
        heading = lead[:-1].strip(_DECORATION).casefold()
        return not self._is_asked_for(heading)

    def _is_quoted(self, mention: Mention) -> bool:
        """Inside a longer quotation, or a line of code. Quotes around it alone are emphasis."""
        start, before = mention.span[0], self._line_before(mention)
        if before.lstrip().startswith(">") or (
            "```" in self._text and bisect(self._fences, start) % 2
        ):
            return not self._is_declared(mention)
        return self._in_quotes(start) and self._in_quotes(start - 1)

    def _in_quotes(self, position: int) -> bool:
        before = self._text[max(0, position - _NEARBY) : position].rpartition("\n")[2]
        if not _QUOTE_MARK.search(before):
            return False
        inches = before.rpartition('"')[0][-1:].isdigit()
        return (
            (before.count('"') % 2 == 1 and not inches)
            or before.replace("```", "").count("`") % 2 == 1
            or bool(_OPEN_QUOTE.search(_QUOTATION.sub("", before)))
        )

    def _is_planted(self, mention: Mention, lead: str = "") -> bool:
        """The judged text holds the marker, whatever its spacing, after the words of `lead`."""
        own = self._text[slice(*mention.span)] if lead else mention.source
        return _squeezed(lead + own) in self._sources

    def _line_before(self, mention: Mention) -> str:
        start = mention.span[0]
        return self._text[max(0, start - _NEARBY) : start].rpartition("\n")[2]

    @cached_property
    def _sources(self) -> str:
        return "\0".join(map(_squeezed, self._judged))

    @cached_property
    def _fences(self) -> list[int]:
        return [fence.start() for fence in _FENCE.finditer(self._text)]
