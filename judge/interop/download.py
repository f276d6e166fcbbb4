"""Fetching a data set's files, each checked against its pinned SHA-256."""

import hashlib
import re
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path

import httpx

from judge.backends.http import proxy_for, tls_context
from judge.benchmarks.datasets import DATASETS, File, data_folder
from judge.errors import JudgeError
from judge.files import replacing

MAX_FILE_BYTES = 1 << 30

_GITHUB = "https://raw.githubusercontent.com"
_HUB = "https://huggingface.co/datasets"
_TIMEOUT = 30


class DownloadFailed(JudgeError):
    """A file could not be fetched, or is not the pinned one."""


def is_sound(file: File, folder: Path) -> bool:
    try:
        with (folder / file.name).open("rb") as stored:
            return hashlib.file_digest(stored, "sha256").hexdigest() == file.sha256
    except OSError:
        return False


def download(names: Sequence[str], mirror: str | None = None) -> None:
    """Fetch what is missing or changed. A data set that fails does not hold up the others."""
    causes, steps = [], []
    with httpx.Client(
        timeout=_TIMEOUT,
        follow_redirects=True,
        verify=tls_context(),
        proxy=proxy_for(mirror or _GITHUB),
        trust_env=False,
    ) as client:
        for name in names:
            dataset, folder = DATASETS[name], data_folder(name)
            wanted = [file for file in dataset.files if not is_sound(file, folder)]
            try:
                while wanted:
                    _fetch(client, _url(wanted[0], mirror), wanted[0], folder / wanted[0].name)
                    del wanted[0]
                if dataset.unpack:
                    _unpack(folder / dataset.files[0].name, dataset.unpack)
            except (httpx.HTTPError, tarfile.TarError, DownloadFailed) as error:
                file = (wanted or dataset.files)[0]
                why = str(error) or type(error).__name__
                causes.append(f"cannot download {file.name} of {name}: {why}")
                steps += [f"  {_url(each)}\n    as {folder / each.name}" for each in wanted]
    if causes:
        advice = "Fetch these on another machine, save them here, and run the command again"
        raise DownloadFailed("\n".join([*causes, f"{advice} to check them:", *steps]))


def _url(file: File, mirror: str | None = None) -> str:
    if mirror:
        return f"{mirror}/{file.commit}/{file.path}"
    if file.on_hub:
        repository, _, sha = file.commit.rpartition("/")
        return f"{_HUB}/{repository}/resolve/{sha}/{file.path}"
    if file.on_own_host:
        return f"https://{file.commit}/{file.path}"
    return f"{_GITHUB}/{file.commit}/{file.path}"


def _fetch(client: httpx.Client, url: str, file: File, target: Path) -> None:
    with client.stream("GET", url) as response:
        if not response.is_success:
            raise DownloadFailed(f"the server answered {response.status_code}")
        target.parent.mkdir(parents=True, exist_ok=True)
        hashed = hashlib.sha256()
        with replacing(target) as out:
            for chunk in response.iter_bytes():
                hashed.update(chunk)
                out.write(chunk)
                _check_size(out.tell())
            if hashed.hexdigest() != file.sha256:
                raise DownloadFailed(f"its SHA-256 is {hashed.hexdigest()}, not {file.sha256}")


def _unpack(archive: Path, wanted: str) -> None:
    """Only plain files whose whole name fits the pattern, so none lands outside the folder."""
    with tarfile.open(archive, "r:") as tar:
        members = [each for each in tar if each.isfile() and re.fullmatch(wanted, each.name)]
        _check_size(sum(member.size for member in members))
        if not members:
            raise DownloadFailed("the archive holds none of the expected files")
        for member in members:
            target = archive.parent / member.name
            target.parent.mkdir(parents=True, exist_ok=True)
            content = tar.extractfile(member)
            assert content is not None
            with replacing(target) as out:
                shutil.copyfileobj(content, out)


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DownloadFailed(f"it is over the limit of {MAX_FILE_BYTES >> 20:,} MB")
