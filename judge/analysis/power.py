"""`judge plan`: power analysis, from pilot runs or from stated figures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from judge.analysis.pairing import Pairing
from judge.errors import UsageError
from judge.jsontext import Json, rounded
from judge.runs.row_scores import RowScores, RunLike, shared_ids
from judge.scorers.llm_judge import pairwise_values
from judge.stats.intervals import cluster_sums, span_of
from judge.stats.power import Noise, pilot_doubt, with_wrong_labels
from judge.types import RATE, Measure, Sample

PLAN_FORMAT = 1
VOTES = (1, 2, 3, 5, 10)

_FEWEST_PILOT_QUESTIONS = 10
_NOTABLE_DOUBT = 0.25


@dataclass(frozen=True, kw_only=True)
class Pilot:
    metric: str
    measure: Measure
    noise: Noise
    rows_a_question: float = 1.0
    notes: list[str]


def stated_pilot(*, sd: float | None, rate: float | None, wrong: float) -> Pilot:
    if sd is not None:
        return Pilot(metric="score", measure=Measure(), noise=Noise(questions=sd**2), notes=[])
    if rate is None or not 0 < rate < 1 or not 0 <= wrong < 0.5:
        raise UsageError("--rate lies between 0 and 100%, and --label-noise is under 50%")
    note = "the two models are taken to pass and fail independently; a pilot pair needs fewer rows"
    noise = replace(with_wrong_labels(2 * rate * (1 - rate), wrong, 1), rate=rate)
    return Pilot(metric="the rate", measure=RATE, noise=noise, notes=[note])


def measured_pilot(runs: Sequence[RunLike], metric: str | None) -> Pilot:
    scores = [RowScores(run) for run in runs]
    name = scores[0].metric(metric)
    if not all(run.is_mean(run.metric(name)) for run in scores):
        raise UsageError(f"a plan needs a mean over rows, and {name} is not one. Use --metric")
    ids, notes = shared_ids(scores[:1]), list[str]()
    if scores[1:]:
        pairing = Pairing(scores[0], scores[1])
        ids, notes = pairing.ids, pairing.notes
    else:
        notes.append("a second model is taken to vary as much, and independently; give its run too")
    tables = [run.rows(ids) for run in scores]
    values = tables[0].columns[name] - (tables[1].columns[name] if scores[1:] else 0)
    present = ~np.isnan(values)
    totals = cluster_sums(values[present] - np.nanmean(values), tables[0].clusters[present])
    if len(totals) < _FEWEST_PILOT_QUESTIONS:
        raise UsageError(
            f"a pilot needs {_FEWEST_PILOT_QUESTIONS} questions, and has {len(totals)}"
        )
    size, models = present.sum() / len(totals), 2 / len(scores)
    variance = models * float(totals.var(ddof=1)) / size**2
    measure, repeats = scores[0].task.measures[name], scores[0].manifest.method.repeats
    doubt = models * pilot_doubt(totals / size, span_of(measure))
    noise = Noise(questions=variance, span=span_of(measure), doubt=doubt)
    if doubt > _NOTABLE_DOUBT * variance:
        notes.append(
            f"the plan allows for what a pilot of {len(totals):,} questions can miss. "
            f"A larger pilot may ask for fewer rows"
        )
    of_votes = models * sum(_vote_variance(run, name) for run in scores) / size
    if math.isnan(of_votes):
        notes.append("a pilot with --repeats 2 or more also shows what further votes would gain")
    else:
        noise = replace(noise, questions=max(0.0, variance - of_votes / repeats), votes=of_votes)
    return Pilot(metric=name, measure=measure, noise=noise, rows_a_question=size, notes=notes)


def _vote_variance(run: RowScores, metric: str) -> float:
    """Between the repeats of one row. NaN unless the metric is the mean of the repeats."""
    method, variances = run.manifest.method, []
    if method.repeats < 2 or method.auto_repeats or method.panel or method.cascade:
        return math.nan
    blank = Sample(id="", input=[""], output=[""])
    for result in run.run.results():
        repeats = [[j for j in result.judgments if j.repeat == n] for n in range(method.repeats)]
        if metric in result.scores and all(repeats):
            votes = [
                pairwise_values(blank, each, weighted=method.weighted)["win_rate"]
                if each[0].order
                else each[0].value or 0.0
                for each in repeats
            ]
            if not math.isclose(np.mean(votes), result.scores[metric], abs_tol=1e-6):
                return math.nan
            variances.append(np.var(votes, ddof=1))
    return float(np.mean(variances)) if variances else math.nan


def plan_of(
    pilot: Pilot, *, detect: float | None, budget: int | None, row_cost: float, power: float
) -> Json:
    """Costs are in votes, for one model. A new row costs `row_cost` of them before any is cast."""
    if not 0.5 <= power < 1:
        raise UsageError("--power is from 50% up to, but not including, 100%")
    if detect is not None and not 1e-9 < detect <= pilot.noise.span:
        raise UsageError(f"--detect must be above 0, and within the range of {pilot.metric}")
    options: list[Json] = []
    for votes in VOTES if pilot.noise.votes else VOTES[:1]:
        each = pilot.rows_a_question * (votes + row_cost)
        if detect is None:
            questions = int((budget or 0) / each)
            found = pilot.noise.detectable(questions, votes, power)
        else:
            questions, found = pilot.noise.questions_needed(detect, votes, power), detect
        if found is not None:
            rows = round(questions * pilot.rows_a_question)
            sizes = {"votes": votes, "rows": rows, "cost": rounded(questions * each)}
            options.append(sizes | {"detects": rounded(found)})
    if not options:
        raise UsageError("--budget is too small to compare anything")
    return {
        "format": PLAN_FORMAT,
        "metric": pilot.metric,
        "rate": pilot.measure.rate,
        "power": power,
        "sd_of_questions": rounded(math.sqrt(pilot.noise.questions)),
        "sd_of_votes": rounded(math.sqrt(pilot.noise.votes)),
        "best": min(options, key=lambda option: (option["detects"], option["cost"])),
        "options": options,
        "notes": pilot.notes,
    }
