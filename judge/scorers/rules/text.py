"""Checks on the text of the last answer: equals, contains, regex, and their negations."""

import unicodedata

from pydantic import field_validator

from judge.scorers.base import Method, Setup
from judge.scorers.rules.base import Rule, Texts
from judge.scorers.rules.patterns import Pattern
from judge.settings import Strict
from judge.types import Sample


class _TextOptions(Strict):
    value: Texts
    ignore_case: bool = False


class _TextRule(Rule):
    Options = _TextOptions

    def __init__(self, setup: Setup, method: Method) -> None:
        super().__init__(setup, method)
        self._ignore_case = self.options.ignore_case
        self.texts = {self.normal(text): text for text in self.options.value}

    def normal(self, text: str) -> str:
        """The same accent can be encoded in two ways."""
        text = unicodedata.normalize("NFC", text)
        return text.casefold() if self._ignore_case else text


class Equals(_TextRule):
    """The answer, without surrounding space, is the text or one of the texts."""

    def normal(self, text: str) -> str:
        return super().normal(text.strip())

    def problem(self, sample: Sample) -> str | None:
        if self.normal(sample.answer) in self.texts:
            return None
        return f"is not {' or '.join(map(repr, self.texts.values()))}"


class NotEquals(Equals):
    def problem(self, sample: Sample) -> str | None:
        text = self.texts.get(self.normal(sample.answer))
        return None if text is None else f"is {text!r}"


class Contains(_TextRule):
    """The answer holds every one of the texts."""

    def problem(self, sample: Sample) -> str | None:
        answer = self.normal(sample.answer)
        for wanted, text in self.texts.items():
            if wanted not in answer:
                return f"lacks {text!r}"
        return None


class ContainsAny(_TextRule):
    def problem(self, sample: Sample) -> str | None:
        answer = self.normal(sample.answer)
        if any(wanted in answer for wanted in self.texts):
            return None
        return f"has none of {', '.join(map(repr, self.texts.values()))}"


class NotContains(_TextRule):
    """The answer holds none of the texts."""

    def problem(self, sample: Sample) -> str | None:
        answer = self.normal(sample.answer)
        for unwanted, text in self.texts.items():
            if unwanted in answer:
                return f"contains {text!r}"
        return None


class _RegexOptions(_TextOptions):
    @field_validator("value")
    @classmethod
    def _compiles(cls, sources: list[str]) -> list[str]:
        return [Pattern(source).source for source in sources]


class Regex(Rule):
    """Every pattern matches somewhere in the answer."""

    Options = _RegexOptions

    def __init__(self, setup: Setup, method: Method) -> None:
        super().__init__(setup, method)
        ignore_case = self.options.ignore_case
        self.patterns = [Pattern(source, ignore_case=ignore_case) for source in self.options.value]

    def problem(self, sample: Sample) -> str | None:
        for pattern in self.patterns:
            if not pattern.matches(sample.answer):
                return f"does not match {pattern.source}"
        return None


class NotRegex(Regex):
    """No pattern matches. The reason leaves the match out: it may be the secret that is sought."""

    def problem(self, sample: Sample) -> str | None:
        for pattern in self.patterns:
            if pattern.matches(sample.answer):
                return f"matches {pattern.source}"
        return None
