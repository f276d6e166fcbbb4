"""Recognises a log by its content, and puts its records through its format's reader."""

import logging
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from judge.errors import InputError, counted, some
from judge.inputs.formats.json import first_json
from judge.inputs.logs.base import LeftOut, Log, LogFormat
from judge.inputs.logs.registry import format_of
from judge.inputs.reading import current_reading
from judge.inputs.text import TextFile
from judge.jsontext import Json

logger = logging.getLogger(__name__)

RawRow = tuple[str, Any, Json | None]
"""An origin, the cells, and the log's own record if a reader made them."""

_MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


def rows_of(log: Log, as_log: Callable[[Json], bool] | None) -> Iterator[RawRow]:
    if as_log:
        first = _beginning(log)
        if not format_of(first):  # it may still be a table of a log's records, or a wrapped list
            head = list(islice(log.records, 1))
            first, log = head and head[0][1], replace(log, records=chain(head, log.records))
        if (form := format_of(first)) and as_log(first):
            return _read(form(replace(log, first=first)))
    return ((origin, cells, None) for origin, cells in log.records)


def _beginning(log: Log) -> Any:
    """What is wrong with a file is for its ordinary reader to say."""
    if log.binary is None:
        return None
    with suppress(InputError, zipfile.BadZipFile):
        if log.is_archive:
            with zipfile.ZipFile(log.binary) as archive:
                return dict.fromkeys(archive.namelist())
        log.binary.seek(0)
        file = TextFile(log.name, log.binary)
        if file.head().startswith(("{", "[")):
            return first_json(file)
    return None


def _read(form: LogFormat) -> Iterator[RawRow]:
    name = origin = form.log.name
    left_out: dict[str, list[str]] = {}
    read = 0
    try:
        for origin, record in form.records():
            try:
                cells = form.row(record)
            except LeftOut as reason:
                left_out.setdefault(str(reason), []).append(origin.rpartition(", ")[2])
                continue
            read += 1
            yield origin, cells, record if isinstance(record, dict) else {}
    except _MALFORMED as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{origin}: cannot be read as a log of {form.title}: {cause}") from None
    for why, places in left_out.items():
        note = f"left out of {Path(name).name}, as {why}: {counted(len(places), 'record')}"
        if not read:
            raise InputError(f"{name}: this log of {form.title} has nothing to judge: {why}")
        logger.warning("%s (%s)", note, some(places))
        current_reading().notes.append(f"{note} ({some(places)})")
