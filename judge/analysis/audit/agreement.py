"""How a judge agrees with people, with itself across orders, and with another judge."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

import numpy as np

from judge.analysis.audit.dataset import AuditDataset, JudgeRecord
from judge.jsontext import Json, rounded
from judge.runs.summary import natural_order
from judge.stats.agreement import (
    Coefficient,
    agreement_interval,
    disagrees,
    kappa,
    pearson,
    spearman,
)
from judge.stats.differences import paired_difference
from judge.stats.intervals import Floats, mean_metric, span_of
from judge.stats.ranking import beats, kendall_tau
from judge.types import RATE

_BINS = 10


def _round(value: float | None) -> float | None:
    return None if value is None else rounded(value)


def _share(
    dataset: AuditDataset, keys: Sequence[str], hits: Sequence[bool] | Floats
) -> Json | None:
    if not keys:
        return None
    column = np.array(hits, dtype=float)
    return mean_metric(column, RATE, dataset.clusters(keys)).to_json() | {
        "count": int(column.sum())
    }


def _orders(
    dataset: AuditDataset, record: JudgeRecord, keys: Sequence[str]
) -> tuple[list[str], Floats]:
    """The rows that were judged in both orders, and each order's side; NaN if unreadable."""
    keys = [
        key
        for key in keys
        if (orders := record.verdicts[key].orders)
        and (
            None not in orders
            or (dataset.counts_unreadable and record.verdicts[key].failure == "unreadable")
        )
    ]
    shares = np.array([record.verdicts[key].orders for key in keys], dtype=float).reshape(-1, 2)
    return keys, dataset.categories(shares)


def order_agreement(dataset: AuditDataset, record: JudgeRecord) -> Json | None:
    keys, sides = _orders(dataset, record, list(record.verdicts))
    return _share(dataset, keys, (sides[:, 0] == sides[:, 1]) | np.isnan(sides).all(axis=1))


def with_people(dataset: AuditDataset, record: JudgeRecord) -> Json | None:
    """Each person's vote counts once. Rows that the judge failed are outside `accuracy`."""
    labelled = [key for key in record.verdicts if dataset.rows[key].votes]
    scored = record.scored()
    votes = [(key, vote) for key in labelled if key in scored for vote in dataset.rows[key].votes]
    if not votes:
        return None
    keys, people = [key for key, _ in votes], np.array([vote for _, vote in votes])
    judged = np.array([scored[key] for key in keys])
    said, truth = dataset.categories(judged), dataset.categories(people)
    names = {1.0: "output", 0.5: "tie", 0.0: "baseline"} if dataset.pairwise else {}
    confusion: Json = {}
    for (row, column), count in sorted(Counter(zip(truth, said, strict=True)).items()):
        confusion.setdefault(names.get(row, f"{row:g}"), {})[names.get(column, f"{column:g}")] = (
            count
        )
    groups: dict[str, list[str]] = {}
    for key in labelled:
        if group := dataset.rows[key].group:
            groups.setdefault(group, []).append(key)
    return {
        **_accuracies(dataset, record, labelled),
        "kappa": _round(kappa(truth, said, ordered=not dataset.is_share)),
        "pearson": _round(pearson(judged, people)),
        "spearman": _round(spearman(judged, people)),
        **_intervals(dataset, keys, (truth, said), (judged, people)),
        "offset": paired_difference(
            judged - people, dataset.measure, dataset.clusters(keys)
        ).to_json(),
        "calibration": _calibration(dataset, judged, people),
        "confusion": confusion,
        "longer_wins": _longer_wins(dataset, keys, said == truth, truth, people),
        "disagreements": _disagreements(dataset, record, labelled),
        "groups": {
            g: _accuracies(dataset, record, groups[g]) for g in sorted(groups, key=natural_order)
        },
    }


def _disagreements(dataset: AuditDataset, record: JudgeRecord, labelled: list[str]) -> list[Json]:
    """The widest first."""
    found = []
    for key in labelled:
        row, verdict = dataset.rows[key], record.verdicts[key]
        if verdict.value is not None and disagrees(
            verdict.value, row.votes, dataset.measure, dataset.pass_mark
        ):
            found.append(
                {
                    "id": row.sample.id if row.sample else key,
                    "model": row.model,
                    "people": rounded(fmean(row.votes)),
                    "judge": rounded(verdict.value),
                    "reasons": list(verdict.reasons),
                }
            )
    return sorted(found, key=lambda each: -abs(each["people"] - each["judge"]))


def _intervals(
    dataset: AuditDataset,
    keys: Sequence[str],
    categories: tuple[Floats, Floats],
    scores: tuple[Floats, Floats],
    correlations: Sequence[Coefficient] = ("pearson", "spearman"),
) -> Json:
    clusters = dataset.clusters(keys)
    kind: Coefficient = "kappa" if dataset.is_share else "ordered_kappa"
    found = {"kappa": agreement_interval(kind, *categories, clusters)}
    for kind in correlations:
        found[kind] = agreement_interval(kind, *scores, clusters)
    return {f"{name}_ci95": ends and [round(e, 6) for e in ends] for name, ends in found.items()}


