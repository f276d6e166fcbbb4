"""People's labels for some rows of a run: what `--labels` and `judge audit` read.

A labels file is any table that `read_rows` takes (JSONL, JSON, CSV, TSV), with two columns:

    {"id": "capital", "label": 9}
    {"id": "spider", "label": "baseline"}

`id` is the row's id in the run (`81:2` for a turn). `label` is on the scale of the run's headline
metric: a rating, or one of the rubric's own verdict words. For a pairwise run it is `output`,
`baseline` or `tie`, or the output's share of the win from 0 to 1 (a five-point preference is 0,
0.25, 0.5, 0.75 or 1). An empty label is a row not yet labelled. Several rows with one id are
several people's votes, so a corrected label replaces its row. `texts`, where `judge label`
wrote it, must be the hash of the row's texts. `judge align` also reads `note`, the reason for the
label. Other columns are ignored.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from judge.errors import InputError, counted, some, unknown
from judge.files import check_format
from judge.inputs.columns import ROLES, Columns, label
from judge.inputs.numbers import number_in
from judge.inputs.rows import Source, read_rows, source_name
from judge.jsontext import digest
from judge.types import Measure, Sample

LABELS_FORMAT = 1
CHECK = "check"
"""The column that says which of a run's checks a row's label is about."""
FROM_REVIEW = "from_review"
"""The column that marks a second look at a row. Such a label replaces the row's earlier ones."""

Labels = dict[str, list[float]]
"""Each labelled row's votes, by id."""

PREFERENCES = {"output": 1.0, "tie": 0.5, "baseline": 0.0, "win": 1.0, "loss": 0.0}
YES_OR_NO = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "pass": 1.0, "fail": 0.0}

_COLUMNS = {
    "id": ROLES["id"],
    "label": ("label", "human_label human_score human", "rating preference winner score"),
}
_HASH = re.compile("[0-9a-f]{12}")
_NOTE_COLUMNS = {"id": ROLES["id"], "note": ("note", "notes", "comment", "reason", "rationale")}


def texts_hash(sample: Sample, *, swapped: bool = False) -> str:
    """Of what a person saw when they labelled the row."""
    sides = [sample.baseline, sample.output] if swapped else [sample.output, sample.baseline]
    return digest([sample.input, *sides])[:12]


class Texts(NamedTuple):
    """A row's hash, and the one that it would have with output and baseline changed over."""

    own: str
    swapped: str

    @classmethod
    def of(cls, sample: Sample) -> "Texts":
        return cls(texts_hash(sample), texts_hash(sample, swapped=True) if sample.baseline else "")


def without_label(fields: Mapping[str, str]) -> dict[str, str]:
    """The `--field` choices that are for the rows to score."""
    return {role: column for role, column in fields.items() if role != "label"}


