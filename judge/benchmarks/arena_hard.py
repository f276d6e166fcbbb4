"""Arena-Hard v0.1: two games a question against a baseline, with five verdicts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.answer_files import AnswerReader, questions_in
from judge.benchmarks.common.data_files import BenchmarkFiles
from judge.benchmarks.common.official import Official, OfficialOption, statement, upstream_rubric
from judge.benchmarks.common.prompt_format import PromptFormat, Sampling, question_of
from judge.benchmarks.common.typed_rows import RowModel, parse_row, recorded_sample
from judge.calls.caller import Caller
from judge.errors import CallFailed, InputError
from judge.files import read_document
from judge.inputs.records import Record
from judge.inputs.rows import Row, Source
from judge.jsontext import Json
from judge.metrics.base import Aggregator
from judge.metrics.style_control import StyleControl, style_gaps
from judge.rubrics.loading import load_rubric
from judge.rubrics.schema import Rubric
from judge.rubrics.verdicts import Reading
from judge.scorers import llm_judge
from judge.scorers.base import JUDGE, Method, Scorer
from judge.scorers.parse_retry import failure_among
from judge.stats.intervals import bootstrap_mean, percentile_bootstrap
from judge.stats.table import ScoreTable
from judge.types import RATE, Failure, Judgment, Measure, Metric, Order, Reply, Sample, Score

NAME = "arena-hard"
CONFIGS = ("judge_config.yaml", "config/judge_config.yaml")

_QUESTIONS = tuple(f"{f}question.jsonl" for f in ("", "arena-hard-v0.1/", "data/arena-hard-v0.1/"))
GAMES: tuple[Order, ...] = ("baseline_first", "output_first")
_SHARES = {"A>>B": 1.0, "A>B": 1.0, "A=B": 0.5, "B>A": 0.0, "B>>A": 0.0}
_LABEL = r"\[\[([AB<>=]+)\]\]"
_STRONG = 3
_NO_VERDICT = {"unreadable", "out_of_scale", "cut_off"}
_BATTLES = {"battles_won": 1.0, "battles_tied": 0.5, "battles_lost": 0.0}
_WINNERS = {"model_a": 0.0, "model_b": 1.0, "tie": 0.5, "tie (bothbad)": 0.5}
_OFFICIAL = Official(
    judges=("gpt-4-1106-preview",),
    prompts=("7ce9cbf572d6af8a",),
    digests={"data": "ba5058d54ee9891a", "baseline": "798b0c924178a2e4"},
    max_tokens=4096,
)


def read_questions(data: Source | None) -> list[Record]:
    return questions_in(BenchmarkFiles(NAME, data, _QUESTIONS).questions)


def read_config(path: Path) -> Rubric:
    config = read_document(path)
    templates = config.get("prompt_template")
    if not (isinstance(templates, list) and len(templates) == 1 and "system_prompt" in config):
        raise InputError(
            f"{path}: expected version 0.1's judge_config.yaml, "
            f"with a system_prompt and a list of one prompt_template"
        )
    return upstream_rubric(
        NAME,
        templates[0],
        {"question_1": "input", "answer_1": "output_a", "answer_2": "output_b"},
        str(path),
        kind="pairwise",
        system=config["system_prompt"],
        follow_up="continue your judgment and finish by outputting a final verdict label",
        verdict={"form": "letter", "choices": _SHARES, "pattern": _LABEL, "several": "must_agree"},
        judge={name: config.get(name) for name in ("temperature", "max_tokens")},
    )


class _Battle(RowModel):
    question_id: str
    model_b: str
    winner: Literal["model_a", "model_b", "tie", "tie (bothbad)"]


class Questions(PromptFormat):
    def questions(self) -> Iterator[Sample]:
        return map(question_of, read_questions(self.data))

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(max_tokens=4096)


class ArenaHard(Benchmark):
    name = NAME
    prompt_format: ClassVar[type[PromptFormat]] = Questions
    takes = frozenset({"data", "prompts", "baseline"})
    counts = {name: name for name in ("battles", *_BATTLES, "unread_games")}
    row_weight = ("battles", len(GAMES) * _STRONG)

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        options = parse_options(OfficialOption, job.options)
        files = BenchmarkFiles(NAME, job.data, _QUESTIONS)
        config = files.prompts(job.prompts, *CONFIGS)
        rubric = read_config(config) if config else load_rubric(f"{NAME}/verdict")
        join = AnswerReader(questions=questions_in(files.questions))
        baseline = files.baseline(job.baseline, "model_answer/gpt-4-0314.jsonl")
        for sample in join.samples(job.predictions, job.fields, baseline):
            add(sample)
        return Setup(
            options=options.model_dump(exclude_defaults=True),
            rubrics={JUDGE: rubric},
            constants={"rows": len(join.questions)},
            digests=join.digests,
            notes=join.notes,
        )

    @classmethod
    def recorded_scores(cls, rows: Iterable[Row]) -> Iterator[tuple[Sample, dict[str, float]]]:
        """Upstream's battles: a line each, with the baseline as `model_a`."""
        questions: dict[tuple[str, str], tuple[str, list[float]]] = {}
        for row in rows:
            battle = parse_row(row, _Battle)
            key = (battle.model_b, battle.question_id)
            questions.setdefault(key, (row.origin, []))[1].append(_WINNERS[battle.winner])
        for (model, id_), (origin, battles) in questions.items():
            yield recorded_sample(id_, origin, model=model), _battle_values(battles)

    @property
    def measures(self) -> dict[str, Measure]:
        rates = dict.fromkeys(("score", "win_rate", "style_controlled", "flip_rate"), RATE)
        return rates | dict.fromkeys(("output_chars", "baseline_chars"), Measure(0))

    def scorer(self, method: Method) -> Scorer:
        keeps_bugs = self.setup.options.get("official") and not (method.weighted or method.direct)
        return _Games(self.setup.rubrics[JUDGE], method, read=_only_label if keeps_bugs else None)

    @property
    def aggregators(self) -> list[Aggregator]:
        return [StyleControl("win_rate", "battles")]

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        """Against one baseline, the Bradley-Terry fit is the share of the battles won."""
        score = bootstrap_mean(
            table.columns["win_rate"], table.columns["battles"], RATE, table.clusters
        )
        if self.setup.options.get("official"):  # as if a question's battles were independent
            played = [round(table.columns[name].sum()) for name in _BATTLES]
            battles = np.repeat(list(_BATTLES.values()), played)
            narrow = percentile_bootstrap(battles, np.ones(len(battles)), RATE)
            score = replace(narrow, value=score.value, n=score.n)
        found = super().metrics(table) | {"score": score, "win_rate": score}
        return {name: found[name] for name in self.measures if name in found}

    def describe(self, method: Method, table: ScoreTable) -> Json:
        differences = _OFFICIAL.differences(self.setup, method)
        return statement(differences, table, self.setup.constants["rows"])


