"""`--cascade`: a cheap judge is asked first, and the strong one decides where it is unsure.

Agreeing on most rows does not bound a mean, so the strong judge also gets a random share of the
other rows, and the metrics are corrected by what it finds there.
"""

import math
from dataclasses import replace

import numpy as np

from judge.calls.caller import NOT_TRIED, Caller
from judge.errors import UsageError, counted, some
from judge.jsontext import Json, digest, rounded
from judge.metrics.base import Aggregator, SummaryPart
from judge.metrics.mean import Mean
from judge.runs.manifest import Manifest
from judge.runs.options.base import Flag, Planning, RunOption
from judge.runs.options.judges import Member, other_judges, vote_column
from judge.runs.row_scores import RowScores, protocol_differences
from judge.runs.task import Task
from judge.scorers.base import JUDGE, Escalation, Method, ScorerSpec
from judge.stats.amounts import Amount
from judge.stats.cascade_threshold import RISK, choose_threshold, confidence, mistakes_allowed
from judge.stats.intervals import Floats, span_of
from judge.stats.ppi import corrected_mean
from judge.stats.table import ScoreTable
from judge.types import FAULT_RATE, Failure, Measure, Metric, Sample, Score

DEFAULT_AGREEMENT = 0.9
DEFAULT_SPOT_CHECK = 0.2
ESCALATED = "escalated"
SPOT_CHECKED = "spot_checked"


class Cascade(RunOption):
    flags = (
        Flag(
            "cascade",
            "SPEC",
            "ask this cheaper judge first; --judge decides the rows it is unsure of. "
            "With --until decided, its scores only predict those of --judge",
        ),
        Flag("calibration", "RUN", "a --panel run of the cascade's two judges"),
        Flag(
            "agreement",
            "P%",
            "how often the cascade must agree with --judge (default: 90%)",
            lambda text: Amount.parse(text).value,
        ),
        Flag(
            "spot_check",
            "P%",
            "the share of the cheap judge's sure verdicts that --judge checks (default: 20%)",
            lambda text: Amount.parse(text).value,
        ),
    )

    async def plan(self, manifest: Manifest, planning: Planning) -> Manifest:
        given = planning.given
        if "cascade" not in given:
            if given.keys() & {"calibration", "agreement", "spot_check"}:
                raise UsageError(
                    "--calibration, --agreement and --spot-check have no use without --cascade"
                )
            return manifest
        if given.get("until", "").strip() == "decided":
            # There the cheap judge only predicts the strong one, and decides no row.
            unused = sorted(given.keys() & {"calibration", "agreement", "spot_check"})
            flags = some([f"--{name.replace('_', '-')}" for name in unused])
            note = f"not used with --until decided: {flags}"
            return manifest.with_notes(note) if unused else manifest
        spec, named = manifest.only_scorer("--cascade"), given["cascade"]
        (cheap,) = await other_judges(spec, [named], planning)
        name, measure = planning.task_of(manifest).headline
        agreement = given.get("agreement", DEFAULT_AGREEMENT)
        if (measure.low, measure.high) != (0, 1):
            raise UsageError(
                f"a cascade needs a pairwise or a yes-or-no rubric: {name} is a rating, which "
                f"does not say how sure the judge is"
            )
        if not 0.5 <= agreement < 1:
            raise UsageError("--agreement is from 50% up to, but not including, 100%")
        if not 0.01 <= (spot_check := given.get("spot_check", DEFAULT_SPOT_CHECK)) <= 1:
            raise UsageError("--spot-check is from 1% to 100%: the metrics are corrected by it")
        if "calibration" not in given:
            raise UsageError(
                f"--cascade needs --calibration RUN: a run of both judges on a hundred or more "
                f"rows like these. Make one with --panel {named} in place of --cascade"
            )
        votes = _calibration_votes(RowScores(given["calibration"]), manifest, cheap, name, named)
        rows = votes.shape[1]
        if mistakes_allowed(rows, agreement) < 0:
            fewest = math.ceil(math.log(RISK) / math.log(agreement))
            raise UsageError(
                f"{counted(rows, 'calibration row')} cannot show an agreement of {agreement:.1%}. "
                f"That takes {fewest:,} at the least, and several times as many to save much"
            )
        if not (threshold := choose_threshold(votes[0], votes[1], agreement)):
            raise UsageError(
                f"even its surest verdicts do not let {named} reach an agreement of "
                f"{agreement:.1%}. Lower --agreement, or grade its confidence with --weighted"
            )
        method = replace(spec.method, cascade=Escalation(cheap, threshold.confidence, spot_check))
        return replace(manifest, scorers=(replace(spec, method=method),)).with_notes(
            f"the cascade is set to agree with the strong judge on at least {agreement:.1%} of "
            f"rows. On {rows:,} calibration rows it agreed on {threshold.agreement:.1%} and "
            f"escalated {threshold.escalated:.1%}"
        )

    def for_scorer(self, task: Task, spec: ScorerSpec) -> Task:
        if not (cascade := spec.method.cascade):
            return task
        means = _StrongJudgesMeans(task, cascade)
        corrected = replace(task, aggregators=[means], is_corrected=bool(cascade.spot_check))
        shares = (ESCALATED, SPOT_CHECKED) if cascade.spot_check else (ESCALATED,)
        return corrected.extended(
            lambda: _CascadeScorer(spec, cascade, task), Mean(dict.fromkeys(shares, FAULT_RATE))
        )


