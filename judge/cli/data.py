"""List and download benchmarks' data and official prompts."""

import os
from argparse import ArgumentParser, Namespace

from judge.benchmarks.datasets import DATASETS, data_folder, how_to_get, is_downloaded
from judge.benchmarks.registry import BENCHMARKS, download_of
from judge.cli import flags
from judge.cli.output import print_json, table
from judge.cli.status import Exit
from judge.errors import UsageError, unknown
from judge.interop.download import DownloadFailed, download, is_sound
from judge.jsontext import Json
from judge.runs.suites.schema import built_in_suites, load_suite
from judge.settings import checked_url


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="what can be fetched")
    get = actions.add_parser("get", help="fetch into your cache folder")
    get.add_argument("names", metavar="NAME", nargs="+", help="as in `judge data list`, or a suite")
    get.add_argument(
        "--mirror",
        metavar="URL",
        help="fetch from URL/OWNER/REPOSITORY/COMMIT/PATH, and not from the publisher",
    )
    for action in (listing, get):
        flags.add_json_flag(action)


def run(arguments: Namespace) -> Exit:
    names = _get(arguments) if arguments.action == "get" else list(DATASETS)
    report = {name: _described(name) for name in names}
    if arguments.json:
        print_json(report)
    elif arguments.action == "get":
        for name, found in report.items():
            state = "not checked" if "by_hand" in found else "checked"
            print(f"{name} ({found['licence']}): {state}, in {found['folder']}")
    else:
        rows = [
            [name, _state(found), found["licence"], found["about"]]
            for name, found in report.items()
        ]
        print(table(["name", "downloaded", "licence", "contents"], rows, left=4))
    return Exit.DONE


def _get(arguments: Namespace) -> list[str]:
    names = list(dict.fromkeys(name for given in arguments.names for name in _data_sets(given)))
    try:
        mirror = arguments.mirror and checked_url(arguments.mirror)
    except ValueError:
        raise UsageError("--mirror: expected an http or https URL") from None
    download(names, mirror)
    if by_hand := [name for name in names if not is_downloaded(name)]:
        raise DownloadFailed(f"{', '.join(by_hand)} must be fetched by hand. {how_to_get(by_hand)}")
    return names


def _data_sets(given: str) -> list[str]:
    """Those that a data set's, a benchmark's or a suite's name stands for."""
    name = given.lower().replace("_", "-")
    if name in DATASETS:
        return [name]
    if name in BENCHMARKS:
        if own := download_of(name):
            return [own]
        raise UsageError(f"--bench {name} scores your own rows, and has nothing to fetch")
    if name in built_in_suites() or os.path.isfile(given):
        suite, folder = load_suite(name if name in built_in_suites() else given)
        # A suite file that names its own data needs no other.
        return [n for e in suite.benchmarks if not (folder and e.data) for n in e.data_sets]
    raise UsageError(unknown("data set", name, [*DATASETS, *built_in_suites()]))


def _state(found: Json) -> str:
    return "yes" if found["downloaded"] else "by hand" if "by_hand" in found else "no"


def _described(name: str) -> Json:
    dataset, folder = DATASETS[name], data_folder(name)
    return {
        "about": dataset.about,
        "licence": dataset.licence,
        "folder": str(folder),
        "downloaded": is_downloaded(name) and all(is_sound(f, folder) for f in dataset.files),
    } | ({"by_hand": dataset.by_hand} if dataset.by_hand else {})
