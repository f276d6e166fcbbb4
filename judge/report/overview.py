"""The list of a folder's runs, and each metric's trend over the runs that can be compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judge.report.charts import Axis, Trend, TrendPoint
from judge.report.pages import template
from judge.report.run_view import RunView
from judge.types import Measure

MOST_POINTS = 60


@dataclass(frozen=True)
class Listed:
    id: str
    shown: RunView

    @property
    def facts(self) -> str:
        """What the list's search reads."""
        run = self.shown.run
        words = [self.shown.name, self.shown.task, run.started, run.summary.get("judge")]
        words += [run.git.get("commit"), run.git.get("branch")]
        words += [f"{key}={value}" for key, value in run.tags.items()]
        return "\n".join(map(str, filter(None, words))).lower()


def overview_html(runs: Sequence[Listed], terms: Sequence[str], fingerprint: str) -> str:
    """The trends are of the runs with that fingerprint, by default that of the newest."""
    kept = [each for each in runs if all(term.lower() in each.facts for term in terms)]
    kept.sort(key=lambda each: (each.shown.run.started or "", each.shown.written))
    series: dict[str, list[Listed]] = {}
    latest_of_size: dict[tuple[str, int], Listed] = {}
    previous = {}
    for each in kept:
        run = each.shown.run
        alike = series.pop(run.fingerprint, [])
        # One rubric may score several sets of questions, which mostly differ in size.
        of_its_size = latest_of_size.get((run.fingerprint, run.rows))
        previous[each.id] = of_its_size or next(reversed(alike), None)
        alike.append(each)
        series[run.fingerprint], latest_of_size[run.fingerprint, run.rows] = alike, each
    drawable = {key: alike for key, alike in reversed(series.items()) if len(alike) > 1}
    chosen = drawable.get(fingerprint) or next(iter(drawable.values()), [])
    return template("overview.html").render(
        runs=kept[::-1],
        total=len(runs),
        previous=previous,
        series=drawable,
        chosen=chosen,
        most=MOST_POINTS,
        trends=list(_trends(chosen[-MOST_POINTS:])),
    )


def _trends(runs: Sequence[Listed]) -> Iterator[Trend]:
    names = dict.fromkeys(name for each in reversed(runs) for name in each.shown.run.metrics)
    for name in names:
        having = [(n, each) for n, each in enumerate(runs) if name in each.shown.run.metrics]
        newest = having[-1][1].shown
        points = [_point(each, name, 100 * (n + 0.5) / len(runs)) for n, each in having]
        ends = [end for point in points for end in (point.value, *(point.ci95 or ()))]
        yield Trend(
            title=name,
            axis=Axis.of(Measure(rate=newest.is_rate(name)), ends),
            points=points,
            is_key=name in newest.key_metrics,
            lower_is_better=name in newest.run.summary.get("lower_is_better", ()),
        )


def _point(listed: Listed, name: str, place: float) -> TrendPoint:
    shown = listed.shown
    metric = shown.run.metrics[name]
    value, interval, _ = shown.cells(name, metric)
    return TrendPoint(
        listed.id, shown.name, round(place, 2), metric.value, metric.ci95, value, interval
    )
