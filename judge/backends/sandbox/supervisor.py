"""Inside the sandbox: compiles and runs one program of another language, and watches it.

It is run as a script and imports only the standard library. Its input is one job, and its output
one answer. Under bubblewrap it is process 1, so all that the program started ends with it.
"""

import contextlib
import ctypes
import glob
import json
import os
import re
import resource
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

MOST_OUTPUT = 16 << 20
LARGEST_FILE = 64 << 20
MOST_TASKS = 256
"""Processes and threads together."""
COMPILE_SECONDS = 120

_TICK = 0.02
_KEPT_OUTPUT = 1 << 16
_LONGEST_MESSAGE = 300
_PR_SET_DUMPABLE = 4


def _statuses(pattern: str, session: int | None) -> Iterator[list[bytes]]:
    """The fields of /proc's `stat` after the name, of all that the program has started."""
    for path in glob.iglob(pattern):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            if fields and not path.startswith("/proc/1/") and session in (None, int(fields[3])):
                yield fields


def _set_limits(memory: int) -> None:
    # Runtimes reserve far more than they use, so these only back up the watch.
    for kind, most in (
        (resource.RLIMIT_DATA, (2 * memory + 2048) << 20),
        (resource.RLIMIT_FSIZE, LARGEST_FILE),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(kind)[1]
        most = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(kind, (most, most))


def _run(command: list[str], seconds: float, memory: int) -> tuple[str, int, str]:
    """The limit that it passed if any, its exit status, and the start and end of its output."""
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        preexec_fn=lambda: _set_limits(memory),
    )
    assert process.stdout
    pipes, session = [process.stdout.fileno()], None if os.getpid() == 1 else process.pid
    said, printed, idle, limit, looked = b"", 0, 0.0, "", time.monotonic()
    while not limit:
        ended = process.poll() is not None
        if select.select(pipes, [], [], 0 if ended else _TICK if pipes else 0.002)[0]:
            data = os.read(pipes[0], 1 << 16)
            pipes, printed, said = pipes if data else [], printed + len(data), said + data
            if len(said) > 4 * _KEPT_OUTPUT:
                said = said[:_KEPT_OUTPUT] + said[-_KEPT_OUTPUT:]
        elif ended:
            break
        if printed > MOST_OUTPUT:
            limit = "too much output"
        elif (waited := time.monotonic() - looked) >= _TICK:
            looked += waited
            processes = list(_statuses("/proc/[0-9]*/stat", session))
            tasks = [task[0] for task in _statuses("/proc/[0-9]*/task/*/stat", session)]
            # Time spent waiting for a processor is the machine's, not the program's.
            idle += 0 if b"R" in tasks or b"D" in tasks else min(waited, 5 * _TICK)
            ticks = sum(int(field) for each in processes for field in each[11:15])
            if idle + ticks / os.sysconf("SC_CLK_TCK") > seconds:
                limit = "timed out"
            elif len(tasks) > MOST_TASKS:
                limit = "too many processes or threads"
            elif sum(int(each[21]) for each in processes) * resource.getpagesize() > memory << 20:
                limit = "out of memory"
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    return limit, process.wait(), said.decode(errors="replace")


def _result(job: dict[str, Any]) -> str:
    """If the program holds `end_mark`, it must print the secret that takes the mark's place."""
    proof = os.urandom(16).hex()
    with open(job["file"], "w", encoding="utf-8", errors="replace") as file:
        file.write(job["program"].replace(job["end_mark"], proof))
    *compiling, running = job["steps"]
    for step in compiling:
        limit, status, said = _run(step, COMPILE_SECONDS, max(job["memory"], 2048))
        if limit or status:
            return f"failed: it does not compile: {limit or _cause(said, proof)}"
    limit, status, said = _run(running, job["timeout"], job["memory"])
    if limit:
        return limit if limit == "timed out" else f"failed: {limit}"
    if status:
        ending = f"signal {-status}" if status < 0 else f"exit status {status}"
        return f"failed: {_cause(said, proof) or ending}"
    if job["end_mark"] in job["program"] and proof not in said:
        return "failed: an exit before the tests had ended"
    return "passed"


def _cause(said: str, proof: str) -> str:
    telling = re.search(r"(?im)^.{0,80}(error|exception|assert|panicked)\b.*", said)
    return telling[0].strip().replace(proof, "")[:_LONGEST_MESSAGE] if telling else ""


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 ignores a signal that has no handler
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)  # closes its /proc/PID/fd to programs
    print(json.dumps({"result": _result(json.load(sys.stdin))}))


if __name__ == "__main__":
    main()
