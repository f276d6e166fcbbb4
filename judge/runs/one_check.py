"""One check of a run, read as if it had been a run of its own."""

from collections.abc import Iterator
from dataclasses import replace

from judge.errors import UsageError, unknown
from judge.runs.options.label_correction import LABELS, stored_labels
from judge.runs.outcomes import result_of
from judge.runs.run import Run
from judge.runs.task import scorer_task
from judge.scorers.base import ScorerSpec
from judge.types import Result, Sample, Usage


class CheckRun(Run):
    """Its manifest, samples and results are the check's. The summary stays the whole run's."""

    def __init__(self, whole: Run, spec: ScorerSpec) -> None:
        super().__init__(whole.folder)
        self.check_name = spec.name
        self._check = spec.check
        self.pass_mark = spec.check.at_least if spec.check else None
        self._headline = next(iter(scorer_task(spec).measures))
        labels = stored_labels(whole.manifest, spec.name)
        self.manifest = replace(
            whole.manifest,
            scorers=(replace(spec, check=None),),
            run_options={LABELS: labels} if labels else {},
        )
        self._shares_calls = sum(bool(s.method.pins) for s in whole.manifest.scorers) > 1

    def samples(self) -> Iterator[Sample]:
        return (sample for sample in super().samples() if self._applies_to(sample))

    def results(self) -> Iterator[Result]:
        for sample, result in zip(super().samples(), super().results(), strict=False):
            if self._applies_to(sample):
                yield result_of(self.check_name, result, self._headline)

    @property
    def usage(self) -> Usage:
        """A run does not record which of its checks spent what."""
        return replace(super().usage, cost_usd=None) if self._shares_calls else super().usage

    def _applies_to(self, sample: Sample) -> bool:
        return self._check is None or self._check.applies_to(sample)


def one_check(run: Run, metric: str | None) -> tuple[Run, str | None]:
    """The run of the check that reports `metric`, and the check's own name for that metric.

    With no metric, it is the only check that asks a judge. A run without checks is itself.
    """
    if not run.manifest.has_named_scorers:
        return run, metric
    specs = {spec.name: spec for spec in run.manifest.scorers}
    judged = [name for name, spec in specs.items() if spec.setup.rubrics] or list(specs)
    if metric is None and len(judged) > 1:
        raise UsageError(
            f"{run.folder} has several checks. Name one with --metric: {', '.join(judged)}"
        )
    name, _, own = (metric or judged[0]).partition("/")
    if name not in specs:
        raise UsageError(f"{run.folder}: {unknown('check', name, specs)}")
    return CheckRun(run, specs[name]), own or None


def check_name_of(run: Run | None) -> str | None:
    return run.check_name if isinstance(run, CheckRun) else None


def pass_mark_of(run: Run | None) -> float | None:
    return run.pass_mark if isinstance(run, CheckRun) else None
