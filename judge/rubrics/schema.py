"""The rubric file format."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator

from judge.jsontext import Json, rounded
from judge.settings import Strict

RUBRIC_FORMAT = 1

_SIDES = {"first": 1.0, "tie": 0.5, "second": 0.0}
_MOST_OPTIONS = 101
_OPENINGS = {"number": "Rating: [[", "letter": "Verdict: [[", "label": "Verdict:", "token": ""}


class Verdict(Strict):
    """The form that the judge's verdict takes, and what each verdict is worth."""

    form: Literal["number", "letter", "label", "json", "token"]
    scale: tuple[float, float] | None = None
    choices: dict[str, float] | None = None
    """In a pairwise rubric, the share of the win that goes to the answer shown first."""
    pattern: str | None = None
    """A regular expression with one group, in place of the form's own marker."""
    several: Literal["last", "first", "must_agree"] = "last"
    field: str | None = None
    json_schema: Json | None = None

    @field_validator("choices", mode="before")
    @classmethod
    def _sides_as_shares(cls, choices: Any) -> Any:
        if not isinstance(choices, dict):
            return choices
        return {
            str(name): _SIDES.get(worth, worth) if isinstance(worth, str) else worth
            for name, worth in choices.items()
        }

    @model_validator(mode="after")
    def _fits_its_form(self) -> Self:
        if (self.scale is None) == (self.choices is None):
            raise ValueError("give either `scale` or `choices`")
        if self.form == "number" and not self.scale:
            raise ValueError("the form 'number' needs a `scale`, such as [1, 10]")
        if self.form in ("letter", "label") and not self.choices:
            raise ValueError(f"the form {self.form!r} needs `choices`")
        if self.bounds[0] >= self.bounds[1]:
            raise ValueError("a scale must rise, and choices must differ in worth")
        if any(not name or name != name.strip() for name in self.choices or ()):
            raise ValueError("a choice may not be empty, or begin or end with a space")
        if (self.form == "json") != (self.field is not None):
            raise ValueError("`field` names the verdict in a JSON reply: the form 'json' needs it")
        if self.form == "token" and not self.options:
            raise ValueError("the form 'token' needs choices, or a short scale of whole numbers")
        if self.pattern is not None:
            _check_pattern(self.pattern)
        if self.json_schema is not None:
            _check_schema(self.json_schema, self.field)
        return self

    @cached_property
    def bounds(self) -> tuple[float, float]:
        worths = self.scale or list((self.choices or {}).values()) or [0.0]
        return self.scale or (min(worths), max(worths))

    @cached_property
    def options(self) -> dict[str, float]:
        """Every verdict with its worth; empty for a scale that cannot be listed."""
        if self.choices:
            return self.choices
        low, high = self.bounds
        if not (low.is_integer() and high.is_integer() and high - low < _MOST_OPTIONS):
            return {}
        return {str(number): float(number) for number in range(int(low), int(high) + 1)}

    @cached_property
    def opening(self) -> str:
        """The words that come just before the verdict in a reply that holds nothing else."""
        if self.form != "json":
            return _OPENINGS[self.form]
        return f'{{"{self.field}":' + (' "' if self.quotes_choices else "")

    @cached_property
    def quotes_choices(self) -> bool:
        literals = r"true|false|-?\d+(\.\d+)?"
        return not all(re.fullmatch(literals, name) for name in self.choices or ())


def _check_pattern(pattern: str) -> None:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"`pattern` is not a regular expression: {error}") from None
    if groups != 1:
        raise ValueError("`pattern` needs exactly one group, around the verdict")


def _check_schema(schema: Json, field: str | None) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"`json_schema` is not a JSON Schema: {error.message}") from None
    if field not in schema.get("properties", ()):
        raise ValueError(f"`json_schema` has no property {field!r} for the verdict")
    if re.search(r"'\$(dynamicR|r)ef': '[^#]", repr(schema)):
        raise ValueError("`json_schema` may refer only to its own parts")


class Option(Strict):
    help: str = ""
    default: str | int | float | bool | None = None
    """Without a default, the option is required."""


class Direct(Strict):
    """How to ask a judge that only gives verdict probabilities. The rest is the rubric's."""

    system: str | None = None
    prompt: str | None = None
    opening: str | None = None
    choices: tuple[str, ...] | None = None
    labels: dict[str, float] | None = None
    """Words to read in place of the verdicts, each with its worth on the rubric's scale."""
    explain: bool = False
    """The judge writes its reasons first, and is then held to a verdict."""
    pair: str | None = None
    """For a classifier of two texts: a template of the second. The prompt is then the first."""


class Example(Strict):
    """A row with the verdict that people gave it. It is text, and never read as a template."""

    context: str = ""
    input: str = ""
    references: tuple[str, ...] = ()
    output: str
    output_b: str | None = None
    """In a pairwise rubric: the answer shown second. `output` is then the first."""
    verdict: str
    note: str = ""


class Aligned(Strict):
    """What `judge align` fitted the rubric to."""

    judge: str
    weighted: bool | None = None
    """Whether the pass mark or mapping is for weighted verdicts."""
    rows: tuple[str, ...]
    """The hashes of the rows that it learnt from. Their labels can no longer test it."""


