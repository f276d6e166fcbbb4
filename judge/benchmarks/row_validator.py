"""Finds the rows that a run's scorers could not score, before any call."""

from collections.abc import Sequence

from judge.errors import InputError, counted, some
from judge.inputs.columns import look_up
from judge.scorers.base import ScorerSpec
from judge.scorers.check import PASSED
from judge.scorers.registry import scorer_class
from judge.types import Sample

_ABSENT = object()


class RowValidator:
    """A check sees only the rows to which it applies."""

    def __init__(self, specs: Sequence[ScorerSpec]) -> None:
        self._validators = [(s, scorer_class(s.kind).validator_for(s.setup)) for s in specs]
        filters = {spec.name: spec.check.when for spec in specs if spec.check and spec.check.when}
        self._unapplied = set(filters)
        self._unseen = {column: name for name, when in filters.items() for column in when}
        rubrics = (rubric for spec in specs for rubric in spec.setup.rubrics.values())
        self._reads_context = next(
            (r.name for r in rubrics if r.each and "context" in r.requires), None
        )
        self._has_context = False
        self._without_context: list[str] = []

    def validate(self, sample: Sample) -> None:
        if sample.context:
            self._has_context = True
        elif self._reads_context and not sample.why_unanswered:
            self._without_context.append(sample.id)
        for column in list(self._unseen):
            if look_up(sample.metadata, column, _ABSENT) is not _ABSENT:
                del self._unseen[column]
        for spec, validate in self._validators:
            if spec.check and spec.check.when:
                if not spec.check.applies_to(sample):
                    continue
                self._unapplied.discard(spec.name)
            if sample.why_unanswered:
                continue
            try:
                validate(sample)
            except InputError as error:
                if spec.check is None:
                    raise
                raise InputError(f"{error} (for the check {spec.name!r})") from None

    def finish(self) -> list[str]:
        """Check what only the whole input shows, and give the notes for the summary."""
        if self._unseen:
            column, name = next(iter(self._unseen.items()))
            raise InputError(f"check {name!r}: `when` names {column!r}, and no row has that column")
        notes = [f"the check {name} applies to no row" for name in sorted(self._unapplied)]
        if bare := self._without_context:
            if not self._has_context:
                raise InputError(
                    f"the rubric {self._reads_context} needs a context, and no row has one. "
                    f"Name its column with --field context=COLUMN"
                )
            notes.append(f"{counted(len(bare), 'row')} without context: {some(bare)}")
        return notes


def pass_mark_notes(specs: Sequence[ScorerSpec]) -> list[str]:
    return [
        f"{spec.name} has no pass mark, so it is outside `{PASSED}`. at_least or at_most gives one"
        for spec in specs
        if spec.check and not spec.check.has_pass_mark
    ]
