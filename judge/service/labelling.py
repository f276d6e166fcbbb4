"""A person's labelling of a run, or of one of its checks: which rows are shown, and how."""

import hashlib
import heapq
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from judge import jsontext
from judge.errors import UsageError
from judge.inputs.labels import texts_hash
from judge.jsontext import Json
from judge.report.conversation import images_of, steps_of
from judge.runs.one_check import check_name_of, pass_mark_of
from judge.runs.options.label_correction import stored_labels
from judge.runs.run import Run
from judge.runs.task import scorer_task
from judge.scorers.checklist import CHECKLIST, read_checklist
from judge.service.label_file import LabelFile, review_beside
from judge.service.questions import question_of
from judge.stats.agreement import disagrees
from judge.types import Result, Sample


class _Session:
    samples: list[Sample]

    def __init__(self, run: Run, file: LabelFile, seed: int) -> None:
        self.path = file.path
        self.question = question_of(run)
        self._run, self._file, self._seed = run, file, seed
        self._check = check_name_of(run)

    def progress(self) -> list[int | None]:
        """For each item, which of the choices was made."""
        worths, lines = list(self.question.choices.values()), self._file.lines(self._check)
        made: list[int | None] = []
        for sample in self.samples:
            worth = lines.get(sample.id, {}).get("label")
            if isinstance(worth, int | float):
                worth = self._seen_from_a(sample, worth)
            made.append(worths.index(worth) if worth in worths else None)
        return made

    def item(self, place: int) -> Json:
        """What the page may know: no id, column or verdict, and not which answer is whose."""
        sample = self.samples[place]
        answers = [sample.output]
        if self.question.pairwise:
            answers = [sample.output, sample.baseline or []][:: -1 if self._swapped(sample) else 1]
        has_steps = sample.messages and not self.question.pairwise
        return {name: getattr(sample, name) for name in ("input", "references", "context")} | {
            "system": sample.system,
            "answers": answers,
            "steps": steps_of(sample, thinking=False) if has_steps else None,
            "images": images_of(sample, self._run.folder),
            "criteria": _criteria(sample),
            "note": self._file.lines(self._check).get(sample.id, {}).get("note", ""),
            "texts": texts_hash(sample),
        }

    def label(self, place: int, choice: int, note: str | None = None) -> None:
        sample = self.samples[place]
        worth = self._seen_from_a(sample, list(self.question.choices.values())[choice])
        self._file.put(sample, self._check, worth, note)

    def _seen_from_a(self, sample: Sample, share: float) -> float:
        """From the output's share to A's, or back."""
        return 1 - share if self.question.pairwise and self._swapped(sample) else share

    def _swapped(self, sample: Sample) -> bool:
        return self._draw("side", sample.id)[0] % 2 == 1

    def _draw(self, purpose: str, name: str) -> bytes:
        return hashlib.sha256(jsontext.canonical([self._seed, purpose, name])).digest()


class Labelling(_Session):
    """The draw looks only at ids: it owes nothing to a verdict, and a larger one extends it."""

    def __init__(self, run: Run, path: Path, *, questions: int, seed: int) -> None:
        super().__init__(run, LabelFile(path, run.folder), seed)
        clusters = {sample.cluster or sample.id for sample in run.samples()}
        drawn = heapq.nsmallest(questions, clusters, key=lambda name: self._draw("row", name))
        places = {name: place for place, name in enumerate(drawn)}
        chosen = (sample for sample in run.samples() if (sample.cluster or sample.id) in places)
        self.samples = sorted(chosen, key=lambda sample: places[sample.cluster or sample.id])


class Review(_Session):
    """The rows on which people and the judge disagree, with what each said.

    These rows are no random sample and are not seen blind, so their labels have their own file.
    """

    def __init__(self, run: Run, labels: Path) -> None:
        super().__init__(run, LabelFile(review_beside(labels), run.folder, from_review=True), 0)
        self._given: dict[str, Mapping[str, object]] = {
            id_: {"label": worth} for id_, worth in stored_labels(run.manifest).items()
        }
        self._given |= LabelFile(labels, run.folder).lines(self._check)
        self.labelled = len(self._given)
        self._metric, measure = scorer_task(run.manifest.scorers[0]).headline
        self._results = {
            result.id: result
            for result in run.results()
            if self._metric in result.scores
            and (worth := self._people_s(result.id)) is not None
            and disagrees(result.scores[self._metric], [worth], measure, pass_mark_of(run))
        }
        self.samples = [sample for sample in run.samples() if sample.id in self._results]

    def disagreements(self) -> list[Json]:
        return [self._both_said(self._results[sample.id]) for sample in self.samples]

    def item(self, place: int) -> Json:
        result = self._results[self.samples[place].id]
        reasons = [
            [each.about or "", each.reasoning] for each in result.judgments if each.reasoning
        ]
        earlier_note = str(self._given[result.id].get("note", ""))
        review = self._both_said(result) | {"reasons": reasons, "note": earlier_note}
        return super().item(place) | {"review": review}

    def _both_said(self, result: Result) -> Json:
        return {
            "id": result.id,
            "people": self.question.name_of(self._people_s(result.id) or 0),
            "judge": self.question.name_of(result.scores[self._metric]),
        }

    def _people_s(self, id_: str) -> float | None:
        worth = self._given.get(id_, {}).get("label")
        return worth if isinstance(worth, int | float) else None

    def _swapped(self, sample: Sample) -> bool:
        return False


def _criteria(sample: Sample) -> list[str]:
    if CHECKLIST in sample.metadata:
        with suppress(UsageError):  # a column of that name which is no checklist
            return [each.criterion for each in read_checklist(sample)]
    return []
