"""Count the uses of a test set, and show a score only if it beats the best significantly."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from judge.analysis.holdout import read_ledger, submit_to_holdout
from judge.cli import flags
from judge.cli.output import print_json, print_parts, table
from judge.cli.status import Exit
from judge.errors import counted
from judge.runs.display import number

_OUTCOMES = {
    "best": "a new best",
    "not_better": "not significantly better than the best, so its score is withheld",
    "seen": "this run was submitted before, and is not counted again",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("ledger", metavar="LEDGER", help="a JSON file, made by its first use")
    add("folder", metavar="RUN", nargs="?", help="the run to submit; without one, the standing")
    add(
        "--metric",
        metavar="NAME",
        help="the metric, which the first use fixes (default: the run's first)",
    )
    flags.add_json_flag(parser)


def run(arguments: Namespace) -> Exit:
    if arguments.folder is None:
        found = read_ledger(Path(arguments.ledger)).standing()
    else:
        found = submit_to_holdout(arguments.ledger, arguments.folder, metric=arguments.metric)
    if arguments.json:
        print_json(found)
        return Exit.DONE
    rows = [
        [step["name"], str(step["use"]), number(step["score"], rate=found["rate"])]
        for step in found["steps"]
    ]
    print_parts(
        [
            f"{arguments.folder}: {_OUTCOMES[found['outcome']]}" if arguments.folder else "",
            table(["best so far", "use", found["metric"]], rows),
            f"the test set has been used {counted(found['uses'], 'time')}",
        ]
    )
    return Exit.DONE
