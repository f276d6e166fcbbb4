"""Every error that judge raises on purpose, arranged by what the caller can do about it."""

import difflib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress


class JudgeError(Exception):
    """The root of the tree."""

    billed = False
    """It ended a call that the provider may charge for all the same."""


class UsageError(JudgeError):
    """A setting or an argument is wrong. Nothing was spent."""


class InputError(UsageError):
    """A file cannot be used. The message names the file, the line and the cause."""


class MissingExtra(UsageError):
    """A feature needs packages that the base install leaves out."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f"{feature} needs the `{extra}` extra. {_how_to_add(extra)}")


def _how_to_add(extra: str) -> str:
    """From where judge was installed, since a package of its name on an index is another one."""
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError, ValueError, LookupError):
        origin = json.loads(metadata.distribution("judge").read_text("direct_url.json") or "")
        if git := origin.get("vcs_info"):
            url = origin["url"].replace("file:///", "file://localhost/")  # pip 23 needs a host
            return f"Run: pip install 'judge[{extra}] @ git+{url}@{git['commit_id']}'"
        if "archive_info" in origin:
            return f"Run: pip install 'judge[{extra}] @ {origin['url']}'"
    return f"In a checkout of judge, run: pip install '.[{extra}]'"


class RunStopped(JudgeError):
    """The run cannot go on. Replies so far are cached, so the same command resumes it."""

    calls_made = 0


class ProviderError(RunStopped):
    """The provider will not serve this run: no quota, no connection, or a long outage."""


class RequestRejected(ProviderError):
    """The provider refuses the key, the model or a setting, so no row can succeed."""


class ModelDrift(RunStopped):
    """Two versions of one judge answered, so their scores cannot share a mean."""


class CacheError(RunStopped):
    """The cache cannot be read or written."""


class CallFailed(JudgeError):
    """One call gave no usable verdict. It fails its row, and the run goes on."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message

    def __str__(self) -> str:
        return f"{self.cause}: {self.message}"


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Word a wrong name so that the reader sees what to type instead."""
    names = sorted(known)
    close = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return f"unknown {what} {name!r}.{hint} Known: {', '.join(names) or 'none'}"


def some(names: Sequence[object], shown: int = 8) -> str:
    """List the first few names and count the rest."""
    listed = ", ".join(map(str, names[:shown]))
    return listed if len(names) <= shown else f"{listed} and {len(names) - shown} more"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
