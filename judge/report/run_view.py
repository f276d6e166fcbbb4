"""A run with the names, measures and notes that a report shows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from judge.benchmarks.base import Benchmark
from judge.benchmarks.registry import benchmark_for
from judge.errors import UsageError
from judge.runs.display import metric_cells, number
from judge.runs.manifest import Outline
from judge.runs.options.label_correction import stored_labels
from judge.runs.options.registry import task_of
from judge.runs.outcomes import Outcomes
from judge.runs.run import SUMMARY, Run
from judge.scorers.base import JUDGE
from judge.types import Measure, Metric, Result

_MOST_KEY_METRICS = 8
_BOOKKEEPING = re.compile(r"win|loss|tie|flip_rate|escalated|disagreement|\w+_chars|.* by .*|.*/.*")
_ADJUSTED = re.compile(r".*_corrected|(lc|sc)_.*|.*_controlled.*")
_OFFICIAL_BASELINES = {
    "830aeceff3e42888": "text_davinci_003",
    "90769a701660aa01": "gpt4_1106_preview",
    "798b0c924178a2e4": "gpt-4-0314",
}
"""By how the hash of their answers begins."""


@dataclass(frozen=True)
class RunView:
    run: Run
    name: str
    index: int
    model: str | None = None
    """The name that the user gave, which ties one model's runs of several benchmarks together."""

    @cached_property
    def measures(self) -> dict[str, Measure]:
        manifest = self.run.manifest
        try:
            return dict(task_of(manifest).measures)
        except UsageError:  # a plug-in's benchmark that is not installed here
            return {name: Measure(rate=self.is_rate(name)) for name in self.run.metrics}

    @property
    def headlines(self) -> list[str]:
        """The metrics that must be read together. There are none if no row was scored."""
        named = [name for name in self.run.summary.get("headlines", ()) if name in self.run.metrics]
        return named or list(self.run.metrics)[:1]

    @property
    def figures(self) -> list[str]:
        """The metrics shown large: the headlines, and those that correct one for a known bias."""
        first = self.headlines[:1] if self._outline.has_named_scorers else self.headlines
        return list(dict.fromkeys([*first, *filter(_ADJUSTED.fullmatch, self.run.metrics)]))

    @property
    def key_metrics(self) -> list[str]:
        """The metrics that are always in view, the figures first."""
        names = dict.fromkeys([*self.figures, *self.headlines])
        others = [n for n in self.run.metrics if n not in names and not _BOOKKEEPING.fullmatch(n)]
        return [*names, *others[: max(0, _MOST_KEY_METRICS - len(names))]]

    @cached_property
    def row_measures(self) -> set[str]:
        """The metrics whose value on one row tells a reader something."""
        return {name for name in self.run.metrics if not _BOOKKEEPING.fullmatch(name)}

    @cached_property
    def outcomes(self) -> Outcomes | None:
        """Only for a run of checks, or of several scorers."""
        try:
            return Outcomes(self.run.manifest) if self.run.manifest.has_named_scorers else None
        except UsageError:  # a plug-in's scorer that is not installed here
            return None

    @cached_property
    def question_names(self) -> tuple[str, ...]:
        return self._benchmark.question_names if self._benchmark else ()

    @property
    def writes_code(self) -> bool:
        return bool(self._benchmark and self._benchmark.runs_code)

    @cached_property
    def _benchmark(self) -> type[Benchmark] | None:
        try:
            return benchmark_for(name) if (name := self.run.manifest.bench) else None
        except UsageError:
            return None

    @property
    def baseline_name(self) -> str | None:
        digest = self.run.manifest.digests.get("baseline", "")
        return _OFFICIAL_BASELINES.get(digest[:16]) or self.run.baseline_name

    @cached_property
    def written(self) -> int:
        """When its folder was last written, which tells apart runs that began in one second."""
        return (self.run.folder / SUMMARY).stat().st_mtime_ns

    @property
    def cost(self) -> str:
        usd = self.run.usage.cost_usd
        return "cost unknown" if usd is None else f"${usd:,.4f}"

    @property
    def headline(self) -> str | None:
        return next(iter(self.headlines), None)

    @cached_property
    def scale(self) -> tuple[object, ...]:
        """Equal for runs whose values may share an axis."""
        return self.task, self.headline, self.row_metric, self.measure(self.headline)

    @cached_property
    def row_metric(self) -> str | None:
        """The first metric that rows have a value of: a fitted one belongs to the whole run."""
        whole = (result for result in self.run.results() if not result.failure)
        scores = next((result.scores for result in whole if result.scores), {})
        return next((name for name in (*self.run.metrics, *scores) if name in scores), None)

    def value_of(self, result: Result) -> float | None:
        return result.scores.get(self.row_metric or "")

    def measure(self, metric: str | None) -> Measure:
        return self.measures.get(metric or "", Measure(rate=self.is_rate(metric)))

    def is_rate(self, metric: str | None) -> bool:
        return metric in self.run.summary["rates"]

    def number(self, metric: str | None, value: float) -> str:
        return number(value, rate=self.is_rate(metric))

    def short(self, metric: str | None, value: float) -> str:
        """One row's value is often whole, and then decimals only clutter."""
        return re.sub(r"\.0+(?=%?$)|(?<=\.\d)0+$", "", self.number(metric, value))

    def cells(self, name: str, metric: Metric) -> list[str]:
        return metric_cells(metric, rate=self.is_rate(name))

    @property
    def task(self) -> str:
        return self._outline.title

    @cached_property
    def _outline(self) -> Outline:
        return Outline.read(self.run.folder)

    @property
    def notes(self) -> list[str]:
        """What a reader must know before passing the number on."""
        summary = self.run.summary
        if differences := not summary.get("official") and summary.get("differences"):
            unlike = "not the official protocol, so not comparable with published numbers"
            return [f"{unlike}: {'; '.join(differences)}", *summary["notes"]]
        return list(summary["notes"])

    @property
    def protocol(self) -> dict[str, str]:
        """What decides the numbers, in words."""
        manifest, usage = self.run.manifest, self.run.usage
        judged = [spec.method for spec in manifest.scorers if JUDGE in spec.method.pins]
        method = next(iter(judged), manifest.method)
        pin = method.pins.get(JUDGE)
        official = self.run.summary.get("official")
        facts = {"Task": self.task + (", official protocol" if official else "")}
        if pin:
            facts |= {
                "Judge": ", ".join(dict.fromkeys(each.pins[JUDGE].spec for each in judged)),
                "Panel with": ", ".join(other.pins[JUDGE].spec for other in method.panel),
                "Asked first": method.cascade.cheap.pins[JUDGE].spec if method.cascade else "",
                "Served by": ", ".join(sorted(set(manifest.served_models.values()))),
                "Temperature": "unset" if pin.temperature is None else f"{pin.temperature:g}",
                "Token limit": "" if method.direct else str(pin.max_tokens or ""),
                "Parameters": _pairs(pin.params | pin.identity),
                "Verdict": "weighted by its probabilities" if method.weighted else "as written",
                "Repeats": str(method.repeats),
            }
        labels = sum(len(stored_labels(manifest, spec.name)) for spec in manifest.scorers)
        others = {role: other.spec for role, other in method.pins.items() if role != JUDGE}
        facts |= {
            "People's labels": f"{labels:,}" if labels else "",
            "Other models": _pairs(others),
            **self._options(),
            "Baseline": self._baseline_in_words(),
            "Hash of the data": manifest.digests.get("data", "")[:12],
            "Fingerprint": self.run.fingerprint[:12],
            "Last invocation": f"{usage.calls_made:,} calls made, {usage.calls_cached:,} cached; "
            + self.cost,
        }
        return {name: text for name, text in facts.items() if text}

    def _options(self) -> dict[str, str]:
        manifest = self.run.manifest
        if not manifest.has_named_scorers:
            return {"Options": _pairs(manifest.setup.options)}
        return {
            f"Check {spec.name}": _pairs({k: v for k, v in spec.setup.options.items() if v})
            for spec in manifest.scorers
        }

    def _baseline_in_words(self) -> str:
        if not (digest := self.run.manifest.digests.get("baseline")):
            return ""
        return f"{self.baseline_name or 'unnamed answers'} (hash {digest[:12]})"


def name_runs(runs: Sequence[Run], models: Sequence[str | None] = ()) -> list[RunView]:
    """Runs are named after their files, or after their folders where those names clash."""
    given = list(zip_longest(runs, models))
    names = [model or run.manifest.name for run, model in given]
    short = [
        f"{model}, {RunView(run, '', 0).task}" if model else run.folder.resolve().name
        for run, model in given
    ]
    for longer in (short, [str(run.folder) for run in runs]):
        uses = Counter(names)
        names = [new if uses[old] > 1 else old for old, new in zip(names, longer, strict=True)]
    return [RunView(run, names[index], index, model) for index, (run, model) in enumerate(given)]


def without_paths(message: str, runs: Sequence[RunView]) -> str:
    """A page may be read on another machine, so it calls runs by their names."""
    for shown in sorted(runs, key=lambda shown: -len(str(shown.run.folder))):
        if shown.run.folder.is_absolute():
            message = message.replace(str(shown.run.folder), shown.name)
    return message


def _pairs(values: dict[str, object] | dict[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())
