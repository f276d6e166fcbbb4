"""Count, move, check and remove cached calls."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from judge.cache import maintenance
from judge.cache.entry import DamagedEntry, DamagedFile, Entry
from judge.cache.factory import open_existing_store
from judge.cache.salvage import salvage
from judge.cli import cache_import, flags
from judge.cli.output import print_json, table
from judge.cli.status import Exit, printable
from judge.errors import UsageError, counted
from judge.jsontext import Json
from judge.settings import load_settings

_SECONDS_A_DAY = 86_400


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)

    def action(name: str, about: str) -> ArgumentParser:
        sub = actions.add_parser(name, help=about, description=about)
        flags.add_cache_flag(sub)
        flags.add_json_flag(sub)
        return sub

    action("stats", "what the cache holds, by model")
    export = action("export", "write the cache as a bundle, which holds your prompts and answers")
    export.add_argument("file", metavar="FILE", help="gzipped if it ends in .gz")
    take = action("import", "add bundles or other tools' judgments; stored replies are kept")
    cache_import.add_arguments(take)
    action("verify", "check every entry against its key and checksum; status 1 if any is damaged")
    add = action("prune", "remove the entries that match every filter given").add_argument
    add("--model", metavar="NAME", help="asked for under this name or spec")
    add("--served-model", metavar="NAME", help="answered by this version")
    add("--older-than", metavar="DAYS", type=float, help="recorded here that long ago")
    add(
        "--damaged",
        action="store_true",
        help="failing `judge cache verify`; rebuilds a damaged file",
    )
    add("--dry-run", action="store_true", help="count them and remove nothing")


def run(arguments: Namespace) -> Exit:
    location = load_settings({"cache": arguments.cache}).cache
    report, text = _ACTIONS[arguments.action](arguments, location)
    if arguments.json:
        print_json(report)
    else:
        print(printable(text))
    return Exit.CHECK_FAILED if report.get("damaged") else Exit.DONE


def _stats(_: Namespace, location: str | None) -> tuple[Json, str]:
    with open_existing_store(location) as store:
        stats = maintenance.statistics(store)
    columns = ("entries", "input_tokens", "output_tokens")
    rows = [
        [spec, ", ".join(model["served_models"]), *(f"{model[name]:,}" for name in columns)]
        for spec, model in stats["models"].items()
    ]
    text = f"{stats['location']}: {_entries(stats['entries'])}, {stats['bytes'] / 1e6:,.1f} MB"
    header = ["model", "served by", "entries", "tokens in", "tokens out"]
    return stats, f"{text}\n\n{table(header, rows, left=2)}" if rows else text


def _export(arguments: Namespace, location: str | None) -> tuple[Json, str]:
    with open_existing_store(location) as store:
        count = maintenance.export_bundle(store, Path(arguments.file))
    return {
        "entries": count
    }, f"{arguments.file}: {_entries(count)}, with their prompts and answers"


def _verify(_: Namespace, location: str | None) -> tuple[Json, str]:
    checked, damaged = 0, {}
    try:
        with open_existing_store(location) as store:
            store.check_structure()
            for key, found in maintenance.inspect(store):
                checked += 1
                if isinstance(found, DamagedEntry):
                    damaged[key] = str(found)
    except DamagedFile as damage:
        return {"entries": checked, "damaged": [damage.location]}, str(damage)
    lines = [*damaged.values(), f"{_entries(checked)} checked, {len(damaged):,} damaged"]
    lines += (
        ["A run asks for them again; `judge cache prune --damaged` removes them."]
        if damaged
        else []
    )
    return {"entries": checked, "damaged": list(damaged)}, "\n".join(lines)


def _prune(arguments: Namespace, location: str | None) -> tuple[Json, str]:
    model, served, days = arguments.model, arguments.served_model, arguments.older_than
    filtered = bool(model or served or days is not None)
    if filtered == arguments.damaged:
        raise UsageError(
            "say what to remove: --damaged, or --model, --served-model or --older-than"
        )

    def doomed(entry: Entry | DamagedEntry) -> bool:
        if isinstance(entry, DamagedEntry) or not filtered:
            return isinstance(entry, DamagedEntry) and not filtered
        request = entry.request
        spec = maintenance.spec_of(request)
        names = (spec, request["model"], f"{request['provider']}:{request['model']}")
        age = time.time() - entry.provenance.get("time", float("inf"))
        return (
            (not model or model in names)
            and (not served or served == entry.reply.served_model)
            and (days is None or age >= days * _SECONDS_A_DAY)
        )

    try:
        with open_existing_store(location) as store:
            if arguments.damaged:
                store.check_structure()
            count = maintenance.prune(store, doomed, dry_run=arguments.dry_run)
    except DamagedFile as damage:
        if filtered or arguments.dry_run:
            raise
        entries, kept = salvage(Path(damage.location))
        text = f"{damage.location}: rebuilt from {_entries(entries)}. The damaged file is {kept}"
        return {"matched": 0, "removed": 0, "salvaged": entries}, text
    text = f"{_entries(count)} {'would be removed' if arguments.dry_run else 'removed'}"
    return {"matched": count, "removed": 0 if arguments.dry_run else count}, text


def _entries(count: int) -> str:
    return counted(count, "entry", "entries")


_ACTIONS = {
    "stats": _stats,
    "export": _export,
    "import": cache_import.run,
    "verify": _verify,
    "prune": _prune,
}
