"""A dataset's questions without any predictions, for the commands that work on the data itself."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from judge.benchmarks.base import parse_options
from judge.benchmarks.registry import find_prompt_format
from judge.errors import InputError, UsageError
from judge.inputs.columns import Columns
from judge.inputs.formats.csv import column_key
from judge.inputs.rows import Source, read_rows
from judge.inputs.text import STDIN
from judge.types import Sample

_OPTIONS = ({"choices"}, {"options"}, {"endings"}, {"a", "b"}, {"option_a"}, {"choice_a"})


def read_questions(
    data: Source, bench: str | None, fields: Mapping[str, str], options: Mapping[str, Any]
) -> Iterator[Sample]:
    if bench is None and options:
        raise UsageError("--option has no use without --bench")
    kind = find_prompt_format(bench)
    for question in kind(parse_options(kind.Options, options), data, fields).questions():
        if not question.input:
            raise InputError(
                f"{question.origin}: no input column among {', '.join(question.metadata) or 'none'}"
                ". Name one with --field input=COLUMN, or the data's benchmark with --bench"
            )
        yield question


def has_choices(data: Source) -> bool:
    """Whether the first row has options. A pipe can be read only once, so it is not looked at."""
    if isinstance(data, str | os.PathLike) and (
        data == STDIN or not os.path.isfile(os.path.expanduser(data))
    ):
        return False
    cells = next(read_rows(data, Columns().expected)).cells
    # A list of objects under `choices` is an API's reply.
    replies = {n for n, v in cells.items() if isinstance(v, list) and v and isinstance(v[0], dict)}
    keys = {column_key(name) for name in cells.keys() - replies}
    return any(names <= keys for names in _OPTIONS)
