"""`judge cache import`: bundles, run folders, other caches, and other tools' recorded judgments."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from judge.cache.bundle import is_bundle, read_bundle
from judge.cache.entry import Entry
from judge.cache.factory import is_store, open_existing_store, open_store
from judge.cache.maintenance import import_entries, sound_entries
from judge.errors import counted, some
from judge.jsontext import Json
from judge.runs.run import CALLS
from judge.runs.suites.folder import is_suite, runs_in


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+",
        help="a bundle, run, suite or cache, or another tool's judgments",
    )
    add = parser.add_argument_group("for other tools' judgments").add_argument
    add("--prompts", metavar="PATH", help="the official prompt file (default: found nearby)")
    add("--data", metavar="PATH", help="the benchmark's data (default: found nearby)")
    add("--judge", metavar="SPEC", help="whose replies they are (default: as the file says)")


def run(arguments: Namespace, location: str | None) -> tuple[Json, str]:
    from judge.interop.importers import ImportCounts, recorded_entries
    from judge.interop.recorded import Context

    stores = [name for name in arguments.files if is_store(name)]
    files = [Path(name) for name in arguments.files if name not in stores]
    files += [run.folder for path in files if is_suite(path) for run in runs_in(path)]
    files = [path for path in files if not is_suite(path) or (path / CALLS).exists()]
    paths = [path / CALLS if path.is_dir() else path for path in files]
    named = {name: getattr(arguments, name) for name in ("judge", "data", "prompts")}
    flags: dict[str, None] = {}

    def entries(tally: ImportCounts) -> Iterator[Entry]:
        for name in stores:
            with open_existing_store(name) as other:
                yield from sound_entries(other)
        for path in paths:
            if is_bundle(path):
                yield from read_bundle(path)
            else:
                yield from recorded_entries(Context(path=path, flags=flags, **named), tally)

    for _ in entries(tally := ImportCounts()):  # a damaged file adds nothing
        pass
    with open_store(location) as store:
        report = import_entries(store, entries(ImportCounts()))

    added = counted(report.added, "entry", "entries")
    lines = [f"{added} added, {report.already_there:,} already there"]
    if report.conflicts:
        places = [tally.origins.get(key, key[:12]) for key in report.conflicts]
        lines[0] += f", {len(places):,} with another reply, which was kept: {_listed(places)}"
    if tally.failed:
        count = counted(len(tally.failed), "call")
        lines.append(f"{count} failed or left no reply, so not imported: {_listed(tally.failed)}")
    if tally.without_reply:
        count = counted(tally.without_reply, "verdict")
        lines.append(f"{count} came without the judge's reply. Runs that use them say so")
    lines += [f"they replay in `judge score` with --offline {used}" for used in flags]
    recorded = {"failed": tally.failed, "without_reply": tally.without_reply}
    return asdict(report) | (recorded if flags else {}), "\n".join(lines)


def _listed(places: list[str]) -> str:
    """Each file is named once."""
    short, before = [], ""
    for place in dict.fromkeys(places):
        file, _, line = place.rpartition(", ")
        short.append(line if file == before else f"{Path(file).name} {line}")
        before = file
    return some(short)
