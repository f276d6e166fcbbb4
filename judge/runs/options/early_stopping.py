"""`--until`: a run judges its rows in random order, and stops once it has seen enough."""

import asyncio
import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from judge.errors import UsageError, counted
from judge.jsontext import rounded
from judge.runs.diagnostics.detector import question_of
from judge.runs.manifest import Manifest, method_json
from judge.runs.options.base import Flag, Planning, RunOption
from judge.runs.options.judges import other_judges
from judge.runs.options.sequential_schedule import SequentialSchedule
from judge.runs.options.stopping_rules import Rival, StoppingRule
from judge.runs.row_index import Ids
from judge.runs.row_scores import (
    Inputs,
    RowScores,
    RunLike,
    describe_changed,
    protocol_differences,
    reading_differences,
)
from judge.runs.task import Task
from judge.stats.amounts import Amount
from judge.stats.intervals import span_of

_FORMS = "expected `decided`, or the interval's width, such as width=0.5 or width=5%"


class EarlyStopping(RunOption):
    flags = (
        Flag(
            "until",
            "decided|width=W",
            "judge rows in random order, and stop once the winner is clear or the interval narrow",
        ),
        Flag("against", "RUN", "the earlier run that --until compares with"),
        Flag("earlier", "RUN", "a run on these questions, to predict scores from", repeatable=True),
        Flag("seed", "N", "the seed of the order of --until (default: 0)", int),
    )

    async def plan(self, manifest: Manifest, planning: Planning) -> Manifest:
        if "until" not in planning.given:
            if planning.given.keys() & {"against", "earlier", "seed"}:
                raise UsageError("--against, --earlier and --seed have no use without --until")
            return manifest
        if "labels" in planning.given:
            raise UsageError("give either --until or --labels: a run that stops would skip labels")
        spec = manifest.scorers[0]
        if planning.task_of(manifest).stops_early:
            raise UsageError("--until cannot go with --repeats auto on a prompt's several answers")
        if spec.method.cascade and "against" in planning.given:
            raise UsageError("with --cascade, --against needs --until decided and not a width")
        manifest = await asyncio.to_thread(_with_rule, manifest, planning)
        if "cascade" in planning.given and not spec.method.cascade:
            (cheap,) = await other_judges(
                manifest.only_scorer("--cascade"), [planning.given["cascade"]], planning
            )
            rule = manifest.run_options["until"] | {"cheap": method_json(cheap)}
            manifest = manifest.with_option("until", rule)
        return manifest

    def for_run(self, task: Task, stored: StoppingRule) -> Task:
        return replace(task, schedule=partial(SequentialSchedule, task=task, rule=stored))


def _with_rule(manifest: Manifest, planning: Planning) -> Manifest:
    given, task = planning.given, planning.task_of(manifest)
    rule: StoppingRule = {"seed": given.get("seed", 0)}
    if (width := _width(given["until"], task, has_rival="against" in given)) is not None:
        rule["width"] = width
    else:
        rule["forecast"] = True
    inputs, sizes = Inputs.of(planning.samples()), Counter(map(question_of, planning.samples()))
    rule["rows"] = manifest.rows
    rule["samples_sha256"] = manifest.stable_sha256 or manifest.samples_sha256
    rule["largest_cluster"] = max(sizes.values())
    if "against" in given:
        rule["against"] = _rival(manifest, RowScores(given["against"]), task.headline[0], inputs)
        if unpaired := manifest.rows - len(rule["against"]["scores"]):
            note = f"a subset: the earlier run has no score for {counted(unpaired, 'row')}"
            manifest = manifest.with_notes(note)
    if runs := given.get("earlier"):
        if width is not None:
            raise UsageError("--earlier helps to decide a winner, so it needs --until decided")
        runs = [runs] if isinstance(runs, str | os.PathLike) else runs
        rule["earlier"] = _mean_scores(runs, task.headline[0], inputs)
    return manifest.with_option("until", rule)


def _mean_scores(runs: Sequence[RunLike], name: str, inputs: Inputs) -> dict[str, float]:
    """They only predict, so they may be of any model or judge. A bad one costs calls, no more."""
    scores: dict[str, list[float]] = {}
    for earlier in map(RowScores, runs):
        changed = set(inputs.changed_in(earlier.inputs))
        same = [id_ for id_ in inputs.rows.ids if id_ not in changed]
        own = name if name in earlier.table.columns else earlier.task.headline[0]
        for id_, score in _scores(earlier, own, same).items():
            scores.setdefault(id_, []).append(score)
    return {id_: rounded(fmean(each)) for id_, each in scores.items()}


def _scores(earlier: RowScores, name: str, ids: Ids) -> dict[str, float]:
    values = zip(ids, earlier.values(ids, name).tolist(), strict=True)
    if not (scores := {id_: score for id_, score in values if not math.isnan(score)}):
        raise UsageError(f"{earlier.run.folder} scored none of these rows")
    return scores


def _width(until: str, task: Task, *, has_rival: bool) -> float | None:
    """The width that the flag asks for, or `None` for `decided`."""
    name, measure = task.headline
    if asked := re.fullmatch(r"width *(?:<=|<|=)(.*)", until.strip()):
        try:
            return Amount.parse(asked[1]).on(name, measure, "--until")
        except ValueError:
            raise UsageError(f"--until {until}: {_FORMS}") from None
    if until.strip() != "decided":
        raise UsageError(f"--until {until}: {_FORMS}")
    if not has_rival and not task.is_preference(name):
        raise UsageError("--until decided needs a rival: give --baseline FILE or --against RUN")
    if math.isinf(span_of(measure)):
        raise UsageError(f"--until decided needs a bounded metric, and {name} is not")
    return None


def _rival(manifest: Manifest, earlier: RowScores, name: str, inputs: Inputs) -> Rival:
    """The earlier run's scores go into the manifest, so that a replay does not need its folder."""
    changed = inputs.changed_in(earlier.inputs)
    problems = protocol_differences(manifest, earlier.manifest)
    problems = problems or reading_differences(manifest, earlier)
    if problems := problems + ([describe_changed(changed)] if changed else []):
        raise UsageError(
            f"this run and {earlier.run.folder} would not measure the same thing:\n  "
            + "\n  ".join(problems)
        )
    stop = earlier.run.summary.get("until", {})
    if stop.get("stopped_early") and "verdict" in stop:
        raise UsageError(
            f"{earlier.run.folder} stopped on its own result, so its rows are not typical. "
            f"Score it without --until; what it paid for is cached"
        )
    if earlier.task.row_weight or not earlier.is_mean(earlier.metric(name)):
        raise UsageError(f"--against needs a plain mean over rows, and {name} is not one")
    rival: Rival = {
        "run_id": earlier.manifest.run_id,
        "scores": _scores(earlier, name, inputs.rows.ids),
    }
    if failed := int(inputs.rows.has(list(earlier.failed_for(name))).sum()):
        rival["failed"] = failed
    return rival
