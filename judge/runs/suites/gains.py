"""Each model's paired gain over the first, on every benchmark, with Holm's correction."""

from collections.abc import Callable, Sequence

import numpy as np

from judge.errors import UsageError
from judge.jsontext import Json
from judge.runs.run import Run
from judge.runs.suites.plan import Plan
from judge.runs.suites.skills import per_question
from judge.stats.differences import ALPHA, holm, paired_difference
from judge.types import RATE, Measure

Compare = Callable[..., Json]
"""`compare_runs`, which is of a higher layer."""


def gains_of(plan: Plan, columns: Sequence[Json], compare: Compare) -> tuple[Json, list[str]]:
    """By model and column, and notes on the runs that could not be paired."""
    first, *others = plan.suite.models
    gains: Json = {}
    notes = []
    for model in others:
        own = gains[model.title] = {}
        for entry in plan.suite.benchmarks:
            ours, theirs = (
                [c.run for c in plan.cells if c.model is m and c.entry is entry and c.run]
                for m in (model, first)
            )
            if not len(ours) == len(theirs) == len(entry.templates):
                continue
            names = {
                column["metric"]: column["name"]
                for column in columns
                if column["benchmark"] == entry.title
                and all(column["metric"] in run.metrics for run in (*ours, *theirs))
            }
            try:
                found = _differences(ours, theirs, list(names), compare) if names else {}
            except UsageError:
                notes.append(
                    f"no gain for {model.title} on {entry.title}: `judge compare` says why its "
                    f"run does not pair with that of {first.title}"
                )
                continue
            own |= {names[metric]: gain for metric, gain in found.items()}
    tests = [gain for own in gains.values() for gain in own.values()]
    for gain, adjusted in zip(tests, holm([gain["p_value"] for gain in tests]), strict=True):
        gain |= {"p_adjusted": float(f"{adjusted:.6g}"), "significant": bool(adjusted < ALPHA)}
    return gains, notes


def _differences(ours: list[Run], theirs: list[Run], names: list[str], compare: Compare) -> Json:
    if len(ours) == 1:
        found = compare(ours[0], theirs[0], metric=names[0])["metrics"]
        return {name: _gain(found[name]) for name in names if name in found}
    gains = {}
    for name in names:  # over templates, each question counts by its mean
        new, old = per_question(ours, name), per_question(theirs, name)
        if gaps := [value - old[id_] for id_, value in new.items() if id_ in old]:
            in_range = all(0 <= value <= 1 for value in (*new.values(), *old.values()))
            measure = RATE if in_range and name in ours[0].summary["rates"] else Measure()
            gains[name] = _gain(paired_difference(np.array(gaps), measure).to_json())
    return gains


def _gain(difference: Json) -> Json:
    """Where rows failed, the p-value is the one that holds whatever they would have scored."""
    p_value = max(difference["p_value"], difference.get("missing", {}).get("p_value", 0))
    estimate = {name: difference[name] for name in ("ci95", "n")}
    return {"value": difference["difference"], **estimate, "p_value": p_value}
