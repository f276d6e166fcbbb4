"""Scorers by name. A new one is one file and one line here."""

from functools import cache
from pkgutil import resolve_name

from judge import entry_points
from judge.errors import UsageError, unknown
from judge.scorers.base import RowScorer

RUBRIC = "rubric"

SCORERS: dict[str, str] = {
    RUBRIC: "judge.scorers.rubric:RubricScorer",
}

CHECKS: dict[str, str] = {
    "checklist": "judge.scorers.checklist:ChecklistScorer",
    "python": "judge.scorers.function:FunctionScorer",
    "match": "judge.scorers.rules.reference:Match",
    "equals": "judge.scorers.rules.text:Equals",
    "not_equals": "judge.scorers.rules.text:NotEquals",
    "contains": "judge.scorers.rules.text:Contains",
    "contains_any": "judge.scorers.rules.text:ContainsAny",
    "not_contains": "judge.scorers.rules.text:NotContains",
    "regex": "judge.scorers.rules.text:Regex",
    "not_regex": "judge.scorers.rules.text:NotRegex",
    "json": "judge.scorers.rules.json:ValidJson",
    "json_schema": "judge.scorers.rules.json:JsonSchema",
    "min_chars": "judge.scorers.rules.limits:MinChars",
    "max_chars": "judge.scorers.rules.limits:MaxChars",
    "min_words": "judge.scorers.rules.limits:MinWords",
    "max_words": "judge.scorers.rules.limits:MaxWords",
    "max_cost": "judge.scorers.rules.limits:MaxCost",
    "max_latency": "judge.scorers.rules.limits:MaxLatency",
    "score_column": "judge.scorers.rules.recorded:ScoreColumn",
    "expected_calls": "judge.scorers.rules.tool_calls:ExpectedCalls",
    "never_calls": "judge.scorers.rules.tool_calls:NeverCalls",
    "max_tool_calls": "judge.scorers.rules.tool_calls:MaxToolCalls",
    "max_repeats": "judge.scorers.rules.tool_calls:MaxRepeats",
}
"""By their key in a checks file. The key's value is the scorer's option `value`."""

CHECK_PREFIX = "check:"
"""Before a check's key in `ScorerSpec.kind`, so that it cannot be taken for a benchmark."""


def find_scorer(name: str) -> type[RowScorer] | None:
    if name.startswith(CHECK_PREFIX) and (path := CHECKS.get(name.removeprefix(CHECK_PREFIX))):
        return _with_defaults(name, resolve_name(path))
    if name in SCORERS:
        return _with_defaults(name, resolve_name(SCORERS[name]))
    if name in entry_points.registered(entry_points.SCORERS):
        return _with_defaults(name, entry_points.load(entry_points.SCORERS, name))
    return None


def scorer_class(name: str) -> type[RowScorer]:
    if (found := find_scorer(name)) is None:
        raise UsageError(unknown("scorer", name, scorer_names()))
    return found


def scorer_names() -> set[str]:
    return {*SCORERS, *entry_points.registered(entry_points.SCORERS)}


@cache
def _with_defaults(name: str, scorer: type) -> type[RowScorer]:
    if issubclass(scorer, RowScorer):
        return scorer
    if not (getattr(scorer, "measures", None) and hasattr(scorer, "score")):
        raise UsageError(f"the plug-in scorer {name!r} needs `measures` and a `score` method")
    return type(scorer.__name__, (scorer, RowScorer), {"__module__": scorer.__module__})
