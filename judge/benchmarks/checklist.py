"""`checklist`: rows that bring their own criteria."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from judge.benchmarks.base import AddSample, Benchmark, Job, Setup, parse_options
from judge.benchmarks.common.columns import read_parts
from judge.errors import InputError
from judge.inputs.columns import Roles
from judge.inputs.samples import last_turn
from judge.metrics.base import Aggregator
from judge.metrics.mean import ClippedMean
from judge.scorers.base import Method, Scorer
from judge.scorers.checklist import CHECKLIST, SCORE, ChecklistScorer, read_checklist, tag_metric
from judge.settings import Strict
from judge.types import RATE, Measure, Sample

ROLES: Roles = {CHECKLIST: ("checklist rubrics",)}
ROW_TAGS = ("example_tags", "tags")
"""Columns that tag a whole row. The results are always broken down by them."""

_MOST_TAGS = 200


class Checklist(Benchmark):
    """`score`, and a metric for each tag of the criteria. Only their means are clipped at 0."""

    name = "checklist"
    takes = frozenset({"data", "app"})

    @classmethod
    def load(cls, job: Job, add: AddSample) -> Setup:
        parse_options(Strict, job.options)
        setup = ChecklistScorer.setup_for({})
        return with_checklists(setup, map(last_turn, read_parts(job, setup, ROLES)), add)

    @property
    def measures(self) -> dict[str, Measure]:
        constants = self.setup.constants
        measure = replace(RATE, low=None) if constants.get("penalties") else RATE
        return dict.fromkeys([SCORE, *map(tag_metric, constants.get("tags", ()))], measure)

    @property
    def group_by(self) -> tuple[str, ...]:
        return tuple(self.setup.constants.get("row_tags", ()))

    @property
    def aggregators(self) -> Sequence[Aggregator]:
        return [ClippedMean(self.measures, 0, 1)]

    def scorer(self, method: Method) -> Scorer:
        return ChecklistScorer(self.setup, method)


def with_checklists(setup: Setup, samples: Iterable[Sample], add: AddSample) -> Setup:
    """Check and add each sample, and give the setup with the constants that they show."""
    tags: set[str] = set()
    row_tags: set[str] = set()
    penalties = False
    for sample in samples:
        for criterion in read_checklist(sample):
            tags.update(criterion.tags)
            penalties |= criterion.points < 0
        if len(tags) > _MOST_TAGS:
            raise InputError(f"{sample.origin}: the criteria have over {_MOST_TAGS} different tags")
        row_tags.update(column for column in ROW_TAGS if sample.metadata.get(column))
        add(sample)
    found = {"tags": sorted(tags), "row_tags": sorted(row_tags), "penalties": penalties}
    return replace(setup, constants=setup.constants | {k: v for k, v in found.items() if v})
