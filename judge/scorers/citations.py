"""Citation recall and precision, as ALCE defines them (Gao et al. 2023)."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from judge.jsontext import Json
from judge.scorers.encoders import Encoders
from judge.scorers.llm_judge import RubricJudge
from judge.scorers.multi_question import MultiQuestionScorer, Question, QuestionAsker, showing
from judge.scorers.segmentation import CODE, sentences
from judge.types import Pin, Sample, Score

NO_CLAIMS = "no_claims"

_OFFICIAL_MOST = 3
_WIDEST_RANGE = 50
_ITEM = r"(?:(?i:source|doc(?:ument)?|passage) ?)?\d{1,9}(?: ?[-\u2013] ?\d{1,9})?"
_SEPARATOR = r"[,;，；、\u060c]"
# Code and mathematics come first, so that `rows[0]` and \sqrt[3] are passed over.
_MARK = re.compile(
    rf"{CODE}|\\sqrt\[|\\\((?:(?!\\\().){{0,200}}?\\\)"
    rf"| ?(?:\[\[(?=\d{{1,9}}\]\])|[\[【［])\^?(?P<cited>{_ITEM}(?: ?{_SEPARATOR} ?{_ITEM})*)"
    r"(?:†[^\n】\]]{0,80})?[\]】］]{1,2}(?:\(https?://[^\s)]{1,500}\))?"
)
_CODE_BLOCK = re.compile(r"```|~~~")
_HEADING = re.compile(r"#{1,6} ")
_OFFICIAL_MARK = re.compile(r" ?\[(?P<cited>\d{1,9})\]?")


class Claim(NamedTuple):
    text: str
    """A sentence without its citation marks."""
    cited: tuple[int, ...]
    """Passage numbers as the answer wrote them, from 1."""
    said_before: str


def claims_of(answer: str, *, official: bool = False) -> list[Claim]:
    """ALCE reads only the first line, and only the first number in each pair of brackets."""
    mark = _OFFICIAL_MARK if official else _MARK
    claims: list[Claim] = []
    for sentence in sentences(answer.strip().partition("\n")[0] if official else answer):
        cited = [n for found in mark.finditer(sentence) for n in _numbers(found["cited"] or "")]
        text = mark.sub(lambda found: "" if found["cited"] else found[0], sentence).strip()
        if _HEADING.match(text) and not (cited or official):
            continue
        if claims and not official and _CODE_BLOCK.match(text):  # a part of what introduces it
            last = claims.pop()
            claims.append(last._replace(text=f"{last.text}\n{text}", cited=(*last.cited, *cited)))
        elif any(character.isalnum() for character in text):
            before = " ".join(claim.text for claim in claims[-2:])
            claims.append(Claim(text, tuple(cited), before))
        elif claims:
            claims[-1] = claims[-1]._replace(cited=(*claims[-1].cited, *cited))
    if official:
        return claims
    return [claim._replace(cited=tuple(dict.fromkeys(claim.cited))) for claim in claims]


def _numbers(marked: str) -> list[int]:
    numbers: list[int] = []
    for item in re.split(_SEPARATOR, marked) if marked else ():
        ends = [int(end) for end in re.findall(r"\d+", item)]
        spread = 0 <= ends[-1] - ends[0] <= _WIDEST_RANGE
        numbers += range(ends[0], ends[-1] + 1) if spread else ends
    return numbers


class Check(NamedTuple):
    about: str
    claim: Claim
    passages: list[str]


class CitationScorer(MultiQuestionScorer):
    """Three rounds, each asking only what the one before left open."""

    def __init__(
        self,
        checker: RubricJudge | Pin,
        *,
        official: bool,
        truncate: bool,
        counts_empty: bool = True,
    ) -> None:
        """`checker` is a judge or an NLI model."""
        self._checker = checker
        self._official = official
        self._truncate = truncate
        self._counts_empty = counts_empty

    async def _entails(
        self, sample: Sample, checks: Sequence[Check], asker: QuestionAsker, models: Encoders
    ) -> list[bool]:
        if isinstance(self._checker, Pin):
            pairs = (("\n".join(check.passages), check.claim.text) for check in checks)
            return [p > 0.5 for p in await models.classify(self._checker, "entailment", pairs)]
        findings = await asker.ask(
            Question(
                self._checker, about, showing(sample, c.text, cited, said_before=c.said_before)
            )
            for about, c, cited in checks
        )
        return [finding.value > 0.5 for finding in findings]

    async def score_parts(self, sample: Sample, asker: QuestionAsker) -> Score:
        claims = claims_of(sample.output[-1], official=self._official)
        if not claims:
            return Score({NO_CLAIMS: 1.0} if self._counts_empty else {})
        models = Encoders(asker.caller, truncate=self._truncate)
        known: dict[tuple[int, tuple[int, ...]], bool] = {}

        async def check(wanted: list[tuple[int, tuple[int, ...]]]) -> None:
            fresh = [pair for pair in dict.fromkeys(wanted) if pair not in known]
            checks = [
                Check(
                    f"sentence {n + 1} by {''.join(f'[{number}]' for number in numbers)}",
                    claims[n],
                    [sample.context[number - 1] for number in numbers],
                )
                for n, numbers in fresh
            ]
            entailed = await self._entails(sample, checks, asker, models)
            known.update(zip(fresh, entailed, strict=True))

        lowest = 0 if self._official and sample.context else 1
        missing = [
            [c for c in claim.cited if not lowest <= c <= len(sample.context)] for claim in claims
        ]
        most = _OFFICIAL_MOST if self._official else None
        cited = {n: c.cited[:most] for n, c in enumerate(claims) if c.cited and not missing[n]}
        await check(list(cited.items()))
        backed = {n: numbers for n, numbers in cited.items() if known[n, numbers]}
        single = [(n, number) for n, numbers in backed.items() for number in numbers]
        await check([(n, (number,)) for n, number in single])
        doubted = [(n, number) for n, number in single if not known[n, (number,)]]
        await check([(n, _without(backed[n], number)) for n, number in doubted])
        needless = [(n, number) for n, number in doubted if known[n, _without(backed[n], number)]]

        counted = sum(map(len, cited.values() if self._official else (c.cited for c in claims)))
        values = {
            "citation_recall": len(backed) / len(claims),
            "citation_precision": (len(single) - len(needless)) / counted if counted else 0.0,
            "invented_citation_rate": float(any(missing)),
        }
        detail: Json = {
            "unsupported": [claim.text for n, claim in enumerate(claims) if n not in backed],
            "needless_citations": [f"sentence {n + 1} [{number}]" for n, number in needless],
            "invented_citations": [
                f"sentence {n + 1} [{c}]" for n, m in enumerate(missing) for c in m
            ],
        }
        return Score(
            values | models.counted, detail={name: found for name, found in detail.items() if found}
        )


def _without(numbers: tuple[int, ...], number: int) -> tuple[int, ...]:
    index = numbers.index(number)
    return numbers[:index] + numbers[index + 1 :]
