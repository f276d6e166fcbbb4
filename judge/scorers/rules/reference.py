"""`match`: compares the last answer with the row's references, as the benchmarks do."""

import asyncio
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from string import ascii_uppercase
from typing import Any, Literal

from judge.calls.caller import Caller
from judge.errors import InputError
from judge.inputs.samples import last_turn
from judge.scorers import equivalence, extraction, text_match, tool_use
from judge.scorers.base import RowScorer, Setup
from judge.scorers.check import YES, PassMark
from judge.scorers.statements import final_box, statements
from judge.scorers.text_match import relaxed_tokens, squad_tokens
from judge.settings import Strict
from judge.types import RATE, Sample, Score


def _same_number(answer: str, reference: str) -> bool:
    return extraction.final_number(answer) == extraction.final_number(reference)


def _same_math(answer: str, reference: str) -> bool:
    stated = final_box(answer) or next(iter(statements(answer)), None)
    given = extraction.undecorated(stated.text if stated else answer)
    return equivalence.equivalent(given, extraction.last_boxed(reference) or reference)


def _same_choice(answer: str, reference: str) -> bool:
    letters = list(ascii_uppercase[: max(8, ascii_uppercase.index(_letter(reference)) + 1)])
    index = extraction.chosen(answer, letters, [""] * len(letters))
    return index is not None and letters[index] == _letter(reference)


def _letter(reference: str) -> str:
    return reference.strip("(). \t\n").upper()


def _same_calls(answer: str, reference: str) -> bool:
    calls, accepted = tool_use.calls_in(answer), tool_use.accepted_sets(json.loads(reference))
    return any(tool_use.compare_calls(calls, wanted)[1] for wanted in accepted)


_MATCHERS: dict[str, Callable[[str, str], float]] = {
    "exact": lambda a, b: text_match.exactly(a, b) or text_match.same_number(a, b),
    "words": lambda answer, reference: relaxed_tokens(answer) == relaxed_tokens(reference),
    "squad": lambda answer, reference: squad_tokens(answer) == squad_tokens(reference),
    "contains": text_match.contains,
    "f1": lambda a, b: text_match.token_f1(relaxed_tokens(a), relaxed_tokens(b)),
    "rouge_l": lambda a, b: text_match.rouge_l(relaxed_tokens(a), relaxed_tokens(b)),
    "number": _same_number,
    "math": _same_math,
    "choice": _same_choice,
    "tool_calls": _same_calls,
}
_GRADED = ("f1", "rouge_l")


class _Options(Strict):
    value: Literal[
        "exact", "words", "squad", "contains", "f1", "rouge_l", "number", "math", "choice",
        "tool_calls",
    ]  # fmt: skip


class Match(RowScorer):
    """The best match over the references."""

    measures = {"match": RATE}
    Options = _Options

    @classmethod
    def setup_for(cls, options: Mapping[str, Any]) -> Setup:
        setup = super().setup_for(options)
        if setup.options["value"] == "math":
            return replace(setup, constants={"grader": equivalence.grader()})
        return setup

    @classmethod
    def pass_mark_for(cls, setup: Setup) -> PassMark:
        return PassMark() if setup.options["value"] in _GRADED else YES

    @classmethod
    def validator_for(cls, setup: Setup) -> Callable[[Sample], None]:
        def validate(sample: Sample) -> None:
            if not (references := last_turn(sample).references):
                raise InputError(
                    f"{sample.origin}: no reference. Name its column with --field reference=COLUMN"
                )
            for reference in references:
                if expected := _expected_instead(setup.options["value"], reference):
                    raise InputError(f"{sample.origin}: {reference[:60]!r} is not {expected}")

        return validate

    async def score(self, sample: Sample, caller: Caller) -> Score:
        name = self.setup.options["value"]
        answer = sample.output[-1] if name == "tool_calls" else sample.answer
        references = last_turn(sample).references

        def best() -> float:
            return float(max(_MATCHERS[name](answer, reference) for reference in references))

        value = await asyncio.to_thread(best) if name == "math" else best()
        missed = not value and name not in _GRADED
        detail = {"reason": f"does not match {references[0][:200]!r}"} if missed else {}
        return Score({"match": value}, detail=detail)


def _expected_instead(matcher: str, reference: str) -> str | None:
    if matcher == "number" and extraction.final_number(reference) is None:
        return "a number"
    if matcher == "choice" and _letter(reference) not in list(ascii_uppercase):
        return "the letter of an option"
    if matcher == "tool_calls":
        try:
            tool_use.accepted_sets(json.loads(reference))
        except (ValueError, RecursionError):
            return "a tool call in JSON"
    return None
