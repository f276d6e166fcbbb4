"""Tokens and their budgets."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from judge import jsontext
from judge.calls.budget import Budget, BudgetSet, Cap
from judge.errors import CacheError, InputError
from judge.files import check_format, write_bytes
from judge.runs.manifest import read_json
from judge.service.config import Config

SPENDING_FORMAT = 1
ANYONE = ""
"""The one account of a service without tokens."""

_WHOLE_SERVICE = "*"


class Ledger:
    """Spending by name, in one file. A call is booked at its most before it is sent.

    So a killed service forgets nothing that it may have been billed for.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.booked: dict[str, float] = {}
        if path.exists():
            stored = read_json(path)
            check_format(stored.get("format"), SPENDING_FORMAT, path)
            try:
                self.booked = {name: float(usd) for name, usd in stored["spent_usd"].items()}
            except (LookupError, AttributeError, TypeError, ValueError):
                raise InputError(f"{path}: damaged: expected dollars by name") from None

    def book(self, name: str, usd: float) -> None:
        self.booked[name] = max(0.0, jsontext.rounded(self.booked.get(name, 0.0) + usd))
        try:
            document = {"format": SPENDING_FORMAT, "spent_usd": self.booked}
            write_bytes(self._path, jsontext.document(document))
        except OSError as error:
            raise CacheError(f"cannot record what is spent: {error.strerror}") from None


class LastingBudget(Budget):
    def __init__(self, limit: float, name: str, ledger: Ledger) -> None:
        super().__init__(limit, spent=ledger.booked.get(name, 0.0))
        self._name = name
        self._ledger = ledger

    async def reserve(self, usd: float, *, wait: bool = True) -> bool:
        if not await super().reserve(usd, wait=wait):
            return False
        try:
            self._ledger.book(self._name, usd)
        except CacheError:
            await self.settle(usd, 0.0)
            raise
        return True

    async def settle(self, held: float, spent: float) -> None:
        await super().settle(held, spent)
        # The hold is on file already, and a reply that is paid for must not be lost to a full disk.
        with suppress(CacheError):
            self._ledger.book(self._name, spent - held)


@dataclass
class Account:
    name: str
    budget: Budget | None
    shared_budget: Budget | None
    in_flight: int = 0
    _backlog: float = 0.0
    _last_request: float = field(default_factory=time.monotonic)

    def cap(self) -> Cap | None:
        """For one request or run: a refusal stops that one, and not the account's next."""
        capped = self.budget or self.shared_budget
        return BudgetSet([self.budget, self.shared_budget]) if capped else None

    def seconds_to_wait(self, per_minute: int) -> float:
        """Count a request against a leaky bucket that holds one minute's worth; 0 if it fits."""
        now = time.monotonic()
        self._backlog = max(0.0, self._backlog - (now - self._last_request) * per_minute / 60)
        self._last_request = now
        if self._backlog + 1 > per_minute:
            return (self._backlog + 1 - per_minute) * 60 / per_minute
        self._backlog += 1
        return 0.0


class Accounts:
    def __init__(self, config: Config, max_cost: float | None, ledger: Ledger) -> None:
        def budget(name: str, limit: float | None) -> Budget | None:
            return None if limit is None else LastingBudget(limit, name, ledger)

        self.need_tokens = bool(config.tokens)
        self.shared_budget = shared = budget(_WHOLE_SERVICE, max_cost)
        self.by_name = {
            name: Account(name, budget(name, token.budget), shared)
            for name, token in config.tokens.items()
        } or {ANYONE: Account(ANYONE, None, shared)}
        self._names = {token.sha256: name for name, token in config.tokens.items()}

    @property
    def capped(self) -> bool:
        return any(account.cap() for account in self.by_name.values())

    def find(self, authorization: bytes) -> Account | None:
        """Only hashes are compared, so the time that it takes says nothing of a token."""
        if not self.need_tokens:
            return self.by_name[ANYONE]
        scheme, _, token = authorization.partition(b" ")
        name = self._names.get(hashlib.sha256(token.strip()).hexdigest())
        return self.by_name[name] if name and scheme.lower() == b"bearer" else None
