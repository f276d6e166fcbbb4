"""What a rubric is fitted to: labelled rows, split once by question."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from judge.benchmarks.base import Job
from judge.benchmarks.job import load_job
from judge.errors import InputError, UsageError, counted, unknown
from judge.inputs.labels import label_columns, labelled_checks, read_notes, without_label
from judge.inputs.rows import Source, source_name
from judge.jsontext import digest
from judge.rubrics.examples import learnt_rows, row_hash
from judge.rubrics.schema import Rubric
from judge.runs.clusters import clustered
from judge.runs.diagnostics.detector import question_of
from judge.runs.options.label_correction import labels_for
from judge.runs.pins import for_judge
from judge.runs.run import Run
from judge.runs.task import scorer_task
from judge.scorers.base import JUDGE, ScorerSpec
from judge.scorers.registry import RUBRIC
from judge.scorers.rubric import RubricScorer
from judge.types import Sample

FEWEST_QUESTIONS = 15


@dataclass(frozen=True, eq=False)
class LabelledRow:
    sample: Sample
    votes: Sequence[float]
    note: str = ""

    @property
    def label(self) -> float:
        return fmean(self.votes)

    @property
    def question(self) -> str:
        return question_of(self.sample)


@dataclass(frozen=True, kw_only=True)
class AlignDataset:
    spec: ScorerSpec
    learning: list[LabelledRow]
    held_out: list[LabelledRow]
    notes: list[str]

    @property
    def rubric(self) -> Rubric:
        return self.spec.setup.rubrics[JUDGE]


def with_rubric(spec: ScorerSpec, rubric: Rubric) -> ScorerSpec:
    return replace(spec, setup=replace(spec.setup, rubrics={JUDGE: rubric}))


def is_run(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isdir(source)


def read_datasets(
    job: Job, judge: str | None, labels: Source, metric: str | None, holdout: float
) -> list[AlignDataset]:
    """One for each rubric or check that the labels are about."""
    specs, samples = _scorers_and_samples(job, judge)
    judged = {spec.name or RUBRIC: spec for spec in specs if spec.kind == RUBRIC}
    if not judged:
        raise UsageError("no rubric judges these rows, so there is none to align")
    if metric is not None and metric not in judged:
        raise UsageError(unknown("judged check", metric, judged))
    names = [metric] if metric else list(judged)
    # A check's labels are in the column of its name, or else in the usual one.
    columns = label_columns(labels) if "label" not in job.fields else set()
    chosen = {name: {**job.fields, "label": name} for name in names if name in columns}
    if not chosen and len(names) > 1:  # `judge label` names the check in each line
        named = labelled_checks(labels, [spec.name for spec in specs])
        chosen = {name: dict(job.fields) for name in named if name in names}
    if not chosen and len(names) > 1:
        raise UsageError(
            f"say which check the labels are about with --metric ({', '.join(names)}), "
            f"or give the labels a column for each, named after it"
        )
    datasets = []
    for name, fields in (chosen or {names[0]: dict(job.fields)}).items():
        check = name if judged[name].check or len(specs) > 1 else None
        spec, rows, notes = _labelled(judged[name], samples, labels, fields, check)
        learning, held_out = split(rows, holdout, learnt_rows(spec.setup.rubrics[JUDGE]))
        _check_sizes(learning, held_out, source_name(labels))
        datasets.append(AlignDataset(spec=spec, learning=learning, held_out=held_out, notes=notes))
    return datasets


def _scorers_and_samples(job: Job, judge: str | None) -> tuple[Sequence[ScorerSpec], list[Sample]]:
    if is_run(job.predictions):
        run = Run(str(job.predictions))
        samples = list(run.samples())
        # A run of an earlier release has no clusters of answers to one prompt.
        return run.manifest.scorers, clustered(samples, {})
    samples = []
    loaded = load_job(replace(job, fields=without_label(job.fields)), samples.append)
    return [for_judge(spec, judge) for spec in loaded.scorers], clustered(samples, job.fields)


def _labelled(
    spec: ScorerSpec,
    samples: list[Sample],
    source: Source,
    fields: dict[str, str],
    check: str | None,
) -> tuple[ScorerSpec, list[LabelledRow], list[str]]:
    """For labels of pass and fail, the rubric starts with the mark at which it passes rows now."""
    rubric, notes = spec.setup.rubrics[JUDGE], []
    mark = (spec.check or RubricScorer.pass_mark_for(spec.setup)).at_least
    is_share = rubric.bounds == (0, 1)
    if mark is None and not is_share:
        mark = fmean(rubric.bounds)
    marked = with_rubric(spec, rubric.model_copy(update={"pass_mark": mark, "mapping": ()}))
    try:
        labels = labels_for(source, fields, scorer_task(spec), samples, check=check)
        pass_fail = is_share and all(vote in (0, 1) for votes in labels.values() for vote in votes)
    except InputError as off_scale:
        if is_share:
            raise
        try:
            labels = labels_for(source, fields, scorer_task(marked), samples, check=check)
            pass_fail = True
        except InputError:
            raise off_scale from None
    if pass_fail and mark is not None and rubric.kind == "single" and rubric.pass_mark is None:
        spec = marked
        notes.append(
            f"the labels are pass or fail, so the new rubric scores 1 or 0, and needs no "
            f"`at_least`. Before, a score of {mark:g} or more counts as a pass"
        )
    reasons = read_notes(source, fields, check)
    rows = [
        LabelledRow(sample, labels[sample.id], reasons.get(sample.id, ""))
        for sample in samples
        if sample.id in labels and (spec.check is None or spec.check.applies_to(sample))
    ]
    return spec, rows, notes


def split(
    rows: Sequence[LabelledRow], holdout: float, learnt: set[str]
) -> tuple[list[LabelledRow], list[LabelledRow]]:
    """The rows to learn from, and those held out. The draw never looks at a label.

    A question is not held out if the rubric has already learnt from one of its rows.
    """
    questions = sorted({row.question for row in rows}, key=digest)
    seen = {row.question for row in rows if row_hash(row.sample) in learnt}
    unseen = [question for question in questions if question not in seen]
    held = set(unseen[: round(holdout * len(questions))])
    in_order = sorted(rows, key=lambda row: (digest(row.question), row.sample.id))
    return (
        [row for row in in_order if row.question not in held],
        [row for row in in_order if row.question in held],
    )


def _check_sizes(learning: list[LabelledRow], held_out: list[LabelledRow], origin: str) -> None:
    sizes = [len({row.question for row in rows}) for rows in (learning, held_out)]
    if sum(sizes) < FEWEST_QUESTIONS:
        raise InputError(
            f"{origin}: aligning needs labels on {FEWEST_QUESTIONS} questions at the least, and "
            f"there are {sum(sizes)}. 50 to 100 are better"
        )
    if min(sizes) < FEWEST_QUESTIONS // 3:
        raise InputError(
            f"{origin}: that leaves {counted(sizes[0], 'question')} to learn from, and {sizes[1]} "
            f"that the rubric has not seen to test it on. Label more rows, or change --holdout"
        )
    if len({row.label for row in learning}) < 2:
        raise InputError(f"{origin}: the rows to learn from all have the same label")
