"""Rows from an Excel workbook."""

import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import islice
from typing import IO, Any

from judge.errors import InputError
from judge.files import check_packing
from judge.inputs.formats.csv import HEADER_WITHIN, column_key, distinct, header_rank
from judge.jsontext import Json

MAX_UNPACKED_BYTES = 1 << 30


def workbook_rows(
    name: str, binary: IO[bytes], expected: Collection[str]
) -> Iterator[tuple[str, Json]]:
    """Cells come as the text of their values, so a sheet and its CSV give the same rows."""
    try:
        parts = zipfile.ZipFile(binary).filelist
        for part in parts:
            check_packing(name, part.compress_size, part.file_size)
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise InputError(f"{name}: over the limit of 1 GB unpacked. Save the sheet as CSV")
        sheet, header_row, header = _find_table(name, binary, expected)
        where = f"{name}, sheet {sheet.title}, line"
        names = distinct(header, expected, f"{where} {header_row}")
        known = [n for n, column in enumerate(names) if column_key(column) in expected]
        formulas: set[str] | None = None
        for number, row in islice(enumerate(_rows(sheet), 1), header_row, None):
            for cell in (row[n] for n in known if n < len(row) and _may_lack_its_value(row[n])):
                formulas = _formulas(binary, sheet.title) if formulas is None else formulas
                if cell.coordinate in formulas:
                    raise InputError(
                        f"{where} {number}: {cell.coordinate} is a formula with no saved value. "
                        f"If it is text that begins with =, save the table as CSV; else open "
                        f"and save it in Excel"
                    )
            cells = list(map(_text, row))
            if any(filled := [cell.strip() for cell in cells]) and filled != header:
                padded = [*cells, *[""] * len(names)]
                yield f"{where} {number}", {n: c for n, c in zip(names, padded, strict=False) if n}
    except InputError:
        raise
    except Exception as error:  # the reader's errors share no base class
        raise InputError(
            f"{name}: a zip archive that cannot be read as an Excel workbook ({error}). "
            f"If it holds the rows' file, unpack it"
        ) from None


def _find_table(
    name: str, binary: IO[bytes], expected: Collection[str]
) -> tuple[Any, int, list[str]]:
    tables = []
    for sheet in _book(binary, data_only=True).worksheets:
        rows = enumerate(([*map(_text, row)] for row in islice(_rows(sheet), HEADER_WITHIN)), 1)
        headers = [(n, [cell.strip() for cell in cells]) for n, cells in rows if any(cells)]
        if headers and sheet.sheet_state == "visible":
            number, names = max(headers, key=lambda row: header_rank(row[0], row[1], expected))
            tables.append((header_rank(number, names, expected)[0], sheet, number, names))
    tables = [table for table in tables if table[0]] or tables
    if len(tables) != 1:
        titles = ", ".join(repr(table[1].title) for table in tables)
        cause = f"ambiguous sheets: {titles}. Save one by itself" if tables else "there are no rows"
        raise InputError(f"{name}: {cause}")
    return tables[0][1:]


def _book(binary: IO[bytes], *, data_only: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        return openpyxl.load_workbook(binary, read_only=True, data_only=data_only)


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    yield from sheet.iter_rows()


def _may_lack_its_value(cell: Any) -> bool:
    """pandas writes text that begins with `=` as a formula, which nothing has worked out."""
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")


def _formulas(binary: IO[bytes], title: str) -> set[str]:
    rows = _rows(_book(binary, data_only=False)[title])
    return {cell.coordinate for row in rows for cell in row if cell.data_type == "f"}


def _text(cell: Any) -> str:
    """As it was typed: Excel keeps `25%` as 0.25, `007` as 7, and a date as its midnight."""
    value = cell.value
    if isinstance(value, str):
        if "_x" in value:
            from openpyxl.utils.escape import unescape

            value = unescape(value)
        return str(value).replace("\r\n", "\n")
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value) in (int, float) and re.fullmatch(r"0(\.0+)?%", cell.number_format):
        return f"{value * 100:.15g}%"
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
