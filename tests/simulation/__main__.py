"""Runs seeded schedules of faults against real judge processes. Status 1 if an invariant breaks."""

import argparse
import gc
import importlib
import io
import os
import pkgutil
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cache
from pathlib import Path

import redis

import judge
from tests.simulation import process, workloads
from tests.simulation.sabotage import SABOTAGE
from tests.simulation.schedule import draw
from tests.simulation.trial import Trial, Violation
from tests.support.valkey import Valkey

_LIBRARIES = (
    *("aiohttp", "anyio._backends._asyncio", "httpx", "httpcore", "h11", "jinja2.sandbox"),
    *("openai.resources.batches", "openai.resources.files", "openai._vendor.httpx_aiohttp"),
)
_AREAS = ("backends.openai", "backends.anthropic", "cache", "calls", "cli", "runs", "scorers")


def import_everything():
    """What a fork finds imported and built costs it nothing."""
    for name in _LIBRARIES:
        importlib.import_module(name)
    for area in _AREAS:
        folder = Path(judge.__file__).parent.joinpath(*area.split("."))
        for module in pkgutil.walk_packages([str(folder)], f"judge.{area}."):
            importlib.import_module(module.name)


def warm_up(root, inputs):
    """Dry runs build the schemas and templates that every fork would otherwise build."""
    for workload in ("checks", "generate", "suite"):
        arguments = workloads.arguments(workloads.COMMANDS[workload], "openai", inputs)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            judge.cli.main.main([*arguments, "--dry-run", "--cache", str(root / "warm")])
    gc.freeze()


def simulate(seeds, root, valkey, keep):
    """Each schedule, with the account of its Violation if it has one."""
    (inputs := root / "inputs").mkdir()
    workloads.write_inputs(inputs)
    warm_up(root, inputs)

    def calm(workload, provider, command):
        schedule = replace(
            draw(0), workload=workload, provider=provider, store="sqlite", fault_rate=0
        )
        return Trial(schedule, Path(tempfile.mkdtemp(dir=root)), inputs).undisturbed(command)

    @cache
    def calibrate(provider):
        calm("panel", provider, workloads.CALIBRATION)

    @cache
    def undisturbed(workload, provider):
        if "cascade" in workload:
            calibrate(provider)
        return calm(workload, provider, workloads.COMMANDS[workload].replace(" --batch", ""))

    for schedule in map(draw, seeds):
        expected = undisturbed(schedule.workload, schedule.provider)
        (folder := root / f"seed-{schedule.seed}").mkdir()
        trial = Trial(schedule, folder, inputs, valkey)
        try:
            trial.check(expected)
            yield schedule, None
        except Violation as violation:
            if keep:
                shutil.copytree(folder, keep / folder.name, dirs_exist_ok=True)
            yield schedule, f"{violation}\n{schedule}\n{trial.logs()}"
        shutil.rmtree(folder)


def seeds_in(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("seeds", nargs="+", type=seeds_in, help="such as 7, or 0-1999")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy a failing seed's files here")
    parser.add_argument("--sabotage", choices=SABOTAGE, help="put an old fault back in")
    parser.add_argument("--first", action="store_true", help="stop at the first failing seed")
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    import_everything()
    process.prepare()
    if given.sabotage:
        SABOTAGE[given.sabotage]()
    ran, failed = Counter(), []
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(Valkey(root))
        valkey = stack.enter_context(redis.Redis.from_url(server.url))
        valkey.url = server.url
        seeds = (seed for each in given.seeds for seed in each)
        stack.callback(process.Worker.end_all)
        for schedule, violation in simulate(seeds, root, valkey, given.keep):
            ran[schedule.workload] += 1
            if ran.total() % 100 == 0:
                print(f"{ran.total():,} done")
            if violation:
                failed.append(schedule.seed)
                print(f"seed {schedule.seed}: {violation}")
                if given.first:
                    break
    print(", ".join(f"{workload} {count}" for workload, count in sorted(ran.items())))
    seconds = sum(os.times()[:4])
    print(f"{ran.total():,} schedules, {len(failed)} failed {failed}, {seconds:.0f} CPU-seconds")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
