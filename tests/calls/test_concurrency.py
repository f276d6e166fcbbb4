"""The search for the calls in flight: on a clock that jumps, and then over real sockets."""

import asyncio
import math
import random
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from judge import Judge
from judge.backends.base import Backend, Connection, Spec, Transient
from judge.calls import concurrency, gateway, scheduler
from judge.calls.concurrency import MOST, ConcurrencySearch, Slots
from judge.calls.limiter import LocalLimiter
from judge.calls.prices import PriceList
from judge.calls.scheduler import CallState, Scheduler
from judge.errors import CallFailed
from judge.runs.workers import for_each
from judge.types import Message, Reply, Request
from tests.calls.test_limiter import Provider
from tests.support.clock import JumpingLoop
from tests.support.files import rows, write_jsonl
from tests.support.processes import judge_command
from tests.support.server import SPEC

REQUEST = Request(provider="simulated", model="m", messages=(Message("user", "hello"),))


class Simulated(Backend):
    """A server with `slots`, behind which calls queue. `seconds` may depend on its state."""

    def __init__(self, seconds, *, slots=math.inf, full=None, limit=None, spread=0.8, **connection):
        self.url = connection.pop("url", "http://simulated")
        self.draw = random.Random(connection.pop("seed", 0))
        super().__init__(Spec("simulated", "m"), Connection(**connection))
        self.seconds = seconds if callable(seconds) else lambda _: seconds
        self.slots, self.full, self.limit, self.spread = Slots(slots), full, limit, spread
        self.loads, self.reached, self.load, self.timeouts = [], {}, 0, 0

    base_url = property(lambda self: self.url)
    concurrency_grows = property(lambda self: self.connection.concurrency_grows)

    async def send(self, request):
        await asyncio.sleep(self.draw.uniform(0.002, 0.01))
        pause, quotas = None, self.quotas
        if self.limit:
            pause, quotas = self.limit.admit(asyncio.get_running_loop().time(), 1, self.draw)
        if pause or (self.full and self.load >= self.slots.limit):
            self.quotas = quotas
            limited = bool(pause) or self.full == 429
            raise Transient("no", retry_after=pause, rate_limited=limited, overloaded=True)
        self.load += 1
        self.loads.append(self.load)
        self.reached.setdefault(self.load, asyncio.get_running_loop().time())
        try:
            async with asyncio.timeout(self.connection.timeout), self.slots:
                luck = self.draw.lognormvariate(-(self.spread**2) / 2, self.spread)
                await asyncio.sleep(self.seconds(self) * luck)
        except TimeoutError:
            self.timeouts += 1
            raise Transient("no reply in time", overloaded=True) from None
        finally:
            self.load -= 1
        self.quotas = quotas
        return Reply()


def simulate(calls, seconds, concurrency=None, **behaviour):
    """Gives the server, with the seconds that the calls `took` and the bounds that were named."""
    loop = JumpingLoop()
    given = {"concurrency": concurrency} if concurrency else {"concurrency_grows": True}
    server = Simulated(seconds, **behaviour, **given)
    sender = Scheduler(server, LocalLimiter(clock=loop.time), PriceList())
    server.lost, server.bounds = calls, []

    async def keep(_):
        server.lost -= 1
        server.bounds.append(sender.bound()[1])

    async def call(*_):
        with suppress(CallFailed):
            await sender.send(REQUEST, CallState(), keep)

    loop.run_until_complete(for_each(range(calls), call, 32, lambda: 2 * sender.calls_wanted))
    loop.run_until_complete(sender.aclose())
    loop.close()
    server.took, server.bound = loop.now, server.bounds[calls // 2]
    return server


@pytest.fixture(autouse=True)
def files_and_jitter(monkeypatch):
    monkeypatch.setattr(scheduler, "open_files", lambda: math.inf)
    monkeypatch.setattr(scheduler, "random", random.Random(0))


def batching(server):
    return 1 + server.load / 16


def longer_prompts(server):
    return 0.3 if len(server.loads) < 300 else 3


@pytest.mark.parametrize(
    ("calls", "seconds", "best", "behaviour", "bound"),
    [
        (1200, 1, 64, lambda: {"limit": Provider(1200)}, "the rate limit"),
        (
            1200,
            1,
            32,
            lambda: {"limit": Provider(1200, headers=False)},
            ("the rate", "the provider's ref"),
        ),
        (3000, 1, 128, lambda: {"limit": Provider(3000, headers=False)}, "the rate limit"),
        (600, 1, 4, lambda: {"slots": 4}, "the provider's slots"),
        (600, 1, 4, lambda: {"slots": 4, "full": 503}, "the provider's refusals"),
        (1500, batching, 256, lambda: {"spread": 0.4}, "the provider's slots"),
        (2000, longer_prompts, 64, lambda: {"slots": 32}, "the provider's slots"),
    ],
    ids=[
        "headers",
        "429s",
        "429s after a large step",
        "a queue",
        "503s",
        "batching",
        "longer prompts",
    ],
)
def test_it_comes_close_to_the_best_fixed_number(calls, seconds, best, behaviour, bound):
    found, fixed = (simulate(calls, seconds, given, **behaviour()) for given in (None, best))
    assert found.took < 1.3 * fixed.took
    assert found.lost == 0
    assert found.bound.startswith(bound)


@pytest.mark.parametrize("spread", [0, 0.8])
def test_a_server_with_no_limit_is_given_the_most_within_a_few_replies_time(spread):
    server = simulate(3000, 1, spread=spread)
    assert max(server.loads) == MOST
    assert server.reached[MOST] < 7


def test_a_queue_is_kept_short():
    assert max(simulate(600, 1, slots=4).loads[300:]) < 40


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("seconds", "spread"), [(10, 0.8), (30, 0.5), (80, 0.3)])
def test_one_slow_slot_gets_no_time_outs(seconds, spread, seed):
    server = simulate(100, seconds, slots=1, spread=spread, seed=seed)
    assert server.timeouts == 0
    assert server.bound.startswith("--timeout")