class JudgeDefaults(Strict):
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    params: Json = {}


class Rubric(Strict):
    format: int = RUBRIC_FORMAT
    name: str
    version: Annotated[int, Field(ge=1)] | None = None
    """A built-in rubric has one if it was named with it, as in `correctness@2`."""
    description: str = ""
    kind: Literal["single", "pairwise"] = "single"
    metric: Annotated[str, Field(pattern=r"^[A-Za-z]\w*$")] = "score"
    requires: tuple[Literal["reference", "context", "system"], ...] = ()
    each: Literal["claim", "passage", "reference_claim"] | None = None
    """The judge is asked about each such part of a row, which the prompt gets as `output`."""
    system: str = ""
    prompt: str = ""
    send_as: Literal["chat", "completion", "conversation"] = "chat"
    """`completion` is bare text. `conversation` is the row's own turns, with no prompt."""
    follow_up: str | None = None
    """Said to the judge after an unreadable reply. Without it, the same question is asked again."""
    verdict: Verdict
    options: dict[str, Option] = {}
    direct: Direct = Direct.model_construct()
    judge: JudgeDefaults = JudgeDefaults.model_construct()
    guidelines: str = ""
    examples: tuple[Example, ...] = ()
    """The judge reads the guidelines and the examples before the prompt."""
    pass_mark: FiniteFloat | None = None
    """A row scores 1 if the judge's score is at least this, and otherwise 0."""
    mapping: tuple[tuple[FiniteFloat, FiniteFloat], ...] = ()
    """Points of (the judge's score, the score to report), with straight lines between them."""
    aligned: Aligned | None = None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        choices = self.verdict.choices
        if self.kind == "pairwise" and not (choices and self.verdict.bounds == (0, 1)):
            raise ValueError(
                'a pairwise verdict needs choices such as {A = "first", B = "second", C = "tie"}'
            )
        if self.each and not (self.kind == "single" and self.verdict.bounds == (0, 1)):
            raise ValueError("a rubric with `each` is single, and its verdicts are worth 0 to 1")
        if strays := set(self.direct.choices or ()) - self.verdict.options.keys():
            raise ValueError(f"direct.choices: {sorted(strays)} are not among the verdicts")
        if (labels := self.direct.labels) is not None:
            low, high = self.verdict.bounds
            if self.direct.choices or not all(low <= worth <= high for worth in labels.values()):
                raise ValueError("direct.labels replace direct.choices, and must lie on the scale")
            Verdict(form="token", choices=labels)
        if self.send_as == "conversation" and (self.prompt or self.kind == "pairwise"):
            raise ValueError("a rubric sent as a conversation is single, and has no `prompt`")
        if self.send_as != "conversation" and not self.prompt:
            raise ValueError("prompt: Field required")
        if self.send_as == "completion" and self.follow_up:
            raise ValueError("a rubric sent as a completion has no `follow_up`")
        return self

    @model_validator(mode="after")
    def _examples_and_guidelines_fit(self) -> Self:
        takes_prose = self.send_as != "conversation" and not self.direct.pair
        if (self.guidelines or self.examples) and not takes_prose:
            raise ValueError("a conversation or a pair of texts has no `guidelines` or `examples`")
        if any((each.output_b is None) == (self.kind == "pairwise") for each in self.examples):
            raise ValueError("an example has `output_b` if the rubric is pairwise, and only then")
        return self

    @model_validator(mode="after")
    def _rescaling_fits(self) -> Self:
        marks = [] if self.pass_mark is None else [self.pass_mark]
        if (marks and self.mapping) or ((marks or self.mapping) and self.kind == "pairwise"):
            raise ValueError("only a single rubric has a `pass_mark` or a `mapping`, and not both")
        low, high = self.verdict.bounds
        if not all(low <= score <= high for point in (marks, *self.mapping) for score in point):
            raise ValueError(f"`pass_mark` and `mapping` must lie from {low:g} to {high:g}")
        if any(x0 >= x1 or y0 > y1 for (x0, y0), (x1, y1) in pairwise(self.mapping)):
            raise ValueError("in `mapping`, the judge's scores must rise and the others not fall")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of the scores that it reports."""
        return self.verdict.bounds if self.pass_mark is None else (0.0, 1.0)

    def rescale(self, score: float) -> float:
        """What is reported for a score of the judge's."""
        if self.pass_mark is not None:
            return float(score >= self.pass_mark)
        if not self.mapping:
            return score
        above = bisect_right(self.mapping, score, key=lambda point: point[0])
        if above in (0, len(self.mapping)):
            return self.mapping[max(0, above - 1)][1]
        (x0, y0), (x1, y1) = self.mapping[above - 1 : above + 1]
        return rounded(y0 + (y1 - y0) * (score - x0) / (x1 - x0))

    def to_json(self) -> Json:
        """Without defaults, so that a key added to the format changes no fingerprint."""
        unsaid = {"version"} if self.version == 1 else set()
        stored = self.model_dump(mode="json", exclude_defaults=True, exclude=unsaid)
        return {"format": self.format} | stored
