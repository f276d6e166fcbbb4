"""A cap on spending. A call holds the most that it could cost before it is sent."""

import asyncio
import math
from collections.abc import Iterable
from typing import Protocol

from judge.errors import CallFailed, UsageError

OVER_BUDGET = "over_budget"

_ROUNDING = 1e-9


class Cap(Protocol):
    """What the scheduler needs of a budget, wherever its account is kept."""

    async def reserve(self, usd: float, *, wait: bool = True) -> bool:
        """Hold `usd`, or say that it does not fit. It may wait for other holds to be settled."""
        ...

    async def settle(self, held: float, spent: float) -> None:
        """Give up a hold, and book what was really spent."""
        ...


class Budget:
    """At most `limit` dollars, for all the runs and calls that are given this object."""

    def __init__(self, limit: float, *, spent: float = 0.0) -> None:
        if not (math.isfinite(limit) and limit >= 0):
            raise UsageError(f"a budget is a number of dollars from 0 up, not {limit}")
        self.limit = limit
        self.spent = spent
        """It counts a call that may have been billed, such as one that timed out, at its most."""
        self._held = 0.0
        self._turn = asyncio.Lock()
        self._settled = asyncio.Event()

    def __repr__(self) -> str:
        return f"Budget({self.limit}, spent={self.spent:.6f})"

    async def reserve(self, usd: float, *, wait: bool = True) -> bool:
        if wait:
            async with self._turn:  # first come, first served: long prompts are not passed over
                while self._held and self.spent + usd <= self.limit and not self._fits(usd):
                    self._settled.clear()
                    await self._settled.wait()
        if not self._fits(usd):
            return False
        self._held += usd
        return True

    async def settle(self, held: float, spent: float) -> None:
        self.spent += spent
        self._held = self._held - held if self._held - held > _ROUNDING else 0.0
        self._settled.set()

    def _fits(self, usd: float) -> bool:
        return self.spent + self._held + usd <= self.limit


def over_budget() -> CallFailed:
    return CallFailed(OVER_BUDGET, "the call was not made: it could have passed the cost cap")


class BudgetSet:
    """The caps on one run, narrowest first. After one refusal it pays for nothing more.

    Going on with whichever calls still fit would score the short rows and drop the long ones.
    """

    def __init__(self, caps: Iterable[Cap | None]) -> None:
        self.caps = [cap for cap in caps if cap is not None]
        self.limit = min((getattr(cap, "limit", math.inf) for cap in self.caps), default=math.inf)
        self.empty = False

    async def reserve(self, usd: float, *, wait: bool = True) -> bool:
        if usd > self.limit:
            return False  # it fails alone, or no rerun would ever get past its row
        held: list[Cap] = []
        try:
            for cap in self.caps:
                if self.empty or not await cap.reserve(usd, wait=wait):
                    self.empty |= wait
                    return False
                held.append(cap)
            if self.empty:
                return False
            held = []
            return True
        finally:
            for cap in held:
                await cap.settle(usd, 0.0)

    async def settle(self, held: float, spent: float) -> None:
        for cap in self.caps:
            await cap.settle(held, spent)