class _Games(llm_judge.RubricJudge):
    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        """A game without a verdict is left out and counted. A lost call fails the question."""
        answers = await self.ask(sample, caller, GAMES)
        lost = [a for a in answers if a.failure and a.failure.cause not in _NO_VERDICT]
        judgments = tuple(answer.judgment for answer in answers)
        read = [answer.judgment for answer in answers if not answer.failure]
        if (lost or not read) and (failure := failure_among(lost or answers)):
            return replace(failure, judgments=judgments)
        return Score(
            battles_of(sample, read) | {"unread_games": len(answers) - len(read)}, judgments
        )


def battles_of(sample: Sample, games: Sequence[Judgment]) -> dict[str, float]:
    """A game is one battle, or three if its verdict is strong."""
    shares = [llm_judge.output_share(game) for game in games]
    battles = [s for s, g in zip(shares, games, strict=True) for _ in range(_weight(g))]
    values = _battle_values(battles)
    pairwise = llm_judge.pairwise_values(sample, games, weighted=True)
    kept = pairwise.keys() & {"flip_rate", "output_chars", "baseline_chars"}
    values |= {name: pairwise[name] for name in sorted(kept)}
    return values | style_gaps(sample.output[-1], (sample.baseline or [""])[-1])


def _battle_values(battles: Sequence[float]) -> dict[str, float]:
    share = sum(battles) / len(battles)
    values = {"score": share, "win_rate": share, "battles": float(len(battles))}
    for name, worth in _BATTLES.items():
        values[name] = int(sum(np.sign(battle - 0.5) == np.sign(worth - 0.5) for battle in battles))
    return values


def _weight(game: Judgment) -> int:
    return _STRONG if re.search(">>|<<", game.verdict or "") else 1


def _only_label(reply: Reply) -> Reading:
    """The official parser: even a label that is quoted from an answer, or in a cut-off reply."""
    labels = set(re.findall(_LABEL, reply.text))
    if len(labels) != 1 or not labels <= _SHARES.keys():
        raise CallFailed("unreadable", f"the reply's labels are {sorted(labels)[:5]}")
    return Reading(label := labels.pop(), _SHARES[label])