def read_labels(
    source: Source,
    measure: Measure,
    words: Mapping[str, float] | None = None,
    known: Mapping[str, Texts] | None = None,
    fields: Mapping[str, str] | None = None,
    check: str | None = None,
) -> Labels:
    """`words` are the labels that are not numbers, and `known` the rows that exist, by id.

    `fields` are the run's. Its id column serves here too, if the file has it.
    The labels of a `check` are in a column of its name, or in rows whose `check` column names it.
    """
    chosen = {role: column for role, column in (fields or {}).items() if role in _COLUMNS}
    if check and "label" not in chosen and check in label_columns(source):
        chosen["label"] = check
    by_name = check is not None and chosen.get("label") == check
    columns = Columns(chosen, _COLUMNS)
    with_usual_id = Columns({role: chosen[role] for role in chosen.keys() - {"id"}}, _COLUMNS)
    spelt = {word.casefold(): worth for word, worth in (words or {}).items()}
    labels: Labels = {}
    strays: dict[str, str] = {}
    foreign: dict[str, str] = {}
    reviewed: set[str] = set()
    only_swapped = True
    for row in read_rows(source, columns.expected):
        if "texts" in row.cells and isinstance(row.cells.get("format"), int):  # by `judge label`
            check_format(row.cells["format"], LABELS_FORMAT, row.origin)
        if check and (label(row.cells.get(CHECK)) or check) != check:
            continue
        if by_name and check not in row.cells:
            continue
        values, _ = columns.split(row, need_fields=False)
        if "id" not in values:
            values, _ = with_usual_id.split(row)
        if missing := sorted(_COLUMNS.keys() - values.keys()):
            raise row.error(
                f"expected the columns id and label, and found {some(list(row.cells))}. "
                f"Name one with --field {missing[0]}=COLUMN"
            )
        if not label(values["label"]):
            continue
        if not (id_ := label(values["id"])):
            raise row.error("the label has no id")
        if row.cells.get(FROM_REVIEW) is True and id_ not in reviewed:
            reviewed.add(id_)
            labels.pop(id_, None)
        elif id_ in reviewed and row.cells.get(FROM_REVIEW) is not True:
            continue
        try:
            labels.setdefault(id_, []).append(_worth(values["label"], measure, spelt))
        except ValueError as error:
            raise row.error(str(error)) from None
        seen = label(row.cells.get("texts"))
        if known is not None and id_ not in known:
            strays.setdefault(id_, row.origin)
        elif known and _HASH.fullmatch(seen) and seen != known[id_].own:
            foreign.setdefault(id_, row.origin)
            only_swapped &= seen == known[id_].swapped
    if strays:
        raise InputError(
            f"{next(iter(strays.values()))}: {counted(len(strays), 'labelled id')} not among the "
            f"rows to score: {some(list(strays))}. The rows' ids are like {min(known or [''])!r}"
        )
    if foreign:
        why = (
            "with output and baseline the other way round. Swap the two files"
            if only_swapped
            else "on other questions or answers than these. Use the labels of this run, "
            "with the same --thinking"
        )
        raise InputError(
            f"{next(iter(foreign.values()))}: {counted(len(foreign), 'row was', 'rows were')} "
            f"labelled ({some(list(foreign))}) {why}"
        )
    if not labels:
        raise InputError(f"{source_name(source)}: no row has a label")
    return labels


def labelled_checks(source: Source, names: Collection[str]) -> list[str]:
    """Those of a run's checks on which the file has a label."""
    found = set()
    for row in read_rows(source):
        found |= {name for name in names if label(row.cells.get(name))}
        if (named := label(row.cells.get(CHECK))) and named not in names:
            raise row.error(unknown("check", named, names))
        found.add(named)
    return [name for name in names if name in found]


def label_columns(source: Source) -> set[str]:
    return {column for row in read_rows(source) for column in row.cells}


def read_notes(
    source: Source, fields: Mapping[str, str], check: str | None = None
) -> dict[str, str]:
    """What people wrote beside their labels, by id. Several notes on one row are joined."""
    chosen = {role: column for role, column in fields.items() if role == "id"}
    readers = Columns(chosen, _NOTE_COLUMNS), Columns({}, _NOTE_COLUMNS)
    notes: dict[str, list[str]] = {}
    for row in read_rows(source):
        if check and (label(row.cells.get(CHECK)) or check) != check:
            continue
        readings = (columns.split(row, need_fields=False)[0] for columns in readers)
        values = next((reading for reading in readings if "id" in reading), {})
        if note := label(values.get("note")):
            notes.setdefault(label(values["id"]), []).append(note)
    return {id_: "\n".join(dict.fromkeys(each)) for id_, each in notes.items()}


def _worth(given: Any, measure: Measure, words: Mapping[str, float]) -> float:
    text = label(given).casefold()
    if text in words:
        return words[text]
    low, high = measure.low, measure.high
    expected = "a number" + (f" from {low:g} to {high:g}" if None not in (low, high) else "")
    expected += f", or one of {', '.join(words)}" if words else ""
    value = number_in(text, "share" if measure.rate else "plain")
    least, most = -1e300 if low is None else low, 1e300 if high is None else high
    if value is not None and least <= value <= most:
        return value
    raise ValueError(f"the label {label(given)[:40]!r} is not {expected}")
