"""Vicuna-Bench's `prompt.jsonl`, and reading two scores from one review."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from judge.benchmarks.common.official import upstream_rubric
from judge.characters import plain
from judge.errors import CallFailed, InputError
from judge.inputs.rows import read_rows
from judge.rubrics.mentions import Mention, markers
from judge.rubrics.schema import Rubric
from judge.rubrics.settling import Layout
from judge.rubrics.verdicts import Reading, visible_text
from judge.types import Reply

FILES = ("prompt.jsonl", "table/prompt.jsonl", "eval/table/prompt.jsonl")
GENERAL = "general"
TEMPERATURE = 0.2
MAX_TOKENS = 1024

_MOST_PAIRS = 200
_PROMPT_IDS = {GENERAL: 1, "coding": 2, "math": 3}
_PLACEHOLDERS = {"question": "input", "answer_1": "output_a", "answer_2": "output_b"}
_NUMBER = r"(\d{1,3}(?:\.\d+)?)"
_FIRST_LINE = re.compile(rf"\A[\s*(]{{0,8}}{_NUMBER}[ \t,]{{1,8}}{_NUMBER}[ \t*).]{{0,8}}$", re.M)
_LABELLED = re.compile(
    rf"^[ *-]{{0,4}}Assistant 1[*:]{{1,3}} {_NUMBER}(?:/10)?(?![\d/]).{{0,200}}\n{{1,2}}"
    rf"[ *-]{{0,4}}Assistant 2[*:]{{1,3}} {_NUMBER}(?:/10)?(?![\d/])",
    re.M,
)
# A bare pair of numbers is as likely to be a point in the question's plane.
_TUPLE = re.compile(rf"\b(?:scores?|tuple)\b[^.()]{{0,80}}\({_NUMBER}, ?{_NUMBER}\)", re.I)
_CLOSING_PAIR = re.compile(
    rf"(?:^|\b(?:outputs?|results?|ratings?)[*_]{{0,2}}:)[ *`]{{0,8}}"
    rf"\( ?{_NUMBER}, ?{_NUMBER} ?\)(?=[\s*`.]{{0,12}}\Z)",
    re.I | re.M,
)
_PAIR = re.compile(rf"{_NUMBER}[ ,]{{1,3}}{_NUMBER}")


def read_prompts(path: Path) -> dict[str, Rubric]:
    """By the category that each is for."""
    rows = {row.cells.get("prompt_id"): row for row in read_rows(path)}
    rubrics = {}
    for category, number in _PROMPT_IDS.items():
        cells = rows[number].cells if number in rows else {}
        template, defaults = cells.get("prompt_template"), cells.get("defaults")
        if not (isinstance(template, str) and isinstance(defaults, dict)):
            raise InputError(f"{path}: no prompt has the id {number}. Is it Vicuna's prompt.jsonl?")
        rubrics[category] = upstream_rubric(
            category,
            template.replace("{prompt}", str(defaults.get("prompt", ""))),
            _PLACEHOLDERS,
            rows[number].origin,
            kind="pairwise",
            system=cells.get("system_prompt"),
            verdict={"form": "letter", "choices": {"1": 1.0, "2": 0.0}},
            judge={"temperature": TEMPERATURE, "max_tokens": MAX_TOKENS},
        )
    return rubrics


def scores_in(verdict: str) -> list[float]:
    return [float(score) for score in verdict.split()]


def read_scores(reply: Reply, judged: Sequence[str], *, marked: bool) -> Reading:
    """`marked` rubrics ask for `[[a, b]]`. Upstream's ask for the first line, or a closing pair."""
    if marked:
        return _marked_scores(plain(visible_text(reply, judged)), judged)
    if opening := _FIRST_LINE.match(plain(reply.text)):
        return _on_the_scale(opening)  # it stands, even if the reasons after it were cut off
    text = plain(visible_text(reply, judged))
    for pattern in (_FIRST_LINE, _CLOSING_PAIR, _LABELLED, _TUPLE):
        last = list(pattern.finditer(text))[-_MOST_PAIRS:]
        if own := [m for m in last if not any(m[0] in source for source in judged)]:
            return _on_the_scale(own[-1])
    raise CallFailed("unreadable", "the review holds no pair of scores of its own")


def _marked_scores(text: str, judged: Sequence[str]) -> Reading:
    mentions = [
        Mention(" ".join(pair.groups()), m.start(1), m.span(), m[0])
        if (pair := _PAIR.fullmatch(m[1]))
        else Mention(m[1], m.start(1), m.span(), m[0], broken=True)
        for m in markers(text)
    ]
    scores = _PAIR.fullmatch(Layout(text, judged).settle(mentions).said)
    assert scores
    return _on_the_scale(scores, lowest=1)


def read_first_line(reply: Reply) -> Reading:
    """The official parser: exactly two numbers, one space or comma apart, on any scale."""
    try:
        first, second = map(float, reply.text.partition("\n")[0].replace(",", " ").split(" "))
    except ValueError:
        first = second = math.nan
    if not (0 <= first < math.inf and 0 <= second < math.inf):
        raise CallFailed("unreadable", "the review's first line is not two scores")
    return _reading(first, second)


def _on_the_scale(found: re.Match[str], lowest: int = 0) -> Reading:
    """Upstream's prompts ask for 1 to 10, but its judge also gives 0 and its totals count that."""
    first, second = float(found[1]), float(found[2])
    if not (lowest <= first <= 10 and lowest <= second <= 10):
        why = f"{first:g} and {second:g} are not both from {lowest} to 10"
        raise CallFailed("out_of_scale", why)
    return _reading(first, second)


def _reading(first: float, second: float) -> Reading:
    return Reading(f"{first:g} {second:g}", 0.5 if first == second else float(first > second))
