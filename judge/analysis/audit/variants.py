"""`--vary`: the audited judge with one setting changed, or with another rubric."""

from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import ValidationError

from judge.analysis.audit.dataset import AuditDataset
from judge.errors import UsageError, unknown
from judge.files import explain
from judge.rubrics.loading import load_rubric
from judge.rubrics.presets import version_for
from judge.rubrics.schema import Rubric
from judge.runs.task import scorer_task
from judge.scorers.base import ScorerSpec
from judge.scorers.registry import RUBRIC
from judge.scorers.rubric import Options, RubricScorer, rubric_spec
from judge.settings import Settings

VARIABLE = ("judge", "temperature", "system-prompt", "rubric")

_LONGEST_TITLE = 24


@dataclass(frozen=True)
class Variant:
    settings: Settings
    title: str = ""
    """What is added to the judge's name."""
    rubric: Rubric | None = None

    @classmethod
    def of(cls, settings: Settings, name: str, value: Any) -> Self:
        if (name := name.replace("_", "-")) not in VARIABLE:
            raise UsageError(f"--vary: {unknown('setting', name, VARIABLE)}")
        if name == "rubric":
            rubric = version_for(settings.judge, load_rubric(value))
            return cls(settings, f", rubric={value}", rubric)
        field = name.replace("-", "_")
        try:
            value = getattr(Settings(**{field: value}), field)
        except ValidationError as error:
            raise UsageError(f"--vary {explain(error)}") from None
        shown = str(value)[:_LONGEST_TITLE] + ("..." if len(str(value)) > _LONGEST_TITLE else "")
        title = "" if name == "judge" else f", {name}={shown}"
        return cls(settings.model_copy(update={field: value}), title)

    def scorers_for(self, dataset: AuditDataset) -> tuple[dict[int, ScorerSpec], str]:
        """A scorer for each of the rows' own, by its identity, and the metric that they give."""
        own = {id(row.scorer): row.scorer for row in dataset.rows.values() if row.scorer}
        if (rubric := self.rubric) is None:
            return own, dataset.metric
        scorers = {code: _with_rubric(scorer, rubric) for code, scorer in own.items()}
        task = scorer_task(next(iter(scorers.values())))
        metric = dataset.metric if dataset.metric in task.measures else task.headline[0]
        old, new = dataset.measure, task.measures[metric]
        if (new.low, new.high, task.is_preference(metric)) != (old.low, old.high, dataset.pairwise):
            raise UsageError(f"--vary rubric: {rubric.name} scores on another scale than the first")
        validators = {code: RubricScorer.validator_for(s.setup) for code, s in scorers.items()}
        for row in dataset.rows.values():
            if row.sample and row.scorer:
                validators[id(row.scorer)](row.sample)
        return scorers, metric


def _with_rubric(scorer: ScorerSpec, rubric: Rubric) -> ScorerSpec:
    if scorer.kind != RUBRIC:
        raise UsageError(f"--vary rubric: {scorer.kind} has rubrics of its own")
    taken = {*rubric.options, *Options.model_fields}
    options = {name: value for name, value in scorer.setup.options.items() if name in taken}
    return replace(scorer, setup=rubric_spec(rubric, options).setup)
