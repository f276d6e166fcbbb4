"""The limiter against simulated providers, on a clock that jumps instead of waiting."""

import asyncio
import random

import pytest

from judge.backends.base import NO_QUOTAS, Quota, Quotas
from judge.calls.limiter import LocalLimiter
from tests.support.clock import JumpingLoop


class Provider:
    """A bucket that holds `burst` seconds of the limit. `others` is the share that others use."""

    def __init__(self, limit, *, burst=1.0, tokens=False, headers=True, others=0.0, stray=0.0):
        self.limit, self.tokens, self.headers, self.stray = limit, tokens, headers, stray
        self.rate = limit / 60 * (1 - others)
        self.size = self.level = max(1, limit / 60 * burst)
        self.filled, self.refused, self.admitted = 0.0, 0, []

    def admit(self, now, tokens, draw):
        amount = tokens if self.tokens else 1
        self.level, self.filled = min(self.size, self.level + (now - self.filled) * self.rate), now
        pause = (amount - self.level) / self.rate if self.level < amount else None
        pause = pause or (0.25 if draw.random() < self.stray else None)
        self.refused += bool(pause)
        if not pause:
            self.level -= amount
            self.admitted.append((now, amount))
        quota = Quota(self.limit, int(self.level))
        stated = Quotas(tokens=quota) if self.tokens else Quotas(requests=quota)
        return pause, stated if self.headers else NO_QUOTAS


def simulate(provider, calls, *, workers=64, latency=1.0, miscount=1.0, **limits):
    """Gives the share of the limit that was used, and the share of requests refused."""
    loop, draw, queue = JumpingLoop(), random.Random(0), iter(range(calls))
    limiter = LocalLimiter(clock=loop.time, **limits)

    async def work():
        for _ in queue:
            tokens, pause = draw.randint(200, 1800), True
            while pause:
                permit = await limiter.acquire(int(tokens * miscount))
                await asyncio.sleep(draw.uniform(0.002, 0.01))
                pause, quotas = provider.admit(loop.now, tokens, draw)
                await asyncio.sleep(0.002 if pause else latency * draw.uniform(0.5, 1.5))
                await limiter.report(permit, quotas, pause=pause)

    async def main():
        await asyncio.gather(*(work() for _ in range(workers)))

    loop.run_until_complete(main())
    loop.close()
    allowed = provider.admitted[-1][0] * provider.rate + provider.size
    used = sum(amount for _, amount in provider.admitted) / allowed
    return used, provider.refused / (calls + provider.refused)


@pytest.mark.parametrize(
    ("provider", "options"),
    [
        (Provider(60), {}),
        (Provider(600), {}),
        (Provider(3000), {"workers": 256}),
        (Provider(3000), {"workers": 256, "latency": 0.05}),
        (Provider(600, burst=60), {"latency": 3}),
        (Provider(600, burst=5, others=0.3), {}),
        (Provider(600_000, burst=5, tokens=True), {}),
        (Provider(600_000, burst=60, tokens=True), {"miscount": 0.7}),
        (Provider(600_000, burst=60, tokens=True), {"miscount": 2}),
    ],
)
def test_headers_lead_to_the_limit(provider, options):
    used, refused = simulate(provider, 1500, **options)
    assert used > 0.95
    assert refused < 0.02


@pytest.mark.parametrize(
    "provider",
    [
        Provider(60, headers=False, burst=5),
        Provider(1200, headers=False),
        Provider(600, headers=False, burst=10),
        Provider(600_000, headers=False, burst=5, tokens=True),
    ],
)
def test_refusals_alone_lead_close_to_it(provider):
    used, refused = simulate(provider, 3000)
    assert used > 0.9
    assert refused < 0.06


@pytest.mark.parametrize("name", ["rpm", "tpm"])
def test_the_users_limit_holds_in_every_minute(name):
    provider, limit = Provider(1e9, tokens=name == "tpm"), {"rpm": 300, "tpm": 300_000}[name]
    simulate(provider, 700, **{name: limit})
    starts = [at for at, _ in provider.admitted[:300:10]]
    minutes = [sum(n for at, n in provider.admitted if s <= at < s + 60) for s in starts]
    assert 0.97 * limit < max(minutes) <= limit


def test_stray_refusals_pause_everyone_and_set_no_limit():
    provider = Provider(1e9, headers=False, stray=0.04)
    simulate(provider, 2000, latency=0.01)
    pauses = 0.25 * provider.refused
    assert pauses / 4 < provider.admitted[-1][0] < pauses + 1


def test_a_limit_that_is_not_reached_costs_no_time():
    provider = Provider(30_000, burst=60)
    simulate(provider, 1280, workers=256)
    assert provider.admitted[-1][0] < 5.5
