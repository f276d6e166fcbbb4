"""Runs a program of another language. Compilers start processes, so each gets a new sandbox."""

import asyncio
import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from judge.backends.sandbox import isolation
from judge.backends.sandbox.isolation import SANDBOX
from judge.backends.sandbox.syscalls import toolchain_filter
from judge.backends.sandbox.toolchains import Language, Toolchain
from judge.errors import CallFailed
from judge.jsontext import Json

END_MARK = "@tests-have-ended@"
"""A program that holds this passes only if it prints it, which an early exit does not."""

_FOLDER_BYTES = 256 << 20


async def run_program(language: Language, tools: Toolchain, job: Json, *, confined: bool) -> str:
    """`passed`, `timed out` or `failed: ...`. Raises CallFailed if the sandbox fails."""
    if sys.platform != "linux":
        raise CallFailed(SANDBOX, "languages other than Python are run on Linux only")
    source = Path(__file__).with_name("supervisor.py").read_text(encoding="utf-8")
    job = job | {"file": language.file, "steps": tools.steps, "end_mark": END_MARK}
    with tempfile.TemporaryDirectory(prefix="judge-sandbox-") as folder:
        with tempfile.TemporaryFile() as rules:
            command, home = [], folder
            if confined:
                try:
                    rules.write(await asyncio.to_thread(toolchain_filter))
                except (ImportError, RuntimeError, OSError) as error:
                    raise CallFailed(SANDBOX, f"libseccomp cannot be used ({error})") from None
                rules.seek(0)
                command = isolation.bubblewrap(tools.readable, _FOLDER_BYTES)
                command, home = [*command, "--seccomp", str(rules.fileno())], "/scratch"
            process = await asyncio.create_subprocess_exec(
                *(*command, isolation.interpreter(), "-BPS", "-Xutf8", "-c", source),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                cwd=folder,
                env=tools.variables | {"HOME": home, "TMPDIR": home},
                pass_fds=[rules.fileno()],
                start_new_session=True,
            )
        try:
            said = (await process.communicate(json.dumps(job).encode()))[0]
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if not said.startswith(b'{"result"'):
        why = said.decode(errors="replace").strip().rpartition("\n")[2]
        raise CallFailed(SANDBOX, why or "it ended without an answer")
    return str(json.loads(said)["result"])
