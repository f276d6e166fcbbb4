"""Find the test items that a training corpus holds, and what they add to a score."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from judge.analysis.contamination.report import check_contamination
from judge.cli import flags
from judge.cli.output import print_json, table
from judge.cli.status import Exit, printable
from judge.cluster.corpus_scan import RayScan
from judge.errors import counted
from judge.jsontext import Json
from judge.runs.display import metric_cells
from judge.types import Metric

COMMON_FLAGS = "--corpus --run --bench"
_ITEMS_SHOWN = 10
_SECONDS_BETWEEN_LOG_LINES = 30


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="the test items, or a run folder of any benchmark")
    add(
        "--corpus",
        metavar="PATH",
        nargs="+",
        action="extend",
        required=True,
        help="the training data: files or folders of text or JSON Lines, plain or compressed",
    )
    add("--run", metavar="RUN", dest="scored", help="also give this run's score on the clean items")
    add("--metric", metavar="NAME", help="the metric of --run (default: its first)")
    add(
        "--part",
        choices=("input", "reference", "both"),
        default="input",
        help="which text of an item to look for (default: input)",
    )
    flags.add_dataset_flags(parser)
    add(
        "--ngram",
        metavar="N",
        type=flags.positive,
        default=8,
        help="tokens in a match (default: 8)",
    )
    add(
        "--threshold",
        metavar="SHARE",
        type=float,
        default=0.5,
        help="the coverage from which an item is contaminated (default: 0.5)",
    )
    add("--workers", metavar="N", type=flags.positive, help="processes (default: one a core)")
    add(
        "--state", metavar="DIR", help="where finished shards are kept (default: your cache folder)"
    )
    flags.add_ray_flag(parser)
    flags.add_json_flag(parser)


def run(arguments: Namespace) -> Exit:
    with _progress_bar() as on_progress:
        report = check_contamination(
            arguments.data,
            arguments.corpus,
            run=arguments.scored,
            metric=arguments.metric,
            part=arguments.part,
            bench=arguments.bench,
            fields=dict(arguments.field),
            options=dict(arguments.option),
            ngram=arguments.ngram,
            threshold=arguments.threshold,
            state=arguments.state,
            workers=arguments.workers,
            _executor=RayScan(arguments.ray) if arguments.ray else None,
            on_progress=on_progress,
        )
    if arguments.json:
        print_json(report)
    else:
        notes = "\n".join(f"note: {note}" for note in report["notes"])
        parts = [_heading(report), _most_covered(report), _scores(report["run"]), notes]
        print(printable("\n\n".join(filter(None, parts))))
    return Exit.DONE


def _heading(report: Json) -> str:
    corpus, found, checked = report["corpus"], len(report["contaminated"]), len(report["coverage"])
    return (
        f"{found:,} of {counted(checked, 'item')} contaminated ({found / checked:.1%}): at least "
        f"{report['threshold']:.0%} of the tokens lie in {report['ngram']}-grams of the corpus\n"
        f"corpus: {counted(corpus['files'], 'file')}, {counted(corpus['tokens'], 'token')}, "
        f"{counted(corpus['shards'], 'shard')} ({corpus['shards_resumed']:,} resumed)"
    )


def _most_covered(report: Json) -> str:
    coverage = report["coverage"]
    ids = sorted(report["contaminated"], key=lambda name: -coverage[name])
    rows = [[n, report["found_in"][n], f"{coverage[n]:.0%}"] for n in ids[:_ITEMS_SHOWN]]
    more = f"\nand {len(ids) - len(rows):,} more; --json lists them" if len(ids) > len(rows) else ""
    return table(["item", "found in", "covered"], rows, left=2) + more if rows else ""


def _scores(scores: Json | None) -> str:
    if not scores:
        return ""

    def cells(stored: Json | None) -> list[str]:
        if not stored:
            return ["-", "-", "0"]
        return metric_cells(Metric.from_json(stored), rate=scores["rate"])

    value, interval, n = cells(scores["all"])
    header = ["clean under", "rows", scores["metric"], "95% interval", "gain", "95% interval"]
    rows = [["(all)", n, value, interval, "", ""]]
    for row in scores["thresholds"]:
        value, interval, n = cells(row["clean"])
        rows.append([f"{row['threshold']:.0%}", n, value, interval, *cells(row["gain"])[:2]])
    return (
        f"{table(header, rows)}\ngain: all rows minus clean rows\n"
        f"{counted(scores['rows'], 'row')}: "
        f"{scores['failed']:,} failed, "
        f"{scores['left_out']:,} left out (no checked item or no value)"
    )


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    """In bytes as they lie on disk."""
    if not sys.stderr.isatty():
        due = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES

        def log_line(done: int, total: int) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES
                print(f"scanning: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB", file=sys.stderr)

        yield log_line
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.SpinnerColumn(), *bars.Progress.get_default_columns(), bars.DownloadColumn()
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("scanning", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
