"""The record of a run's calls: what its folder needs in order to replay them."""

from dataclasses import dataclass, field

from judge.calls.budget import OVER_BUDGET, over_budget
from judge.errors import CallFailed
from judge.types import Request


@dataclass(kw_only=True)
class CallRecord:
    keys: set[str] = field(default_factory=set)
    """Every entry that the run read, for its bundle."""
    failed: dict[str, CallFailed] = field(default_factory=dict)
    """Calls that gave no reply, by key."""
    unsent: set[str] = field(default_factory=set)
    """Calls that were over the budget. They can be most of a run, so no manifest lists them."""
    budget_reached: bool = False
    misses: list[Request] = field(default_factory=list)
    """The first few requests that an offline run did not find."""
    prefetched: set[str] = field(default_factory=set)
    """Calls that were made and counted before scoring began, and that it has not read yet."""
    prefetched_retries: set[str] = field(default_factory=set)
    """Further attempts that were paid for before scoring began: cached, but not for free."""

    def add_failure(self, request: Request, failure: CallFailed) -> None:
        """Remember a call that gave no reply, so that it fails again, here and in a replay."""
        self.budget_reached |= failure.cause == OVER_BUDGET
        if failure.cause == OVER_BUDGET and not request.attempt:
            self.unsent.add(request.key)
        else:
            self.failed.setdefault(request.key, CallFailed(failure.cause, failure.message))

    def add_prefetched(self, request: Request) -> None:
        self.prefetched.add(request.key)
        if request.attempt:
            self.prefetched_retries.add(request.key)

    def raise_if_failed(self, request: Request) -> None:
        if failure := self.failed.get(request.key):
            raise CallFailed(failure.cause, failure.message)
        if request.key in self.unsent:
            raise over_budget()
