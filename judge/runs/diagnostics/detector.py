"""Detects which diagnostics a run's columns allow, before the first call."""

import math
from collections.abc import Collection, Mapping

from judge.errors import InputError, counted, some
from judge.inputs import traits
from judge.inputs.columns import label
from judge.inputs.traits import CONFIDENCE, FAIRNESS, ROBUSTNESS, SPENDING, VARIANT_OF
from judge.jsontext import Json
from judge.types import RATE, Measure, Result, Sample

SUBGROUPS = "subgroups"
PREFIXES = {ROBUSTNESS: "robust", FAIRNESS: "fair"}
EVERY_DIAGNOSTIC = (*PREFIXES, SUBGROUPS, CONFIDENCE, *SPENDING)
PICKED, RIGHT, OPTIONS = "picked", "right", "options"


def question_of(row: Sample | Result) -> str:
    """A question's turns and samples are rows with ids of their own."""
    return row.id if row.cluster is None else row.cluster


def family_of(sample: Sample) -> str:
    """The original that a row belongs to."""
    return label(traits.cells_of(sample.metadata).get(VARIANT_OF)) or question_of(sample)


class DiagnosticsDetector:
    def __init__(self) -> None:
        self._found: set[str] = set()
        self._unreadable: dict[str, str] = {}
        self._originals: set[str] = set()
        self._wanted: dict[str, None] = {}

    def add(self, sample: Sample) -> None:
        cells = traits.cells_of(sample.metadata)
        try:
            variant = cells and traits.variant_of(cells, question_of(sample))
        except ValueError as error:
            raise InputError(f"{sample.origin}: {error}") from None
        if variant:
            self._found.add(variant[traits.ASPECT])
            self._wanted[variant[VARIANT_OF]] = None
            return
        self._originals.add(question_of(sample))
        for name, value in traits.numbers_of(cells).items() if cells else ():
            self._found.add(name)
            if math.isnan(value):
                self._unreadable.setdefault(name, sample.id)

    def finish(
        self, measures: Mapping[str, Measure], *, grouped: bool
    ) -> tuple[list[str], list[str]]:
        """The diagnostics for the manifest, and notes on those that cannot be had."""
        found, notes = self._found | ({SUBGROUPS} if grouped else set()), []
        for name, row in sorted(self._unreadable.items()):
            found.discard(name)
            what = (
                "a number from 0 to 1 or a percentage" if name == CONFIDENCE else "a plain number"
            )
            notes.append(f"the {name} column is not used: in row {row} it is not {what}")
        if CONFIDENCE in found and not next(iter(measures.values())).rate:
            found.discard(CONFIDENCE)
            notes.append("calibration is not measured: it needs a score that is right or wrong")
        if lost := [name for name in self._wanted if name not in self._originals]:
            if len(lost) == len(self._wanted):
                raise InputError(
                    f"no variant has its original among the rows (`{VARIANT_OF}` names "
                    f"{some(lost, 3)}). Score the originals and their variants in one file"
                )
            count = counted(len(lost), "original is", "originals are")
            notes.append(f"{count} missing, so their variants are left out: {some(lost)}")
        return sorted(found), notes


def measures_of(diagnostics: Collection[str], headline: Measure) -> dict[str, Measure]:
    """Every diagnostic that a run with these columns can report."""
    fault = Measure(0, 1, rate=True, lower_is_better=True)
    measures: dict[str, Measure] = {}
    for aspect, prefix in PREFIXES.items():
        if aspect in diagnostics:
            measures |= {f"{prefix}_{name}": headline for name in ("standard", "mean", "worst")}
            measures[f"{prefix}_drop"] = Measure(rate=True, lower_is_better=True)
    gap = Measure(0, rate=headline.rate, lower_is_better=True)
    if ROBUSTNESS in diagnostics:
        measures |= {"format_spread": gap, "position_bias": fault}
    if SUBGROUPS in diagnostics:
        measures |= {"worst_group": headline, "largest_gap": gap}
    if CONFIDENCE in diagnostics:
        brier = Measure(0, 1, lower_is_better=True)
        measures |= {"ece": fault, "brier": brier, "selective_accuracy": RATE}
    return measures | {n: Measure(0, lower_is_better=True) for n in SPENDING if n in diagnostics}


def traits_of(sample: Sample, result: Result, diagnostics: Collection[str]) -> Json:
    """What a row's result keeps of its columns, for the summary and for other readers."""
    cells = traits.cells_of(sample.metadata)
    numbers = traits.numbers_of(cells).items()
    found: Json = {name: value for name, value in numbers if name in diagnostics and value >= 0}
    found |= traits.variant_of(cells, question_of(sample))
    labels, answer = sample.metadata.get("labels"), result.detail.get("answer")
    if ROBUSTNESS in diagnostics and isinstance(labels, list) and answer in labels:
        for right in (name for name in sample.references[:1] if name in labels):
            found |= {
                PICKED: labels.index(answer),
                RIGHT: labels.index(right),
                OPTIONS: len(labels),
            }
    return found
