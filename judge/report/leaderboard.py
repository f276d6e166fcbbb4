"""The charts of several runs: what `judge compare` and `judge rank` find, drawn."""

import math
from collections.abc import Iterator, Mapping, Sequence

from judge.analysis.comparison import compare_runs
from judge.analysis.ranking import mean_cost, rank_runs
from judge.errors import UsageError, counted
from judge.jsontext import Json
from judge.report.breakdowns import MOST_GROUPS
from judge.report.charts import (
    Axis,
    Chart,
    Intervals,
    Line,
    Point,
    Scatter,
    Verdict,
    around_zero,
    extent,
    footnote,
)
from judge.report.run_view import RunView, without_paths
from judge.runs.display import interval, number, p_text, signed
from judge.types import Measure


def standings(runs: Sequence[RunView], costs: Mapping[str, float]) -> Iterator[Chart]:
    """Two runs are compared, and more are ranked. Where that is refused, the reason is shown."""
    if len(runs) == 2:
        try:
            yield _comparison(compare_runs(runs[0].run, runs[1].run), *runs)
        except UsageError as refusal:
            yield _refused("Not compared", refusal, runs)
    if not costs and (
        len(runs) < 2 or (len(runs) == 2 and any(math.isnan(mean_cost(s.run)) for s in runs))
    ):
        return  # there is neither a leaderboard nor a cost front to draw
    try:
        board = rank_runs([(s.model, s.run) if s.model else s.run for s in runs], costs=costs)
    except UsageError as refusal:
        if costs:
            raise
        if len(runs) > 2:
            yield _refused("Not ranked", refusal, runs)
        return
    colours = {str(shown.run.folder): shown.index for shown in runs}
    series = {model["name"]: colours[model["runs"][0]] for model in board["models"]}
    if len(runs) > 2:
        yield _leaderboard(board, series, runs)
    if sum(model["cost"] is not None for model in board["models"]) > 1:
        yield _cost_front(board, series, given=bool(costs))


def _refused(title: str, refusal: UsageError, runs: Sequence[RunView]) -> Intervals:
    """Its last line may suggest a flag of the other command."""
    lines = [line.strip() for line in str(refusal).splitlines() if "--force" not in line]
    note = without_paths(f"{lines[0]} {'; '.join(lines[1:])}".strip(), runs)
    verdict = Verdict("undecided", f"{title}.", note)
    return Intervals(title=title, header=[], lines=[], axis=None, note=note, verdict=verdict)


def _comparison(found: Json, first: RunView, second: RunView) -> Intervals:
    name, rate = found["metric"], found["metric"] in found["rates"]

    def line(label: str, difference: Json, p_value: float) -> Line:
        value, ends = difference["difference"], difference["ci95"]
        cells = [signed(value, rate=rate), interval(ends, rate=rate, sign=True), p_text(p_value)]
        return Line(label, value, ends, [*cells, f"{difference['n']:,}"], first.index)

    whole = found["metrics"][name]
    lines = [line("all rows", whole, whole["p_value"])] + [
        line(f"{column}: {label}", group[name], group[name]["p_adjusted"])
        for column, groups in found["groups"].items()
        for label, group in list(groups.items())[:MOST_GROUPS]
    ]
    paired = counted(found["paired"], "paired row")
    verdict = f"{first.name} is {found['verdict']}, on {paired}"
    if found["verdict"] == "undecided":
        verdict = f"No difference is shown on {paired}"
        if size := found["detectable"]:
            verdict += f"; a true one of {number(size, rate=rate)} would show four times in five"
    notes = [without_paths(note, (first, second)) for note in found["notes"]]
    if found["groups"]:
        notes.insert(0, "The groups' p-values are adjusted for their number (Holm)")
    return Intervals(
        title=f"{name}: {first.name} minus {second.name}",
        header=[
            "rows",
            "difference",
            "95% interval",
            "adjusted p" if found["groups"] else "p",
            "n",
        ],
        lines=lines,
        axis=around_zero(lines, rate=rate),
        mark=0,
        note=footnote([verdict, *notes]),
        verdict=_verdict(found, first, second),
    )


def _verdict(found: Json, first: RunView, second: RunView) -> Verdict:
    name, rate = found["metric"], found["metric"] in found["rates"]
    whole, tone = found["metrics"][name], found["verdict"]
    words = f"{first.name} is {tone} than {second.name}."
    if "verdict_on_scored_rows" in found:
        words = f"Too many rows failed to tell {first.name} from {second.name}."
    elif tone == "undecided":
        words = f"No difference is shown between {first.name} and {second.name}."
    ours, theirs = (number(whole[side], rate=rate) for side in ("first", "second"))
    evidence = f"{name} is {ours} against {theirs}, on {counted(whole['n'], 'paired row')}"
    if whole["ci95"]:
        ends = interval(whole["ci95"], rate=rate, sign=True)
        evidence += f". The 95% interval of the difference is {ends}"
    if name in found["lower_is_better"]:
        evidence += ". Lower is better"
    return Verdict(tone, words, f"{evidence}.")


def _leaderboard(board: Json, series: Mapping[str, int], runs: Sequence[RunView]) -> Intervals:
    rate, lines = board["rate"], []
    for model in board["models"]:
        mean = model["mean"]
        cells = [number(mean["value"], rate=rate), interval(mean["ci95"], rate=rate)]
        cells += ["{} [{}-{}]".format(mean["rank"], *mean["rank_ci95"])]
        cells += [number(model["mean_win_rate"]["value"], rate=True)]
        cells += [f"{model['bradley_terry']['value']:.0f}"]
        lines.append(Line(model["name"], mean["value"], mean["ci95"], cells, series[model["name"]]))
    tasks = ", ".join(f"{t['name']} ({t['metric']}, {t['n']:,} rows)" for t in board["tasks"])
    notes = [f"On {tasks}", "Each rank has its 95% interval in brackets"]
    if board["stability"]:
        agreement = board["stability"]["kendalls_w"]
        notes.append(f"Agreement between benchmarks (Kendall's W, 0 to 1): {agreement:.2f}")
    return Intervals(
        title="Leaderboard",
        header=["model", "mean", "95% interval", "rank", "win rate", "Bradley-Terry"],
        lines=lines,
        axis=Axis.of(Measure(rate=rate), extent(lines)),
        note=without_paths(footnote([*notes, *board["notes"]]), runs),
    )


def _cost_front(board: Json, series: Mapping[str, int], *, given: bool) -> Scatter:
    points = [
        Point(
            m["name"],
            m["cost"],
            m["mean"]["value"],
            m["mean"]["ci95"],
            series[m["name"]],
            m["pareto"],
        )
        for m in board["models"]
        if m["cost"] is not None
    ]
    return Scatter(
        title="Mean against cost",
        x=Axis.of(Measure(0), [point.x for point in points]),
        y=Axis.of(Measure(rate=board["rate"]), [y for p in points for y in p.ci95 or [p.y]]),
        x_name="cost, as given" if given else "mean cost of a row",
        points=points,
        note="Filled points are on the front: no other model is both better and cheaper. "
        "Bars are 95% intervals.",
    )
