"""The rows of a run on which people and the judge disagree."""

from collections import defaultdict
from collections.abc import Sequence

from judge.errors import UsageError, unknown
from judge.inputs.labels import labelled_checks
from judge.inputs.rows import Source
from judge.runs.options.label_correction import labels_for, stored_labels
from judge.runs.options.registry import task_of
from judge.runs.run import Run
from judge.stats.agreement import disagrees


def disagreements(
    run: Run, labels: Source | None, metric: str | None
) -> dict[str, dict[str, Sequence[float]]]:
    """People's votes on those rows, by id and metric. Without `labels`, the run's own are used.

    With no `metric`, they are of every check that has labels.
    """
    task, manifest = task_of(run.manifest), run.manifest
    if metric is not None and metric not in task.measures:
        raise UsageError(unknown("metric", metric, task.measures))
    metrics = [metric] if metric else []
    if not metric and manifest.has_named_scorers:
        names = list(task.headlines)
        own = [name for name in names if stored_labels(manifest, name)]
        metrics = own if labels is None else labelled_checks(labels, names)
    marks = {spec.name: spec.check.at_least for spec in manifest.scorers if spec.check}
    found: dict[str, dict[str, Sequence[float]]] = defaultdict(dict)
    for name in metrics or [task.headline[0]]:
        if labels is not None:
            votes = labels_for(labels, {}, task, run.samples(), name)
        elif not (votes := {id_: [vote] for id_, vote in stored_labels(manifest, name).items()}):
            raise UsageError(f"{run.folder} holds no labels. Give them with --labels FILE")
        for result in run.results():
            score, given = result.scores.get(name), votes.get(result.id)
            if (
                score is not None
                and given
                and disagrees(score, given, task.measures[name], marks.get(name))
            ):
                found[result.id][name] = given
    return found
