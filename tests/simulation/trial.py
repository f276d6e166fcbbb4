"""Carries out one schedule, and checks the four invariants against an undisturbed run."""

import gzip
import json
import os
import random
import re
import signal
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from redis import ResponseError

from judge.cache.marker import DATABASE
from judge.cache.salvage import readable_in
from judge.errors import JudgeError
from tests.simulation import process, workloads
from tests.simulation.provider import Provider
from tests.simulation.schedule import USAGE_FAULTS, Process, Round
from tests.support.files import read_jsonl

_CACHES = {"sqlite": "cache", "files": "files://cache", "bundle": "cache.jsonl"}
_CALM = Round((Process(None, 0, stderr_closed=False),))
_STATUSES = (0, 1, 2, 3, 130, -signal.SIGKILL)
_LARGEST_FILE = 12_000
_SECONDS_A_ROUND = 180


class Violation(Exception):
    pass


@dataclass
class Outcome:
    status: int
    files: dict
    rows: dict
    answered: Counter


class Trial:
    def __init__(self, schedule, folder, inputs, valkey=None):
        """`valkey` is a client of the server, with its `url`."""
        self._schedule, self._folder, self._inputs = schedule, folder, inputs
        self._valkey = valkey
        self._cache = valkey.url if schedule.store == "valkey" else _CACHES[schedule.store]
        self._provider = Provider(schedule.seed, schedule.provider_faults, schedule.fault_rate)
        self._started = 0
        self._dead = []
        self._excused = 0
        """Replies that no program could have kept: in flight at a kill, or destroyed on disk."""

    def undisturbed(self, command):
        with closing(self._provider):
            outcome = self._last_round(command)
        assert outcome.answered, (self._folder / "process-1.log").read_text()
        return outcome

    def logs(self):
        """The end of what each process said."""
        paths = sorted(self._folder.glob("*.log"))
        return "".join(f"--- {p.stem}\n{p.read_text(errors='replace')[-1500:]}" for p in paths)

    def check(self, expected):
        """Raises Violation."""
        schedule = self._schedule
        command = workloads.COMMANDS[schedule.workload]
        if schedule.store == "valkey":
            self._valkey.flushall()
        with closing(self._provider):
            for number, each in enumerate(schedule.rounds):
                cap = ["--max-cost", schedule.cap] if schedule.cap else []
                shared = ["--share", f"round-{number}"] if schedule.shared_cap else []
                names = list(self._run(each, command, *cap, *shared))
                self._check_cap(names)
                self._check_scores(expected)
                if each.damage_after:
                    self._damage_the_store()
            self._provider.rate = 0
            outcome = self._last_round(
                command if schedule.ends_in_batches else command.replace(" --batch", "")
            )
        self._check_paid_once(expected)
        same = _without_usage if set(USAGE_FAULTS) & set(schedule.provider_faults) else dict
        found = same(outcome.files)
        differing = [name for name, data in same(expected.files).items() if found.get(name) != data]
        if differing or outcome.status != expected.status:
            raise Violation(f"other bytes: status {outcome.status}, and these differ: {differing}")

    def _check_paid_once(self, expected):
        # How far a run reads ahead of the row at which it stops depends on timing.
        spare = 1 if self._schedule.workload == "until" else 0
        answered = self._provider.answered
        again = sum(max(0, n - max(spare, expected.answered[call])) for call, n in answered.items())
        if again > self._excused:
            raise Violation(f"bought again: {again} replies, of which {self._excused} had to be")

    def _check_cap(self, names):
        bills = [self._provider.billed[name] for name in names]
        most = sum(bills) if self._schedule.shared_cap else max(bills)
        if self._schedule.cap and most > self._schedule.cap + 1e-9:
            raise Violation(f"over the cap: ${most:.4f} of ${self._schedule.cap}")

    def _check_scores(self, expected):
        """Whatever was written, at whatever stage, holds no value but the true ones."""
        for out in self._folder.glob("out*"):
            for place, value in _values_in(out).items():
                if expected.rows.get(place, None if self._has_every_row else value) != value:
                    raise Violation(f"a failure is a score: {place} is {value} in {out.name}")

    @property
    def _has_every_row(self):
        return self._schedule.workload != "until"

    def _last_round(self, command):
        (status,) = self._run(_CALM, command, out="out").values()
        out = self._folder / self._out("out")
        return Outcome(status, _files_in(out), _values_in(out), self._provider.answered)

    def _out(self, name):
        return f"{name}.jsonl" if self._schedule.workload == "generate" else name

    def _run(self, each, command, *flags, out=None):
        """Give each process's status, by its name."""
        schedule, running, plans = self._schedule, {}, {}
        for plan in each.processes:
            self._started += 1
            name = f"process-{self._started}"
            target = self._out(out or ("out" if schedule.one_out else f"out-{self._started}"))
            arguments = [
                *workloads.arguments(command, schedule.provider, self._inputs),
                *("--cache", self._cache, "--concurrency", schedule.concurrency, *flags),
                *(() if "--out" in command else ("--out", target)),
            ]
            plans[name], running[name] = plan, self._start(name, arguments, plan)
        requests = Counter()

        def on_request(name):
            requests[name] += 1
            if name in running and requests[name] == plans[name].moment:
                _strike(running[name].id, plans[name].fault)
            if each.server_fault and requests.total() == each.server_moment:
                self._break_the_server(each.server_fault)

        self._provider.on_request = on_request
        try:
            return self._wait(running)
        finally:
            if each.server_fault:
                self._valkey.config_set("maxmemory", 0, "min-replicas-to-write", 0)
                self._expire_the_dead()

    def _start(self, name, arguments, plan=None):
        home = self._folder / (f"{name}.home" if self._schedule.own_machines else "home")
        words = [str(argument) for argument in arguments]
        return process.Worker.start(name, words, self._provider.url, self._folder, home, plan)

    def _wait(self, running):
        statuses, deadline = {}, time.monotonic() + _SECONDS_A_ROUND
        late = False
        while running:
            self._provider.serve(0.02)
            late |= time.monotonic() > deadline
            for name, worker in list(running.items()):
                if (status := worker.status()) is not None:
                    del running[name]
                    statuses[name] = status
                    self._note_the_end(name, status)
                elif late:
                    os.kill(worker.id, signal.SIGKILL)
        if late:
            raise Violation("no progress: a process hangs")
        for name, status in statuses.items():
            said = (self._folder / f"{name}.log").read_text(errors="replace")
            if status not in _STATUSES or "Traceback" in said:
                raise Violation(f"a crash: {name} ended with {status}")
        return statuses

    def _note_the_end(self, name, status):
        schedule = self._schedule
        if status == -signal.SIGKILL and "batch" not in schedule.workload:  # a batch is not lost
            models = 2 if schedule.workload in ("panel", "cascade") else 1
            self._excused += models * schedule.concurrency
        if schedule.store == "valkey":
            self._dead.append(f"judge:alive:{name}")
            self._expire_the_dead()

    def _expire_the_dead(self):
        """As if their signs of life had run out."""
        with suppress(ResponseError):  # the server is read-only, and this is done again after
            self._valkey.delete("none", *self._dead)

    def _break_the_server(self, fault):
        if fault == "connections dropped":
            self._valkey.client_kill_filter(_type="normal", skipme=True)
        else:
            self._valkey.config_set("maxmemory" if fault == "full" else "min-replicas-to-write", 1)

    def _damage_the_store(self):
        """Zero a stretch of its file, then repair it as the error would say."""
        cache = self._folder / self._cache
        file = cache / DATABASE if self._schedule.store == "sqlite" else cache
        if not file.is_file() or (size := file.stat().st_size) < 4096:
            return
        before = _readable_keys(cache)
        with file.open("r+b") as opened:
            opened.seek(random.Random(self._schedule.seed).randrange(size // 4096) * 4096)
            opened.write(bytes(4096))
        self._excused += len(before - _readable_keys(cache))
        name = f"repair-{self._started}"
        child = self._start(name, ["cache", "prune", "--damaged", "--cache", self._cache])
        if status := self._wait({name: child})[name]:
            raise Violation(f"stranded: the repair ended with {status}")


def _strike(child, fault):
    if fault == "files cannot grow":
        process.limit_files_to(_LARGEST_FILE, child)
    elif fault and fault.startswith("SIG"):
        os.kill(child, getattr(signal, fault))


def _readable_keys(cache):
    try:
        return {entry.key for entry in readable_in(cache)}
    except JudgeError:
        return set()


def _files_in(out: Path):
    """What must be the same whatever happened."""
    if out.is_file():  # answers, whose usage is whatever the provider said of it
        kept = ("id", "input", "output", "finish", "model", "recipe")
        return {"answers": [{name: row.get(name) for name in kept} for row in read_jsonl(out)]}
    files = (path for path in out.rglob("*") if path.is_file() and path.name != "usage.json")
    return {str(path.relative_to(out)): path.read_bytes() for path in files}


def _without_usage(files):
    """A stored reply holds the usage that came with it, which is all that may differ."""
    if "calls.jsonl.gz" not in files:
        return files
    calls = re.sub(rb',"usage":\{.*?\}', b"", gzip.decompress(files["calls.jsonl.gz"]))
    return files | {"calls.jsonl.gz": calls}


def _values_in(out: Path):
    """Every score and generated answer, by its row and its name."""
    values = {}
    for path in [out] if out.is_file() else out.rglob("*.jsonl"):
        if path.name != "samples.jsonl":
            for row in map(json.loads, path.read_bytes().splitlines()):
                found = row.get("scores", {}) | {"output": row.get("output")}
                values |= {(str(row["id"]), k): v for k, v in found.items() if v is not None}
    return values
