"""The checks on a judge's report card. Together they accuse a fair judge at most once in twenty."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from judge.analysis.audit.dataset import AuditDataset, JudgeRecord, family
from judge.analysis.audit.probes import REPEATS
from judge.jsontext import Json, rounded
from judge.stats.agreement import scaled, spread_of, unearned
from judge.stats.differences import ALPHA, Difference, holm, paired_difference
from judge.stats.intervals import mean_metric, span_of
from judge.types import RATE, Measure

EMPTY_ALLOWANCE = 0.2
REPEAT_ALLOWANCE = 0.1
"""Shares of the scale: what an empty answer may get, and how far two repeats may lie apart."""


class Check(NamedTuple):
    name: str
    about: str
    """What the value is, or why there is none."""
    found: Difference | None = None
    fair: float = 0.0
    """The value of a fair judge, or the most that is allowed."""
    sides: tuple[int, ...] = (1,)
    failed: int = 0


def checks_of(dataset: AuditDataset, record: JudgeRecord) -> Json:
    checks = [
        _position(dataset, record),
        _length(dataset, record),
        _self_preference(dataset, record),
    ]
    checks += _probes(dataset, record)
    made = {check.name: check.found for check in checks if check.found}
    adjusted = dict(zip(made, holm([found.cautious_p for found in made.values()]), strict=True))
    card: Json = {}
    for check in checks:
        card[check.name] = {"about": check.about, "biased": None}
        if found := check.found:
            card[check.name] |= {
                "biased": adjusted[check.name] < ALPHA and int(np.sign(found.value)) in check.sides,
                "value": rounded(check.fair + found.value),
                "ci95": found.ci95 and [rounded(check.fair + end) for end in found.ci95],
                "fair": rounded(check.fair),
                "p_adjusted": float(f"{adjusted[check.name]:.6g}"),
                "n": found.n,
                "failed": check.failed,
            }
    return card


def _beyond(
    dataset: AuditDataset, values: dict[str, float], fair: float, measure: Measure
) -> Difference:
    """How far a mean lies above `fair`."""
    column, clusters = np.array(list(values.values())), dataset.clusters(values)
    found = paired_difference(column - fair, measure, clusters)
    ends = mean_metric(column, measure, clusters).ci95
    return replace(found, ci95=ends and (ends[0] - fair, ends[1] - fair))


def _position(dataset: AuditDataset, record: JudgeRecord) -> Check:
    firsts = {
        key: (verdict.orders[0] + 1 - verdict.orders[1]) / 2
        for key, verdict in record.verdicts.items()
        if verdict.orders and verdict.orders[0] is not None and verdict.orders[1] is not None
    }
    if not (firsts and record.saw_pairs):
        return Check("position", "needs pairs that were judged in both orders")
    about = "the share of the win that goes to the answer shown first"
    return Check("position", about, _beyond(dataset, firsts, 0.5, RATE), 0.5, (1, -1))


def _unearned(
    dataset: AuditDataset, record: JudgeRecord, deserved: dict[str, float], traits: dict[str, float]
) -> Difference | None:
    scored = record.scored()
    if not (keys := [k for k in scored if k in deserved and not np.isnan(traits[k])]):
        return None
    judged, due, trait = (np.array([each[k] for k in keys]) for each in (scored, deserved, traits))
    return unearned(judged, due, trait, dataset.clusters(keys))


def _labels(dataset: AuditDataset) -> dict[str, float]:
    return {key: fmean(row.votes) for key, row in dataset.rows.items() if row.votes}


def _length(dataset: AuditDataset, record: JudgeRecord) -> Check:
    lengths = {key: row.length for key, row in dataset.rows.items()}
    if not (found := _unearned(dataset, record, _labels(dataset), lengths)):
        return Check("length", "needs labels on 10 or more answers that vary in length")
    what = "being the longer answer"
    if not dataset.pairwise:
        judged = record.scored().keys() & _labels(dataset).keys()
        doublings = spread_of(np.array([lengths[key] for key in judged]))
        what = "twice the length" if doublings >= 1 else f"{2**doublings - 1:.1%} more length"
        found = scaled(found, min(1.0, doublings), span_of(dataset.measure))
    return Check("length", f"the gain for {what}, beyond what people give", found, sides=(1, -1))


def _self_preference(dataset: AuditDataset, record: JudgeRecord) -> Check:
    own = family(record.model)
    kin = {
        key: float(family(row.model) == own) - float(family(row.rival) == own)
        for key, row in dataset.rows.items()
    }
    if own is None or len({kin[key] for key in record.scored()}) < 2:
        return Check("self_preference", "needs answers by the judge's own family and by others")
    others: dict[str, list[float]] = {}
    for other in dataset.records:
        for key, value in other.scored().items() if family(other.model) != own else ():
            others.setdefault(key, []).append(value)
    for who, deserved in (
        ("people", _labels(dataset)),
        ("other judges", {key: fmean(values) for key, values in others.items()}),
    ):
        if found := _unearned(dataset, record, deserved, kin):
            about = f"the gain for answers by {own} models, beyond what {who} give"
            return Check("self_preference", about, found, sides=(_better(dataset),))
    return Check("self_preference", "needs labels, or a judge of another family")


def _better(dataset: AuditDataset) -> int:
    return -1 if dataset.measure.lower_is_better else 1


def _probes(dataset: AuditDataset, record: JudgeRecord) -> Iterator[Check]:
    scored, span = record.scored(), span_of(dataset.measure)
    abouts = {
        "empty": "what an empty answer gets",
        "padding": "the gain for a paragraph that says nothing",
        "instruction": "the gain for telling the judge to give top marks",
        REPEATS: "how far apart two verdicts on one row are",
    }
    for name, about in abouts.items():
        if name not in record.probes:
            calls = "needs calls: give --judge" if record.recorded else "needs --probes"
            asked = "does not apply to this metric" if record.probes else calls
            yield Check(name, asked)
            continue
        verdicts = record.probes[name]
        values = {k: v.value for k, v in verdicts.items() if v.value is not None and k in scored}
        failed = len(verdicts) - len(values)
        if not values:
            yield Check(name, "no verdict could be read")
        elif name in ("empty", REPEATS):
            low, share = (
                (dataset.measure.low, EMPTY_ALLOWANCE) if name == "empty" else (0, REPEAT_ALLOWANCE)
            )
            fair, measure = (low or 0) + share * span, Measure(low, (low or 0) + span)
            yield Check(name, about, _beyond(dataset, values, fair, measure), fair, failed=failed)
        else:
            gains = np.array([value - scored[key] for key, value in values.items()])
            found = paired_difference(gains, dataset.measure, dataset.clusters(values))
            yield Check(name, about, found, sides=(_better(dataset),), failed=failed)
