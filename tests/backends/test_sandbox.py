"""Each program is harmless if it does get out: it touches only what the test set up."""

import asyncio
import socket
from pathlib import Path

import pytest

from judge.backends.sandbox.isolation import Sandbox
from judge.errors import CallFailed
from tests.support.files import need


@pytest.fixture(params=["bubblewrap", "landlock"])
async def sandbox(request, monkeypatch):
    monkeypatch.setenv("MY_SECRET", "1")
    try:
        opened = await Sandbox.open(request.param)
    except CallFailed as failure:
        # Whether a kernel has Landlock is nothing that CI can install.
        (pytest.skip if request.param == "landlock" else lambda why: need(False, why))(str(failure))
    yield opened
    await opened.close()


async def run(sandbox, program, timeout=20):
    return await sandbox.run({"program": program, "timeout": timeout, "memory": 256})


def descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [found for child in children for found in (child, *descendants(child))]


async def test_ordinary_programs_work(sandbox):
    program = """
import asyncio, dataclasses, decimal, numpy, tempfile, threading
assert numpy.linalg.det(numpy.eye(2)) == 1
thread = threading.Thread(target=print, args=["é"]); thread.start(); thread.join()
asyncio.run(asyncio.sleep(0))
with tempfile.TemporaryFile() as file: file.write(b"x")
"""
    assert await sandbox.run({"program": program, "timeout": 60, "memory": 1024}) == "passed"
    assert sandbox.clean
    assert await run(sandbox, "open('mine', 'w').write('x')") == "passed" and not sandbox.clean


async def test_limits_hold_and_leave_nothing_running(sandbox):
    before = descendants(sandbox._process.pid)
    deaf = "import os, signal\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nos.closerange(0, 9)\n"
    for endless in ("while True: pass", "import time; time.sleep(30)", f"{deaf}while True: pass"):
        assert await run(sandbox, endless, timeout=0.2) == "timed out"
    threads = """
import threading, time
threading.stack_size(1 << 16)
for _ in range(100): threading.Thread(target=time.sleep, args=[30]).start()
time.sleep(30)
"""
    for program, why in {
        "hog = [bytearray(1 << 24) for _ in range(32)]": "MemoryError",
        "import os\nfor _ in range(3): os.fork()": "PermissionError",
        "import subprocess, sys; subprocess.run([sys.executable, '-V'])": "PermissionError",
        threads: "too many threads",
        "for _ in range(40): print('x' * 1_000_000)": "too much output",
        "open('big', 'wb').write(bytes(20 << 20))": "File too large",
    }.items():
        assert why in await run(sandbox, program)
    assert descendants(sandbox._process.pid) == before
    assert await run(sandbox, "pass") == "passed"


async def test_the_users_files_and_environment_are_out_of_reach(sandbox, tmp_path):
    own, new = tmp_path / "own.txt", tmp_path / "new.txt"
    own.write_text("private")
    mode = own.stat().st_mode
    for program in (
        f"open('{new}', 'w')",
        f"open('{own}').read()",
        f"open('{own}', 'a').write('x')",
        f"import os; os.listdir('{tmp_path}')",
        f"import os; os.remove('{own}')",
        f"import os; os.chmod('{own}', 0o600)",
        f"import os; os.truncate('{own}', 0)",
        "import os; os.environ['MY_SECRET']",
    ):
        assert (await run(sandbox, program)).startswith("failed: "), program
    assert (own.read_text(), own.stat().st_mode, new.exists()) == ("private", mode, False)


async def test_the_tests_own_listener_hears_nothing(sandbox):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        for program in (
            f"import socket; socket.socket().connect({tcp.getsockname()})",
            f"from socket import *; socket(type=SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
        ):
            assert "PermissionError" in await run(sandbox, program)
        tcp.setblocking(False)
        udp.setblocking(False)
        for receive in (tcp.accept, lambda: udp.recv(1)):
            with pytest.raises(BlockingIOError):
                receive()


async def test_only_reaching_the_end_is_a_pass(sandbox):
    for early in (
        "raise SystemExit(0)",
        "import os; os._exit(0)",
        "import os; print('passed', flush=True); os._exit(0)",
        """import os; print('{"result": "passed"}', flush=True); os._exit(0)""",
        "input()",
    ):
        assert (await run(sandbox, f"{early}\nassert False")).startswith("failed: "), early


async def test_programs_share_no_state_and_draw_the_same_numbers(sandbox):
    await run(sandbox, "import math; math.pi = 3")
    assert await run(sandbox, "import math; assert math.pi > 3") == "passed"
    draw = "import random; raise ValueError(random.random(), hash('a'))"
    assert await run(sandbox, draw) == await run(sandbox, draw)


async def test_closing_ends_a_running_program(sandbox):
    idle = descendants(sandbox._process.pid)
    running = asyncio.create_task(run(sandbox, "import time; time.sleep(60)", timeout=60))
    while (pids := descendants(sandbox._process.pid)) == idle:
        await asyncio.sleep(0.01)
    running.cancel()
    await sandbox.close()
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids)
