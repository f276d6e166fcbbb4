"""`squad` (v1.1 and its adversarial sets) and `tydiqa` (Gold Passage): answers from a passage."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Literal

from judge.benchmarks.base import Setup
from judge.benchmarks.common.prompt_format import Sampling
from judge.benchmarks.reference.base import Reference
from judge.benchmarks.reference.dataset import Dataset
from judge.benchmarks.reference.loader import UNANSWERED, Loaded
from judge.benchmarks.reference.rows import files_in
from judge.calls.caller import Caller
from judge.inputs.columns import Columns
from judge.inputs.formats.csv import column_key
from judge.inputs.rows import Row, Source, read_rows, source_name
from judge.jsontext import Json
from judge.scorers.base import Method
from judge.scorers.extraction import visible
from judge.scorers.text_match import squad_tokens, token_f1
from judge.settings import Strict
from judge.stats.intervals import mean_metric
from judge.stats.sampling import lowest_in_cluster, mean_over_groups
from judge.stats.table import ScoreTable
from judge.types import RATE, Measure, Metric, Sample, Score

METRICS = ("exact_match", "f1")

# An adversarial question has its original's id, and then a mark of its own.
_ADVERSARIAL = re.compile(r"([0-9a-f]{24})-.+")


class Options(Strict):
    missing: Literal["wrong", "skip"] = "wrong"
    """What a question without a prediction counts as."""


class Data(Dataset):
    download = "squad"
    Options = Options
    files: ClassVar[tuple[str, ...]] = ("dev-v1.1*.json", "dev*.json")
    ignores_unknown = True
    adversarial = False

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        for file in files_in(source, *self.files):
            for row in read_rows(file, columns.expected):
                articles = row.cells.get("data") if "paragraphs" not in row.cells else [row.cells]
                yield from _questions(row, articles) if isinstance(articles, list) else [row]

    def prediction_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        for file in files_in(source, "predictions*.json", "*.json", "*.jsonl"):
            for row in read_rows(file, columns.expected):
                if any(column_key(name) in columns.expected for name in row.cells):
                    yield row
                    continue
                for id_, answer in row.cells.items():  # the official form: one object, id to text
                    yield Row(f"{source_name(file)}, id {id_}", {"id": id_, "output": answer})

    def complete(self, question: Sample, gold: Any) -> None:
        if gold in ([], {"text": [], "answer_start": []}):
            raise ValueError("a question with no answer. Version 2.0 of SQuAD is not supported")
        if isinstance(gold, list):
            gold = [answer.get("text") if isinstance(answer, dict) else answer for answer in gold]
        super().complete(question, gold)
        self.adversarial |= bool(_ADVERSARIAL.fullmatch(question.id))

    def cluster(self, question: Sample) -> str | None:
        return question.id.partition("-")[0] if self.adversarial else None

    def unanswered(self, left: list[Sample], answered: list[Sample]) -> list[Sample]:
        return left if self.options.missing == "wrong" else []

    def prompt(self, question: Sample) -> str:
        asked = self.plain_prompt(question).removesuffix("\nAnswer:")
        return f"{asked}\n\nReply with only the few words of the passage that answer the question."

    def plain_prompt(self, question: Sample) -> str:
        return f"Passage: {' '.join(question.context)}\nQuestion: {question.input[0]}\nAnswer:"

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(max_tokens=128, stop=("\n",))


def _questions(row: Row, articles: list[Any]) -> list[Row]:
    try:
        return [
            Row(
                f"{row.origin}, id {asked['id']}",
                {name: asked[name] for name in ("id", "question", "answers")}
                | {"context": paragraph["context"]},
            )
            for article in articles
            for paragraph in article["paragraphs"]
            for asked in paragraph["qas"]
        ]
    except (KeyError, TypeError) as error:
        raise row.error(f"not in SQuAD's form of paragraphs and qas ({error!r})") from None


class SQuAD(Reference):
    name = "squad"
    prompt_format = Data

    @classmethod
    def adjust(cls, setup: Setup, dataset: Data, loaded: Loaded) -> Setup:
        marked = setup.constants | {"adversarial": True}
        return replace(setup, constants=marked) if dataset.adversarial else setup

    @property
    def measures(self) -> dict[str, Measure]:
        kinds = (
            ("", "_adversarial", "_original") if self.setup.constants.get("adversarial") else ("",)
        )
        return {name + kind: RATE for kind in kinds for name in METRICS}

    async def grade(self, sample: Sample, caller: Caller) -> Score:
        answer = squad_tokens(visible(sample.output[-1]))
        references = (
            [] if sample.metadata.get(UNANSWERED) else list(map(squad_tokens, sample.references))
        )
        values = {
            "exact_match": float(answer in references),
            "f1": max((token_f1(answer, reference) for reference in references), default=0.0),
        }
        if self.setup.constants.get("adversarial") and "-" not in sample.id:
            values |= {f"{name}_original": values[name] for name in METRICS}
        return Score(values)

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        found = super().metrics(table)
        if self.setup.constants.get("adversarial"):
            worst = lowest_in_cluster(table, "f1", unless_alone="f1_original")
            for name in METRICS:
                found[f"{name}_adversarial"] = mean_metric(table.columns[name][worst], RATE)
        return found


class TyDiData(Data):
    download = "tydiqa"
    stratify_by = "language"
    files = ("goldp-dev/*.json", "labels-*.json", "tydiqa-goldp*dev*.json", "*.json")

    def complete(self, question: Sample, gold: Any) -> None:
        super().complete(question, gold)
        question.metadata.setdefault("language", question.id.partition("-")[0])

    def unanswered(self, left: list[Sample], answered: list[Sample]) -> list[Sample]:
        """Each language is scored from a file of its own, so one with no prediction is left out."""
        begun = {question.metadata["language"] for question in answered}
        return [q for q in super().unanswered(left, answered) if q.metadata["language"] in begun]


class TyDiQA(SQuAD):
    name = "tydiqa"
    prompt_format = TyDiData
    headlines = METRICS

    @classmethod
    def adjust(cls, setup: Setup, dataset: Data, loaded: Loaded) -> Setup:
        note = "TyDiQA-GoldP: exact_match and f1 are means over the languages other than English"
        return replace(setup, notes=[note, *setup.notes])

    @property
    def group_by(self) -> tuple[str, ...]:
        return ("language",)

    @property
    def measures(self) -> dict[str, Measure]:
        return {name + kind: RATE for kind in ("", "_with_english") for name in METRICS}

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        languages = [language for language, _ in table.split("language")]
        if len(languages) == 1:
            return super().metrics(table)
        kinds: dict[str, dict[str, float]] = {"": {"english": 0.0}}
        kinds |= {"_with_english": {}} if "english" in languages else {}
        means = {
            name + kind: mean_over_groups(table, name, RATE, "language", shares)
            for kind, shares in kinds.items()
            for name in METRICS
        }
        return {name: mean for name, mean in means.items() if mean}

    def describe(self, method: Method, table: ScoreTable) -> Json:
        return {"task": "TyDiQA-GoldP"}
