"""Results averaged over datasets, by skill and by template, and each model's gain on the first."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from judge.errors import some
from judge.jsontext import Json, rounded
from judge.runs.run import Run
from judge.runs.suites.plan import Plan
from judge.stats.sampling import mean_over_datasets
from judge.types import RATE, Measure

ALL = "all"

Scores = dict[str, float]
"""By question."""

_GAIN = Measure(-1, 1, rate=True)


def per_question(runs: Sequence[Run], metric: str) -> Scores:
    """Each question's mean over the runs."""
    return _averaged([_by_group(run, metric).get("", {}) for run in runs])


def _by_group(run: Run, metric: str) -> dict[str, Scores]:
    """Under `""` all questions, and under each label of a grouping column, that group's."""
    values: dict[str, dict[str, list[float]]] = {}
    for result in run.results():
        if metric in result.scores and not result.is_variant:
            for group in {"", *result.groups.values()}:
                question = values.setdefault(group, {}).setdefault(result.cluster or result.id, [])
                question.append(result.scores[metric])
    return {group: {id_: fmean(v) for id_, v in rows.items()} for group, rows in values.items()}


def _averaged(several: Sequence[Scores]) -> Scores:
    common = [id_ for id_ in several[0] if all(id_ in scores for scores in several)]
    return {id_: fmean(scores[id_] for scores in several) for id_ in common}


class Breakdown:
    """Only rates are averaged: a 1-10 score and an accuracy have no common scale."""

    def __init__(self, plan: Plan) -> None:
        suite = plan.suite
        self._models = [model.title for model in suite.models]
        self._templates = {entry.title: entry.templates for entry in suite.benchmarks}
        named = [name for names in suite.skills.values() for name in names]
        several = [title for title, templates in self._templates.items() if len(templates) > 1]
        wanted = [n for n in dict.fromkeys(named or several) if _bench(n) in self._templates]
        self._scores: dict[tuple[str, str, str], Scores] = {}
        for cell in plan.cells:
            run, title = cell.run, cell.entry.title
            if run and run.metrics and any(_bench(name) == title for name in wanted):
                metric = next(iter(cell.entry.metrics or run.metrics))
                groups = _by_group(run, metric) if metric in run.summary["rates"] else {}
                for group, scores in groups.items():
                    dataset = f"{title}/{group}" if group else title
                    self._scores[cell.model.title, dataset, cell.template] = scores
        self._datasets = [name for name in wanted if self._has(name)]
        self._skills = {
            skill: kept
            for skill, names in suite.skills.items()
            if (kept := [name for name in names if name in self._datasets])
        }
        self.notes = []
        if missing := [name for name in wanted if name not in self._datasets]:
            self.notes.append(f"left out of the averages, for lack of results: {some(missing)}")

    def to_json(self) -> Json:
        if not self._datasets:
            return {}
        parts = self._skills | {ALL: self._datasets}
        templates = dict.fromkeys(t for name in self._datasets for t in self._templates_of(name))
        by_template = {
            template: [name for name in self._datasets if template in self._templates_of(name)]
            for template in templates
            if len(templates) > 1
        }
        return {
            "skills": {skill: self._row(names, None) for skill, names in parts.items()},
            "templates": {name: self._row(names, name) for name, names in by_template.items()},
        }

    def _row(self, datasets: list[str], template: str | None) -> Json:
        def scores(model: str, dataset: str) -> list[Scores]:
            templates = [template] if template else self._templates_of(dataset)
            return [self._scores[model, dataset, name] for name in templates]

        models: Json = {}
        first = [_averaged(scores(self._models[0], dataset)) for dataset in datasets]
        for model in self._models:
            means = [_averaged(scores(model, dataset)) for dataset in datasets]
            mean = mean_over_datasets(means, RATE)
            bests = (max(fmean(s.values()) for s in scores(model, name)) for name in datasets)
            models[model] = {"mean": mean and mean.to_json(), "best": rounded(fmean(bests))}
            if model != self._models[0]:
                gain = mean_over_datasets(list(map(_minus, means, first)), _GAIN)
                models[model]["gain"] = gain and gain.to_json()
        return {"datasets": datasets, "models": models}

    def _templates_of(self, dataset: str) -> Iterable[str]:
        return self._templates[_bench(dataset)]

    def _has(self, dataset: str) -> bool:
        templates = self._templates_of(dataset)
        return all((model, dataset, t) in self._scores for model in self._models for t in templates)


def _bench(dataset: str) -> str:
    return dataset.partition("/")[0]


def _minus(scores: Scores, base: Scores) -> Scores:
    return {id_: value - base[id_] for id_, value in scores.items() if id_ in base}
