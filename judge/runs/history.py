"""Where a run came from: its tags and git commit. They are in `usage.json`, outside the replay."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from judge.benchmarks.registry import benchmark_for
from judge.errors import UsageError
from judge.jsontext import Json
from judge.runs.manifest import Manifest

_GIT_SECONDS = 5
_STATUS = ("git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno")


def checked_tags(tags: object) -> dict[str, str]:
    if not isinstance(tags, Mapping):
        raise UsageError('`tags` is a dict, such as {"prompt": "v2"}')
    return {str(key): str(value) for key, value in tags.items()}


def baseline_name(baseline: object, manifest: Manifest) -> str | None:
    """The manifest knows a baseline only by its hash, so that renaming the file changes nothing."""
    if baseline is None and (benchmark := benchmark_for(manifest.bench)):
        return benchmark.usual_baseline(manifest.setup)
    if not isinstance(baseline, str | os.PathLike):
        return None
    return Path(os.fspath(baseline).removesuffix(".gz")).stem


def git_state() -> Json:
    """`commit`, `branch` and `dirty` for the working folder. Empty outside a repository."""
    try:
        status = subprocess.run(
            _STATUS, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return {}
    lines = status.stdout.decode(errors="replace").splitlines()
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    if headers.get("branch.oid", "(initial)") == "(initial)":
        return {}
    state = {"commit": headers["branch.oid"], "dirty": len(lines) > len(headers)}
    branch = headers.get("branch.head", "(detached)")
    return state if branch == "(detached)" else state | {"branch": branch}