def _accuracies(dataset: AuditDataset, record: JudgeRecord, labelled: list[str]) -> Json:
    scored = record.scored()
    votes = {key: dataset.categories(np.array(dataset.rows[key].votes)) for key in labelled}
    said = {key: dataset.categories(np.array(scored[key])) for key in labelled if key in scored}
    judge = [(key, said[key], vote) for key in said for vote in votes[key]]
    people = [(key, *pair) for key in labelled for pair in combinations(votes[key], 2)]
    found = {}
    for name, pairs in (("accuracy", judge), ("between_people", people)):
        found[name] = _share(dataset, [key for key, *_ in pairs], [a == b for _, a, b in pairs])
        if dataset.pairwise:
            pairs = [pair for pair in pairs if 0.5 not in pair[1:]]
            hits = [a == b for _, a, b in pairs]
            found[f"{name}_without_ties"] = _share(dataset, [key for key, *_ in pairs], hits)
    # The rules of LLMBar and of JudgeBench.
    both, sides = _orders(dataset, record, labelled)
    each, net = [], []
    for key, orders in zip(both, sides, strict=True):
        for vote in votes[key]:
            right = orders == vote
            wrong = ~right & ~np.isnan(orders) & (orders != 0.5)
            each += [(key, hit) for hit in right]
            net.append((key, right.sum() > wrong.sum()))
    for name, hits_by_key in (("accuracy_each_order", each), ("accuracy_net_of_orders", net)):
        found[name] = _share(dataset, [key for key, _ in hits_by_key], [h for _, h in hits_by_key])
    return {name: share for name, share in found.items() if share}


def _calibration(dataset: AuditDataset, judged: Floats, people: Floats) -> Json:
    """What people give, on average, to the rows that the judge gives about the same."""
    place = (judged - (dataset.measure.low or 0)) / span_of(dataset.measure)
    bins = np.minimum((place * _BINS).astype(int), _BINS - 1)
    rows = [bins == each for each in np.unique(bins)]
    gaps = [row.mean() * abs(judged[row].mean() - people[row].mean()) for row in rows]
    return {
        "error": rounded(sum(gaps)),
        "bins": [
            {
                "judge": rounded(judged[row].mean()),
                "people": rounded(people[row].mean()),
                "n": int(row.sum()),
            }
            for row in rows
        ],
    }


def _longer_wins(
    dataset: AuditDataset, keys: list[str], right: Floats, truth: Floats, people: Floats
) -> Json | None:
    """What a rule that reads nothing but lengths achieves."""
    lengths = np.array([dataset.rows[key].length for key in keys])
    if np.isnan(lengths).any():
        return None
    if not dataset.pairwise:
        return {"spearman": _round(spearman(lengths, people))}
    by_length = (lengths == truth) * 1.0
    margin = paired_difference(right - by_length, RATE, dataset.clusters(keys))
    return {"accuracy": _share(dataset, keys, by_length), "margin": margin.to_json()}


def shift(dataset: AuditDataset, old: JudgeRecord, new: JudgeRecord) -> Json | None:
    """On the rows that both scored: the new judge's scores minus the old one's."""
    before, after = old.scored(), new.scored()
    if not (keys := [key for key in before if key in after]):
        return None
    was, now = (np.array([scores[key] for key in keys]) for scores in (before, after))
    said = dataset.categories(was), dataset.categories(now)
    return {
        "from": old.name,
        "to": new.name,
        "shift": paired_difference(now - was, dataset.measure, dataset.clusters(keys)).to_json(),
        "agreement": _share(dataset, keys, said[0] == said[1]),
        "kappa": _round(kappa(*said, ordered=not dataset.is_share)),
        "spearman": _round(spearman(was, now)),
        **_intervals(dataset, keys, said, (was, now), ("spearman",)),
        "ranking": _ranking([dataset.rows[key].model for key in keys], was, now),
    }


def _ranking(authors: list[str | None], was: Floats, now: Floats) -> Json | None:
    rows: dict[str, list[int]] = {}
    for row, author in enumerate(authors):
        if author:
            rows.setdefault(author, []).append(row)
    if len(rows) < 2:
        return None
    models = sorted(rows, key=lambda model: -was[rows[model]].mean())
    old, new = (np.array([scores[rows[model]].mean() for model in models]) for scores in (was, now))
    flipped = (beats(old[:, None], old[None]) == 1) & (beats(new[:, None], new[None]) == 0)
    return {
        "holds": not flipped.any(),
        "kendall_tau": _round(kendall_tau(old, new)),
        "reversed": [[models[a], models[b]] for a, b in np.argwhere(flipped)],
        "models": {
            model: {"from": rounded(old[n]), "to": rounded(new[n])}
            for n, model in enumerate(models)
        },
    }
