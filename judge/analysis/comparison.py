"""Two runs on the same questions: the paired difference, first minus second."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from judge.analysis.pairing import Gaps, Pairing
from judge.errors import UsageError, counted
from judge.jsontext import Json, rounded
from judge.runs.display import interval
from judge.runs.row_index import Ids
from judge.runs.row_scores import RowScores, RunLike
from judge.runs.summary import natural_order
from judge.stats.confidence_sequence import any_time_difference
from judge.stats.differences import Difference, despite_missing, holm, paired_difference
from judge.stats.intervals import span_of
from judge.stats.noninferiority import lower_bound, shows_mean_above

COMPARISON_FORMAT = 1

_ROUNDING = 1e-9


class Compared(NamedTuple):
    gaps: Gaps
    scored: Difference
    """On the rows that both runs scored."""
    overall: Difference
    """Whatever the missing rows would have been. Verdicts come from this."""

    def to_json(self) -> Json:
        first = float(self.gaps.first.mean())
        found = self.scored.to_json()
        found |= {"first": rounded(first), "second": rounded(first - self.scored.value)}
        if self.gaps.missing:
            overall = self.overall.to_json()
            found["missing"] = {"rows": self.gaps.missing}
            found["missing"] |= {name: overall[name] for name in ("ci95", "p_value")}
        return found


class Drop(NamedTuple):
    """How much worse the first run may be."""

    within_margin: bool
    at_most: float
    no_row_is_worse: bool
    missing: int


def compare_runs(
    first: RunLike,
    second: RunLike,
    *,
    metric: str | None = None,
    moved: int = 5,
    force: bool = False,
) -> Json:
    """What `judge compare --json` prints. Raises UsageError if the runs cannot be compared.

    `metric` (the headline by default) is the one for the verdict, the groups and the `moved` rows.
    """
    return Comparison(first, second, metric, force).to_json(moved)


class Comparison:
    def __init__(self, first: RunLike, second: RunLike, metric: str | None, force: bool) -> None:
        a = RowScores(first)
        b = RowScores(second, beside=a)
        self._runs = a, b
        self._pairing = pairing = Pairing(a, b, force)
        self._name = b.metric(a.metric(metric))
        self._measure = a.task.measures[self._name]
        self._stopped = any(run.stopped_on_its_result for run in self._runs)
        names = [name for name in a.task.measures if name in a.run.metrics.keys() & b.run.metrics]
        self._found = self._compare(names, pairing.ids, pairing.failed)
        if self._name not in self._found:
            raise UsageError(f"{self._name} cannot be computed on the rows that both runs scored")
        self._settled = self._settled_by_until()
        if self._settled:
            gaps = self._found[self._name].gaps
            self._found[self._name] = Compared(gaps, self._settled, self._settled)

    def to_json(self, moved: int) -> Json:
        (a, b), found, ids = self._runs, self._found, self._pairing.ids
        _, scored, overall = found[self._name]
        verdict, if_complete = overall.verdict(self._measure), scored.verdict(self._measure)
        notes = list(self._pairing.notes)
        if self._stopped and not self._settled:
            notes.append(
                "a run was free to stop once decided, so the wider any-time intervals are used"
            )
        if any(run.mixes_judges(self._name) for run in self._runs):
            notes.append(
                f"{self._name} mixes the verdicts of a cascade's two judges without correction, "
                f"so it decides nothing. Score again, or choose another --metric"
            )
        if verdict != if_complete:
            ends = overall.ci95 and interval(overall.ci95, rate=self._measure.rate, sign=True)
            notes.append(
                f"{self._name} is {if_complete} on the rows that were scored, but the "
                f"{counted(found[self._name].gaps.missing, 'failed row')} could overturn that"
                + (f": with them the difference lies from {ends}" if ends else "")
            )
        return {
            "format": COMPARISON_FORMAT,
            "runs": [{"name": run.manifest.name, "folder": str(run.run.folder)} for run in (a, b)],
            "metric": self._name,
            "verdict": verdict,
            **({"verdict_on_scored_rows": if_complete} if verdict != if_complete else {}),
            "detectable": scored.detectable and rounded(scored.detectable),
            "paired": len(ids),
            "left_out": len(a.index) + int(np.sum(~a.index.has(b.index.ids))) - len(ids),
            "failed": len(a.failed_for(self._name) | b.failed_for(self._name)),
            "metrics": {name: each.to_json() for name, each in found.items()},
            "rates": [name for name in found if a.task.measures[name].rate],
            "lower_is_better": [name for name in found if a.task.measures[name].lower_is_better],
            "groups": self._groups(),
            "moved": self._moved(moved),
            "notes": notes,
        }

    def drop(self, margin: float) -> Drop:
        """For the gate. Raising a row's score never turns `within_margin` from true to false."""
        (a, b), name, pairing = self._runs, self._name, self._pairing
        # A file that lacks some answers may have lost them to failures that nothing recorded.
        absent = [] if a.is_chosen_subset else sorted(b.index.ids[~a.index.has(b.index.ids)])
        gaps, _, overall = self._compare([name], pairing.ids, [*pairing.failed, *absent])[name]
        flipped = self._measure.lower_is_better
        gains = -gaps.highest if flipped else gaps.lowest
        if gains.min() >= -_ROUNDING:
            return Drop(True, 0.0, True, gaps.missing)
        if self._stopped or any(run.mixes_judges(name) for run in self._runs):
            ends = (self._settled or overall).ci95 or (-math.inf, math.inf)
            at_most = ends[1] if flipped else -ends[0]
            return Drop(at_most <= margin, at_most, False, gaps.missing)
        floor = -span_of(gaps.measure)
        if gaps.measure.low is not None and gaps.measure.high is not None:
            # A row can lose no more than the second run has to lose.
            old = gaps.first - gaps.lowest[: gaps.scored]
            floor = old.min() - gaps.measure.high if flipped else gaps.measure.low - old.max()
            floor = min(floor, gains.min())
        within = shows_mean_above(gains, gaps.clusters, floor, -margin)
        return Drop(within, -lower_bound(gains, gaps.clusters, floor), False, gaps.missing)

    def _compare(
        self, names: Sequence[str], ids: Ids, unscored: Sequence[str]
    ) -> dict[str, Compared]:
        found = {}
        for name, gaps in self._pairing.gaps(names, ids, unscored).items():
            any_time = self._stopped and math.isfinite(span_of(gaps.measure))
            test = any_time_difference if any_time else paired_difference
            rows = slice(gaps.scored)
            scored = overall = test(gaps.lowest[rows], gaps.measure, gaps.clusters[rows])
            if any(run.mixes_judges(name) for run in self._runs):
                scored = overall = Difference(value=scored.value, ci95=None, p_value=1, n=scored.n)
            elif gaps.missing:
                each = partial(test, measure=gaps.measure, clusters=gaps.clusters)
                overall = despite_missing(scored, gaps.lowest, gaps.highest, each)
            found[name] = Compared(gaps, scored, overall)
        return found

    def _settled_by_until(self) -> Difference | None:
        """What `--until decided --against` found, if it stopped on these two runs' difference."""
        for (run, other), sign in ((self._runs, 1), (self._runs[::-1], -1)):
            until, rule = (
                run.run.summary.get("until", {}),
                run.manifest.run_options.get("until", {}),
            )
            rival = rule.get("against", {}).get("run_id")
            on_this = rival == other.manifest.run_id and self._name == run.task.headline[0]
            if on_this and run.stopped_on_its_result and "estimate" in until:
                low, high = sorted(sign * end for end in until["ci95"])
                scored = self._found[self._name].scored
                return replace(scored, ci95=(low, high), p_value=until["p_value"])
        return None

    def _groups(self) -> Json:
        (a, b), name, ids = self._runs, self._name, self._pairing.ids
        groups: Json = {}
        tests = []
        for column in dict.fromkeys([*a.table.groups, *b.table.groups]):
            run = a if column in a.table.groups else b
            scored, failed = (run.by_group(each, column) for each in (ids, self._pairing.failed))
            for label in sorted(scored, key=natural_order):
                if found := self._compare([name], scored[label], failed.get(label, [])).get(name):
                    tests.append((found.to_json(), found.overall.cautious_p))
                    groups.setdefault(column, {})[label] = {name: tests[-1][0]}
        for (test, _), adjusted in zip(tests, holm([p for _, p in tests]), strict=True):
            test["p_adjusted"] = float(f"{adjusted:.6g}")
        return groups

    def _moved(self, count: int) -> list[Json]:
        ids, column = self._pairing.ids, self._runs[0].row_value(self._name)
        if column is None or column not in self._runs[1].table.columns:
            return []
        first, second = (run.values(ids, column) for run in self._runs)
        gaps = np.nan_to_num(first - second)
        return [
            {
                "id": ids[row],
                "first": float(first[row]),
                "second": float(second[row]),
                "difference": rounded(gaps[row]),
            }
            for row in np.argsort(-np.abs(gaps), kind="stable")[:count]
            if gaps[row]
        ]
