"""Say whether the first run is better than the second, from their difference on each row."""

import math
import shlex
import sys
from argparse import ArgumentParser, Namespace

from judge.analysis.comparison import Comparison, Drop
from judge.cli import flags, suite_folder
from judge.cli.flags import amount
from judge.cli.output import print_json, print_parts, table
from judge.cli.status import Exit, complain
from judge.errors import counted
from judge.jsontext import Json
from judge.runs.display import interval, number, p_text, signed
from judge.runs.gates import Allowance
from judge.runs.row_scores import RunLike
from judge.runs.suites.folder import is_suite
from judge.stats.differences import ALPHA
from judge.types import Measure

COMMON_FLAGS = "--not-worse --metric"
_COLUMNS = ["first", "second", "difference", "95% interval", "p", "n"]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("first", metavar="RUN", help="the new run, or a suite's folder")
    add("second", metavar="RUN", help="the run to compare it with")
    add("--metric", metavar="NAME", help="the metric to decide on (default: the run's first)")
    add(
        "--moved",
        metavar="N",
        type=flags.positive,
        default=5,
        help="list the N rows that changed most (default: 5)",
    )
    add("--force", action="store_true", help="compare runs whose protocols or inputs differ")
    add(
        "--not-worse",
        metavar="MARGIN",
        type=amount,
        help="exit with 0 only if a drop beyond MARGIN, such as 2%% or 0.2, is ruled out",
    )
    add("--allow-failed", metavar="N|P%", default="0", help="failed rows that the gate overlooks")
    flags.add_json_flag(parser)


def run(arguments: Namespace) -> Exit:
    if is_suite(arguments.first) or is_suite(arguments.second):
        return suite_folder.compare(arguments, _compared)
    found, status, why = _compared(arguments, arguments.first, arguments.second)
    if arguments.json:
        print_json(found)
    else:
        print_parts([*_describe(found), why if status == Exit.DONE else ""], found["notes"])
    if status != Exit.DONE:
        sys.stdout.flush()
        complain(why)
    return status


def _compared(arguments: Namespace, first: RunLike, second: RunLike) -> tuple[Json, Exit, str]:
    """The comparison, the exit status, and the reason for that status."""
    allowance = Allowance.parse(arguments.allow_failed)
    comparison = Comparison(first, second, arguments.metric, arguments.force)
    found = comparison.to_json(arguments.moved)
    status, why = Exit.DONE, ""
    if "verdict_on_scored_rows" in found:
        status, why = (
            Exit.INCOMPLETE,
            "could not decide: the failed rows could overturn the verdict",
        )
    if arguments.not_worse:
        name = found["metric"]
        margin = arguments.not_worse.on(name, Measure(rate=name in found["rates"]), "--not-worse")
        status, why = _gate(found, comparison.drop(margin), margin, allowance)
        found["gate"] = {"margin": margin, "passed": status == Exit.DONE, "reason": why}
    return found, status, why


def _gate(found: Json, drop: Drop, margin: float, allowance: Allowance) -> tuple[Exit, str]:
    """It passes if no row is worse, or if a drop beyond the margin is ruled out."""
    name, rate = found["metric"], found["metric"] in found["rates"]
    ends, limit = found["metrics"][name]["ci95"], number(margin, rate=rate)
    rows = found["metrics"][name]["n"] + found["failed"]
    if found["failed"] > allowance.amount * (rows / 100 if allowance.percent else 1):
        failed = counted(found["failed"], "row")
        return Exit.INCOMPLETE, f"could not measure: {failed} failed (see --allow-failed)"
    if drop.no_row_is_worse:
        return Exit.DONE, f"gate passed: {name} is not worse on any of these rows"
    if drop.within_margin:
        return Exit.DONE, f"gate passed: {name} is not worse by more than {limit}"
    if found["verdict"] == "worse":
        return Exit.CHECK_FAILED, f"{name} is worse: {interval(ends, rate=rate, sign=True)}"
    why = f"could not measure: a drop in {name} of more than {limit} is not ruled out"
    if math.isfinite(drop.at_most):
        why += f" (it may be up to {number(drop.at_most, rate=rate)})"
    if drop.missing:
        why += f", given what {counted(drop.missing, 'row')} without a score could have been"
    elif margin:
        folders = (run["folder"] for run in found["runs"])
        size = f"{margin * 100:g}%" if rate else f"{margin:g}"
        plan = shlex.join(["judge", "plan", *folders, "--metric", name, "--detect", size])
        why += f". `{plan}` says about how many rows would do"
    return Exit.INCOMPLETE, why


def _cells(difference: Json, rate: bool) -> list[str]:
    return [
        number(difference["first"], rate=rate),
        number(difference["second"], rate=rate),
        signed(difference["difference"], rate=rate),
        interval(difference["ci95"], rate=rate, sign=True),
        p_text(difference["p_value"]),
        f"{difference['n']:,}",
    ]


def _describe(found: Json) -> list[str]:
    name, rate = found["metric"], found["metric"] in found["rates"]
    first, second = (f"{run['name']} ({run['folder']})" for run in found["runs"])
    metrics = [[n, *_cells(each, n in found["rates"])] for n, each in found["metrics"].items()]
    parts = [f"first:  {first}\nsecond: {second}", table(["metric", *_COLUMNS], metrics)]
    for column, groups in found["groups"].items():
        rows = [
            [label, *_cells(group[name], rate), _adjusted(group[name]["p_adjusted"])]
            for label, group in groups.items()
        ]
        parts.append(table([column, *_COLUMNS, "adjusted p"], rows))
    if found["moved"]:
        rows = [
            [row["id"], *(number(row[side], rate=rate) for side in ("first", "second"))]
            for row in found["moved"]
        ]
        parts.append(table(["moved most", "first", "second"], rows))
    paired = counted(found["paired"], "paired row")
    if found["verdict"] != "undecided":
        return [*parts, f"{name}: the first run is {found['verdict']}, on {paired}"]
    if "verdict_on_scored_rows" in found:
        return [*parts, f"{name}: undecided, because of the rows that failed"]
    verdict = f"{name}: undecided. No difference is shown on {paired}"
    if found["detectable"]:
        size = number(found["detectable"], rate=rate)
        verdict += f"; a true one of {size} would show four times in five"
    return [*parts, verdict]


def _adjusted(p_value: float) -> str:
    return ("* " if p_value < ALPHA else "") + p_text(p_value)
