"""Train a small local judge on a strong judge's recorded verdicts, or on a file of labels."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from judge.analysis.distill.train import DEFAULT_STUDENT, Training, distill, read_lessons
from judge.benchmarks.base import Job
from judge.cli import flags
from judge.cli.output import print_json, table
from judge.cli.status import Exit, printable
from judge.errors import UsageError, counted
from judge.jsontext import Json
from judge.runs.display import metric_cells
from judge.settings import load_settings
from judge.types import Metric

COMMON_FLAGS = "--out --student"
_SECONDS_BETWEEN_LOG_LINES = 30
_NAMES = {"untrained": "untrained model", "majority": "majority class", "longer": "longer wins"}


def add_arguments(parser: ArgumentParser) -> None:
    add, usual = parser.add_argument, Training()
    add(
        "sources",
        metavar="RUN",
        nargs="+",
        help="run folders, or files with a --label-column",
    )
    add(
        "--out",
        metavar="DIR",
        type=Path,
        required=True,
        help="where the model is saved, for --judge hf:DIR",
    )
    add(
        "--student",
        metavar="SPEC",
        default=DEFAULT_STUDENT,
        help="the causal model or encoder to train, as hf:REPO (default: SmolLM2-360M)",
    )
    flags.add_json_flag(parser)

    add = parser.add_argument_group("labels in place of runs").add_argument
    add("--label-column", metavar="COLUMN", help="the column that holds each row's verdict")
    add("--rubric", metavar="NAME|FILE", help="the rubric that the student will be asked with")
    for flag, form, about in (
        ("--field", "ROLE=COLUMN", "which column holds the id, input, output, ..."),
        ("--option", "KEY=VALUE", "a setting of the rubric"),
    ):
        add(flag, metavar=form, type=flags.pair, action="append", default=[], help=about)

    add = parser.add_argument_group("training").add_argument
    shown = " (default: %(default)s)"
    add(
        "--epochs",
        metavar="N",
        type=flags.positive,
        default=usual.epochs,
        help="passes over the rows" + shown,
    )
    add(
        "--learning-rate",
        metavar="R",
        type=float,
        default=usual.learning_rate,
        help="the peak learning rate" + shown,
    )
    add(
        "--holdout",
        metavar="SHARE",
        type=float,
        default=usual.holdout,
        help="the share of questions kept for the test" + shown,
    )
    add(
        "--seed",
        metavar="N",
        type=int,
        default=usual.seed,
        help="the seed of the split and the order" + shown,
    )
    add("--device", metavar="NAME", help="cpu, mps or cuda:N (default: a GPU if there is one)")


def run(arguments: Namespace) -> Exit:
    training = Training(
        epochs=arguments.epochs,
        learning_rate=arguments.learning_rate,
        holdout=arguments.holdout,
        seed=arguments.seed,
    )
    report = distill(
        read_lessons(
            [_source(path, arguments) for path in arguments.sources], arguments.label_column
        ),
        arguments.out.expanduser(),
        student=arguments.student,
        training=training,
        device=load_settings({"device": arguments.device}).device.split(",")[0],
        on_step=_log_steps(),
    )
    if arguments.json:
        print_json(report)
    else:
        print(printable(_describe(report, arguments)))
    return Exit.DONE


def _source(path: str, arguments: Namespace) -> Path | Job:
    if arguments.label_column:
        fields, options = dict(arguments.field), dict(arguments.option)
        return Job(predictions=path, rubric=arguments.rubric, fields=fields, options=options)
    if Path(path).is_file():
        raise UsageError(
            f"{path} is a file, not a run. Name its verdicts with --label-column COLUMN"
        )
    if arguments.rubric or arguments.field or arguments.option:
        raise UsageError("--rubric, --field and --option go with --label-column: a run has its own")
    return Path(path)


def _log_steps() -> Callable[[int, int], None]:
    due = 0.0

    def on_step(done: int, steps: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES
            print(f"training: step {done:,} of {steps:,}", file=sys.stderr)

    return on_step


def _describe(report: Json, arguments: Namespace) -> str:
    def size(part: Json) -> str:
        return f"{counted(part['rows'], 'row')} of {counted(part['questions'], 'question')}"

    origin = "labelled in" if arguments.label_column else "model-labelled by"
    lines = [
        f"rubric {report['rubric']}, {origin} {', '.join(report['teachers'])}",
        f"trained on {size(report['trained'])}; held out {size(report['held_out'])}",
        *(f"skipped {counted(n, 'row')}: {why}" for why, n in report["skipped"].items()),
    ]
    if ties := report["teacher_ties"]:
        lines.append(f"left out of the agreement: {counted(ties, 'held-out tie')}")
    unbeaten = [
        _NAMES[name] for name, gain in report["gain"].items() if (gain["ci95"] or [0])[0] <= 0
    ]
    ending = [f"note: the student is not shown to beat: {', '.join(unbeaten)}"] if unbeaten else []
    ending.append(f"saved. Score with the same rubric and --judge hf:{arguments.out}")
    return "\n\n".join(filter(None, ["\n".join(lines), _table(report), "\n".join(ending)]))


def _table(report: Json) -> str:
    rows = []
    for name, metric in report["agreement"].items():
        gain, error = report["gain"].get(name), report["error"].get(name)
        cells = metric_cells(Metric.from_json(metric), rate=True)
        cells += [f"{error['value']:.2f}"] if error else []
        rows.append([_NAMES.get(name, name), *cells, f"{gain['difference']:+.1%}" if gain else ""])
    header = [
        "held out",
        "agreement",
        "95% interval",
        "n",
        *(["mean error"] if report["error"] else []),
    ]
    return table([*header, "student's gain"], rows) if rows else ""
