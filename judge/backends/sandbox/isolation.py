"""A sandbox: one fork server, isolated by bubblewrap where it works, else by Landlock."""

import asyncio
import importlib.util
import json
import os
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from judge.backends.sandbox.syscalls import compiled_filter
from judge.errors import CallFailed
from judge.jsontext import Json

Isolation = Literal["bubblewrap", "landlock", "none"]

PACKAGES = ("numpy",)
"""What a program may import beside the standard library."""
FOLDER_BYTES = 64 << 20
SANDBOX = "sandbox"

_SECONDS_TO_LEAVE = 10
_SYSTEM = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo")


def interpreter() -> str:
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


def _packages() -> dict[str, str]:
    specs = {name: importlib.util.find_spec(name) for name in PACKAGES}
    return {name: os.path.realpath(s.origin) for name, s in specs.items() if s and s.origin}


def _readable() -> list[str]:
    """Python and the system's libraries. Not all of /usr: containers keep their work there."""
    folders = [os.path.dirname(file) for file in _packages().values()]
    own = [sysconfig.get_path("stdlib"), os.path.join(sys.base_prefix, "lib"), interpreter()]
    paths = [*_SYSTEM, *map(os.path.realpath, own), *folders, *(f"{f}.libs" for f in folders)]
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]


def bubblewrap(more: Sequence[str] = (), folder_bytes: int = FOLDER_BYTES) -> list[str]:
    """The command that confines another. It can read Python, and the `more` paths."""
    if not (program := shutil.which("bwrap")):
        raise CallFailed(SANDBOX, "bwrap is not installed")
    return [
        program,
        *("--unshare-all", "--as-pid-1", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *(
            word
            for path in dict.fromkeys([*_readable(), *more])
            for word in ("--ro-bind", path, path)
        ),
        *("--proc", "/proc", "--dev", "/dev"),
        *("--size", str(folder_bytes), "--tmpfs", "/scratch", "--chdir", "/scratch"),
        *("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"),
    ]


class Sandbox:
    def __init__(self, process: asyncio.subprocess.Process, folder: str) -> None:
        self._process = process
        self._folder = folder
        self.clean = True
        """No program has left anything behind that the next one could see."""

    @classmethod
    async def open(cls, isolation: Isolation) -> Self:
        """Raises CallFailed with the cause, unless a first small program passes in it."""
        try:
            rules = "" if isolation == "none" else (await asyncio.to_thread(compiled_filter)).hex()
        except (ImportError, RuntimeError, OSError) as error:
            raise CallFailed(SANDBOX, f"libseccomp cannot be used ({error})") from None
        command = bubblewrap() if isolation == "bubblewrap" else []
        source = Path(__file__).with_name("forkserver.py").read_text(encoding="utf-8")
        folder = tempfile.mkdtemp(prefix="judge-sandbox-")
        home = "/scratch" if isolation == "bubblewrap" else folder
        variables = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
        try:
            process = await asyncio.create_subprocess_exec(
                *(*command, interpreter(), "-BPS", "-Xutf8", "-c", source),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                cwd=folder,
                env=variables | {"HOME": home, "TMPDIR": home},
                start_new_session=True,
            )
        except OSError as error:
            os.rmdir(folder)
            raise CallFailed(SANDBOX, f"it does not start: {error}") from None
        sandbox = cls(process, folder)
        landlock = [*_readable(), "/dev/urandom"] if isolation == "landlock" else None
        try:
            sandbox._send({"filter": rules, "landlock": landlock, "packages": _packages()})
            # A module that is not loaded yet shows that the library can be read from within.
            trial = {"program": "import cmath, keyword", "timeout": 60, "memory": 1024}
            if (result := await sandbox.run(trial)) != "passed":
                raise CallFailed(SANDBOX, f"a trial program {result}")
        except BaseException:
            await sandbox.close()
            raise
        return sandbox

    async def run(self, job: Json) -> str:
        """`passed`, `timed out` or `failed: ...`. Raises CallFailed if the sandbox fails."""
        assert self._process.stdout
        self.clean = False
        self._send(job)
        line = await self._process.stdout.readline()
        if not line.startswith(b'{"'):
            said = (line + await self._process.stdout.read(2000)).decode(errors="replace").strip()
            raise CallFailed(SANDBOX, said.rpartition("\n")[2] or "it ended without an answer")
        answer = json.loads(line)
        if "fault" in answer:
            raise CallFailed(SANDBOX, answer["fault"])
        self.clean = not answer["left_files"]
        return str(answer["result"])

    async def close(self) -> None:
        """The end of its input makes the fork server end its program, and then itself."""
        assert self._process.stdin
        self._process.stdin.close()
        try:
            await asyncio.wait_for(self._process.wait(), _SECONDS_TO_LEAVE)
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()
        finally:
            with suppress(RecursionError):
                shutil.rmtree(self._folder, ignore_errors=True)

    def _send(self, message: Json) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
