"""The groups that `--group-by` puts rows in. A row with a list is in the group of each item."""

from collections.abc import Iterator

from judge.inputs.columns import labels_of
from judge.runs.manifest import Manifest
from judge.stats.table import ScoreTable

NO_GROUP = "(none)"


def groups_of(label: str) -> list[str]:
    """From a label in `Result.groups`, where a list stands as JSON."""
    return labels_of(label) or [NO_GROUP]


def split(table: ScoreTable, column: str, manifest: Manifest) -> Iterator[tuple[str, ScoreTable]]:
    if column in manifest.list_columns:
        return table.split_by_item(column, groups_of)
    return table.split(column)
