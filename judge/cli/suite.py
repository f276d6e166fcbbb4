"""Score several models on several benchmarks, generating where needed, into one table."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from judge.api import Judge
from judge.cli import flags
from judge.cli.dry_run import print_estimate
from judge.cli.output import print_json
from judge.cli.run_text import describe_usage
from judge.cli.runner import progress_bar, run_with
from judge.cli.status import Exit, complain
from judge.cli.suite_tables import FORMS, render, table_files
from judge.errors import some
from judge.files import write_bytes
from judge.runs.gates import Allowance
from judge.runs.suites.plan import Cell, SuiteArguments
from judge.runs.suites.schema import built_in_suites

COMMON_FLAGS = "--model --judge --limit --dry-run --max-cost --format --out"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "suite",
        metavar="FILE|NAME",
        help=f"a suite file, or one of: {', '.join(built_in_suites())}",
    )
    add = parser.add_argument_group("what is run").add_argument
    about = "a model to evaluate; repeat it for several. Gains are measured from the first"
    add("--model", metavar="SPEC", action="append", default=[], help=about)
    about = "a model that is given plain text to continue; it is listed before the others"
    add("--base-model", metavar="SPEC", action="append", default=[], help=about)
    add("--answer-tokens", metavar="N", type=flags.positive, help="the most tokens in each answer")
    add("--data", metavar="DIR", help="the folder that holds each benchmark's data")
    add(
        "--only",
        metavar="NAME",
        action="append",
        default=[],
        help="run only this benchmark; repeat it for several",
    )
    about = "a setting of one benchmark, such as bbh.mode=direct"
    add(
        "--option",
        metavar="NAME.KEY=VALUE",
        type=flags.pair,
        action="append",
        default=[],
        help=about,
    )
    add("--limit", metavar="N", type=flags.positive, help="ask only N questions of each benchmark")

    flags.add_judge_flags(parser)

    outcome = parser.add_argument_group("the outcome")
    add = outcome.add_argument
    flags.add_dry_run_flag(outcome)
    add("--batch", action="store_true", help="use providers' batch APIs: half price, up to a day")
    add(
        "--require",
        metavar="'NAME.METRIC>=VALUE'",
        action="append",
        default=[],
        help="status 1 unless it holds for every model, such as 'bbh.accuracy>=50%%'",
    )
    add("--retry-failed", action="store_true", help="ask again where no verdict could be read")
    add("--allow-failed", metavar="N|P%", default="0", help="failed rows allowed in each run")
    add(
        "--format",
        choices=FORMS,
        default="terminal",
        help="the form of the printed table; all forms are saved",
    )
    add("--out", metavar="DIR", help="where everything is saved (default: judge-runs/suite-NAME)")
    flags.add_json_flag(outcome)


def run(arguments: Namespace) -> Exit:
    allowance = Allowance.parse(arguments.allow_failed)
    near = None if arguments.suite in built_in_suites() else arguments.suite
    judge = Judge(**flags.judge_settings(arguments), settings_near=near)
    asked: SuiteArguments = {
        "models": arguments.model,
        "base_models": arguments.base_model,
        "answer_tokens": arguments.answer_tokens,
        "data": arguments.data,
        "only": arguments.only,
        "options": dict(arguments.option),
        "limit": arguments.limit,
        "retry_failed": arguments.retry_failed,
        "require": arguments.require,
        "batch": arguments.batch,
        "out": arguments.out,
    }
    if arguments.dry_run:
        estimate = run_with(judge, lambda: judge.estimate_suite(arguments.suite, **asked))
        print_estimate(estimate, as_json=arguments.json)
        return Exit.DONE
    with progress_bar("suite") as on_progress:
        asked["on_progress"] = on_progress
        done = run_with(judge, lambda: judge.suite(arguments.suite, **asked))
    for name, content in table_files(done.summary).items():
        write_bytes(done.folder / name, content)
    if arguments.json:
        print_json(done.summary | {"usage": asdict(done.usage)})
    else:
        print(render(done.summary, arguments.format))
    plain = arguments.format == "terminal" and not arguments.json
    print(
        describe_usage(done.usage),
        f"suite: {done.folder}",
        sep="\n",
        file=sys.stdout if plain else sys.stderr,
    )
    sys.stdout.flush()
    if short := [cell.title for cell in done.cells if not _is_enough(cell, allowance)]:
        complain(f"incomplete: {some(short, 4)}. The same command goes on from here")
        return Exit.INCOMPLETE
    for why in done.unmet:
        complain(why)
    if any(cell.run and cell.run.undecided for cell in done.cells):
        return Exit.INCOMPLETE
    return Exit.CHECK_FAILED if done.unmet else Exit.DONE


def _is_enough(cell: Cell, allowance: Allowance) -> bool:
    return bool(cell.run and allowance.covers(cell.run))
