"""From predictions and data to samples: one for each output, with its question."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import IO

from rapidfuzz import fuzz, process

from judge import jsontext
from judge.benchmarks.base import AddSample, Job
from judge.benchmarks.datasets import how_to_get, is_downloaded
from judge.benchmarks.reference.dataset import Dataset
from judge.benchmarks.reference.rows import Line, read_lines
from judge.errors import InputError, counted, some
from judge.inputs.columns import Columns, label
from judge.inputs.join import QUESTIONS, Ambiguous, ContentHash, Join, text_of
from judge.inputs.rows import source_name
from judge.inputs.sample_lines import read_samples
from judge.inputs.traits import VARIANT_OF, cells_of
from judge.jsontext import Json
from judge.types import NOT_GENERATED, Sample

log = logging.getLogger(__name__)

CUT_OFF = "cut off at the token limit"
"""Part of a note, by which a suite finds it."""
PICKED = "picked_by"
UNANSWERED = "unanswered"

_NEAR = 90
_REWARDS = ("reward", "pred_score")
_OF_THE_QUESTION = {"choices", "labels", "instruction_id_list", "kwargs", "tools", "relevance"}


@dataclass
class Loaded:
    digest: str = ""
    samples: int = 1
    """The fewest that any question has."""
    most_samples: int = 1
    answered: list[Sample] = field(default_factory=list)
    left_out: list[Sample] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _SampleGroup:
    """One question's samples: how many, their votes and their rewards."""

    numbers: list[str] = field(default_factory=list)
    votes: list[str | None] = field(default_factory=list)
    rewards: list[float | None] = field(default_factory=list)

    def picks(self) -> dict[str, int]:
        """The earliest sample with the commonest answer, and the earliest with the best reward."""
        picks = {}
        if tally := Counter(filter(None, self.votes)):
            picks["maj"] = self.votes.index(tally.most_common(1)[0][0])
        if len(rewards := [r for r in self.rewards if r is not None]) == len(self.numbers):
            picks["rm"] = rewards.index(max(rewards))
        return {"maj": 0} | picks


class Questions(Join[Sample]):
    """A benchmark's questions, in memory."""

    def __init__(self, name: str, questions: Iterable[Sample]) -> None:
        rows = list(questions)
        super().__init__(name, QUESTIONS, rows.__getitem__)
        self.by_id = {question.id: question for question in rows}
        self.has_no_ids = list(self.by_id) == [str(n + 1) for n in range(len(rows))]
        content = ContentHash()
        for question in rows:
            self.add(question)
            content.add(question.to_json())
        self.digest = content.hexdigest()

    def closest(self, row: Sample) -> Sample | None:
        """The one question that differs from the row's by only a few words."""
        texts = self._first_with_text
        near = process.extract(text_of(row), list(texts), scorer=fuzz.ratio, score_cutoff=_NEAR)
        return texts[near[0][0]] if len(near) == 1 else None

    @cached_property
    def _first_with_text(self) -> dict[str, Sample]:
        return {text_of(question): question for question in reversed(self.by_id.values())}


