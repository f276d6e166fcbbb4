"""The interface of a run option."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from judge.runs.manifest import Manifest
from judge.runs.task import Task
from judge.scorers.base import Method, ScorerSpec
from judge.types import Sample


class Flag(NamedTuple):
    """An argument of `Judge.score`, and the flag of `judge score` with the same name."""

    name: str
    metavar: str
    help: str
    parse: Callable[[str], Any] = str
    repeatable: bool = False


@dataclass(frozen=True, kw_only=True)
class Planning:
    """What a run option may use before the first call."""

    given: Mapping[str, Any]
    """The values of the run options' flags. One that was not given is absent."""
    fields: Mapping[str, str]
    samples: Callable[[], Iterator[Sample]]
    method_with: Callable[[ScorerSpec, str], Awaitable[Method]]
    """How a scorer would ask another judge, under the run's other settings."""
    task_of: Callable[[Manifest], Task]


class RunOption:
    """`plan` puts into the manifest all that the other methods need, so that the run replays."""

    flags: ClassVar[tuple[Flag, ...]] = ()
    roles: ClassVar[tuple[str, ...]] = ()
    """Roles of `--field` that name columns of the option's own file, if its first flag is given."""

    async def plan(self, manifest: Manifest, planning: Planning) -> Manifest:
        """Check the option's flags, and record it. It is called for every run."""
        return manifest

    def for_scorer(self, task: Task, spec: ScorerSpec) -> Task:
        """Change one scorer's task, according to its spec."""
        return task

    def for_run(self, task: Task, stored: Any) -> Task:
        """Change the run's task. It is called only if `plan` stored a value under its name."""
        return task
