"""Recompute a run from its folder alone. Status 1 if it differs, other than by a correction."""

import asyncio
from argparse import ArgumentParser, Namespace

from judge.cli import suite_folder
from judge.cli.run_text import describe_run
from judge.cli.status import Exit, printable
from judge.runs.replay import replay
from judge.runs.suites.folder import is_suite


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run's or a suite's folder")
    parser.add_argument("--out", metavar="DIR", help="write the recomputed run here")


def run(arguments: Namespace) -> Exit:
    if is_suite(arguments.folder):
        return suite_folder.replay(arguments)
    replayed = asyncio.run(replay(arguments.folder, out=arguments.out))
    if not replayed.differences or arguments.out:
        print(describe_run(replayed.run))
    if arguments.out:
        print(f"run: {replayed.run.folder}")
    if replayed.identical:
        print("replay: results and summary are identical, byte for byte")
    elif replayed.differences:
        print("replay: the run differs", *map(printable, replayed.differences), sep="\n  ")
    else:
        print("replay: every row's scores are identical, and the rest differs only by corrections")
    if replayed.corrections:
        advice = "" if arguments.out else " (`--out DIR` writes it as it is computed now)"
        lines = map(printable, replayed.corrections)
        print(f"corrections since the run was written{advice}:", *lines, sep="\n  ")
    return Exit.CHECK_FAILED if replayed.differences else Exit.DONE
