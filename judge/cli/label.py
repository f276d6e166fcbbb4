"""Label a random subset of a run in your browser, blind to the model and the judge's verdict."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from judge.cli import flags
from judge.cli.status import Exit
from judge.cli.view import add_port_flag, serve_page
from judge.errors import UsageError
from judge.report.pages import served_page
from judge.runs.run import Run
from judge.service.label_file import default_labels, lock_of
from judge.service.label_routes import DEFAULT_QUESTIONS, LabelRoutes
from judge.service.sockets import exclusive

COMMON_FLAGS = "--limit --metric --out"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="RUN", help="a run folder")
    add("--metric", metavar="NAME", help="label only this check (default: each that asks a judge)")
    add(
        "--limit",
        metavar="N",
        type=flags.positive,
        default=DEFAULT_QUESTIONS,
        help=f"how many questions to label (default: {DEFAULT_QUESTIONS})",
    )
    add(
        "--out",
        metavar="FILE",
        type=Path,
        help="where the labels are saved (default: RUN.labels.jsonl)",
    )
    add(
        "--seed",
        metavar="N",
        type=int,
        default=0,
        help="the seed that picks the rows, their order and the sides",
    )
    add("--review", action="store_true", help="go over the labels that the judge disagrees with")
    add_port_flag(parser)


def run(arguments: Namespace) -> Exit:
    stored = Run(arguments.folder)
    path = (arguments.out or default_labels(stored.folder)).expanduser()
    if path.suffix != ".jsonl" or not path.parent.is_dir():
        raise UsageError(f"--out {path}: expected a .jsonl file in a folder that exists")
    routes = LabelRoutes(
        stored,
        path,
        metric=arguments.metric,
        questions=arguments.limit,
        seed=arguments.seed,
        review=arguments.review,
    )
    written = routes.session(routes.checks[0], arguments.review).path
    busy = f"{written} is being labelled already. Give each person a file with --out"
    with exclusive(lock_of(written, "labelling"), busy):
        serve_page(served_page("label"), routes, arguments.port, f"Labels go to {written}. ")
    sessions = (routes.session(check, arguments.review) for check in routes.checks)
    made = [choice is not None for session in sessions for choice in session.progress()]
    print(f"{sum(made):,} of {len(made):,} labelled: {written}")
    return Exit.DONE
