"""The warm interpreter inside the sandbox. It forks once for each program, and watches it.

It is run as a script and imports only the standard library. The first line of its input is its
settings, and each further line a job, which it answers with one line.
"""

import contextlib
import ctypes
import importlib.util
import json
import math
import os
import random
import resource
import select
import signal
import struct
import sys
import time
from typing import Any, NoReturn

MOST_OUTPUT = 16 << 20
LARGEST_FILE = 16 << 20
MOST_THREADS = 64

_TICK = 0.05
_LONGEST_MESSAGE = 500
_OFTEN_IMPORTED = "bisect collections copy functools hashlib heapq itertools re string typing"
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 4, 22, 38
_LANDLOCK_CREATE, _LANDLOCK_ADD, _LANDLOCK_RESTRICT = 444, 445, 446
_EVERY_RIGHT = (1 << 15) - 1  # as of Landlock 3, the first to govern truncation
_WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE = 2, 4, 8, 1 << 14

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: Any) -> int:
    words = (ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    result: int = getattr(_libc, name)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def _landlock(readable: list[str]) -> None:
    rules = _call("syscall", _LANDLOCK_CREATE, struct.pack("Q", _EVERY_RIGHT), 8, 0)
    rights = {path: _READ_FILE | _READ_FOLDER * os.path.isdir(path) for path in readable}
    rights |= {"/dev/null": _READ_FILE | _WRITE_FILE | _TRUNCATE, ".": _EVERY_RIGHT}
    for path, allowed in rights.items():
        handle = os.open(path, os.O_PATH)
        _call("syscall", _LANDLOCK_ADD, rules, 1, struct.pack("=Qi", allowed, handle), 0)
        os.close(handle)
    _call("syscall", _LANDLOCK_RESTRICT, rules, 0)
    os.close(rules)


def _confine(settings: dict[str, Any], job: dict[str, Any]) -> None:
    os.setsid()
    for kind, most in (
        (resource.RLIMIT_AS, job["memory"] << 20),
        (resource.RLIMIT_FSIZE, LARGEST_FILE),
        (resource.RLIMIT_NOFILE, 64),
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, 4 * math.ceil(job["timeout"]) + 5),  # should the fork server be lost
    ):
        if sys.platform == "linux" or kind != resource.RLIMIT_AS:
            hard = resource.getrlimit(kind)[1]
            most = most if hard == resource.RLIM_INFINITY else min(most, hard)
            resource.setrlimit(kind, (most, most))
    if not settings["filter"]:
        return
    _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if settings["landlock"]:
        _landlock(settings["landlock"])
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    code = ctypes.create_string_buffer(bytes.fromhex(settings["filter"]))
    program = struct.pack("HP", len(settings["filter"]) // 16, ctypes.addressof(code))
    _call("prctl", _PR_SET_SECCOMP, 2, program, 0, 0)


def _child(
    settings: dict[str, Any], job: dict[str, Any], out: int, report: int, proof: bytes
) -> NoReturn:
    """Writes `proof` once it is confined, and again only if the program runs to its end."""
    write, leave, pid = os.write, os._exit, os.getpid
    started_as = pid()
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(out, 1)
        os.dup2(out, 2)
        os.dup2(report, 3)
        os.closerange(4, 64)
        _confine(settings, job)
        random.seed(0)  # many tests draw their inputs
        write(3, proof)
        exec(compile(job["program"], "<program>", "exec"), {})
        if pid() == started_as:
            write(3, proof)
    except BaseException as error:
        write(3, f"{type(error).__name__}: ".encode())
        write(3, str(error)[:_LONGEST_MESSAGE].encode(errors="replace"))
    finally:
        leave(0)


def _from_proc(pid: int, name: str, field: int) -> int:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return int(file.read().rpartition(b")")[2].split()[field])
    except (OSError, ValueError, IndexError):
        return 0


def _watch(pid: int, job: dict[str, Any], out: int, report: int) -> tuple[bytes, str, int]:
    """What the program reported, the limit that it passed if any, and its exit status."""
    started, said, printed, limit = time.monotonic(), b"", 0, ""
    open_pipes, ended, status = [out, report], 0, 0
    while not limit and not (ended and report not in open_pipes):
        ready = select.select([0, *open_pipes], [], [], _TICK if open_pipes else 0.0005)[0]
        for pipe in ready:
            if pipe == 0:
                limit = "abandoned"  # no job comes while one runs, so this is the end of input
            elif not (data := os.read(pipe, 1 << 16)):
                open_pipes.remove(pipe)
            else:
                printed += len(data)
                said += data if pipe == report and len(said) < 4 * _LONGEST_MESSAGE else b""
        if ended and report not in ready:
            break
        if not ended:
            ended, status = os.waitpid(pid, os.WNOHANG)
        # Time spent waiting for a processor is the machine's, not the program's.
        spent = time.monotonic() - started
        if printed > MOST_OUTPUT:
            limit = "too much output"
        elif not ended and spent > _TICK:
            if spent - _from_proc(pid, "schedstat", 1) / 1e9 > job["timeout"]:
                limit = "timed out"
            elif _from_proc(pid, "stat", 17) > MOST_THREADS:
                limit = "too many threads"
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    if not ended:
        os.kill(pid, signal.SIGKILL)
        status = os.waitpid(pid, 0)[1]
    return said, limit, os.waitstatus_to_exitcode(status)


def _run(settings: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
    (out, out_end), (report, report_end) = os.pipe(), os.pipe()
    proof = os.urandom(16).hex().encode()
    if not (pid := os.fork()):
        _child(settings, job, out_end, report_end, proof)
    os.close(out_end)
    os.close(report_end)
    said, limit, status = _watch(pid, job, out, report)
    os.close(out)
    os.close(report)
    message = said.replace(proof, b"").decode(errors="replace").removesuffix(": ")
    if not said.startswith(proof):
        return {"fault": message or "the program did not start"}
    if limit:
        return {"result": limit if limit == "timed out" else f"failed: {limit}"}
    if status == -signal.SIGKILL:
        return {"fault": "the program was killed from outside, perhaps for lack of memory"}
    if said == 2 * proof and not status:
        return {"result": "passed"}
    ending = f"signal {-status}" if status < 0 else "an exit before the tests had ended"
    return {"result": f"failed: {message or ending}"}


class _Packages:
    """Finds the few packages that are offered, with no folder of them on the path."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: Any) -> Any:
        file = self._files.get(name)
        return file and importlib.util.spec_from_file_location(name, file)


def main() -> None:
    settings = json.loads(sys.stdin.buffer.readline())
    if settings["filter"]:
        _call("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)  # closes /proc/PID/fd and mem to programs
    sys.meta_path.append(_Packages(settings["packages"]))
    for name in _OFTEN_IMPORTED.split():
        importlib.import_module(name)
    for line in sys.stdin.buffer:
        answer = _run(settings, json.loads(line))
        os.write(1, json.dumps(answer | {"left_files": bool(os.listdir())}).encode() + b"\n")


if __name__ == "__main__":
    main()
