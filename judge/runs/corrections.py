"""The statistical methods that were corrected since the first release, for `judge replay`."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from judge.jsontext import Json
from judge.runs.display import interval
from judge.runs.row_scores import RowScores
from judge.runs.run import STATISTICS_VERSION, Run, Summary

_MACRO_AVERAGED = ("bbh", "mgsm", "tydiqa")
_LABELS_NOTE = "is what people would give"

FAILURE_MESSAGES = "failure-messages: the same rows fail for the same causes, in other words"


class Change(NamedTuple):
    """One value in which two summaries differ."""

    path: tuple[str, ...]
    old: Any
    new: Any

    @property
    def metric(self) -> str:
        return self.path[-2] if self.path[0] in ("metrics", "groups") and self.path[2:] else ""

    @property
    def is_interval(self) -> bool:
        return bool(self.metric) and self.path[-1] == "ci95"


class Correction(NamedTuple):
    name: str
    about: str
    explains: Callable[[Run, Change], bool]


def _of_labels(change: Change) -> bool:
    if change.path == ("notes",):
        old, new = ([n for n in notes or () if _LABELS_NOTE not in n] for notes in change[1:])
        return old == new
    return change.path == ("labels", "worth")


def _of_labelled_failures(run: Run, change: Change) -> bool:
    labels = run.manifest.run_options.get("labels", {})
    in_scope = change.metric.endswith("_corrected") or change.path[0] in ("labels", "notes")
    return in_scope and any(row.failure and row.id in labels for row in run.results())


CORRECTIONS = (
    Correction(
        "macro-average",
        "the interval of a mean over groups allows for the uncertainty of its smallest groups",
        lambda run, change: run.manifest.bench in _MACRO_AVERAGED and change.is_interval,
    ),
    Correction(
        "few-wins",
        "with few wins or few losses, Arena-Hard's score has a score interval, not a bootstrap's",
        lambda run, change: (
            run.manifest.bench == "arena-hard"
            and change.metric in ("score", "win_rate")
            and change.path[-1] in ("ci95", "stderr")
        ),
    ),
    Correction(
        "controlled-rate",
        "a length- or style-controlled interval allows for a fit that few rows support",
        lambda _, change: (
            change.metric in ("lc_win_rate", "style_controlled") and change.is_interval
        ),
    ),
    Correction(
        "labels-on-failed-rows",
        "people's labels count on the rows that the judge failed as well",
        _of_labelled_failures,
    ),
    Correction(
        "label-agreement",
        "a corrected interval, and what the labels are worth, allow for errors that none showed",
        lambda _, change: (
            _of_labels(change) or (change.metric.endswith("_corrected") and change.is_interval)
        ),
    ),
)


def changes_between(old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from changes_between(old.get(name), new.get(name), (*path, name))
    elif old != new:
        yield Change(path, old, new)


def explain(stored: Run, summary: Summary) -> tuple[list[str], list[Change]]:
    """The corrections that give this summary in place of the stored one, and what none explains."""
    known = CORRECTIONS if stored.statistics_version < STATISTICS_VERSION else ()
    found: dict[Correction, list[Change]] = {}
    unexplained = []
    for change in changes_between(stored.summary, summary):
        if correction := next((each for each in known if each.explains(stored, change)), None):
            found.setdefault(correction, []).append(change)
        else:
            unexplained.append(change)
    lines = [_line(stored, each.name, each.about, changes) for each, changes in found.items()]
    return lines, unexplained


def is_reworded_failure(stored: Run, old: bytes, new: bytes) -> bool:
    """Whether two lines of results differ only in how an earlier release explained a failure."""
    if stored.statistics_version >= STATISTICS_VERSION:
        return False
    try:
        was, now = json.loads(old), json.loads(new)
        reworded = was["failure"].pop("message") != now["failure"].pop("message")
    except (ValueError, LookupError, TypeError, AttributeError):
        return False
    return bool(reworded and was == now)


def corrections_to_rows(stored: Run) -> list[str]:
    """Those that change which rows or calls a run holds, so that its replay does not show them."""
    lines = []
    rows = RowScores(stored) if stored.statistics_version < STATISTICS_VERSION else None
    if rows and rows.regrouped and len(rows.table):
        metrics: Json = {n: metric.to_json() for n, metric in rows.task.metrics(rows.table).items()}
        changes = list(changes_between(stored.summary["metrics"], metrics, ("metrics",)))
        about = "rows that share a prompt count as one observation"
        lines.append(_line(stored, "prompt-clusters", about, changes))
    if stored.manifest.method.cascade and not stored.manifest.method.cascade.spot_check:
        lines.append(
            "cascade-spot-checks: these intervals are of a mix of two judges, not of the strong "
            "judge's mean. Score the rows again: only the spot checks are new calls"
        )
    return lines


def _line(stored: Run, name: str, about: str, changes: list[Change]) -> str:
    for change in changes:
        if change.path[0] == "metrics" and change.is_interval:
            rate = change.metric in stored.summary["rates"]
            old, new = (interval(ends, rate=rate) for ends in (change.old, change.new))
            return f"{name}: {about}. {change.metric} was {old}, and is {new}"
    return f"{name}: {about}"
