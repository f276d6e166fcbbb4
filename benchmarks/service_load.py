"""`judge serve` under 200 clients, beside an empty FastAPI route under the same server.

    python benchmarks/service_load.py ../shared/tools/fake_provider.py

It needs the `serve` extra and psutil. The provider is a stand-in, so no score here means anything.
Speed is given as requests for each second of the server's CPU time, which a busy machine and the
load's own cost disturb less than they do the clock.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import psutil

CLIENTS = 200
MODEL = "gpt-4o-2024-08-06"
TEXT = "The quick brown fox jumps over the lazy dog. " * 45  # 2 KB

EMPTY_APP = """
import asyncio, fastapi
from judge.service.schemas import RateBody
from judge.service.sockets import listen, url_of
from judge.service.server import Server

app = fastapi.FastAPI()

@app.post("/v1/empty")
async def empty():
    return {}

@app.post("/v1/checked")
async def checked(body: RateBody):
    return {}

listener = listen("127.0.0.1", 0, loopback_only=True)
print(url_of(listener) + "/v1", flush=True)
asyncio.run(Server(app).serve([listener]))
"""


def rating(number):
    return {"input": f"Question {number}?", "output": TEXT}


def chat(number):
    return {"model": MODEL, "messages": [{"role": "user", "content": f"{number}. {TEXT}"}]}


@contextmanager
def started(*arguments, folder=None):
    """A process that prints its base URL."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("JUDGE_", "OPENAI_"))}
    environment["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=folder, env=environment) as process:
        try:
            yield process.stdout.readline().decode().strip(), psutil.Process(process.pid)
        finally:
            process.terminate()


async def post_all(url, bodies):
    """Each client keeps one connection, and sends its next body when it has a reply."""
    target, replies = urlsplit(url), [None] * len(bodies)
    head = f"POST {target.path} HTTP/1.1\r\nhost: {target.netloc}\r\ncontent-type: application/json"

    async def client(first):
        reader, writer = await asyncio.open_connection(target.hostname, target.port)
        for index in range(first, len(bodies), CLIENTS):
            body = bodies[index]
            writer.write(b"%b\r\ncontent-length: %d\r\n\r\n%b" % (head.encode(), len(body), body))
            headers = await reader.readuntil(b"\r\n\r\n")
            length = int(headers.partition(b"content-length: ")[2].partition(b"\r")[0])
            replies[index] = await reader.readexactly(length)
            if not headers.startswith(b"HTTP/1.1 200"):
                sys.exit(f"a request was lost: {headers} {replies[index]}")
        writer.close()

    await asyncio.gather(*map(client, range(CLIENTS)))
    return replies


def load(url, process, bodies, spaces=0):
    """The replies, and the requests a second by the server's CPU time and by the clock.

    Bodies with a new number of `spaces` are not among the replies that are kept in memory.
    """
    encoded = [json.dumps(body).encode() + b" " * spaces for body in bodies]
    cpu, clock = sum(process.cpu_times()[:2]), time.perf_counter()
    replies = asyncio.run(post_all(url, encoded))
    cpu, clock = sum(process.cpu_times()[:2]) - cpu, time.perf_counter() - clock
    return replies, len(bodies) / max(cpu, 0.01), len(bodies) / clock


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("provider", type=Path)
    parser.add_argument("--requests", type=int, default=4000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    count = arguments.requests
    serve = ["-m", "judge", "serve", "--port", 0, "--judge", f"openai:{MODEL}@benchmark"]
    serve += ["--cache", "cache", "--concurrency", CLIENTS, "--base-url"]
    with (
        tempfile.TemporaryDirectory() as folder,
        started(arguments.provider, "--latency", 0.2) as (provider, _),
        started("-c", EMPTY_APP) as (empty_url, empty),
        started(*serve, provider, folder=folder) as (url, service),
    ):

        def paid():
            return json.load(urllib.request.urlopen(f"{provider}/stats"))["requests"]

        replies, _, _ = load(f"{url}/rate", service, [rating("shared")] * CLIENTS)
        print(f"{CLIENTS} clients, one request: {len(set(replies))} reply, {paid()} paid")
        work = {"empty FastAPI route": (f"{empty_url}/empty", empty, [rating(0)] * count)}
        work["the same, checking the body"] = (f"{empty_url}/checked", empty, [rating(0)] * count)
        cold = {}
        for route, body in (("rate", rating), ("chat/completions", chat)):
            before, bodies = paid(), [body(number) for number in range(count)]
            replies, _, _ = load(f"{url}/{route}", service, bodies)
            answered = len(set(replies))
            print(f"{route}: {count:,} requests, {answered:,} replies, {paid() - before:,} paid")
            for name in (f"{route}, from memory", f"{route}, from disk"):
                work[name], cold[name] = (f"{url}/{route}", service, bodies), replies

        before, speeds = paid(), {name: [] for name in work}
        for turn in range(1, arguments.rounds + 1):
            for name, job in work.items():
                replies, *speed = load(*job, spaces=turn * name.endswith("disk"))
                if replies != cold.get(name, replies) or paid() != before:
                    sys.exit(f"{name}: a cached reply differs, or was paid for again")
                speeds[name].append(speed)

    print(f"\ncached, median of {arguments.rounds}: a CPU-second (ratio), a second (ratio)")
    medians = {name: [*map(median, zip(*runs, strict=True))] for name, runs in speeds.items()}
    for name, figures in medians.items():
        pairs = zip(figures, medians["empty FastAPI route"], strict=True)
        print(f"{name:30}", *(f"{ours:8,.0f} ({ours / theirs:.2f})" for ours, theirs in pairs))


if __name__ == "__main__":
    main()
