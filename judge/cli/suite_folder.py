"""`judge replay`, `show` and `compare` on a suite's folder."""

import asyncio
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from judge.analysis.comparison import COMPARISON_FORMAT, compare_runs
from judge.cli.output import print_json, print_parts, table
from judge.cli.status import Exit, complain, printable
from judge.cli.suite_tables import render, table_files
from judge.errors import UsageError, counted, some
from judge.jsontext import Json
from judge.runs.display import interval, number, p_text, signed
from judge.runs.run import Run
from judge.runs.suites.folder import PLAN, is_suite, read_report, runs_in
from judge.runs.suites.replay import replay_suite
from judge.runs.suites.schema import OWN_PROMPT
from judge.stats.differences import holm


def replay(arguments: Namespace) -> Exit:
    folder = Path(arguments.folder)
    if arguments.out:
        raise UsageError(f"--out takes one run. Those of this suite are in {folder / 'runs'}")
    differences = asyncio.run(replay_suite(folder, compare_runs))
    whole, report = (folder / PLAN).exists(), read_report(folder)
    for name, content in table_files(report).items() if whole and not differences else ():
        path = folder / name
        if path.exists() and path.read_bytes().replace(b"\r\n", b"\n") != content:
            differences.append(f"{name} is not the table of these results")
    if differences:
        print("replay: the suite differs", *map(printable, differences), sep="\n  ")
        return Exit.CHECK_FAILED
    what = counted(len(runs_in(folder)), "run") + (" and the table" if whole else "")
    print(render(report, "terminal"), f"replay: {what} are identical, byte for byte", sep="\n")
    return Exit.DONE


def show(arguments: Namespace, show_run: Callable[[Run, Namespace], Exit]) -> Exit:
    """The table and the runs' folders, or else the chosen rows of every run."""
    entries = runs_in(arguments.folder)
    if not (arguments.id or arguments.worst or arguments.failed):
        report = read_report(arguments.folder)
        if arguments.json:
            print_json(report)
        else:
            rows = [[entry.model, entry.benchmark, str(entry.folder)] for entry in entries]
            print(render(report, "terminal"), end="\n\n")
            print(table(["model", "benchmark", "run"], rows, left=3))
        return Exit.DONE
    if arguments.json:
        raise UsageError(f"rows as JSON are of one run. `judge show {arguments.folder}` lists them")
    if arguments.id is not None:
        entries = [entry for entry in entries if _has_row(entry.folder, arguments.id)]
        if not entries:
            raise UsageError(f"no run of {arguments.folder} has a row with the id {arguments.id!r}")
    for entry in entries:
        print(printable(f"# {entry.model} on {entry.benchmark} ({entry.folder})"))
        show_run(entry.run(), arguments)
    return Exit.DONE


def _has_row(folder: Path, id_: str) -> bool:
    return any(id_ in (result.id, result.cluster) for result in Run(folder).results())


def compare(arguments: Namespace, compared: Callable[..., tuple[Json, Exit, str]]) -> Exit:
    """`compared` gives a pair of runs' comparison, with the status and the reason of its gate."""
    first, second = arguments.first, arguments.second
    if not (is_suite(first) and is_suite(second)):
        suite = first if is_suite(first) else second
        raise UsageError(f"a suite is compared with a suite. `judge show {suite}` lists its runs")
    by_model = any(len(read_report(folder)["results"]) > 1 for folder in (first, second))
    ours, theirs = (_by_title(folder, by_model) for folder in (first, second))
    titles = [title for title in ours if title in theirs]
    if arguments.metric:
        titles = [title for title in titles if arguments.metric in ours[title].metrics]
    if not titles:
        raise UsageError(f"{first} and {second} have no model, benchmark and metric in common")
    outcomes = {title: compared(arguments, ours[title], theirs[title]) for title in titles}
    found = {title: each for title, (each, _, _) in outcomes.items()}
    tests = [each["metrics"][each["metric"]] for each in found.values()]
    for test, adjusted in zip(tests, holm([test["p_value"] for test in tests]), strict=True):
        test["p_adjusted"] = float(f"{adjusted:.6g}")
    notes = [f"{title}: {note}" for title, each in found.items() for note in each["notes"]]
    if alone := sorted(ours.keys() ^ theirs.keys()):
        notes.append(f"in only one of the suites: {some(alone)}")
    if arguments.json:
        print_json({"format": COMPARISON_FORMAT, "comparisons": found, "notes": notes})
    else:
        header = ["run", "metric", "first", "second", "difference", "95% interval", "adjusted p"]
        print_parts([table(header, [_row(*each) for each in found.items()], left=2)], notes)
    sys.stdout.flush()
    for title, (_, status, why) in outcomes.items():
        if status != Exit.DONE:
            complain(f"{title}: {why}")
    statuses = {status for _, status, _ in outcomes.values()}
    if arguments.not_worse and (lost := [title for title in theirs if title not in ours]):
        complain(f"could not measure: {first} has no run of {some(lost)}")
        statuses.add(Exit.INCOMPLETE)
    return Exit.CHECK_FAILED if Exit.CHECK_FAILED in statuses else max(statuses)


def _by_title(suite: str, by_model: bool) -> dict[str, Run]:
    """Two suites of one model each are paired whatever their models are called."""
    titled = {}
    for entry in runs_in(suite):
        title = entry.benchmark + ("" if entry.template == OWN_PROMPT else f" ({entry.template})")
        titled[f"{entry.model} on {title}" if by_model else title] = entry.run()
    return titled


def _row(title: str, found: Json) -> list[str]:
    name = found["metric"]
    rate, test = name in found["rates"], found["metrics"][name]
    values = [number(test[side], rate=rate) for side in ("first", "second")]
    change = [signed(test["difference"], rate=rate), interval(test["ci95"], rate=rate, sign=True)]
    return [title, name, *values, *change, p_text(test["p_adjusted"])]
