"""The `judge` command. Only the chosen command's module is imported, so that it starts quickly.

A command is a module here with `add_arguments(parser)` and `run(arguments) -> Exit`.
One with many flags names in `COMMON_FLAGS` the few that its help lists first.
"""

import argparse
import gc
import logging
import os
import sys
import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from judge.cli.parser import Parser
from judge.cli.status import Exit, complain, printable
from judge.cli.streams import harmless_stderr, open_closed_streams
from judge.errors import JudgeError, RequestRejected, RunStopped, UsageError, unknown
from judge.version import __version__

COMMANDS = {
    "Score": {
        "score": "score a file of answers, or your app, with checks, a rubric or a benchmark",
        "generate": "put a benchmark's questions to a model, and write its answers",
        "suite": "run several models on several benchmarks, and write one table",
        "show": "print a run's rows with the judge's reasoning",
        "replay": "recompute a run from its folder alone",
    },
    "Trust": {
        "compare": "say whether one run is better than another, and gate on it",
        "rank": "rank several runs, with an interval on every rank",
        "audit": "test a judge for biases, and for agreement with people",
        "align": "fit a rubric to your own labels, and test it on the rest of them",
        "plan": "work out how many rows it takes to detect a difference",
        "holdout": "guard a much-used test set against overfitting",
    },
    "Beyond the mean": {
        "perturb": "write variants of a dataset: typos, dialect, option orders",
        "contamination": "find the test items that a training corpus holds",
    },
    "Share": {
        "view": "browse, compare and label a folder's runs in your browser",
        "report": "write runs as one HTML file, or as Markdown",
        "label": "label a random subset of a run in your browser",
        "serve": "serve the judge, its cache and its budget over HTTP",
        "export": "write a run as JUnit, CSV or a test set, or for another tool",
    },
    "Set up": {
        "doctor": "try a judge with a few tiny calls, and say which settings to use",
        "distill": "train a small local judge on a strong judge's verdicts",
        "data": "list and download benchmarks' data and official prompts",
        "rubrics": "list, show and check rubrics",
        "cache": "count, export, import, verify and prune cached calls",
    },
}

_SECONDS_FOR_A_THREAD = 1.0
_SUMMARIES = {name: text for group in COMMANDS.values() for name, text in group.items()}


def overview() -> str:
    width = max(map(len, _SUMMARIES))
    lines = [
        "usage: judge COMMAND [options]",
        "",
        "Test the answers of an LLM app, an agent or a model.",
        "Start with: judge score answers.jsonl --criterion 'tone=The reply is polite'",
    ]
    for title, commands in COMMANDS.items():
        lines += ["", f"{title}:", *(f"  {n:{width}}  {text}" for n, text in commands.items())]
    return "\n".join([*lines, "", "`judge COMMAND --help` gives a command's options."])


def build_parser(command: str) -> argparse.ArgumentParser:
    module = import_module(f"judge.cli.{command}")
    parser = Parser(f"judge {command}", description=module.__doc__)
    parser.set_defaults(run=module.run)
    module.add_arguments(parser)
    if common := getattr(module, "COMMON_FLAGS", None):
        parser.lead_with(common.split())
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    open_closed_streams()
    command, *rest = (sys.argv[1:] if argv is None else argv) or [""]
    if command == "help" and rest:
        command, rest = rest[0], [*rest[1:], "--help"]
    if command in ("-h", "--help", "help", "--version"):
        print(f"judge {__version__}" if command == "--version" else overview())
        return Exit.DONE
    if command not in _SUMMARIES:
        print(
            f"judge: {unknown('command', command, _SUMMARIES)}" if command else overview(),
            file=sys.stderr,
        )
        return Exit.USAGE
    # The process is ours, and the collector would mostly walk modules and the calls in flight.
    if argv is None:
        gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # model text must print in any locale
            # Windows would write a redirected stream in its old code page, which loses text.
            keep = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if keep else "utf-8", errors="backslashreplace")
    logger, handler = logging.getLogger("judge"), _Warnings(once=command == "suite")
    for long_waits in ("judge.calls.batch_runner", "judge.calls.waiting"):
        logging.getLogger(long_waits).setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with harmless_stderr():
            status = _run(command, rest)
    finally:
        logger.removeHandler(handler)
        if argv is None:
            gc.freeze()  # spares the exit a walk over every module
    if argv is None and status == Exit.INTERRUPTED:
        _leave_busy_threads(status)
    return status


def _leave_busy_threads(status: int) -> None:
    """What was paid for is stored by now, and Python would wait for each thread to finish."""
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(_SECONDS_FOR_A_THREAD)
            if thread.is_alive():
                with suppress(OSError):
                    sys.stdout.flush()
                os._exit(status)


def _run(command: str, argv: list[str]) -> int:
    try:
        arguments = build_parser(command).parse_args(argv)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except (UsageError, RequestRejected) as error:
        complain(str(error))
        return Exit.INCOMPLETE if getattr(error, "calls_made", 0) else Exit.USAGE
    except JudgeError as error:
        complain(str(error))
        if isinstance(error, RunStopped) and error.calls_made:
            print("The replies so far are cached; the same command resumes.", file=sys.stderr)
        return Exit.INCOMPLETE
    except KeyboardInterrupt:
        print(
            "Interrupted. What was paid for is cached; the same command resumes.", file=sys.stderr
        )
        return Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.BROKEN_PIPE
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return Exit.USAGE
    except Exception:  # Python's own status would be 1, which says that a gate failed
        traceback.print_exc()
        complain("the command stopped on the error above. What was paid for is cached")
        return Exit.INCOMPLETE
    return status


class _Warnings(logging.Handler):
    def __init__(self, *, once: bool) -> None:
        """`once` is for a command of many runs, each of which would give the same warnings."""
        super().__init__(logging.INFO)
        self._once, self._given = once, set[str]()

    def emit(self, record: logging.LogRecord) -> None:
        if self._once:
            if record.getMessage() in self._given:
                return
            self._given.add(record.getMessage())
        label = "warning: " if record.levelno >= logging.WARNING else ""
        print(f"{label}{printable(record.getMessage())}", file=sys.stderr)
