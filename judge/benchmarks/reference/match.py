"""`match`: any file with references."""

from typing import Any

import regex
from pydantic import field_validator

from judge.benchmarks.reference.base import NO_ANSWER, Graded, GradedOptions, graded
from judge.benchmarks.reference.dataset import Dataset
from judge.calls.caller import Caller
from judge.errors import CallFailed
from judge.scorers.extraction import visible
from judge.scorers.text_match import exactly, relaxed_tokens, rouge_l, same_number, token_f1
from judge.types import Measure, Sample, Score

_PATTERN_SECONDS = 10


class Options(GradedOptions):
    pattern: str | None = None
    """The answer is the last match of this regular expression, or of its first group."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            regex.compile(pattern or "")
        except regex.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern


def _answer(sample: Sample, options: Any) -> str | None:
    text = visible(sample.output[-1])
    if not options.pattern:
        return text
    try:
        matches = list(regex.finditer(options.pattern, text, timeout=_PATTERN_SECONDS))
    except TimeoutError:
        raise CallFailed("undecided", f"the pattern ran for over {_PATTERN_SECONDS} s") from None
    return matches[-1][min(1, matches[-1].re.groups)] if matches else None


class Data(Dataset):
    Options = Options

    def vote(self, sample: Sample) -> str | None:
        return " ".join(relaxed_tokens(_answer(sample, self.options) or ""))


class Match(Graded):
    name = "match"
    prompt_format = Data
    counts = {"no_answer": "no_answer_found", "judged": "decided_by_judge"}
    other_measures = ("exact_match", "f1", "rouge_l")

    @property
    def measures(self) -> dict[str, Measure]:
        measures = super().measures
        return measures if self.setup.rubrics else {"exact_match": measures["f1"]} | measures

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        answer = _answer(sample, self.options)
        words = relaxed_tokens(answer or "")
        references = [relaxed_tokens(reference) for reference in sample.references]
        exact = any(
            exactly(answer or "", reference) or same_number(answer or "", reference)
            for reference in sample.references
        )
        for reference in sample.references:
            if len(words) == 1 and same_number(words[0], reference):
                words = relaxed_tokens(reference)
        score = graded(
            answer,
            exact or words in references,
            exact_match=exact,
            f1=max(token_f1(words, reference) for reference in references),
            rouge_l=max(rouge_l(words, reference) for reference in references),
        )
        if self.options.pattern:
            return score
        # Without a pattern, all that matching can tell is that an answer is right.
        values = {name: value for name, value in score.values.items() if name != NO_ANSWER}
        return Score(values | ({NO_ANSWER: 1 - values["accuracy"]} if self.setup.rubrics else {}))
