"""Rows from Parquet, a batch at a time."""

from collections.abc import Iterator
from typing import IO, Any

from judge.errors import InputError, MissingExtra
from judge.files import check_packing
from judge.inputs.text import MAX_ROW_CHARS
from judge.jsontext import Json

_BATCH_ROWS = 256
_BATCH_BYTES = 64 << 20
_BYTES_A_CHARACTER = 4


def parquet_rows(name: str, binary: IO[bytes]) -> Iterator[Json]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ModuleNotFoundError:
        raise MissingExtra(f"{name} is a Parquet file, which", "parquet") from None
    try:
        file = pyarrow.parquet.ParquetFile(binary)
        # pandas keeps its row numbers in such a column.
        columns = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
        rows = _rows(name, binary, file, columns)
        # Of a named index that counts evenly, pandas stores only the start and the step.
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        counting = [index for index in indexes if isinstance(index, dict) and index["name"]]
        for number, row in enumerate(rows):
            yield {i["name"]: i["start"] + number * i["step"] for i in counting} | row
    except (pyarrow.ArrowException, KeyError, ValueError, OverflowError) as error:
        raise InputError(f"{name}: damaged Parquet: {error}") from None


def _rows(name: str, binary: IO[bytes], file: Any, columns: list[str]) -> Iterator[Json]:
    number = 0
    for index in range(file.num_row_groups):
        size = _safe_batch_size(name, file.metadata.row_group(index))
        for column in _lists_that_may_expand(file, index):
            largest, place = max(_largest_rows(binary, file, index, column), default=(0, 0))
            if largest > _BYTES_A_CHARACTER * MAX_ROW_CHARS:
                raise _too_large(f"{name}, row {number + place + 1}")
            size = min(size, _BATCH_BYTES // max(1, largest))
        for batch in file.iter_batches(size, [index], columns, use_threads=False):
            may_be_over = batch.nbytes > MAX_ROW_CHARS
            for row in batch.to_pylist(maps_as_pydicts="strict"):
                number += 1
                if may_be_over and _characters(row) > MAX_ROW_CHARS:
                    raise _too_large(f"{name}, row {number}")
                yield row


def _safe_batch_size(name: str, group: Any) -> int:
    """From the sizes that the footer states, before anything is unpacked."""
    largest_row = 1
    for column in map(group.column, range(group.num_columns)):
        packed, unpacked = column.total_compressed_size, column.total_uncompressed_size
        check_packing(name, packed, unpacked)
        values = column.num_values // max(1, group.num_rows)
        if values > MAX_ROW_CHARS:
            raise _too_large(name)
        largest_row += unpacked // max(1, group.num_rows) + 8 * values
        if column.has_dictionary_page:  # every row may repeat its largest value
            largest_row += max(1, values) * _dictionary_bytes(column)
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES // largest_row))


def _dictionary_bytes(column: Any) -> int:
    packed = max(0, column.data_page_offset - column.dictionary_page_offset)
    return int(packed * column.total_uncompressed_size // max(1, column.total_compressed_size))


def _lists_that_may_expand(file: Any, index: int) -> Iterator[str]:
    """Lists of texts from a dictionary: one row may hold its largest text any number of times."""
    group = file.metadata.row_group(index)
    for place, column in enumerate(map(group.column, range(group.num_columns))):
        is_list = file.schema.column(place).max_repetition_level
        if (
            is_list
            and column.physical_type == "BYTE_ARRAY"
            and column.has_dictionary_page
            and "DELTA_BYTE_ARRAY" not in column.encodings  # Arrow cannot leave these packed
            and column.num_values * column.total_uncompressed_size > _BATCH_BYTES
        ):
            yield column.path_in_schema


def _largest_rows(
    binary: IO[bytes], file: Any, index: int, column: str
) -> Iterator[tuple[int, int]]:
    """The bytes and place of each batch's largest row, while its texts are in the dictionary."""
    import numpy
    import pyarrow
    import pyarrow.compute
    import pyarrow.parquet

    packed = pyarrow.parquet.ParquetFile(binary, metadata=file.metadata, read_dictionary=[column])
    before = known = 0
    for batch in packed.iter_batches(_BATCH_ROWS, [index], [column], use_threads=False):
        values, rows = batch.column(0), numpy.arange(batch.num_rows)
        while not pyarrow.types.is_dictionary(kind := values.type):
            if pyarrow.types.is_struct(kind):
                values = values.flatten()[0]
            elif kind.num_fields:
                rows = rows[pyarrow.compute.list_parent_indices(values).to_numpy()]
                values = values.values
            else:
                return  # such as a decimal
        lengths = pyarrow.compute.binary_length(values.dictionary).take(values.indices)
        sizes = numpy.bincount(rows, lengths.fill_null(0).to_numpy(), batch.num_rows)
        yield int(sizes.max()), before + int(sizes.argmax())
        # A writer whose dictionary is full stores the remaining texts one by one.
        if before and len(values.dictionary) > known:
            break
        before, known = before + batch.num_rows, len(values.dictionary)


def _characters(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return sum(map(_characters, value))
    return len(value) if isinstance(value, str | bytes) else 1


def _too_large(where: str) -> InputError:
    return InputError(f"{where}: the row is over the limit of {MAX_ROW_CHARS:,} characters")