def _calibration_votes(
    earlier: RowScores, manifest: Manifest, cheap: Method, metric: str, named: str
) -> Floats:
    """The cheap judge's values and the strong one's, on the rows that both scored."""
    (spec,) = manifest.scorers
    as_panel = replace(spec, method=replace(spec.method, panel=(cheap,)))
    found = protocol_differences(earlier.manifest, replace(manifest, scorers=(as_panel,)))
    # The calibration rows are other rows, so their data and baseline may differ.
    if differences := [line for line in found if not line.startswith(("digests", "constants"))]:
        raise UsageError(
            f"{earlier.run.folder} is not this command's run with --panel {named}:\n  "
            + "\n  ".join(differences)
        )
    columns = [vote_column(metric, method.pins[JUDGE].spec) for method in (cheap, spec.method)]
    votes = np.array([earlier.table.columns.get(column, []) for column in columns])
    return votes[:, ~np.isnan(votes).any(axis=0)]


def is_spot_checked(row_id: str, share: float) -> bool:
    """By the id alone, so that the choice is blind, and the same for every model."""
    return int(digest(["spot check", row_id])[:8], 16) < share * 16**8


def _bounded(task: Task) -> dict[str, Measure]:
    """The measures that verdicts can move. Lengths, which have no range, are the same to both."""
    return {name: each for name, each in task.measures.items() if math.isfinite(span_of(each))}


class _CascadeScorer:
    """The strong judge's score if the cheap one is unsure, fails or is spot-checked."""

    def __init__(self, spec: ScorerSpec, cascade: Escalation, task: Task) -> None:
        self._cheap, self._strong = Member(spec, cascade.cheap), Member(spec, spec.method)
        self._cascade, self._headline, self._bounded = cascade, task.headline[0], _bounded(task)

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        first = await self._cheap.score(sample, caller)
        if isinstance(first, Failure) and first.cause in NOT_TRIED:
            return first
        values = first.values if isinstance(first, Score) else {}
        sureness = confidence(np.array(rounded(values.get(self._headline, 0.5))))
        sure = bool(values and sureness >= self._cascade.threshold)
        checked = sure and is_spot_checked(sample.id, self._cascade.spot_check)
        marks = {ESCALATED: float(not sure)}
        if self._cascade.spot_check:
            marks[SPOT_CHECKED] = float(checked)
        if isinstance(first, Score) and sure and not checked:
            return replace(first, values=values | marks)
        if checked:
            own = (name for name in values if name in self._bounded)
            marks |= {vote_column(name, self._cheap.name): values[name] for name in own}
        second = await self._strong.score(sample, caller)
        if isinstance(second, Score):
            second = replace(second, values=second.values | marks)
        return replace(second, judgments=first.judgments + second.judgments)


class _StrongJudgesMeans(Aggregator):
    """The task's metrics as the strong judge would give them on every row.

    Only a mean over rows can be corrected. Any other metric loses its interval.
    """

    def __init__(self, task: Task, cascade: Escalation) -> None:
        self._task, self._cascade = task, cascade
        self._cheap = cascade.cheap.pins[JUDGE].spec

    def metrics(self, table: ScoreTable) -> dict[str, Metric]:
        metrics = self._task.metrics(table)
        if not self._cascade.spot_check:  # a run of the first release
            return metrics
        for name, measure in _bounded(self._task).items():
            if name in metrics:
                mixed = replace(metrics[name], stderr=None, ci95=None)
                metrics[name] = self._corrected(table, name, measure, mixed.value) or mixed
        return metrics

    def _corrected(
        self, table: ScoreTable, name: str, measure: Measure, mixed: float
    ) -> Metric | None:
        if (mean := table.mean(name, measure)) is None or abs(mean.value - mixed) > 1e-9:
            return None
        rows = table.take(np.flatnonzero(~np.isnan(table.columns[name])))
        values, nothing = rows.columns[name], np.full(len(rows), np.nan)
        by_strong = rows.columns[ESCALATED] + rows.columns[SPOT_CHECKED] > 0
        if by_strong.all():
            return mean
        cheap = np.where(
            by_strong, rows.columns.get(vote_column(name, self._cheap), nothing), values
        )
        strong = np.where(by_strong, values, nothing)
        return corrected_mean(cheap, strong, measure, rows.clusters).metric

    def summarize(self, table: ScoreTable) -> SummaryPart:
        own, (_, threshold, share) = self._task.summarize(table), self._cascade
        notes = [f"a cascade: {self._cheap} decides the rows it is {threshold:.2%} sure of"]
        about: Json = {"cheap": self._cheap, "threshold": threshold}
        if share:
            metrics = self.metrics(table) if len(table) else {}
            mixed = [n for n in _bounded(self._task) if n in metrics and not metrics[n].ci95]
            checks = int(np.sum(table.columns.get(SPOT_CHECKED, 0)))
            about |= {"spot_check": share, "uncorrected": mixed}
            notes[0] += (
                f". The metrics estimate what the strong judge would give, corrected by its "
                f"verdicts on {checks:,} of those rows"
            )
            if mixed:
                notes.append(f"no interval for {some(mixed)}: only a mean can be so corrected")
        return SummaryPart([*own.notes, *notes], own.fields | {"cascade": about})
