"""Writes a rubric as a TOML file that people can read and edit."""

import tomli_w

from judge.rubrics.schema import Rubric

_LAST = ("guidelines", "prompt", "examples", "aligned")


def rubric_toml(rubric: Rubric) -> str:
    """Without its `name`, which the file's own then gives."""
    document = rubric.to_json()
    del document["name"]
    ordered = sorted(document, key=lambda key: _LAST.index(key) if key in _LAST else -1)
    # A string of several lines cannot keep a carriage return, which is part of an example's text.
    readable = "\\r" not in repr(document)
    return tomli_w.dumps({key: document[key] for key in ordered}, multiline_strings=readable)
