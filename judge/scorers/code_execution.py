"""Running a completion against its tests."""

import re
import textwrap

from judge.calls.caller import Caller
from judge.scorers.code_blocks import defines
from judge.types import Pin, Request

_FUTURE = re.compile(r"^from __future__ import .*\n", re.MULTILINE)


async def execute(program: str, pin: Pin, caller: Caller, *, timeout: float, memory: int) -> str:
    """`passed`, `timed out` or `failed: ...`. Raises CallFailed if the sandbox itself fails."""
    request = Request(
        kind="execution",
        provider=pin.provider,
        model=pin.model,
        revision=pin.revision,
        prompt=program,
        params={"timeout": timeout, "memory": memory},
    )
    return (await caller.call(request)).text


def after_head(head: str, code: str, name: str) -> str:
    """A function's head with code from a fence, which is either the function whole or its body."""
    if not defines(code, name):
        return f"{head.rstrip()}\n{textwrap.indent(textwrap.dedent(code), '    ')}"
    body = "\n    pass" if head.rstrip().endswith(":") else ""
    return f"{''.join(_FUTURE.findall(code))}{head.rstrip()}{body}\n\n{_FUTURE.sub('', code)}"
