"""Write a run for CI, a spreadsheet, FastChat or alpaca_eval, or add its failures to a test set."""

import filecmp
import shutil
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from judge.cli.status import Exit
from judge.errors import UsageError, counted
from judge.files import replacing
from judge.interop.dataset import grow_test_set
from judge.interop.exporters import write_alpaca_eval, write_fastchat
from judge.interop.junit import write_junit
from judge.interop.opentelemetry import send_events, write_events
from judge.interop.spreadsheet import write_csv
from judge.runs.run import Run

_WRITERS = {
    "fastchat": write_fastchat,
    "alpaca-eval": write_alpaca_eval,
    "csv": write_csv,
    "junit": write_junit,
    "otel": write_events,
}
_DATASET = "dataset"
_FORMATS = (*_WRITERS, _DATASET)
_BY_ENDING = {".csv": "csv", ".xml": "junit"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run folder")
    parser.add_argument(
        "--format",
        choices=_FORMATS,
        help="what to write; dataset adds the rows that did not pass to a test set "
        "(default: csv or junit, if --out ends in .csv or .xml)",
    )
    parser.add_argument(
        "--out",
        metavar="FILE",
        help="the file to write, or for otel a URL (default: standard output)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")
    parser.add_argument(
        "--labels", metavar="FILE", help="for a dataset: take the rows that a person marked as bad"
    )


def run(arguments: Namespace) -> Exit:
    form = arguments.format or _BY_ENDING.get(Path(arguments.out or "").suffix.lower())
    if form is None:
        raise UsageError(f"give --format ({', '.join(_FORMATS)}), or an --out that ends in .csv")
    if form == _DATASET:
        return _grow(arguments)
    if arguments.labels:
        raise UsageError("--labels has no use without --format dataset")
    if form == "otel" and str(arguments.out).startswith(("http://", "https://")):
        print(f"sent {send_events(Run(arguments.folder), arguments.out):,} events", file=sys.stderr)
        return Exit.DONE
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch, "export")
        with whole.open("wb") as file:
            _WRITERS[form](Run(arguments.folder), file)
        with whole.open("rb") as file:
            if arguments.out in (None, "-"):
                shutil.copyfileobj(file, sys.stdout.buffer)
                return Exit.DONE
            target = Path(arguments.out).expanduser()
            # The other tools keep paid judgments under the very names that an export is given.
            taken = target.exists() and target.stat().st_size and not arguments.overwrite
            if taken and not filecmp.cmp(whole, target, False):
                raise UsageError(
                    f"{target} exists, and was left as it is. Choose another --out, "
                    f"or add --overwrite"
                )
            target.parent.mkdir(parents=True, exist_ok=True)
            with replacing(target) as out:
                shutil.copyfileobj(file, out)
    print(f"wrote {target}", file=sys.stderr)
    return Exit.DONE


def _grow(arguments: Namespace) -> Exit:
    if arguments.out in (None, "-") or arguments.overwrite:
        raise UsageError(
            "--format dataset adds rows to the file that --out names, and keeps the rest"
        )
    target = Path(arguments.out).expanduser()
    growth = grow_test_set(Run(arguments.folder), target, arguments.labels)
    added = f"{counted(growth.added, 'row')} as round {growth.round}" if growth.added else "no row"
    print(f"added {added} to {target}; {growth.duplicates:,} there already", file=sys.stderr)
    return Exit.DONE
