"""Write runs as one HTML file that works offline, or as Markdown for a pull request."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from judge.cli.rank import add_cost_flag, named_runs
from judge.cli.status import Exit
from judge.errors import UsageError
from judge.files import replacing
from judge.report.audits import audit_charts
from judge.report.breakdowns import breakdowns
from judge.report.html import write_html
from judge.report.leaderboard import standings
from judge.report.markdown import as_markdown
from judge.report.run_view import name_runs
from judge.runs.run import Run

DEFAULT_PAGE = "judge-report.html"

_ENDINGS = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folders", metavar="[NAME=]RUN", nargs="+", help="run folders, which are shown side by side"
    )
    add(
        "--format",
        choices=("html", "markdown"),
        help="what to write (default: by --out's ending, else html)",
    )
    add(
        "--out",
        metavar="FILE",
        help=f"the file to write (default: {DEFAULT_PAGE}, or stdout for Markdown)",
    )
    add("--audit", metavar="FILE", type=Path, help="also draw what `judge audit --json` printed")
    add_cost_flag(parser)


def run(arguments: Namespace) -> Exit:
    out = Path(arguments.out).expanduser() if arguments.out else None
    if out and (out.suffix.lower() not in _ENDINGS or out.is_dir()):
        raise UsageError(f"--out {out}: expected a file that ends in .html or .md")
    given = [
        (None, each) if isinstance(each, str) else each
        for each in named_runs(arguments.folders, every_template=True)
    ]
    distinct = {Path(folder).resolve(): (model, folder) for model, folder in given}.values()
    opened = [run if isinstance(run, Run) else Run(run) for _, run in distinct]
    runs = name_runs(opened, [model for model, _ in distinct])
    charts = [*standings(runs, dict(arguments.cost)), *breakdowns(runs)]
    charts += audit_charts(arguments.audit) if arguments.audit else []
    markdown = (arguments.format or (out and _ENDINGS[out.suffix.lower()])) == "markdown"
    if markdown and not out:
        sys.stdout.write(as_markdown(runs, charts))
        return Exit.DONE
    out = out or Path(DEFAULT_PAGE)
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as file:
        if markdown:
            file.write(as_markdown(runs, charts).encode())
        else:
            write_html(runs, charts, file)
    print(f"report: {out}")
    return Exit.DONE
