"""Finds groups that are probably one group, spelt in several ways."""

import unicodedata
from collections.abc import Iterable

from judge.errors import some
from judge.inputs.columns import folded


def spelling_notes(column: str, labels: Iterable[str]) -> list[str]:
    """They are not merged, since `us` and `US` may well be two groups."""
    spellings: dict[str, list[str]] = {}
    for label in labels:
        spellings.setdefault(folded(label), []).append(label)
    alike = [" and ".join(_shown(group)) for group in spellings.values() if len(group) > 1]
    if not alike:
        return []
    return [
        f"groups of {column} differ only in letter case, spacing, Unicode form or a final full "
        f"stop, and are counted apart: {some(alike)}"
    ]


def _shown(labels: list[str]) -> list[str]:
    """With escapes if two of them would look the same."""
    looks = {unicodedata.normalize("NFC", label) for label in labels}
    return [(repr if len(looks) == len(labels) else ascii)(label) for label in labels]
