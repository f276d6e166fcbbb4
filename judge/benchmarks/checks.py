"""Turns each of the user's checks into the spec of a scorer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import NonNegativeFloat, ValidationError

from judge.benchmarks.checks_file import CheckEntry
from judge.errors import UsageError, unknown
from judge.files import explain, read_document
from judge.inputs.columns import labels_of
from judge.jsontext import Json
from judge.rubrics.loading import is_built_in_name, load_rubric
from judge.scorers.base import ScorerSpec, Setup, parse_options
from judge.scorers.check import Check, PassMark
from judge.scorers.function import ARGUMENTS, PYTHON, FunctionOptions
from judge.scorers.registry import CHECK_PREFIX, CHECKS, RUBRIC, scorer_class, scorer_names
from judge.scorers.rubric import rubric_spec
from judge.settings import Strict
from judge.user_code.calling import UserFunction
from judge.user_code.source_hash import source_hash

CRITERION = "criterion"
CRITERION_LAST = "checklist"
"""The rubric that puts the criterion after the row, so that a row's prompts share a prefix."""


class _Common(Strict):
    """The keys that any check may have."""

    at_least: float | None = None
    at_most: float | None = None
    weight: NonNegativeFloat = 1.0
    when: dict[str, Any] = {}
    judge: str | None = None
    description: str = ""


def check_specs(entries: Sequence[CheckEntry], *, whole: bool = False) -> list[ScorerSpec]:
    """With `whole`, a judged check is about the whole conversation unless it says otherwise."""
    # A lone criterion has nothing to share a prefix with, and keeps the keys of its own rubric.
    several = sum(CRITERION in entry.keys and RUBRIC not in entry.keys for entry in entries) > 1
    specs = []
    for entry in entries:
        if whole and entry.keys.keys() & {CRITERION, RUBRIC}:
            entry = entry._replace(keys={"turns": "all", **entry.keys})
        try:
            specs.append(_check_spec(entry, CRITERION_LAST if several else CRITERION))
        except ValidationError as error:
            raise entry.error(explain(error)) from None
        except UsageError as error:
            # The messages of scorers and rubrics speak of the command line.
            cause = str(error).replace("--option value: ", "").replace("--option ", "")
            raise entry.error(cause) from None
    return specs


def as_check(spec: ScorerSpec, common: _Common | None = None) -> ScorerSpec:
    """The scorer with the user's pass mark, or else with its own."""
    common, scorer = common or _Common(), scorer_class(spec.kind)
    mark = PassMark(at_least=common.at_least, at_most=common.at_most)
    measure = next(iter(scorer.measures_for(spec.setup).values()))
    low, high = measure.low, measure.high
    for limit in (mark.at_least, mark.at_most):
        if limit is not None and low is not None and high is not None and not low <= limit <= high:
            raise UsageError(f"the pass mark {limit:g} is not on its scale of {low:g} to {high:g}")
    if mark.at_least is not None and mark.at_most is not None and mark.at_least > mark.at_most:
        raise UsageError("at_least is above at_most, so no row could pass")
    if mark == PassMark():
        mark = scorer.pass_mark_for(spec.setup)
    if common.judge and not spec.setup.rubrics:
        raise UsageError("it asks no judge, so it takes no `judge`")
    when = {column: labels_of(values) for column, values in common.when.items()}
    if not all(when.values()):
        raise UsageError('`when` needs a value for each column, as in {topic = "refund"}')
    check = Check(**mark._asdict(), weight=common.weight, when=when)
    return replace(spec, check=check, judge=common.judge)


def _check_spec(entry: CheckEntry, criterion_rubric: str) -> ScorerSpec:
    options = dict(entry.keys)
    common = _Common(**{key: options.pop(key) for key in _Common.model_fields if key in options})
    if CRITERION in options and RUBRIC not in options:
        if not isinstance(options[CRITERION], str) or not options[CRITERION].strip():
            raise UsageError("a criterion is one text. Give each criterion a check of its own")
        options[RUBRIC] = criterion_rubric
    if "scorer" in options and str(options["scorer"]) not in (known := scorer_names() - {RUBRIC}):
        raise UsageError(unknown("scorer", str(options["scorer"]), known))
    kinds = [key for key in options if key in _READERS or key in CHECKS]
    if not kinds:
        known = {CRITERION, *_READERS, *CHECKS}
        raise UsageError(unknown("kind of check", next(iter(options), ""), known))
    if len(kinds) > 1:
        named = [kind if kind in entry.keys else CRITERION for kind in kinds]
        raise UsageError(f"it has both {named[0]} and {named[1]}. Give each a check of its own")
    key, value = kinds[0], options.pop(kinds[0])
    if key in _READERS:
        spec = _READERS[key](entry, value, options)
    else:
        if key == "json_schema" and isinstance(value, str):
            value = read_document(entry.path(value))
        spec = _scorer(entry, CHECK_PREFIX + key, {**options, "value": value})
    return as_check(replace(spec, name=entry.name), common)


def _rubric(entry: CheckEntry, name: Any, options: Json) -> ScorerSpec:
    path = entry.path(str(name))
    is_file = not is_built_in_name(str(name)) and (path.suffix or path.is_file())
    spec = rubric_spec(load_rubric(path if is_file else str(name)), options)
    if spec.setup.options.get("turns") == "each":
        raise UsageError("`turns` is for the whole run: give --option turns=each")
    # A criterion is met or not, so its metric is a pass rate unless the user asks for --weighted.
    weighted = False if CRITERION in options else None
    return replace(spec, setup=replace(spec.setup, weighted=weighted))


def _scorer(entry: CheckEntry, kind: Any, options: Json) -> ScorerSpec:
    return ScorerSpec(kind=str(kind), setup=scorer_class(str(kind)).setup_for(options))


def _function(entry: CheckEntry, function: Any, options: Json) -> ScorerSpec:
    if not callable(function):
        raise UsageError('expected python = "FILE.py:FUNCTION"')
    UserFunction(function, ARGUMENTS)
    own = parse_options(FunctionOptions, options).model_dump(mode="json", exclude_defaults=True)
    setup = Setup(options={"name": entry.name, **own}, constants={"source": source_hash(function)})
    return ScorerSpec(kind=CHECK_PREFIX + PYTHON, setup=setup)


_READERS: dict[str, Callable[[CheckEntry, Any, Json], ScorerSpec]] = {
    RUBRIC: _rubric,
    "scorer": _scorer,
    PYTHON: _function,
}
"""The keys whose value names something to load. The others are in `CHECKS`."""
