"""Arena-Hard v2.0: hard prompts or creative writing, two games each against a baseline."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from judge.benchmarks.arena_hard import GAMES, ArenaHard, battles_of
from judge.benchmarks.base import Job, Setup
from judge.benchmarks.common import judged
from judge.benchmarks.common.answer_files import AnswerReader
from judge.benchmarks.common.data_files import BenchmarkFiles, first_match, folders_above
from judge.benchmarks.common.official import Official, OfficialOption, upstream_rubric
from judge.benchmarks.common.source_constants import read_constant
from judge.calls.caller import Caller
from judge.calls.tokens import counter_for
from judge.errors import CallFailed, InputError
from judge.files import read_document
from judge.inputs.records import Record
from judge.inputs.rows import Source, read_rows
from judge.jsontext import Json
from judge.metrics.style_control import density_gaps, pooled_style_control
from judge.rubrics.loading import load_rubric
from judge.rubrics.schema import Rubric
from judge.rubrics.verdicts import Reading
from judge.scorers.base import JUDGE, Method, Scorer
from judge.scorers.llm_judge import RubricJudge
from judge.scorers.parse_retry import failure_among
from judge.types import Failure, Reply, Sample, Score


class _Category(NamedTuple):
    size: int
    baseline: str
    rubric: str
    prompts: str
    data: str


_CATEGORIES = {
    "hard_prompt": _Category(
        500, "o3-mini-2025-01-31", "verdict", "7ce9cbf572d6af8a", "479a3a3bea3665b9"
    ),
    "creative_writing": _Category(
        250, "gemini-2.0-flash-001", "creative", "b7c4579ef587ac1b", "143cf5599780e950"
    ),
}
_SHARES = dict.fromkeys(("A>>B", "A>B", "B<A", "B<<A"), 1.0) | {"A=B": 0.5, "B=A": 0.5}
_SHARES |= dict.fromkeys(("B>A", "B>>A", "A<B", "A<<B"), 0.0)
_LABELS = (r"\[\[([AB<>=]+)\]\]", r"\[([AB<>=]+)\]")
_SYSTEM_PROMPTS = ("judge_utils.py", "utils/judge_utils.py", "judge_settings.json")
_FOLDERS = ("", "arena-hard-v2.0/", "data/arena-hard-v2.0/")


class Options(OfficialOption):
    category: Literal["hard_prompt", "creative_writing"] = "hard_prompt"


class _Row(judged.QuestionRow):
    uid: str
    prompt: str
    category: str
    subcategory: str = ""

    def question(self) -> Json:
        metadata = self.model_dump(include={"category", "subcategory"})
        return {"id": self.uid, "input": [self.prompt], "metadata": metadata}


class Questions(judged.JudgedQuestions):
    Options = Options
    download = "arena-hard-2"
    files = tuple(f"{folder}question.jsonl" for folder in _FOLDERS)
    row = _Row
    max_tokens = 8192
    stratify_by = "subcategory"

    def records(self, source: Source) -> list[Record]:
        return [
            r for r in super().records(source) if r.metadata["category"] == self.options.category
        ]


class ArenaHard2(judged.JudgedBenchmark, ArenaHard):
    name = "arena-hard-2"
    prompt_format = Questions
    takes = ArenaHard.takes
    prompt_files = ("arena-hard-v2.0.yaml", "config/arena-hard-v2.0.yaml")
    joint_metrics = {"style_controlled": pooled_style_control}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        category = _CATEGORIES[setup.options.get("category", "hard_prompt")]
        self.size = category.size
        self.official = Official(
            judges=("gpt-4.1", "gpt-4.1-2025-04-14"),
            prompts=(category.prompts,),
            digests={"data": category.data},
            max_tokens=16000,
        )

    @classmethod
    def built_in_rubric(cls, options: Options) -> Rubric:
        return load_rubric(f"arena-hard/{_CATEGORIES[options.category].rubric}")

    @classmethod
    def read_prompt(cls, path: Path, options: Any) -> Rubric:
        config = read_document(path)
        if (beside := first_match(folders_above(path)[:2], _SYSTEM_PROMPTS)) is None:
            raise InputError(f"{path}: the system prompts, {_SYSTEM_PROMPTS[0]}, are not beside it")
        try:
            system = read_constant(beside, "JUDGE_SETTINGS")[options.category]["system_prompt"]
        except (LookupError, TypeError):
            raise InputError(f"{beside}: no system prompt for {options.category}") from None
        return upstream_rubric(
            cls.name,
            config.get("prompt_template"),
            {"QUESTION": "input", "ANSWER_A": "output_a", "ANSWER_B": "output_b"},
            str(path),
            kind="pairwise",
            system=system,
            verdict={"form": "letter", "choices": _SHARES},
            judge={name: config.get(name) for name in ("temperature", "max_tokens")},
        )

    @classmethod
    def samples(cls, job: Job, join: AnswerReader, files: BenchmarkFiles) -> Iterator[Sample]:
        category = Options(**job.options).category
        own = f"model_answer/{_CATEGORIES[category].baseline}.jsonl"
        baseline = files.baseline(job.baseline, own)
        if not judged.is_pinned(baseline):
            join.differences.append("a baseline that is not known to be the published one")
        # One file answers both categories.
        others = {row.cells.get("uid") for row in read_rows(files.questions)}
        others -= {question.id for question in join.questions}
        answers = (a for a in judged.answers_in(job.predictions, job) if a.id not in others)
        counter = counter_for("gpt-4o")
        if counter.caveat:
            join.notes.append(f"for style control, {counter.caveat}")
        for sample in join.matched(answers, job.predictions, baseline):
            pair = sample.output[-1], (sample.baseline or [""])[-1]
            sample.metadata["token_counts"] = [counter.in_text(answer) for answer in pair]
            yield sample

    @classmethod
    def usual_baseline(cls, setup: Setup) -> str:
        return _CATEGORIES[setup.options.get("category", "hard_prompt")].baseline

    def protocol(self, method: Method) -> Official:
        """The leaderboard has two judges, each with its own settings."""
        if not (model := method.pins[JUDGE].model).startswith("gemini-2.5-pro"):
            return self.official
        return replace(self.official, judges=(model,), temperature=1, max_tokens=32000)

    def scorer(self, method: Method) -> Scorer:
        keeps_bugs = self.setup.options.get("official") and not (method.weighted or method.direct)
        return _Games(self.setup.rubrics[JUDGE], method, read=_last_label if keeps_bugs else None)


class _Games(RubricJudge):
    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        answers = await self.ask(sample, caller, GAMES)
        games = tuple(answer.judgment for answer in answers)
        pair = sample.output[-1], (sample.baseline or [""])[-1]
        return failure_among(answers) or Score(
            battles_of(sample, games) | density_gaps(pair, sample.metadata["token_counts"]), games
        )


def _last_label(reply: Reply) -> Reading:
    """The official parser: even a label that is quoted, in single brackets or in a cut reply."""
    found = (re.findall(pattern, reply.text.upper()) for pattern in _LABELS)
    if (label := next((labels[-1] for labels in found if labels), "")) not in _SHARES:
        raise CallFailed("unreadable", "the reply holds no verdict")
    return Reading(label, _SHARES[label])
