"""Inspect's logs: JSON, or a `.eval` archive with a file for each sample."""

import json
import sys
import zipfile
from collections.abc import Iterator
from importlib import import_module
from typing import IO, Any

from judge.errors import InputError, MissingExtra
from judge.inputs.logs.base import LeftOut, LogFormat, Records, Trial, has
from judge.jsontext import Json

MAX_SAMPLE_BYTES = 256_000_000

_HEADERS = ("header.json", "_journal/start.json")  # a run that has not ended has only the second
_ATTACHMENT = "attachment://"
_ZSTD = 93


class Inspect(LogFormat):
    title = "Inspect"

    _task: Json

    @classmethod
    def recognises(cls, first: Json) -> bool:
        """An archive's first record holds the names of its files."""
        return has(first.get("eval"), "task", "model") or any(name in first for name in _HEADERS)

    def records(self) -> Records:
        if self.log.binary and self.log.is_archive:
            return self._archived(self.log.binary)
        ((_, self._task),) = self.log.items("eval")
        return self.log.items("samples", "*")

    def row(self, record: Json) -> Json:
        if record.get("error"):
            raise LeftOut("the sample ended in an error")
        calls = [event for event in record.get("events") or () if event.get("event") == "model"]
        messages = record["messages"]
        if not any(message["role"] == "assistant" for message in messages):
            # A solver may set the output, and add no message.
            choices = (record.get("output") or {}).get("choices")
            if not choices:
                raise LeftOut("the model gave no answer")
            messages = [*messages, choices[0]["message"]]
        columns = {
            "messages": messages,
            "tools": next((call["tools"] for call in calls if call.get("tools")), None),
            "reference": record.get("target"),
        }
        columns = _resolved(columns, record.get("attachments") or {})
        scores = {name: score["value"] for name, score in (record.get("scores") or {}).items()}
        metadata = {**(record.get("metadata") or {}), **scores, "model": self._task["model"]}
        if ((self._task.get("config") or {}).get("epochs") or 1) > 1:
            return Trial(record["id"], record["epoch"]).row(metadata, **columns)
        return {"id": record["id"], **columns, "metadata": metadata}

    def _archived(self, binary: IO[bytes]) -> Iterator[tuple[str, Any]]:
        name = self.log.name
        with zipfile.ZipFile(binary) as listing:
            needs_zstd = any(member.compress_type == _ZSTD for member in listing.infolist())
        module = _zipfile_with_zstd(name) if needs_zstd else zipfile
        with module.ZipFile(binary) as archive:

            def read(member: str) -> Any:
                if archive.getinfo(member).file_size > MAX_SAMPLE_BYTES:
                    raise InputError(f"{name}: {member} is over {MAX_SAMPLE_BYTES:,} bytes")
                try:
                    return json.loads(archive.read(member))
                except Exception as error:  # the decompressors' errors share no base class
                    raise InputError(f"{name}: {member} is damaged: {error}") from None

            members = set(archive.namelist())
            self._task = read(next(header for header in _HEADERS if header in members))["eval"]
            samples = [m for m in members if m.startswith("samples/") and m.endswith(".json")]
            for number, member in enumerate(sorted(samples, key=_by_id_and_epoch), 1):
                yield f"{name}, sample {number}", read(member)


def _zipfile_with_zstd(name: str) -> Any:
    try:
        return zipfile if sys.version_info >= (3, 14) else import_module("backports.zstd.zipfile")
    except ImportError:
        raise MissingExtra(f"{name} is compressed with zstd, which", "zstd") from None


def _by_id_and_epoch(member: str) -> list[str]:
    parts = member.removeprefix("samples/").removesuffix(".json").split("_epoch_")
    return [part.zfill(20) if part.isdecimal() else part for part in parts]


def _resolved(value: Any, attachments: Json) -> Any:
    """Long texts and images are stored once, and referred to."""
    if isinstance(value, dict):
        return {name: _resolved(item, attachments) for name, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        if (found := attachments.get(value.removeprefix(_ATTACHMENT))) is None:
            raise ValueError(f"the sample lacks {value[:60]}")
        return found
    return value
