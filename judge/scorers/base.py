"""The interface of a scorer, and what a run stores in order to rebuild one."""

import asyncio
from collections.abc import Callable, Collection, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from judge.calls.caller import Caller
from judge.errors import UsageError, unknown
from judge.files import explain
from judge.jsontext import Json
from judge.metrics.base import Aggregator
from judge.rubrics.loading import load_rubric
from judge.rubrics.schema import Rubric
from judge.rubrics.verdicts import PARSER_VERSION
from judge.scorers.check import Check, PassMark
from judge.settings import Strict
from judge.types import Failure, Measure, Pin, Sample, Score

T = TypeVar("T")
OptionsT = TypeVar("OptionsT", bound=BaseModel)

JUDGE = "judge"


@dataclass(frozen=True, kw_only=True)
class Setup:
    """All that a scorer needs beside its samples. The manifest keeps it, so a run replays."""

    options: Json = field(default_factory=dict)
    rubrics: dict[str, Rubric] = field(default_factory=dict)
    """By role. A setup without rubrics pins no judge."""
    one_pin: bool = False
    """Every rubric is asked with the `[judge]` settings of the first, and not with its own."""
    models: dict[str, str] = field(default_factory=dict)
    """Specs of models other than the judge, by role."""
    models_max_tokens: int | None = None
    """The limit on those models' replies. It goes into their pins."""
    constants: Json = field(default_factory=dict)
    """Whatever else scoring reads from the benchmark's files."""
    digests: dict[str, str] = field(default_factory=dict)
    """Hashes of the benchmark's `data` and of the `baseline`, never of the predictions."""
    weighted: bool | None = None
    """Whether verdicts are weighted if the user does not say. The Method records the outcome."""
    parser: int = PARSER_VERSION
    """The run's parser version. An older run must replay without the counts added since."""
    notes: list[str] = field(default_factory=list)
    """What a reader of the summary must know. The only part that is outside the fingerprint."""


@dataclass(frozen=True, kw_only=True)
class Method:
    """How a scorer's models are asked. All of it is in the fingerprint."""

    pins: Mapping[str, Pin]
    """By role: `judge`, any that the setup names, and a `rubric_role` where one is needed."""
    direct: bool = False
    """The judge gives verdict probabilities and writes no reasoning."""
    weighted: bool = False
    repeats: int = 1
    auto_repeats: bool = False
    """`repeats` is the most votes, and they stop once the winner is clear."""
    panel: tuple["Method", ...] = ()
    """Further judges, whose scores are averaged with this one's."""
    cascade: "Escalation | None" = None


class Escalation(NamedTuple):
    """A cheap judge that is asked first, and how sure it must be for its verdict to stand."""

    cheap: Method
    threshold: float
    spot_check: float = 0.0
    """The share of its sure verdicts that go to the strong judge as well."""


def rubric_role(rubric: Rubric) -> str:
    """The role of the judge's pin for a rubric whose `[judge]` settings differ from the others'."""
    return f"{JUDGE}:{rubric.name}"


@dataclass(frozen=True, kw_only=True)
class ScorerSpec:
    """One of a run's scorers, as the manifest stores it. A replay rebuilds the scorer from it."""

    kind: str
    """The name of a registered scorer, or of a benchmark."""
    setup: Setup
    name: str = ""
    """In a run of several scorers: the name of its metric."""
    method: Method = field(default_factory=lambda: Method(pins={}))
    """It has no pins until the run is planned."""
    check: Check | None = None
    """In a run of checks: when a row passes it."""
    judge: str | None = None
    """A judge in place of the run's. It is not stored, since planning turns it into a pin."""


class Scorer(Protocol):
    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        """The outcome may depend only on the sample and on replies, or the run cannot replay.

        A CallFailed that escapes becomes the row's failure.
        """
        ...


class RowScorer:
    """The base class of registered scorers, which score the user's own rows.

    Most need only `measures` and `score`. A plug-in gets these defaults without subclassing.
    """

    measures: ClassVar[Mapping[str, Measure]] = {}
    """The values that `score` may return, the headline first."""
    Options: ClassVar[type[BaseModel]] = Strict
    rubric: Any = None
    """The name or path of a rubric, if it asks a judge."""
    counts: ClassVar[Mapping[str, str]] = {}
    """The 0/1 values that the summary also counts, each with the name of its count."""
    aggregators: ClassVar[Sequence[Aggregator]] = ()
    """Its metrics that are not means over rows."""

    def __init__(self, setup: Setup, method: Method) -> None:
        self.setup = setup
        self.method = method

    @classmethod
    def setup_for(cls, options: Mapping[str, Any]) -> Setup:
        """Check the user's options, and read the files that they name."""
        return Setup(
            options=parse_options(cls.Options, options).model_dump(mode="json"),
            rubrics={JUDGE: load_rubric(cls.rubric)} if cls.rubric else {},
        )

    @classmethod
    def measures_for(cls, setup: Setup) -> Mapping[str, Measure]:
        return cls.measures

    @classmethod
    def pass_mark_for(cls, setup: Setup) -> PassMark:
        """When a row passes it as a check, unless the user gives `at_least` or `at_most`."""
        return PassMark()

    @classmethod
    def validator_for(cls, setup: Setup) -> Callable[[Sample], None]:
        """A function that raises InputError for a row that cannot be scored, before any call."""
        return lambda sample: None

    async def score(self, sample: Sample, caller: Caller) -> Score | Failure:
        raise NotImplementedError


def parse_options(
    model: type[OptionsT], given: Mapping[str, Any], others: Collection[str] = ()
) -> OptionsT:
    """The values of `--option`. `others` are names that something else will read."""
    if strays := sorted(given.keys() - model.model_fields.keys() - set(others)):
        raise UsageError(unknown("option", strays[0], [*model.model_fields, *others]))
    try:
        return model(**{name: value for name, value in given.items() if name not in others})
    except ValidationError as error:
        raise UsageError(f"--option {explain(error)}") from None


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run side by side and keep the order. The first error cancels the rest, and is raised bare."""
    coroutines = list(work)
    if len(coroutines) == 1:
        return [await coroutines[0]]
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
