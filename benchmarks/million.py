"""Peak memory on a million rows of 2 KB: `judge score`, `judge compare` and `judge view`.

    python benchmarks/million.py [--rows 1000000]

It needs 17 KB of disk a row. The cache is filled directly, and the run is a rerun from it. The
second run is the first with its scores moved on by one row. The viewer's server is asked all that
its page asks, for one run and then for both. No browser is measured.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path

from speed_rig import HERE, Rig, Timing

JUDGE = [sys.executable, "-m", "judge"]


def score(rig, folder, rows):
    with rig.provider("judge", "--port", rig.steady_port) as stats:
        if not (folder / "warm").exists():
            rig.score("judge", 1, rig.folder(folder.name, fresh=True), 1)
            rig.time([sys.executable, HERE / "fill_cache.py", "cache", rows], folder)
            (folder / "warm").touch()
        before = stats()["requests"]
        timing = rig.score("judge", rows, folder, 16)
        assert stats()["requests"] == before, "judge missed its cache"
    return timing


def compare(rig, folder, rows):
    run, other = folder / "run", folder / "other"
    shutil.rmtree(other, ignore_errors=True)
    shutil.copytree(run, other, copy_function=os.link, ignore=lambda *_: ["results.jsonl"])
    with (
        (run / "results.jsonl").open("rb") as own,
        (run / "results.jsonl").open("rb") as following,
        (other / "results.jsonl").open("wb") as moved,
    ):
        first = list(islice(following, 1))
        for line, after in zip(own, chain(following, first), strict=True):
            moved.write(line[: line.index(b",")] + after[after.index(b",") :])
    timing = rig.time([*JUDGE, "compare", "run", "other", "--not-worse", "1", "--json"], folder)
    found = json.loads(timing.output)
    assert found["paired"] == rows and found["moved"]
    return timing


def view(rig, folder, rows):
    started = time.perf_counter()
    server = subprocess.Popen(
        [*JUDGE, "view", folder],
        cwd=HERE.parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    try:
        url = server.stdout.readline().strip()
        for runs in ("run=run", "run=run&run=other"):

            def ask(route, query="", runs=runs):
                with urllib.request.urlopen(f"{url}{route}?{runs}&{query}") as reply:
                    return reply.read()

            with ThreadPoolExecutor() as page:  # as it does, it asks for some things at once
                index, _ = page.map(ask, ("index", "report"))
                assert b',"%d"]' % rows in index
                calls, charts = page.submit(ask, "calls", "rows=0"), page.submit(ask, "charts")
                assert json.loads(ask("excerpts", f"rows={rows - 1}"))["excerpts"]
                assert all(json.loads(ask("details", f"rows={rows - 1}"))["details"])
                assert json.loads(calls.result())["calls"]
                assert (f"{rows:,} paired rows".encode() in charts.result()) == ("&" in runs)
            assert ask("search", "term=rating").count(b",") == rows - 1
    finally:
        server.send_signal(signal.SIGTERM)
        _, server.returncode, usage = os.wait4(server.pid, 0)
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Timing(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_mb, "")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    shared = Path(os.environ.get("SHARED_DIR") or HERE.parents[1] / "shared")
    add = parser.add_argument
    add("--rows", type=int, default=1_000_000)
    add("--work", type=Path, default=Path(tempfile.gettempdir(), "judge-speed"), help="kept")
    add("--provider", type=Path, default=shared / "tools/fake_provider.py")
    options = parser.parse_args()
    rig, rows = Rig(options.work, None, options.provider), options.rows
    for step in (score, compare, view):
        timing = step(rig, rig.folder(f"scale {rows}"), rows)
        print(f"{step.__name__}: {timing}; {1e6 * timing.cpu / rows:.0f} µs CPU a row", flush=True)


if __name__ == "__main__":
    main()
