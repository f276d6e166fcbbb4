"""Test a judge for biases and for agreement with people, and see what moves its scores."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from judge.analysis.audit.label_sets import LABEL_SETS
from judge.analysis.audit.report import PROBES
from judge.analysis.audit.variants import VARIABLE
from judge.api import Judge
from judge.calls.caller import NOT_TRIED
from judge.cli import flags
from judge.cli.audit_text import describe_audit
from judge.cli.dry_run import print_estimate
from judge.cli.output import print_json, print_parts
from judge.cli.run_text import describe_usage
from judge.cli.runner import progress_bar, run_with
from judge.cli.status import Exit, complain
from judge.jsontext import Json
from judge.types import Usage

COMMON_FLAGS = "--labels --metric --judge --vary --dry-run"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        metavar="PREDS|RUN",
        nargs="*",
        help="answers or a run, one for each model. A run makes no call unless you give --judge",
    )
    add = parser.add_argument_group("what is audited").add_argument
    add(
        "--label-set",
        choices=LABEL_SETS,
        help="audit on a public set of labels, downloaded or given as the arguments",
    )
    add(
        "--labels",
        metavar="FILE",
        action="append",
        default=[],
        help="people's verdicts, in the columns id and label",
    )
    add(
        "--vary",
        metavar="SETTING=VALUE",
        type=flags.pair,
        action="append",
        default=[],
        help=f"judge the rows again with one setting changed: {', '.join(VARIABLE)}",
    )
    add("--metric", metavar="NAME", help="the check or metric to audit (default: the first)")
    add("--limit", metavar="N", type=flags.positive, help="ask about N random rows only")
    add(
        "--probes",
        metavar="N",
        type=_count,
        default=PROBES,
        help=f"how many rows are asked again to test for biases (default: {PROBES})",
    )
    flags.add_task_flags(parser.add_argument_group("how predictions are read, as in judge score"))
    flags.add_judge_flags(parser)
    flags.add_dry_run_flag(parser)
    flags.add_json_flag(parser)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected a whole number from 0 up, not {text!r}")
    return int(text)


def run(arguments: Namespace) -> Exit:
    near = next(iter(arguments.sources), None)
    judge = Judge(**flags.judge_settings(arguments), settings_near=near)
    asked: Json = {
        "label_set": arguments.label_set,
        "labels": arguments.labels,
        "vary": arguments.vary,
        "ask": arguments.judge is not None,
        "metric": arguments.metric,
        "limit": arguments.limit,
        "probes": arguments.probes,
        **flags.task_arguments(arguments),
    }
    sources = arguments.sources
    if arguments.dry_run:
        estimate = run_with(judge, lambda: judge.estimate_audit(*sources, **asked))
        print_estimate(estimate, as_json=arguments.json)
        return Exit.DONE
    with progress_bar("auditing") as on_progress:
        found = run_with(judge, lambda: judge.audit(*sources, on_progress=on_progress, **asked))
    if arguments.json:
        print_json(found)
    else:
        print_parts(describe_audit(found), found["notes"])
        print(describe_usage(Usage(**found["usage"])))
    sys.stdout.flush()
    for card in found["judges"]:
        untried = [cause for cause in NOT_TRIED if cause in card["failures"]]
        if (untried and not card["recorded"]) or not card["mean"]:
            why = ", ".join(untried or card["failures"]) or f"no row has a {found['metric']}"
            complain(f"incomplete: {card['name']} lacks verdicts ({why})")
            return Exit.INCOMPLETE
    return Exit.DONE
