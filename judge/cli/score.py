"""Score answers with checks, a rubric or a benchmark, print the metrics, and save the run."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from dataclasses import asdict

from judge.api import Judge
from judge.benchmarks.registry import BENCHMARKS
from judge.calls.budget import OVER_BUDGET
from judge.cli import flags
from judge.cli.dry_run import print_estimate
from judge.cli.output import print_json
from judge.cli.run_text import describe_run, describe_usage
from judge.cli.runner import progress_bar, run_with
from judge.cli.status import Exit, complain
from judge.inputs.text import STDIN
from judge.jsontext import Json
from judge.runs.options.registry import option_flags
from judge.runs.run import Run

COMMON_FLAGS = "--checks --criterion --rubric --app --judge --require --dry-run --out"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        metavar="PREDS",
        nargs="+",
        help="rows with an input and an output (JSONL, JSON, CSV, TSV, Excel or Parquet), "
        "or another tool's log; - for stdin. Several files are one run",
    )
    parser.epilog = f"The benchmarks of --bench: {', '.join(sorted(BENCHMARKS))}."
    task = parser.add_argument_group("what is scored")
    flags.add_task_flags(task)
    flags.add_check_flags(task)
    add = task.add_argument
    add(
        "--app",
        metavar="MODULE:FUNCTION",
        help="your function that answers each row, if the file has only questions",
    )
    add(
        "--group-by",
        metavar="COLUMN",
        action="append",
        default=[],
        help="also give the metrics for each value of this column",
    )
    add("--limit", metavar="N", type=flags.positive, help="score only the first N rows")

    flags.add_judge_flags(parser)
    flags.add_run_option_flags(parser, option_flags())

    outcome = parser.add_argument_group("the outcome")
    add = outcome.add_argument
    flags.add_dry_run_flag(outcome)
    add(
        "--batch", action="store_true", help="use the provider's batch API: half price, up to a day"
    )
    add("--retry-failed", action="store_true", help="ask again where no verdict could be read")
    add("--allow-failed", metavar="N|P%", help="how many rows may go without a score (default: 0)")
    add(
        "--require",
        metavar="'METRIC>=VALUE'",
        action="append",
        default=[],
        help="exit with 1 unless this holds, such as 'passed>=90%%'; "
        "METRIC.low and METRIC.high are the interval's ends",
    )
    add("--out", metavar="DIR", help="where the run is saved (default: judge-runs/NAME-HASH)")
    add("--overwrite", action="store_true", help="replace the run that --out holds")
    add(
        "--tag",
        metavar="KEY=VALUE",
        type=flags.pair,
        action="append",
        default=[],
        help="a tag to find the run by, kept with its time and git commit",
    )
    flags.add_json_flag(outcome)


def run(arguments: Namespace) -> Exit:
    first, *others = arguments.files
    arguments.predictions = arguments.files if others else first
    near = None if first == STDIN else first
    judge = Judge(**flags.judge_settings(arguments), settings_near=near)
    asked: Json = {
        **flags.task_arguments(arguments),
        "checks": flags.checks_argument(arguments),
        "app": arguments.app,
        "group_by": arguments.group_by,
        "limit": arguments.limit,
        "retry_failed": arguments.retry_failed,
        "require": arguments.require,
        "allow_failed": arguments.allow_failed,
        "tags": dict(arguments.tag),
        "out": arguments.out,
        "overwrite": arguments.overwrite,
        "batch": arguments.batch,
        **{flag.name: getattr(arguments, flag.name) for flag in option_flags()},
    }
    if arguments.dry_run:
        with redirect_stdout(sys.stderr):
            estimate = run_with(judge, lambda: judge.estimate(arguments.predictions, **asked))
        print_estimate(estimate, as_json=arguments.json)
        return Exit.DONE
    # What the user's own code prints must not get into the results.
    with redirect_stdout(sys.stderr), progress_bar() as on_progress:
        finished = run_with(
            judge, lambda: judge.score(arguments.predictions, on_progress=on_progress, **asked)
        )
    if arguments.json:
        print_json({**finished.summary, "usage": asdict(finished.usage)})
        print(f"run: {finished.folder}", file=sys.stderr)
    else:
        print(describe_run(finished), describe_usage(finished.usage), sep="\n")
        print(f"run: {finished.folder}")
    return _status(finished)


def _status(finished: Run) -> Exit:
    sys.stdout.flush()
    if unpaid := finished.summary["failures"].get(OVER_BUDGET):
        complain(
            f"the budget is reached, and {unpaid['count']:,} of {finished.rows:,} rows were not "
            f"judged. The same command goes on from here, and may spend --max-cost again"
        )
        return Exit.INCOMPLETE
    if finished.incomplete:
        complain(finished.incomplete)
        return Exit.INCOMPLETE
    for why in finished.unmet:
        complain(why)
    if len(finished.unmet) > len(finished.undecided):
        return Exit.CHECK_FAILED
    if finished.summary.get("until", {}).get("verdict_on_scored_rows"):
        complain("could not decide: the failed rows could overturn the verdict")
        return Exit.INCOMPLETE
    return Exit.INCOMPLETE if finished.undecided else Exit.DONE
