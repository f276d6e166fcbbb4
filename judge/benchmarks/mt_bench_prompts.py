"""FastChat's `judge_prompts.jsonl`, and its way of reading a reply."""

import re
from pathlib import Path

from judge.benchmarks.common.official import upstream_rubric
from judge.errors import CallFailed, InputError
from judge.inputs.rows import read_rows
from judge.rubrics.schema import Rubric
from judge.rubrics.verdicts import Reading
from judge.types import Reply, Sample

FILES = tuple(f"{f}judge_prompts.jsonl" for f in ("", "data/", "fastchat/llm_judge/data/"))
MAX_TOKENS = 2048

_LETTERS = {"A": 1.0, "B": 0.0, "C": 0.5}
_VERDICTS = {
    "single": {"form": "number", "scale": [1, 10]},
    "pairwise": {"form": "letter", "choices": _LETTERS},
}
_NAMES = {"single": ("single-v1", "single-math-v1"), "pairwise": ("pair-v2", "pair-math-v1")}
_SECOND_TURN = "-multi-turn"
_TEXTS = {
    "question": "inputs",
    "ref_answer": "references",
    "answer": "outputs",
    "answer_a": "outputs_a",
    "answer_b": "outputs_b",
}
_PLACEHOLDERS = {
    placeholder + suffix: f"{variable}[{turn}]"
    for placeholder, variable in _TEXTS.items()
    for suffix, turn in (("", 0), ("_1", 0), ("_2", 1))
}


def name_for(sample: Sample) -> str:
    name = _NAMES["pairwise" if sample.baseline else "single"][bool(sample.references)]
    return name + _SECOND_TURN * (len(sample.input) > 1)


def read_prompts(path: Path, kind: str) -> dict[str, Rubric]:
    """The four prompts of one kind, by their upstream names."""
    rows = {row.cells.get("name"): row for row in read_rows(path)}
    rubrics = {}
    for name in (stem + turn for stem in _NAMES[kind] for turn in ("", _SECOND_TURN)):
        if name not in rows:
            raise InputError(f"{path}: no prompt is named {name}. Is it judge_prompts.jsonl?")
        origin, cells = rows[name].origin, rows[name].cells
        rubrics[name] = upstream_rubric(
            name,
            cells.get("prompt_template"),
            _PLACEHOLDERS,
            origin,
            kind=kind,
            system=cells.get("system_prompt"),
            verdict=_VERDICTS[kind],
            judge={"temperature": 0, "max_tokens": MAX_TOKENS},
        )
    return rubrics


def first_number(reply: Reply) -> Reading:
    """Even `dp[0]` in a piece of code, and with no check of the scale."""
    for pattern in (r"\[\[(\d{1,12}\.?\d*)\]\]", r"\[(\d{1,12}\.?\d*)\]"):
        if found := re.search(pattern, reply.text):
            return Reading(found[1], float(found[1]))
    raise CallFailed("unreadable", "the reply holds no verdict")


def first_letter(reply: Reply) -> Reading:
    """`[[A]]` anywhere wins, even in a quotation of the instructions."""
    for letter, share in _LETTERS.items():
        if f"[[{letter}]]" in reply.text:
            return Reading(letter, share)
    raise CallFailed("unreadable", "the reply holds no verdict")
