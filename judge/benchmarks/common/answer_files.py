"""Joining a model's answers, in any upstream's format, to a benchmark's questions."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from judge.errors import InputError, counted, some
from judge.inputs.columns import ROLES, Columns, Roles, label
from judge.inputs.join import QUESTIONS, QUESTIONS_BY_TEXT, SAME_ROWS, RecordIndex, Unmatched
from judge.inputs.records import Record, read_records
from judge.inputs.rows import Row, Source, source_name, source_stem
from judge.inputs.samples import to_sample
from judge.jsontext import Json
from judge.types import Sample

log = logging.getLogger(__name__)

FAILED_CALL = "$ERROR$"
"""What FastChat and Arena-Hard write where an API call failed."""

ANSWER_ROLES: Roles = {
    **ROLES,
    "input": ROLES["input"][:1],
    "output": (*ROLES["output"], "text", "output_2"),
}
_BASELINE_ROLES: Roles = {**ANSWER_ROLES, "output": ("output_1", *ANSWER_ROLES["output"])}
_MODEL_COLUMNS = ("model_id", "model", "generator")
_BOOKKEEPING = {"tstamp", "output_1", "output_2", "raw_completion", "preference"}


class AnswerColumns(Columns):
    def split(self, row: Row, *, need_fields: bool = True) -> tuple[Json, Json]:
        values, others = super().split(row, need_fields=need_fields)
        output = values.get("output")
        if isinstance(output, list) and output and _has(output[0], "turns"):
            values["output"] = output[0]["turns"]  # upstream judges only the first choice
        if isinstance(messages := values.get("messages"), list):
            values["messages"] = [_unwrapped(message) for message in messages]
        return values, {name: v for name, v in others.items() if name not in _BOOKKEEPING}


def _has(value: Any, key: str) -> bool:
    return isinstance(value, dict) and key in value


def _unwrapped(message: Any) -> Any:
    """Newer Arena-Hard files hold an answer as `{"content": {"answer": ...}}`."""
    if _has(message, "content") and _has(message["content"], "answer"):
        return message | {"content": message["content"]["answer"]}
    return message


def questions_in(source: Source, roles: Roles = ROLES) -> list[Record]:
    """Each has an input and an id: its own, or else its position from 1."""
    questions = []
    for record in read_records(source, AnswerColumns(roles=roles), joined=True):
        if not record.input:
            raise record.error("no question in this row. Is this the benchmark's question file?")
        id_ = record.id or str(record.position + 1)
        questions.append(replace(record, id=id_, output=[], references=[]))
    return questions


@dataclass(kw_only=True)
class AnswerReader:
    """Joins answers to the questions, and keeps the digests and notes that a Setup needs."""

    questions: Sequence[Record]
    by_text: bool = False
    """The benchmark has no ids, so a row's own id says nothing of which question it answers."""
    several_answers: bool = False
    """Rows with ids of their own keep them, and may answer the same question."""
    first_turns: bool = False
    """An answer may stop before the question's last turn."""
    digests: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    """From the official protocol, as far as only the files show them."""

    def samples(
        self, predictions: Source, fields: Mapping[str, str], baseline: Source | None = None
    ) -> Iterator[Sample]:
        records = read_records(predictions, AnswerColumns(fields, ANSWER_ROLES))
        return self.matched(records, predictions, baseline)

    def matched(
        self, records: Iterable[Record], predictions: Source, baseline: Source | None = None
    ) -> Iterator[Sample]:
        """In the predictions' order, under the questions' ids."""
        answered: dict[str, str] = {}
        strays: list[str] = []
        never_written: list[str] = []
        cut_short: list[str] = []
        with ExitStack() as stack:
            questions = stack.enter_context(
                RecordIndex(
                    "the benchmark",
                    self.questions,
                    QUESTIONS_BY_TEXT if self.by_text else QUESTIONS,
                )
            )
            rivals = None if baseline is None else stack.enter_context(self._rivals(baseline))
            for record in map(self._with_later_turns, records):
                try:
                    question = questions.match(record, record.position)
                except Unmatched:
                    strays.append(record.id or record.origin.rpartition(", ")[2])
                    continue
                id_ = str(question.id)
                own = replace(record, id=id_, input=question.input, references=[], context=[])
                rival = rivals.match(own, own.position) if rivals else None
                if self.first_turns:
                    own, rival = _answered_turns(own, rival)
                    cut_short += [id_] if len(own.input) < len(question.input) else []
                sample = to_sample(own, data=question, baseline=rival)
                if self.several_answers and record.id is not None:
                    sample.id, sample.cluster = record.id, id_
                elif id_ in answered:
                    raise record.error(f"a second answer to the question of {answered[id_]}")
                answered[id_] = record.origin
                sample.metadata |= question.metadata
                sample.metadata["model"] = _model_of(record, predictions, "generator_2")
                if rival and baseline is not None:
                    sample.metadata["baseline_model"] = _model_of(rival, baseline, "generator_1")
                never_written += [id_] if FAILED_CALL in sample.output else []
                yield sample
            self._note_rest(source_name(predictions), strays, questions.unmatched(), never_written)
            if cut_short:
                self.notes.append(
                    f"a subset: only the first turn is answered for "
                    f"{counted(len(cut_short), 'question')} ({some(cut_short)})"
                )
            self.digests["data"] = questions.digest
            if rivals:
                self.digests["baseline"] = rivals.digest

    def _rivals(self, baseline: Source) -> RecordIndex:
        records = read_records(baseline, AnswerColumns(roles=_BASELINE_ROLES), joined=True)
        records = map(self._with_later_turns, records)
        # The same answers hash alike whether or not their file repeats the questions.
        bare = (replace(r, input=[]) if r.id is not None else r for r in map(self._keyed, records))
        return RecordIndex(source_name(baseline), bare, SAME_ROWS)

    def _with_later_turns(self, record: Record) -> Record:
        """A row that repeats only a question's first turn is matched as that question."""
        if not self.first_turns or len(record.input) != 1:
            return record
        return replace(record, input=self._by_first_turn.get(record.input[0].strip(), record.input))

    @cached_property
    def _by_first_turn(self) -> dict[str, list[str]]:
        return {question.input[0].strip(): question.input for question in self.questions}

    def _keyed(self, record: Record) -> Record:
        return replace(record, id=None) if self.by_text and record.input else record

    def _note_rest(
        self, name: str, strays: list[str], missing: list[str], never_written: list[str]
    ) -> None:
        if len(missing) == len(self.questions):
            raise InputError(
                f"{name}: no row answers a question of this benchmark ({some(strays, 3)}). "
                f"Check --bench and --data"
            )
        name = Path(name).name
        if strays:  # upstream has replaced questions, and older answer files still hold them
            count = counted(len(strays), "row")
            self.notes.append(f"left out: {count} of {name} for no known question ({some(strays)})")
            log.warning("%s", self.notes[-1])
        if missing:
            self.notes.append(
                f"a subset: {name} has no answer to {len(missing):,} of "
                f"{len(self.questions):,} questions ({some(missing)})"
            )
        if never_written:
            self.notes.append(f"judged as written, though {FAILED_CALL}: {some(never_written)}")


def _answered_turns(own: Record, rival: Record | None) -> tuple[Record, Record | None]:
    """Both sides, cut to the turns that both have answered."""
    sides = (own.output, own.baseline, rival.output if rival else None)
    turns = min(len(side) for side in (own.input, *sides) if side)
    if turns == len(own.input):
        return own, rival
    texts = {"input": own.input, "output": own.output, "baseline": own.baseline}
    cut: Json = {name: side[:turns] for name, side in texts.items() if side}
    return replace(own, **cut), rival and replace(rival, output=rival.output[:turns])


def _model_of(record: Record, source: Source, side: str) -> str:
    names = (label(record.metadata.get(column)) for column in (side, *_MODEL_COLUMNS))
    return next(filter(None, names), source_stem(source))
