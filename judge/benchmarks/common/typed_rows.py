"""Rows of a publisher's file, checked against a model of its columns."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from judge.files import explain
from judge.inputs.formats.csv import column_key
from judge.inputs.rows import Row
from judge.types import Sample


class RowModel(BaseModel):
    """Its fields are column names in lower case. Other columns are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


RowT = TypeVar("RowT", bound=RowModel)


def parse_row(row: Row, model: type[RowT]) -> RowT:
    try:
        return model.model_validate({column_key(name): v for name, v in row.cells.items()})
    except ValidationError as error:
        raise row.error(f"not in this benchmark's format ({explain(error)[:300]})") from None


def recorded_sample(
    id_: str, origin: str, question: str = "", answer: str = "", **metadata: Any
) -> Sample:
    """The sample of a recorded verdict, with whatever text its file has kept."""
    known = {name: value for name, value in metadata.items() if value}
    return Sample(id=id_, input=[question], output=[answer], metadata=known, origin=origin)
