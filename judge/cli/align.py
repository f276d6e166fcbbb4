"""Fit a rubric to people's labels, and test it on labels that took no part in the fit."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from judge.analysis.align.report import HOLDOUT
from judge.analysis.align.search import METHODS
from judge.api import Judge
from judge.cli import flags
from judge.cli.dry_run import print_estimate
from judge.cli.output import print_json, print_parts, table
from judge.cli.parser import leave_out
from judge.cli.run_text import describe_usage
from judge.cli.runner import progress_bar, run_with
from judge.cli.status import Exit
from judge.jsontext import Json
from judge.runs.display import interval, number, signed
from judge.types import Usage

COMMON_FLAGS = "--labels --out --metric --judge --dry-run"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="PREDS|RUN", help="the rows that people labelled")
    add = parser.add_argument_group("the alignment").add_argument
    add(
        "--labels",
        metavar="FILE",
        required=True,
        help="your verdicts on 50 to 100 rows, in the columns id, label and optionally note",
    )
    add(
        "--out",
        metavar="FILE",
        required=True,
        help="where the new rubric is written; a folder for several checks",
    )
    add("--metric", metavar="NAME", help="among several checks, the one that the labels are about")
    add(
        "--method",
        choices=METHODS,
        action="append",
        default=[],
        help="try only this; repeat it for several. `mapping` needs no call beyond the scores",
    )
    add(
        "--holdout",
        metavar="SHARE",
        type=float,
        default=HOLDOUT,
        help=f"the share of the questions that is kept for the test (default: {HOLDOUT})",
    )
    task = parser.add_argument_group("how predictions are read, as in judge score")
    flags.add_task_flags(task)
    flags.add_check_flags(task)
    flags.add_judge_flags(parser)
    flags.add_dry_run_flag(parser)
    flags.add_json_flag(parser)
    # A benchmark's rubrics are part of its protocol, and a rubric is fitted to single verdicts.
    leave_out(parser, "--bench", "--prompts", "--repeats", "--ray")


def run(arguments: Namespace) -> Exit:
    task = flags.task_arguments(arguments)
    del task["bench"], task["prompts"]
    asked: Json = {
        "labels": arguments.labels,
        "out": arguments.out,
        "metric": arguments.metric,
        "methods": arguments.method,
        "holdout": arguments.holdout,
        "checks": flags.checks_argument(arguments),
        **task,
    }
    source = arguments.source
    judge = Judge(**flags.judge_settings(arguments), settings_near=source)
    if arguments.dry_run:
        estimate = run_with(judge, lambda: judge.estimate_alignment(source, **asked))
        print_estimate(estimate, as_json=arguments.json)
        return Exit.DONE
    with progress_bar("aligning") as on_progress:
        found = run_with(judge, lambda: judge.align(source, on_progress=on_progress, **asked))
    if arguments.json:
        print_json(found)
        return Exit.DONE
    for report in found["checks"].values() if "checks" in found else [found]:
        print_parts(_describe(report), report["notes"])
    print(describe_usage(Usage(**found["usage"])))
    return Exit.DONE


def _describe(report: Json) -> Iterator[str]:
    labels = report["labels"]
    yield f"== {report['name']}, judged by {report['judge']}"
    rows = [
        [
            each["method"] + (" (chosen)" if each["method"] == report["method"] else ""),
            "-" if each["error"] is None else number(each["error"], rate=True),
            f"{each['n']:,}",
        ]
        for each in report["candidates"]
    ]
    yield table([f"cross-validation on {labels['learnt_from']:,} rows", "error", "n"], rows)
    rows = [
        [metric, *(_estimate(report[side][metric], metric) for side in ("before", "after"))]
        for metric in report["before"]
    ]
    yield table([f"{labels['held_out']:,} held-out rows", "before", "after"], rows)
    lines = [_conclusion(report), f"rubric: {report['out']}"]
    if failures := report["failures"]:
        causes = ", ".join(f"{cause} {count:,}" for cause, count in failures.items())
        lines.insert(0, f"calls without a verdict: {causes}")
    yield "\n".join(lines)


def _estimate(metric: Json | None, name: str) -> str:
    if metric is None:
        return "-"
    if name == "kappa":
        return "{:.2f} ({:.2f} to {:.2f})".format(metric["value"], *metric["ci95"])
    return f"{number(metric['value'], rate=True)} ({interval(metric['ci95'], rate=True)})"


def _conclusion(report: Json) -> str:
    if report["method"] == "unchanged":
        return "no gain is shown: nothing beat the rubric as it was, so it is written unchanged"
    change = report["error_change"]
    ends = interval(change["ci95"], rate=True, sign=True)
    moved = f"the error changed by {signed(change['difference'], rate=True)} ({ends})"
    if report["improved"]:
        return f"a gain is shown: {report['error_reduction']:.0%} less error; {moved}"
    if report["outcome"] == "worse":
        return f"the new rubric is worse, so keep the old one: {moved}"
    if change["ci95"] and change["ci95"][1] < 0:
        return (
            f"no gain is shown: {moved}, but kappa or the rows without a verdict do not bear it out"
        )
    return f"no gain is shown: {moved}. More labels would narrow that"
