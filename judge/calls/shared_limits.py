"""A rate limit and a budget that several machines draw on, kept on the cache's server."""

import asyncio
import hashlib
from contextlib import suppress
from typing import Any

from judge.backends.base import Backend, Quotas
from judge.cache.valkey_link import ALIVE, PREFIX, Link, ServerUnavailable
from judge.calls.limiter import CLIENT, LocalLimiter

_MARGIN = 0.99
_POLL = 0.05
_LONGEST_TURN = 250
"""Milliseconds of the token limit that one call of a service's client takes before others go."""

# Books the next turn under both limits, by the server's clock, and gives the wait until it in ms.
# What a client takes beyond its turn is its own debt, in the hash KEYS[2]. Debts are paid from idle
# time, and by as much as each later turn takes, so the rate holds for the whole. With no gaps it
# books nothing, and gives the client's debt.
_TAKE_TURN = """
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local client, request_gap, token_gap, beyond = ARGV[1], ARGV[2], ARGV[3] or 0, ARGV[4] or 0
local free = redis.call('HMGET', KEYS[1], 'requests', 'tokens', 'paused')
local turn = math.max(now, free[1] or 0, free[2] or 0, free[3] or 0)
local tokens = request_gap and turn or math.max(now, free[2] or 0)
local idle = tokens - (free[2] or tokens)
local debts = redis.call('HGETALL', KEYS[2])
for i = 1, #debts, 2 do
  local debt = math.max(0, debts[i + 1] - idle * 2 / #debts)
  local paid = math.min(debt, token_gap)
  tokens = tokens + paid
  if debt > paid then redis.call('HSET', KEYS[2], debts[i], debt - paid)
  else redis.call('HDEL', KEYS[2], debts[i]) end
end
redis.call('HSET', KEYS[1], 'tokens', tokens + token_gap)
if request_gap then redis.call('HSET', KEYS[1], 'requests', turn + request_gap) end
if beyond + 0 > 0 then redis.call('HINCRBYFLOAT', KEYS[2], client, beyond) end
for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, 86400) end
return math.ceil(request_gap and turn - now or redis.call('HGET', KEYS[2], client) or 0)
"""
_PAUSE = """
local time = redis.call('TIME')
local resume = time[1] * 1000 + time[2] / 1000 + ARGV[1]
redis.call('HSET', KEYS[1], 'paused', math.max(resume, redis.call('HGET', KEYS[1], 'paused') or 0))
redis.call('EXPIRE', KEYS[1], 86400)
"""

# The account is a hash of what each process has spent and holds, in billionths of a dollar.
# A process states its totals, so a command sent twice, or a server that forgot, does no harm.
# Gives 1 if the holds fit, 0 if they may once others settle, -1 if they never will.
_ACCOUNT = """
local me, asked, limit = ARGV[1], ARGV[3] + 0, ARGV[5] + 0
redis.call('HSET', KEYS[1], 'spent:' .. me, ARGV[4], 'held:' .. me, ARGV[2])
local spent, held = 0, 0
local fields = redis.call('HGETALL', KEYS[1])
for i = 1, #fields, 2 do
  local kind, who = string.match(fields[i], '(%a+):(.*)')
  local dead = kind == 'held' and who ~= me and redis.call('EXISTS', ARGV[6] .. who) == 0
  if kind == 'spent' or dead then spent = spent + fields[i + 1] else held = held + fields[i + 1] end
end
if spent + asked > limit then return -1 end
if spent + held + asked > limit then return 0 end
redis.call('HINCRBY', KEYS[1], 'held:' .. me, ARGV[3])
return 1
"""


class SharedLimiter(LocalLimiter):
    """The user's limits and every 429 hold for all machines; each follows the headers itself."""

    def __init__(self, link: Link, name: str, backend: Backend) -> None:
        self._rpm_limit, self._tpm_limit = backend.connection.rpm, backend.connection.tpm
        super().__init__(self._rpm_limit, self._tpm_limit)
        self._link = link
        model = hashlib.sha256(f"{backend.spec.provider}:{backend.spec.model}".encode())
        self._key = f"{PREFIX}turns:{name}:{model.hexdigest()[:16]}"

    async def acquire(self, tokens: int) -> Any:
        request_gap, token_gap = (  # no one call takes more than a minute of every machine's tokens
            min(amount, max(1, limit)) * 60_000 / (limit * _MARGIN) if limit else 0
            for amount, limit in ((1, self._rpm_limit), (tokens, self._tpm_limit))
        )
        beyond = 0 if CLIENT.get() is None else max(0, token_gap - _LONGEST_TURN)
        await self._pace(await self._take_turn(request_gap, token_gap - beyond, beyond))
        return await super().acquire(tokens)

    async def wait_for_share(self, tokens: int) -> None:
        while self._tpm_limit and (debt := await self._take_turn()):
            await self._pace(min(debt, 1))
        await super().wait_for_share(tokens)

    async def _take_turn(self, *gaps: float) -> float:
        """Seconds to wait."""
        keys = self._key, f"{self._key}:debts"
        with suppress(ServerUnavailable):  # then this machine keeps to the limits by itself
            wait = await self._link.send("EVAL", _TAKE_TURN, 2, *keys, CLIENT.get() or "", *gaps)
            return float(wait / 1000)
        return 0

    async def report(self, permit: Any, quotas: Quotas, *, pause: float | None = None) -> None:
        await super().report(permit, quotas, pause=pause)
        if pause:
            with suppress(ServerUnavailable):
                await self._link.send("EVAL", _PAUSE, 1, self._key, pause * 1000, patient=False)


class SharedBudget:
    """At most `limit` dollars for every run that ever uses the name.

    What a dead process held counts as spent, as its calls may have been billed. While the server
    is away nothing is reserved, so the run stops.
    """

    def __init__(self, link: Link, name: str, limit: float) -> None:
        self._link = link
        self._key = f"{PREFIX}budget:{name}"
        self.limit = limit
        self._limit = _billionths(limit)
        self._held = self._spent = 0
        self._turn = asyncio.Lock()
        self._stating = asyncio.Lock()

    async def reserve(self, usd: float, *, wait: bool = True) -> bool:
        if not wait:
            return await self._state(_billionths(usd)) > 0
        async with self._turn:
            while (answer := await self._state(_billionths(usd))) == 0:  # noqa: ASYNC110
                await asyncio.sleep(_POLL)
        return answer > 0

    async def settle(self, held: float, spent: float) -> None:
        self._held = max(0, self._held - _billionths(held))
        self._spent += _billionths(spent)
        with suppress(ServerUnavailable):  # the next statement carries it
            await self._state(0, patient=False)

    async def _state(self, asked: int, *, patient: bool = True) -> int:
        async with self._stating:
            totals = (self._held, asked, self._spent, self._limit)
            answer: int = await self._link.send(
                "EVAL", _ACCOUNT, 1, self._key, self._link.holder, *totals, ALIVE, patient=patient
            )
            self._held += asked * (answer > 0)
            return answer


def _billionths(usd: float) -> int:
    return round(usd * 1e9)
