"""What `judge data get` can fetch, and where it lies. The data sets are in datasets.toml."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from judge.errors import UsageError
from judge.jsontext import Json


class File(NamedTuple):
    name: str
    """Its path inside the data set's folder."""
    commit: str
    """`owner/repository/sha` at the original publisher, or else `host/folder`."""
    path: str
    sha256: str
    on_hub: bool = False
    """The repository is a Hugging Face data set, not on GitHub."""
    on_own_host: bool = False


class Dataset(NamedTuple):
    about: str
    licence: str
    files: tuple[File, ...]
    adds_to: str | None = None
    """The data set whose folder it shares."""
    main: str = ""
    """The file that stands for it, if its reader takes no folder."""
    unpack: str | None = None
    """Its file is a tar archive, of which the members that match this pattern are wanted."""
    by_hand: str | None = None
    """It is gated or has no known checksum: what the user must fetch, and from where."""


def _dataset(entry: Json) -> Dataset:
    files = []
    for source, listed in entry.pop("sources", {}).items():
        kind, _, place = source.partition(":")
        where = {"on_hub": kind == "hub", "on_own_host": kind == "https"}
        for path, sha256, *name in listed:
            files.append(File(name[0] if name else path, place.lstrip("/"), path, sha256, **where))
    return Dataset(files=tuple(files), **entry)


DATASETS = {
    name: _dataset(entry)
    for name, entry in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
}


def data_folder(name: str) -> Path:
    shared = DATASETS[name].adds_to if name in DATASETS else None
    return user_cache_path("judge") / "data" / (shared or name)


def is_downloaded(name: str) -> bool:
    """A quick look, with no checksums."""
    dataset, folder = DATASETS[name], data_folder(name)
    if dataset.by_hand:
        return folder.is_dir() and any(folder.iterdir())
    unpacked = not dataset.unpack or any(path.is_dir() for path in folder.glob("*"))
    return unpacked and all((folder / file.name).is_file() for file in dataset.files)


def downloaded(name: str) -> Path:
    """What to read in place of `--data`. Raises MissingData."""
    if not is_downloaded(name):
        raise MissingData([name])
    return data_folder(name) / DATASETS[name].main


def how_to_get(names: Sequence[str]) -> str:
    """One command for all that can be fetched, and a sentence for each of the rest."""
    fetched = [name for name in names if not DATASETS[name].by_hand]
    steps = [f"Run `judge data get {' '.join(fetched)}`"] if fetched else []
    steps += [
        f"For {name}, save {DATASETS[name].by_hand}, in {data_folder(name)}"
        for name in names
        if name not in fetched
    ]
    return ". ".join(steps)


class MissingData(UsageError):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(
            f"the data of {', '.join(names)} is not on this machine. {how_to_get(names)}, "
            f"or name a local copy with --data PATH"
        )
