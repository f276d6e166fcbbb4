"""The base of a benchmark that has a file of questions, a judge prompt and a published protocol."""

import gzip
import hashlib
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.answer_files import ANSWER_ROLES, AnswerColumns, AnswerReader
from judge.benchmarks.common.data_files import BUILT_IN_PROMPTS, BenchmarkFiles
from judge.benchmarks.common.official import Official, prompts_digest, statement
from judge.benchmarks.common.prompt_format import PromptFormat, Sampling, question_of
from judge.benchmarks.common.typed_rows import RowModel, parse_row
from judge.benchmarks.datasets import DATASETS
from judge.inputs.columns import Roles
from judge.inputs.records import Record, read_records
from judge.inputs.rows import Row, Source, read_rows
from judge.jsontext import Json
from judge.rubrics.loading import load_rubric
from judge.rubrics.schema import Rubric
from judge.scorers.base import JUDGE, Method
from judge.stats.table import ScoreTable
from judge.types import Message, Sample

HISTORY = "earlier_turns"
"""The metadata that holds a conversation up to its last request: `role` and `content` each."""
DEPARTS = "departs"
"""A row's helper value: 1 where upstream's faults would have given it another score."""

_ID_COLUMNS = "question_id uid session_id prompt_id original_index sample_id"
_ROLES: Roles = {
    **ANSWER_ROLES,
    "id": ("id", _ID_COLUMNS),
    "input": (*ANSWER_ROLES["input"], "problem"),
    "output": (ANSWER_ROLES["output"][0] + " predicted_answer", *ANSWER_ROLES["output"][1:]),
}


class Turn(RowModel):
    role: Literal["system", "user", "assistant"]
    content: str


class QuestionRow(RowModel):
    """A row of a benchmark's file of questions."""

    @abstractmethod
    def question(self) -> Json:
        """The fields of its `Record`. Without an `id`, it gets its position from 1."""


def conversation(id_: str, turns: Sequence[Turn], **metadata: Any) -> Json:
    """For `QuestionRow.question`: the last turn is the input, and the rest its history."""
    history = [turn.model_dump() for turn in turns[:-1]]
    return {"id": id_, "input": [turns[-1].content], "metadata": {HISTORY: history} | metadata}


class JudgedQuestions(PromptFormat):
    download: ClassVar[str]
    files: ClassVar[tuple[str, ...]]
    """Patterns that find the questions in a folder."""
    row: ClassVar[type[QuestionRow]]
    max_tokens: ClassVar[int] = 4096
    """For the evaluated model's answer."""

    def records(self, source: Source) -> list[Record]:
        records: dict[str | None, Record] = {}
        for position, row in enumerate(read_rows(source, self.row.model_fields)):
            fields: Json = {"id": str(position + 1)} | parse_row(row, self.row).question()
            record = Record(origin=row.origin, position=position, **fields)
            if (first := records.setdefault(record.id, record)) is not record:
                raise row.error(f"duplicate id {record.id!r}, first in {first.origin}")
        return list(records.values())

    def questions(self) -> Iterator[Sample]:
        source = BenchmarkFiles(self.download, self.data, self.files).questions
        return map(question_of, self.records(source))

    def history(self, question: Sample) -> Sequence[Message]:
        return [Message(**turn) for turn in question.metadata.get(HISTORY, ())]

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(max_tokens=self.max_tokens)


class _Answers(AnswerColumns):
    def split(self, row: Row, *, need_fields: bool = True) -> tuple[Json, Json]:
        values, others = super().split(row, need_fields=need_fields)
        if "output" in values:  # the benchmark has the conversation, so a copy of it is not read
            values.pop("messages", None)
        return values, others


def answers_in(source: Source, job: Job) -> Iterator[Record]:
    """Of a whole conversation, only the last request and its answer."""
    for record in read_records(source, _Answers(job.fields, _ROLES)):
        is_chat = len(record.input) > 1
        yield replace(record, input=record.input[-1:], output=record.output[-is_chat:])


class JudgedBenchmark(Benchmark):
    prompt_format: ClassVar[type[JudgedQuestions]]
    takes = frozenset({"data", "prompts"})
    rubric: ClassVar[str]
    """The built-in rubric, for when the official prompt is not at hand."""
    prompt_files: ClassVar[tuple[str, ...]]
    """Patterns that find the official prompt in a folder."""
    size: int
    """How many rows a run of the whole benchmark has."""
    official: Official
    weighted: ClassVar[bool | None] = None
    """False if a verdict is right or wrong, so that a local judge's is not a probability."""

    @classmethod
    @abstractmethod
    def read_prompt(cls, path: Path, options: Any) -> Rubric:
        """Upstream's prompt, with its judge's settings."""

    @classmethod
    def samples(cls, job: Job, join: AnswerReader, files: BenchmarkFiles) -> Iterable[Sample]:
        return join.matched(answers_in(job.predictions, job), job.predictions)

    @classmethod
    def built_in_rubric(cls, options: Any) -> Rubric:
        return load_rubric(cls.rubric)

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        options = parse_options(cls.prompt_format.Options, job.options)
        questions = cls.prompt_format(options, job.data, {})
        files = BenchmarkFiles(questions.download, job.data, questions.files)
        at_hand = job.prompts is not None or files.find(*cls.prompt_files)
        path = files.prompts(job.prompts if at_hand else BUILT_IN_PROMPTS, *cls.prompt_files)
        rubric = cls.read_prompt(path, options) if path else cls.built_in_rubric(options)
        join = AnswerReader(questions=questions.records(files.questions))
        for sample in cls.samples(job, join, files):
            add(sample)
        setup = Setup(
            options=options.model_dump(exclude_defaults=True),
            rubrics={JUDGE: rubric},
            digests=join.digests,
            notes=join.notes,
            weighted=cls.weighted,
        )
        # Where the protocol knows no hash of the content, the publisher's own file vouches for it.
        if "data" not in cls(setup).official.digests and not is_pinned(files.questions):
            join.differences.append("questions that are not known to be the published ones")
        if join.differences:
            setup.constants["differences"] = join.differences
        if prompts_digest(setup) not in cls(setup).official.prompts and is_pinned(path):
            setup.constants["published_prompts"] = prompts_digest(setup)
        return setup

    def protocol(self, method: Method) -> Official:
        return self.official

    def describe(self, method: Method, table: ScoreTable) -> Json:
        official, constants = self.protocol(method), self.setup.constants
        if "published_prompts" in constants:
            official = replace(official, prompts=(constants["published_prompts"],))
        differences = official.differences(self.setup, method) + constants.get("differences", [])
        if DEPARTS in table.columns and (departs := int((table.columns[DEPARTS] > 0).sum())):
            differences.append(f"{departs:,} rows that upstream skips (--option official=true)")
        return statement(differences, table, self.size)


def is_pinned(source: Source | None) -> bool:
    """Whether it is, byte for byte, a file that `judge data get` fetches."""
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(source):
        return False
    pinned = {file.sha256 for dataset in DATASETS.values() for file in dataset.files}
    with open(source, "rb") as file:
        is_zipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        content = gzip.GzipFile(fileobj=file) if is_zipped else file
        return hashlib.file_digest(content, "sha256").hexdigest() in pinned
