"""Measure docs/measurements.md#speed: judge beside its peers, against a stand-in provider.

    sh benchmarks/peers/install.sh /tmp/peers
    python benchmarks/speed.py --peers /tmp/peers                  every row: about half an hour
    python benchmarks/speed.py cold limited                        two rows, with no peer

A peer that is not installed, or is named in --without, is left out of the ratios.
"""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from speed_rig import HERE, Rig

CALLS, IN_FLIGHT, LATENCY = 5120, 256, 1.0
RPM, LIMITED_CALLS = 3000, 3000
VARYING = ("--latency", LATENCY / 2, "--jitter", LATENCY)
CACHED_ROWS = 10_000
REPEATS = 5


def report(what, value, target, met):
    print(f"{'met   ' if met else 'MISSED'}  {what}: {value} (target: {target})", flush=True)


def note(what, value):
    print(f"        {what}: {value}", flush=True)


def median(measure, repeats):
    return sorted((measure() for _ in range(repeats)), key=lambda t: t.wall)[repeats // 2]


def cold(rig, tools):
    """5,120 calls at 1 s latency with 256 in flight: wall time, and CPU beside the peers."""
    timings = {}
    for tool in tools("judge", "bare SDK script", "Inspect"):
        with rig.provider(tool, "--latency", LATENCY) as stats:
            folder = rig.folder(f"cold {tool}", fresh=True)
            timings[tool] = timing = rig.score(tool, CALLS, folder, IN_FLIGHT)
            assert stats()["answered"] >= CALLS
            each = f"{1000 * timing.cpu / CALLS:.2f} ms CPU a judgment"
            note(tool, f"{timing}; {each}; at most {stats()['peak_in_flight']} in flight")
    ours = timings.pop("judge")
    ratio = ours.wall / (CALLS / IN_FLIGHT * LATENCY)
    report("wall time over the ideal", f"{ratio:.3f}x", "1.15x", ratio <= 1.15)
    for tool, timing in timings.items():
        ratio, target = timing.cpu / ours.cpu, 10 if tool == "Inspect" else 1
        report(f"CPU of {tool} over ours", f"{ratio:.1f}x", f"{target}x", ratio >= target)


def beside_fixed(rig, calls, fixed, *flags, slots=None):
    timings = {}
    for given in (None, *fixed):
        with rig.provider("judge", *flags, slots=slots) as stats:
            timing = rig.score("judge", calls, rig.folder("no flags", fresh=True), given)
            counts = stats()
        assert counts["answered"] == calls, "a call timed out, and was paid for again"
        timings[given] = timing.wall
        seen = f"at most {counts['peak_in_flight']} in flight, {counts['rate_limited']} refused"
        note(f"--concurrency {given}" if given else "no flag", f"{timing}; {seen}")
    ratio = timings.pop(None) / min(timings.values())
    report("time over the best fixed --concurrency's", f"{ratio:.2f}x", "1.3x", ratio <= 1.3)


def auto_unlimited(rig, tools):
    """No --concurrency: 5,120 calls at 1 s latency, with no limit."""
    beside_fixed(rig, CALLS, (512, 1024, 2048), "--latency", LATENCY)


def auto_limited(rig, tools):
    """No --concurrency: a minute's worth at 3,000 requests a minute, each of 0.5 to 1.5 s."""
    beside_fixed(rig, LIMITED_CALLS, (128,), *VARYING, "--rpm", RPM)


def auto_slots(rig, tools):
    """No --concurrency: a minute's worth for four slots, each call taking 0.5 to 1.5 s."""
    beside_fixed(rig, 240, (8,), *VARYING, slots=4)


def limited(rig, tools):
    """A provider that allows 3,000 requests a minute, with 256 calls allowed in flight."""
    for how, flags in (("found from headers", ()), ("given with --rpm", ("--rpm", RPM))):
        with rig.provider("judge", "--latency", 0.2, "--rpm", RPM) as stats:
            folder = rig.folder("limited", fresh=True)
            timing = rig.score("judge", LIMITED_CALLS, folder, IN_FLIGHT, *flags)
            refused = stats()["rate_limited"] / stats()["requests"]
        used = LIMITED_CALLS / timing.wall / (RPM / 60)
        note(f"limit {how}", timing)
        report("limit used, start-up included", f"{used:.1%}", "95%", used >= 0.95)
        report("requests refused", f"{refused:.2%}", "under 2%", refused < 0.02)


def cached(rig, tools):
    """A rerun of 10,000 rows that are all in the cache."""
    timings, peers = {}, ("alpaca_eval", "Inspect")
    for tool in tools("judge", "bare look-up script", *peers):
        folder = rig.folder(f"cached {tool}")
        with rig.provider(tool, "--port", rig.steady_port) as stats:
            if tool not in peers or not (folder / "warm").exists():
                rig.score(tool, CACHED_ROWS, folder, 64)
                (folder / "warm").touch()
            before = stats()["requests"]
            timings[tool] = median(
                lambda: rig.score(tool, CACHED_ROWS, folder, 64),  # noqa: B023
                1 if tool in peers else REPEATS,
            )
            assert stats()["requests"] == before, f"{tool} missed its cache"
        note(tool, timings[tool])
    ours = timings["judge"]

    def ratios(slow, fast):
        return (
            slow.wall / fast.wall,
            f"{slow.wall / fast.wall:.1f}x ({slow.cpu / fast.cpu:.1f}x CPU)",
        )

    if rivals := [timings[peer] for peer in peers if peer in timings]:
        ratio, words = ratios(min(rivals, key=lambda timing: timing.wall), ours)
        report("the faster peer's time over ours", words, "20x", ratio >= 20)
    ratio, words = ratios(ours, timings["bare look-up script"])
    report("our time over the bare script's", words, "3x", ratio <= 3)


def help_text(rig, tools):
    """`--help`."""
    folder, timings = rig.folder("help"), {}
    for tool in tools("judge", "Inspect"):
        ours = [sys.executable, "-m", "judge"]
        command = [*(ours if tool == "judge" else [rig.peers / "inspect/bin/inspect"]), "--help"]
        timings[tool] = median(lambda: rig.time(command, folder), REPEATS)  # noqa: B023
        note(tool, timings[tool])
    if "Inspect" in timings:
        ratio = timings["Inspect"].cpu / timings["judge"].cpu
        report("CPU of Inspect over ours", f"{ratio:.0f}x", "10x", ratio >= 10)


ROWS = {
    "auto-unlimited": auto_unlimited,
    "auto-limited": auto_limited,
    "auto-slots": auto_slots,
    "cold": cold,
    "limited": limited,
    "cached": cached,
    "help": help_text,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    shared = Path(os.environ.get("SHARED_DIR") or HERE.parents[1] / "shared")
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (default: all)")
    add("--peers", type=lambda p: Path(p).absolute(), help="the folder given to peers/install.sh")
    add("--without", action="append", default=[], choices=["Inspect", "alpaca_eval"])
    add("--work", type=Path, default=Path(tempfile.gettempdir(), "judge-speed"), help="kept")
    add("--provider", type=Path, default=shared / "tools/fake_provider.py")
    options = parser.parse_args()
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"unknown rows: {', '.join(unknown)}")
    rig = Rig(options.work, options.peers, options.provider)

    def tools(*names):
        return [name for name in names if rig.has(name) and name not in options.without]

    print(f"Python {platform.python_version()}, {os.cpu_count()} {platform.machine()} cores")
    for name in options.rows or ROWS:
        print(f"\n{name}: {ROWS[name].__doc__} Load: {os.getloadavg()[0]:.1f}", flush=True)
        ROWS[name](rig, tools)


if __name__ == "__main__":
    main()
