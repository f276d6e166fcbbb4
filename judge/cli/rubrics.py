"""List, show and check rubrics."""

import logging
from argparse import ArgumentParser, Namespace

from judge.cli.output import table
from judge.cli.status import Exit, printable
from judge.files import read_text
from judge.rubrics.loading import built_in_rubrics, find_rubric, load_rubric
from judge.rubrics.prompts import try_rubric
from judge.rubrics.schema import Rubric

log = logging.getLogger(__name__)

_WIDEST_CHOICES = 40


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_subparsers(dest="action", required=True).add_parser
    add("list", help="the built-in rubrics")
    show = add("show", help="a rubric's file, to read or to copy as a start for your own")
    show.add_argument("rubric", metavar="NAME|FILE", help="a built-in rubric, or a file")
    check = add("check", help="check rubric files without making a call")
    check.add_argument("rubrics", metavar="FILE", nargs="+", help="TOML, YAML or JSON")


def run(arguments: Namespace) -> Exit:
    if arguments.action == "list":
        rubrics = {name: load_rubric(name) for name in built_in_rubrics()}
        rows = [[name, r.kind, _verdict(r), r.description] for name, r in rubrics.items()]
        print(table(["name", "kind", "verdict", "what it judges"], rows, left=4))
    elif arguments.action == "show":
        print(printable(read_text(find_rubric(arguments.rubric))), end="")
    else:
        for name in arguments.rubrics:
            rubric = load_rubric(name)
            try_rubric(rubric, name)
            print(printable(f"{name}: ok ({rubric.kind}, {_verdict(rubric)})"))
            if not _asks_for_its_marker(rubric):
                log.warning(
                    "%s: the verdict is read from double brackets, and the prompt shows none. "
                    "End it with a line such as: Then end with Verdict: [[your verdict]]",
                    name,
                )
    return Exit.DONE


def _asks_for_its_marker(rubric: Rubric) -> bool:
    bracketed = rubric.verdict.form in ("number", "letter") and not rubric.verdict.pattern
    return not (bracketed and rubric.prompt) or "[[" in f"{rubric.system} {rubric.prompt}"


def _verdict(rubric: Rubric) -> str:
    verdict = rubric.verdict
    values = "/".join(verdict.choices) if verdict.choices else "{:g}-{:g}".format(*verdict.bounds)
    if len(values) > _WIDEST_CHOICES:
        values = f"one of {len(verdict.options)}"
    return f"{verdict.form} {values}"