def test_a_hosted_model_starts_at_sixteen_and_leaves_that_only_for_time_outs():
    slow = simulate(100, 150, spread=0.1, url="https://simulated")
    assert set(slow.loads[15:80]) == {16}
    one_slot = simulate(100, 30, slots=1, spread=0.5, url="https://simulated")
    assert (one_slot.lost, max(one_slot.loads[-50:]) < 8) == (0, True)


def test_a_given_number_is_the_most_and_is_named():
    server = simulate(200, 1, 8)
    assert max(server.loads) == 8
    assert server.bound.startswith("--concurrency")


def test_it_rises_again_when_refusals_end():
    def freed(server):
        if len(server.loads) == 100:
            server.slots.resize(1000)
        return 1

    assert max(simulate(1000, freed, slots=2, full=503).loads) > 100


async def test_a_cancelled_wait_gives_its_slot_to_the_next():
    slots = Slots(1)
    async with slots:
        first, second, third = (asyncio.create_task(slots.__aenter__()) for _ in range(3))
        await asyncio.sleep(0)
        first.cancel()
    second.cancel()  # it has just been given the slot
    await third
    assert slots.taken == 1


def meeting(server, calls, after):
    """From call `after` on, nothing is answered until the server has had `calls` at once."""
    met = threading.Event()

    def reply(_):
        if server.peak >= calls:
            met.set()
        return "[[5]]" if len(server.calls) <= after or met.wait(60) else "never met"

    server.reply = reply


@pytest.mark.parametrize("work", ["score", "generate"])
async def test_with_no_setting_more_rows_than_at_first_reach_the_server(server, monkeypatch, work):
    # The first reply then raises the limit to 40, however busy this machine is.
    monkeypatch.setattr(concurrency, "USUAL", 40)
    monkeypatch.setattr(concurrency, "_now", lambda: 0.0)
    monkeypatch.setattr(gateway, "_SECONDS_BETWEEN_LOOKS", 0)
    meeting(server, 40, after=2)
    seen = []
    async with Judge() as judge:
        if work == "score":
            assert (await judge.score(rows(120), on_progress=seen.append)).scored == 120
        else:
            asked = write_jsonl("q.jsonl", [{"input": f"question {n}"} for n in range(120)])
            await judge.generate(SPEC, data=asked, on_progress=seen.append)
    assert server.peak >= 40
    assert any(progress.bound_by for progress in seen)


def test_a_check_with_its_own_judge_gets_that_judges_concurrency(cli, server):
    meeting(server, 12, after=0)
    Path("judge.toml").write_text(
        f'concurrency = 1\n[judges.wide]\njudge = "{SPEC}x"\nconcurrency = 12\n'
    )
    Path("c.toml").write_text('[checks.good]\nrubric = "quality"\njudge = "wide"\n')
    cli("score", write_jsonl("p.jsonl", rows(24)), "--checks", "c.toml")
    assert server.peak == 12


def test_models_share_the_open_files(monkeypatch):
    monkeypatch.setattr(scheduler, "open_files", lambda: 256)
    monkeypatch.setattr(ConcurrencySearch, "_all", set())
    monkeypatch.setattr(ConcurrencySearch, "close", lambda _: None)
    servers = [simulate(400, 1) for _ in range(3)]
    assert 128 < sum(max(server.loads) for server in servers) < 200
    assert servers[0].bound.startswith("the limit on open files")


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such limit")
def test_a_low_limit_on_open_files_costs_no_call(server):
    server.latency = 0.3
    command = judge_command("score", write_jsonl("p.jsonl", rows(150)))
    limited = ["sh", "-c", 'ulimit -n 100 && exec "$@"', "sh", *command]
    subprocess.run(limited, capture_output=True, check=True)
    assert (len(server.calls), server.peak <= 18) == (150, True)
