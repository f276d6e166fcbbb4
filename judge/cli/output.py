"""What every command prints with: tables, JSON and notes."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from judge.cli.status import printable


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> str:
    """Columns after the first `left` are aligned right."""
    lines = [[" ".join(printable(cell).split("\n")) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

    def pad(index: int, cell: str) -> str:
        space = " " * (widths[index] - _width(cell))
        return cell + space if index < left else space + cell

    return "\n".join("  ".join(pad(*cell) for cell in enumerate(line)).rstrip() for line in lines)


def _width(text: str) -> int:
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)


def print_parts(parts: Iterable[str], notes: Iterable[str] = ()) -> None:
    footing = "\n".join(f"note: {note}" for note in notes)
    print(printable("\n\n".join(filter(None, [*parts, footing]))))