class Loader:
    def __init__(self, dataset: Dataset, job: Job) -> None:
        self._dataset, self._job = dataset, job
        dataset.expect(job.predictions)
        self._data = None
        if dataset.data is not None:
            self._data = Questions(source_name(dataset.data), dataset.questions())
        self._own = ContentHash()
        self._groups: dict[str, _SampleGroup] = {}
        self._outside: list[str] = []
        self._ignored: list[str] = []
        self._cut_off: list[str] = []
        self._reworded: list[str] = []
        self._is_slice = False
        self._by_number = False

    def load(self, add: AddSample) -> Loaded:
        # A sample's id depends on whether others follow, so the file is gone through twice.
        with tempfile.TemporaryFile() as spool:
            for sample in self._samples():
                spool.write(jsontext.line(sample.to_json() | {"origin": sample.origin}))
            counts = [len(group.numbers) for group in self._groups.values()] or [1]
            loaded = Loaded(samples=min(counts), most_samples=max(counts))
            for sample in self._numbered(spool) if max(counts) > 1 else read_samples(spool):
                add(self._clustered(sample))
        self._finish(loaded, add)
        return loaded

    def _samples(self) -> Iterator[Sample]:
        dataset = self._dataset
        columns = Columns(self._job.fields, dataset.roles)
        rows = dataset.prediction_rows(self._job.predictions, columns)
        for position, line in enumerate(read_lines(rows, columns, predictions=True)):
            extra = line.question.metadata
            if not line.has_output:
                raise line.error(
                    f"no output column (other columns: {', '.join(extra) or 'none'}). "
                    f"Name one with --field output=COLUMN"
                )
            if position == 0 and self._data is None:
                self._data = self._downloaded_for(line)
            if (question := self._question(line, position)) is None:
                continue
            dataset.notice(line)
            self._is_slice |= bool(extra.get("subset"))
            if extra.get("finish") == "length":
                self._cut_off.append(question.id)
            try:
                outputs = [""] if extra.get(NOT_GENERATED) else dataset.outputs_of(line)
                if len(question.input) > 1:
                    outputs = outputs[-1:]  # one for each turn, and the last is scored
            except ValueError as error:
                raise line.error(f"the output column {error}") from None
            for index, output in enumerate(outputs):
                own = extra | _shares(extra, index, len(outputs))
                earlier = [""] * (len(question.input) - 1)
                output, thinking = dataset.without_thinking(output)
                thinking = thinking or line.thinking
                sample = replace(
                    question,
                    input=question.input or [""],
                    output=[*earlier, output],
                    thinking={"output": [*earlier, thinking]} if thinking else {},
                    metadata=own | question.metadata if question is not line.question else own,
                    origin=line.question.origin,
                )
                self._count(sample, line, f"{label(own.get('sample'))}/{index}")
                yield sample

    def _downloaded_for(self, first: Line) -> Questions | None:
        """Predictions that bring their own answers or tests never depend on a download."""
        dataset = self._dataset
        if dataset.download is None:
            return None
        try:
            dataset.question(deepcopy(first), 0)
        except InputError as lacking:
            if not is_downloaded(dataset.download):
                raise InputError(f"{lacking}. Or: {how_to_get([dataset.download])}") from None
            return Questions(source_name(dataset.source()), dataset.questions())
        return None

    def _question(self, line: Line, position: int) -> Sample | None:
        # A variant may have its original's text with other options, so it joins by id alone.
        own = line.question
        is_variant = label(cells_of(own.metadata).get(VARIANT_OF)) not in ("", own.id)
        if self._data and (not is_variant or line.gold is None or own.id in self._data.by_id):
            try:
                if found := self._match(self._data, line, position):
                    return found
            except InputError as why_not:
                lost = not isinstance(why_not, Ambiguous)
                if lost and self._dataset.reworded and (found := self._data.closest(own)):
                    self._reworded.append(found.id)
                    return found
                if line.gold is None:
                    if lost and self._dataset.ignores_unknown and own.id not in self._data.by_id:
                        self._ignored.append(own.id)
                        return None
                    raise
            if not line.question.id or line.question.id in self._data.by_id:
                line.question.id = f"own-{line.question.id or position + 1}"
        if line.question.input == [""] and line.output == "":
            raise line.error(
                "neither a question nor an output. If it is a row of totals, remove it"
            )
        question = self._dataset.question(line, position)
        if question.id not in self._groups:
            self._outside.append(question.id)
            self._own.add(question.id, question.input, question.references)
        return question

    def _match(self, data: Questions, line: Line, position: int) -> Sample | None:
        row = line.question
        named = data.by_id.get(row.id)
        by_id = named is not None and text_of(named) in text_of(row)
        if line.gold is not None and row.input and not by_id and data.sharing_text(row) > 1:
            return None  # its own answer and options say which of these questions it is
        found = data.match(row, position)
        self._by_number |= data.has_no_ids and row.id.isdecimal() and not text_of(row)
        return found

    def _count(self, sample: Sample, line: Line, number: str) -> None:
        group = self._groups.setdefault(sample.id, _SampleGroup())
        if not self._dataset.repeats_ids and number in group.numbers:
            raise line.error(
                f"a second prediction for the question {sample.id!r}. If these are samples, "
                f"number them in a `sample` column"
            )
        group.numbers.append(number)

    def _numbered(self, spool: IO[bytes]) -> Iterator[Sample]:
        for sample in read_samples(spool):
            group = self._groups[sample.id]
            group.votes.append(self._dataset.vote(sample))
            group.rewards.append(reward_of(sample))
        picks = {id_: group.picks() for id_, group in self._groups.items()}
        seen: Counter[str] = Counter()
        for sample in read_samples(spool):
            index = seen[sample.id]
            seen[sample.id] += 1
            sample.metadata[PICKED] = [way for way, at in picks[sample.id].items() if at == index]
            yield replace(sample, id=f"{sample.id}#{index + 1}", cluster=sample.id)

    def _clustered(self, sample: Sample) -> Sample:
        sample.cluster = sample.cluster or self._dataset.cluster(sample)
        return sample

    def _finish(self, loaded: Loaded, add: AddSample) -> None:
        data, notes = self._data, loaded.notes
        loaded.digest = self._own.hexdigest()
        if self._cut_off:
            count = counted(len(self._cut_off), "answer was", "answers were")
            notes.append(f"{count} {CUT_OFF}: {some(self._cut_off)}")
        if data is None:
            return
        # Ids that count from 0 may pass unseen in a part of the data, never in the whole.
        if data.unmatched() and self._by_number:
            log.warning("the ids were read as row numbers of %s, counted from 1", data.name)
        if self._outside:
            loaded.digest = jsontext.digest([data.digest, loaded.digest])
            count = counted(len(self._outside), "question is", "questions are")
            notes.append(f"{count} not in the data, and scored against the row's own reference")
        else:
            loaded.digest = data.digest
        if self._reworded:
            notes.append(f"answered in other words than the data has now: {some(self._reworded)}")
        if self._ignored:
            count = counted(len(self._ignored), "prediction")
            notes.append(f"{count} for ids that the data lacks, ignored: {some(self._ignored)}")
        left = [q for q in data.by_id.values() if q.id not in self._groups]
        answered = loaded.answered = [q for q in data.by_id.values() if q.id in self._groups]
        wrong = self._dataset.unanswered(left, answered) if answered and not self._is_slice else []
        for question in wrong:
            marked = question.metadata | {UNANSWERED: True}
            add(self._clustered(replace(question, output=[""], metadata=marked)))
        if ids := [question.id for question in wrong]:
            notes.append(
                f"no prediction for {counted(len(ids), 'question')}, which the official rule "
                f"scores 0 ({some(ids, 3)}). --option missing=skip leaves them out"
            )
        charged = set(ids)
        loaded.left_out = [question for question in left if question.id not in charged]
        if skipped := [question.id for question in loaded.left_out]:
            notes.append(
                f"a subset: no prediction for {len(skipped):,} of the {len(data.by_id):,} "
                f"questions in the data ({some(skipped, 3)})"
            )


def _shares(columns: Json, index: int, samples: int) -> Json:
    """Beside a list of samples, a list as long holds one value for each."""
    return {
        name: value[index]
        for name, value in columns.items()
        if isinstance(value, list) and len(value) == samples > 1 and name not in _OF_THE_QUESTION
    }


def reward_of(sample: Sample) -> float | None:
    value = next((sample.metadata[name] for name in _REWARDS if name in sample.metadata), None)
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return value if isinstance(value, int | float) else None
