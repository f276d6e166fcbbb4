"""Rank runs on one benchmark or several, with an interval on every rank."""

import os
from argparse import ArgumentParser, Namespace

from judge.analysis.published_scores import rank_table
from judge.analysis.ranking import METHODS, rank_runs
from judge.cli import flags
from judge.cli.flags import amount
from judge.cli.output import print_json, print_parts, table
from judge.cli.status import Exit
from judge.errors import UsageError
from judge.jsontext import Json
from judge.runs.display import interval, number
from judge.runs.row_scores import RunLike
from judge.runs.suites.folder import is_suite, runs_in

COMMON_FLAGS = "--metric --by"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "runs",
        metavar="[NAME=]RUN",
        nargs="+",
        help="runs, a suite's folder, or a table of published scores. "
        "NAME defaults to the predictions' file name",
    )
    add(
        "--task",
        metavar="COLUMN",
        action="append",
        default=[],
        help="count only this column of a table; repeat it for several",
    )
    add("--metric", metavar="NAME", help="the metric to rank by (default: each run's first)")
    add("--by", choices=METHODS, default="mean", help="how models are ordered (default: mean)")
    add_cost_flag(parser)
    add("--force", action="store_true", help="rank runs whose protocols differ")
    flags.add_json_flag(parser)


def add_cost_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cost",
        metavar="NAME=COST",
        type=_cost,
        action="append",
        default=[],
        help="what a model costs to run (default: the mean of its rows' cost_usd column)",
    )


def _cost(text: str) -> tuple[str, float]:
    name, cost = flags.pair(text)
    return name, amount(cost.removeprefix("$")).value


def named(text: str) -> str | tuple[str, str]:
    name, equals, path = text.partition("=")
    return (name, path) if equals and name and not os.path.exists(text) else text


def named_runs(texts: list[str], *, every_template: bool) -> list[str | tuple[str, RunLike]]:
    """A suite's folder stands for its runs, under their models' names."""
    runs: list[str | tuple[str, RunLike]] = []
    for each in map(named, texts):
        prefix, folder = ("", each) if isinstance(each, str) else (f"{each[0]} ", each[1])
        if not is_suite(folder):
            runs.append(each)
            continue
        first: dict[str, str] = {}
        for entry in runs_in(folder):
            if first.setdefault(entry.benchmark, entry.template) == entry.template:
                runs.append((prefix + entry.model, entry.run()))
            elif every_template:
                runs.append((f"{prefix}{entry.model} ({entry.template})", entry.run()))
    return runs


def run(arguments: Namespace) -> Exit:
    first, *others = arguments.runs
    if os.path.isfile(first):
        if others or arguments.metric or arguments.cost:
            raise UsageError("a table is ranked alone, with no other run, --metric or --cost")
        found = rank_table(first, tasks=arguments.task, by=arguments.by)
    elif arguments.task:
        raise UsageError("--task names a column of a table of published scores")
    else:
        found = rank_runs(
            named_runs(arguments.runs, every_template=False),
            metric=arguments.metric,
            by=arguments.by,
            costs=dict(arguments.cost),
            force=arguments.force,
        )
    if arguments.json:
        print_json(found)
    else:
        print_parts([_heading(found), _standings(found), *_across(found)], found["notes"])
    return Exit.DONE


def _heading(found: Json) -> str:
    if found["tasks"][0]["n"] is None:
        return ", ".join(task["name"] for task in found["tasks"])
    tasks = ", ".join(f"{t['name']} ({t['metric']}, {t['n']:,} rows)" for t in found["tasks"])
    return f"{tasks}; each rank has its 95% interval in brackets"


def _standings(found: Json) -> str:
    priced = any(model["cost"] is not None for model in found["models"])
    header = ["model", "mean", "95% interval", "rank", "win rate", "rank", "Bradley-Terry", "rank"]
    rows = []
    for model in found["models"]:
        mean, wins, strength = (model[method] for method in METHODS)
        row = [model["name"], number(mean["value"], rate=found["rate"])]
        row += [interval(mean["ci95"], rate=found["rate"]), _place(mean)]
        row += [number(wins["value"], rate=True), _place(wins)]
        row += [f"{strength['value']:.0f}", _place(strength)]
        if priced:
            row += ["-" if model["cost"] is None else f"{model['cost']:.4g}"]
            row += ["yes" if model["pareto"] else ""]
        rows.append(row)
    return table(header + (["cost", "on the front"] if priced else []), rows)


def _place(standing: Json) -> str:
    if standing["rank_ci95"] is None:
        return str(standing["rank"])
    best, worst = standing["rank_ci95"]
    return f"{standing['rank']} [{best}-{worst}]"


def _across(found: Json) -> list[str]:
    if not (stability := found["stability"]):
        return []
    tasks = found["tasks"]
    rows = [
        [model["name"], *(number(model["tasks"][t["name"]], rate=t["rate"]) for t in tasks)]
        for model in found["models"]
    ]
    lines = [
        f"agreement between benchmarks (Kendall's W, 0 to 1): {stability['kendalls_w']:.2f}",
        f"rescaling benchmarks, by mean: {_moves(stability['rescaling'])}",
    ]
    if weak := stability["weak_models"]:
        lines.append(f"adding weak models, top {weak['leaders']} by win rate: {_moves(weak)}")
    return [table(["model", *(task["name"] for task in tasks)], rows), "\n".join(lines)]


def _moves(movement: Json) -> str:
    if not movement["largest_rank_change"]:
        return "no change was found"
    return (
        f"can reverse {movement['pairs_reversed']:.0%} of pairs, "
        f"and change a rank by {movement['largest_rank_change']:g}"
    )
