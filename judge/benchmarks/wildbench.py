"""WildBench v2's score: real users' tasks, each rated from 1 to 10 with its checklist."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from judge.benchmarks.common import judged
from judge.benchmarks.common.official import Official, OfficialOption, upstream_rubric
from judge.benchmarks.common.typed_rows import RowModel, parse_row, recorded_sample
from judge.calls.caller import Caller
from judge.files import read_text
from judge.inputs.rows import Row
from judge.jsontext import Json
from judge.metrics.base import Aggregator
from judge.rubrics.schema import Rubric
from judge.scorers.base import JUDGE, Method, Scorer
from judge.scorers.llm_judge import SingleScorer
from judge.stats.intervals import mean_metric
from judge.stats.table import ScoreTable
from judge.types import Failure, Measure, Metric, Sample, Score

CATEGORIES = {
    "creative": (0.5, "Creative Writing, Editing, Brainstorming, Role playing, Others"),
    "planning_reasoning": (1.25, "Reasoning, Planning"),
    "math_data": (1.0, "Math, Data Analysis"),
    "information_advice": (0.75, "Information seeking, Advice seeking"),
    "coding": (1.25, "Coding & Debugging"),
}
"""Each one's weight on the leaderboard, and its tags."""
JUDGE_SETTINGS = {"max_tokens": 1024, "params": {"response_format": {"type": "json_object"}}}

_WB_SCORE = Measure(-80, 100)


class _Row(judged.QuestionRow):
    session_id: str
    conversation_input: Annotated[list[judged.Turn], Field(min_length=1)]
    checklist: list[str]
    primary_tag: str
    secondary_tags: list[str] = []

    def question(self) -> Json:
        columns = self.model_dump(include={"checklist", "primary_tag", "secondary_tags"})
        return judged.conversation(self.session_id, self.conversation_input, **columns)


class _Rated(RowModel):
    session_id: str
    score: Annotated[float, Field(ge=1, le=10)] | None
    model_test: str = ""
    model_output: str = ""


class Questions(judged.JudgedQuestions):
    Options: ClassVar[type[OfficialOption]] = OfficialOption
    download = "wildbench"
    files = ("test-*.parquet", "v2/test-*.parquet", "*.jsonl")
    row = _Row
    private = frozenset({judged.HISTORY, "checklist"})
    stratify_by = "primary_tag"


def with_texts(sample: Sample) -> Sample:
    """As the rubrics take it: its history as one text, and its checklist as the context."""
    turns = [turn for turn in sample.metadata[judged.HISTORY] if turn["role"] != "system"]
    history = "".join(f"{turn['role'].upper()}: {turn['content']}\n\n" for turn in turns)
    checklist = "".join(f"- {item}\n" for item in sample.metadata["checklist"])
    return replace(sample, context=[checklist], metadata={"history_text": history})


def read_template(path: Path, name: str, answers: dict[str, str], **keys: Any) -> Rubric:
    shared = {"history": "metadata.history_text", "checklist": "context"}
    placeholders = shared | {"user_query": "input"} | answers
    keys |= {"marks": ("{$", "}"), "judge": JUDGE_SETTINGS}
    return upstream_rubric(name, read_text(path), placeholders, str(path), **keys)


def by_category(sample: Sample, value: float) -> dict[str, float]:
    """A task counts in every category that any of its tags belongs to."""
    tags = {sample.metadata.get("primary_tag"), *sample.metadata.get("secondary_tags", ())}
    return {name: value for name, (_, own) in CATEGORIES.items() if tags & set(own.split(", "))}


class CategoryMean(Aggregator):
    """The weighted mean of the categories' means, as the leaderboard shows it."""

    def __init__(self, name: str, measure: Measure) -> None:
        self.measures = {name: measure}

    def metrics(self, table: ScoreTable) -> dict[str, Metric | None]:
        ((name, measure),) = self.measures.items()
        weights = np.zeros(len(table))
        for category, (weight, _) in CATEGORIES.items():
            members = ~np.isnan(table.columns.get(category, np.full(len(table), np.nan)))
            weights += members * weight / max(1, members.sum())
        if not (kept := weights > 0).any():
            return {name: None}
        values, clusters = table.columns[name][kept], table.clusters[kept]
        return {name: mean_metric(values, measure, clusters, weights[kept] / weights.max())}


class WildBench(judged.JudgedBenchmark):
    name = "wildbench"
    prompt_format = Questions
    rubric = "wildbench/score"
    prompt_files = ("eval_template.score.v2.md", "evaluation/eval_template.score.v2.md")
    size = 1024
    official = Official(
        judges=("gpt-4o-2024-05-13",), prompts=("cf70dd5c4caef4d1",), max_tokens=1024
    )

    @classmethod
    def read_prompt(cls, path: Path, options: Any) -> Rubric:
        verdict = {"form": "json", "field": "score", "scale": (1, 10)}
        return read_template(path, cls.name, {"model_output": "output"}, verdict=verdict)

    @classmethod
    def recorded_scores(cls, rows: Iterable[Row]) -> Iterator[tuple[Sample, dict[str, float]]]:
        """Upstream's result files. They hold no tags, so they give no category."""
        for row in rows:
            rated = parse_row(row, _Rated)
            sample = recorded_sample(
                rated.session_id, row.origin, answer=rated.model_output, model=rated.model_test
            )
            yield sample, _values(rated.score) if rated.score else {}

    @property
    def measures(self) -> dict[str, Measure]:
        scaled = dict.fromkeys(("wb_score", "wb_score_unweighted"), _WB_SCORE)
        return scaled | {"score": Measure(1, 10)} | dict.fromkeys(CATEGORIES, _WB_SCORE)

    @property
    def aggregators(self) -> list[Aggregator]:
        return [CategoryMean("wb_score", _WB_SCORE)]

    def scorer(self, method: Method) -> Scorer:
        self._judge = SingleScorer(self.setup.rubrics[JUDGE], method)
        return self

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        outcome: Score | Failure = Score({"score": 1.0}, detail={"unjudged": "it is empty"})
        if not (empty := not sample.output[-1].strip()):
            outcome = await self._judge.score(with_texts(sample), caller)
        if isinstance(outcome, Failure):
            return outcome
        values = _values(outcome.values["score"])
        # Upstream leaves an empty answer out of every category, and so out of its headline.
        if not (empty and self.setup.options.get("official")):
            scaled = values["wb_score_unweighted"]
            values |= {"wb_score": scaled, **by_category(sample, scaled)}
        return replace(outcome, values=values | {judged.DEPARTS: empty and "wb_score" in values})


def _values(rating: float) -> dict[str, float]:
    return {"wb_score_unweighted": (rating - 5) * 20, "score": rating}
