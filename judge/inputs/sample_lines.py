"""Reads samples back from a scratch file in which judge wrote one a line."""

from collections.abc import Iterator
from typing import IO

from judge import jsontext
from judge.types import Sample


def sample_on(line: bytes) -> Sample:
    return Sample.from_json(jsontext.parsed(line))


def read_samples(file: IO[bytes]) -> Iterator[Sample]:
    file.seek(0)
    yield from map(sample_on, file)
