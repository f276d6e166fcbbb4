"""Chooses how to change a rubric, by cross-validation on the rows to learn from.

The cheapest change is tried first. A pass mark or a mapping is free, and is taken if it makes fewer
errors. A longer prompt is paid for on every row, so it must win by more than a standard error.
"""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from judge.analysis.align.agreement import Scale, clusters_of
from judge.analysis.align.calls import Calls
from judge.analysis.align.dataset import LabelledRow
from judge.analysis.align.prompt_edits import PromptEditor
from judge.errors import RunStopped
from judge.jsontext import Json, rounded
from judge.rubrics.schema import Rubric
from judge.stats.differences import paired_difference
from judge.stats.intervals import Floats
from judge.stats.monotone import best_pass_mark, monotone_points
from judge.types import FAULT_RATE

METHODS = ("mapping", "examples", "guidelines")
FOLDS = 4

_MOST_NEW_FAILURES = 0.1
"""A candidate would look better for giving no verdict on the hard rows."""

PromptEdit = Callable[[Rubric, Sequence[LabelledRow]], Awaitable[Rubric]]


@dataclass(frozen=True, eq=False)
class Candidate:
    edits: tuple[str, ...]
    rescaled: bool
    errors: Floats
    """Each row's error under a rubric that was fitted without that row's fold."""


class Search:
    def __init__(
        self, rubric: Rubric, rows: Sequence[LabelledRow], scale: Scale, calls: Calls
    ) -> None:
        self._given, self._rows, self._scale, self._calls = rubric, list(rows), scale, calls
        self._labels = np.array([row.label for row in rows])
        self._clusters = clusters_of(rows)
        self._folds = [self._clusters % FOLDS == fold for fold in range(FOLDS)]
        self._edits: dict[str, PromptEdit] = {}
        self._tried: list[Candidate] = []

    async def best(self, methods: Collection[str]) -> tuple[Rubric, Json]:
        """The chosen rubric, fitted to all the rows, and a report of what was tried."""
        given, rows = self._given, self._rows
        raw = await self._calls.scores(_unscaled(given), rows)
        if np.isnan(raw).mean() > 0.5:
            causes = ", ".join(self._calls.failures)
            raise RunStopped(f"the judge gave no verdict on most labelled rows ({causes})")
        rescales = "mapping" in methods and not self._scale.pairwise
        best = self._consider(None, (), raw, rescales)
        editor = PromptEditor(
            given, self._scale, self._calls, dict(zip(rows, _rescaled(given, raw), strict=True))
        )
        if given.send_as != "conversation" and not given.direct.pair:
            edits = {"examples": editor.with_examples, "guidelines": editor.with_guidelines}
            self._edits = {name: each for name, each in edits.items() if name in methods}
        for name in self._edits:
            if np.nansum(best.errors) == 0 and not self._calls.guessing:
                break
            names = (*best.edits, name)
            best = self._consider(best, names, await self._out_of_fold(names), rescales)

        rubric = await self._edited(best.edits, rows)
        if best.rescaled:
            if best.edits:
                # Other examples move the scores, and a row that is an example shows its own label.
                raw = await self._calls.scores(_unscaled(rubric), rows)
                shown = {example.output for example in rubric.examples}
                raw[[row.sample.output[-1] in shown for row in rows]] = np.nan
            rubric = self._fitted(rubric, raw, self._labels)
        return rubric, {
            "method": self._name(best),
            "candidates": [self._described(each) for each in self._tried],
        }

    def _consider(
        self, best: Candidate | None, edits: tuple[str, ...], raw: Floats, rescales: bool
    ) -> Candidate:
        """Try these scores as they are, and under a pass mark or mapping of their own."""
        variants = {False: _rescaled(self._given, raw)}
        if rescales:
            variants[True] = np.empty(len(raw))
            for fold in self._folds:
                fitted = self._fitted(self._given, raw[~fold], self._labels[~fold])
                variants[True][fold] = _rescaled(fitted, raw[fold])
        for rescaled, scores in variants.items():
            candidate = Candidate(edits, rescaled, self._scale.errors(scores, self._rows))
            self._tried.append(candidate)
            if best is None or self._calls.guessing or self._beats(candidate, best):
                best = candidate
        assert best
        return best

    def _beats(self, new: Candidate, old: Candidate) -> bool:
        if np.isnan(new.errors).mean() > np.isnan(old.errors).mean() + _MOST_NEW_FAILURES:
            return False
        gains = old.errors - new.errors
        if not (both := ~np.isnan(gains)).any():
            return False
        gain = paired_difference(gains[both], FAULT_RATE, self._clusters[both])
        margin = 0.0 if new.edits == old.edits else gain.stderr
        return margin is not None and gain.value > margin + 1e-9

    async def _out_of_fold(self, edits: tuple[str, ...]) -> Floats:
        scores = np.empty(len(self._rows))
        # In turn, so that the calls of one fold share their prefix in the provider's cache.
        for fold in self._folds:
            inside = [row for row, held in zip(self._rows, fold, strict=True) if held]
            outside = [row for row, held in zip(self._rows, fold, strict=True) if not held]
            rubric = await self._edited(edits, outside)
            scores[fold] = await self._calls.scores(_unscaled(rubric), inside)
        return scores

    async def _edited(self, edits: tuple[str, ...], rows: Sequence[LabelledRow]) -> Rubric:
        rubric = self._given
        for name in edits:
            rubric = await self._edits[name](rubric, rows)
        return rubric

    def _fitted(self, rubric: Rubric, raw: Floats, labels: Floats) -> Rubric:
        known = ~np.isnan(raw)
        if self._scale.pass_fail:
            mark = best_pass_mark(raw[known], labels[known])
            fit: Json = {} if mark is None else {"pass_mark": mark, "mapping": ()}
        elif known.any() and rubric.pass_mark is None:
            fit = {"mapping": tuple(monotone_points(raw[known], labels[known]))}
        else:
            fit = {}
        return rubric.model_copy(update=fit)

    def _name(self, candidate: Candidate) -> str:
        steps = list(candidate.edits)
        if candidate.rescaled:
            steps.append("pass mark" if self._scale.pass_fail else "mapping")
        return " + ".join(steps) or "unchanged"

    def _described(self, candidate: Candidate) -> Json:
        errors = candidate.errors[~np.isnan(candidate.errors)]
        return {
            "method": self._name(candidate),
            "error": rounded(errors.mean()) if len(errors) else None,
            "n": len(errors),
        }


def _unscaled(rubric: Rubric) -> Rubric:
    return rubric.model_copy(update={"pass_mark": None, "mapping": ()})


def _rescaled(rubric: Rubric, raw: Floats) -> Floats:
    return np.array([score if np.isnan(score) else rubric.rescale(float(score)) for score in raw])
