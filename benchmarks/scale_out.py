"""Ray's speed-up and cost per row, and the shared cache's unit costs, beside one process on disk.

    python benchmarks/scale_out.py [ray] [valkey]

It starts its own Ray cluster and its own `valkey-server`, both on loopback. No model is called.
"""

import asyncio
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, suppress
from pathlib import Path
from statistics import median
from typing import Any

from judge import Judge
from judge.cache.entry import Entry
from judge.cache.factory import open_store
from judge.cluster.connection import connected
from judge.types import Message, Pin, Reply

WORDS = [f"w{n}" for n in range(400)]
ROUNDS = 3


def text(draw: random.Random, words: int) -> str:
    return " ".join(draw.choices(WORDS, k=words))


def short_answers(count: int, draw: random.Random) -> list[dict[str, str]]:
    """Nearly no work, so the difference is Ray's own cost."""
    return [
        {"input": "q", "output": text(draw, 5), "reference": text(draw, 5)} for _ in range(count)
    ]


def algebra(count: int, draw: random.Random) -> list[dict[str, str]]:
    """Each is right, but only expanding it shows that. No two are alike, so nothing is reused."""
    roots = [(draw.randrange(2, 10**6), draw.randrange(2, 10**6)) for _ in range(count)]
    return [
        {
            "input": "Factor it.",
            "output": rf"\boxed{{(x+{a})(x+{b})}}",
            "reference": f"x^2+{a + b}x+{a * b}",
        }
        for a, b in roots
    ]


async def seconds(bench: str, rows: list[dict[str, str]], ray: str | None) -> float:
    async with Judge(cache="cache", ray=ray) as judge:
        started = time.perf_counter()
        run = await judge.score(rows, bench=bench)
        assert run.scored == len(rows)
        return time.perf_counter() - started


def measure_ray() -> None:
    started, draw, places = time.perf_counter(), random.Random(0), (None, "local")
    with connected("local") as ray:
        cpus = ray.cluster_resources()["CPU"]
        print(f"a cluster of {cpus:.0f} CPUs is up in {time.perf_counter() - started:.1f} s")
        for bench, make, count in (
            ("math", algebra, 400),
            ("match", short_answers, 2_000),
            ("match", short_answers, 20_000),
        ):
            for place in places:  # imports, here and on the workers
                asyncio.run(seconds(bench, make(60, draw), place))
            pairs = [
                [asyncio.run(seconds(bench, make(count, draw), place)) for place in places]
                for _ in range(ROUNDS)
            ]
            alone, on_ray = map(median, zip(*pairs, strict=True))
            print(
                f"{bench}, {count:,} rows: one process {alone:.2f} s, Ray {on_ray:.2f} s, "
                f"speed-up {alone / on_ray:.2f}x, {(on_ray - alone) / count * 1e6:+,.0f} us a row"
            )


def entries(count: int) -> Iterator[Entry]:
    """Prompts of 2 KB, replies of 400 bytes."""
    draw, pin = random.Random(count), Pin(provider="openai", model="m", temperature=0)
    for _ in range(count):
        request = pin.request(messages=(Message("user", text(draw, 430)),))
        yield Entry.of(request, Reply(text=text(draw, 85), served_model="m"), {"time": 1})


async def store_costs(location: str, count: int, server: Any = None) -> None:
    made = list(entries(count))
    with open_store(location) as store:

        async def buy(entry: Entry) -> None:
            await store.fetch(entry.key)
            async with store.lease(entry.key):
                await store.save(entry)

        async def hit(entry: Entry) -> None:
            assert await store.fetch(entry.key)

        async def worker(step: Any, queue: Iterator[Entry]) -> None:
            for entry in queue:
                await step(entry)

        before = server.info() if server else {}
        for name, step in (("miss", buy), ("hit", hit)):
            queue, cpu, wall = iter(made), time.process_time(), time.perf_counter()
            earlier = server.info() if server else {}
            await asyncio.gather(*(worker(step, queue) for _ in range(256)))
            line = f"{'valkey' if server else 'disk'}, {count:,} entries, {name}: "
            line += f"{count / (time.perf_counter() - wall):,.0f}/s, "
            line += f"client {(time.process_time() - cpu) / count * 1e6:.0f} us"
            if server:
                now = server.info()
                used = sum(now[k] - earlier[k] for k in ("used_cpu_user", "used_cpu_sys"))
                line += f", server {used / count * 1e6:.0f} us"
            print(line)
        size = server.info()["used_memory"] - before["used_memory"] if server else 0
    size = size or sum(path.stat().st_size for path in Path(location).iterdir() if path.is_file())
    print(f"  {size / count:,.0f} bytes an entry of {len(made[0].to_stored()):,}")


def measure_valkey() -> None:
    import redis

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = f"--bind 127.0.0.1 --port {port} --appendonly yes --auto-aof-rewrite-percentage 0"
    with subprocess.Popen(["valkey-server", *flags.split()], stdout=subprocess.DEVNULL) as process:
        try:
            server = redis.Redis("127.0.0.1", port)
            for _ in range(100):
                with suppress(redis.ConnectionError):
                    if server.ping():
                        break
                time.sleep(0.1)
            for count in (5_000, 50_000):
                asyncio.run(store_costs(f"disk-{count}", count))
                asyncio.run(store_costs(f"redis://127.0.0.1:{port}", count, server))
        finally:
            process.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in sys.argv[1:] or ["valkey", "ray"]:
            {"ray": measure_ray, "valkey": measure_valkey}[part]()
