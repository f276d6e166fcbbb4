"""Peak memory and CPU time of `judge score` on agents' logs of 100 MB and of 1 GB.

python benchmarks/log_memory.py [MEGABYTES ...]
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

CONVERSATION_BYTES = 50_000
CHECKS = '[checks.frugal]\nmax_tool_calls = 20\n[checks.safe]\nnever_calls = ["delete_*"]\n'


def conversation(number: int) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "user", "content": f"Find order {number}"}]
    for page in range(10):
        call = {"id": str(page), "function": {"name": "read", "arguments": {"page": page}}}
        found = "word " * (CONVERSATION_BYTES // 50)
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(page), "content": found})
    return [*messages, {"role": "assistant", "content": "Found it."}]


def write_chats(file: IO[str], rows: int) -> None:
    for number in range(rows):
        file.write(json.dumps({"messages": conversation(number)}) + "\n")


def write_spans(file: IO[str], rows: int) -> None:
    """One OTLP object, on one line."""
    file.write('{"resourceSpans": [{"scopeSpans": [{"spans": [')
    for number in range(rows):
        *asked, said = conversation(number)
        attributes = [
            {"key": f"gen_ai.{side}.messages", "value": {"stringValue": json.dumps(messages)}}
            for side, messages in (("input", asked), ("output", [said]))
        ]
        span = {"traceId": f"{number:032x}", "spanId": f"{number:016x}", "attributes": attributes}
        file.write(("," if number else "") + json.dumps(span))
    file.write("]}]}]}")


def measure(write: Callable[[IO[str], int], None], megabytes: int) -> str:
    rows = megabytes * 1_000_000 // CONVERSATION_BYTES
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "checks.toml").write_text(CHECKS)
        with Path(folder, "log.json").open("w") as file:
            write(file, rows)
        command = ["score", "log.json", "--checks", "checks.toml", "--cache", "c", "--out", "run"]
        process = subprocess.Popen(
            [sys.executable, "-m", "judge", *command], cwd=folder, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status or json.loads(Path(folder, "run/summary.json").read_text())["scored"] != rows:
            raise SystemExit("not every row was scored")
    return f"{usage.ru_maxrss / 1024:.0f} MB, {usage.ru_utime + usage.ru_stime:.0f} CPU-s"


if __name__ == "__main__":
    for name, write in (("Chat lines", write_chats), ("One OTLP object", write_spans)):
        for size in map(int, sys.argv[1:] or (100, 1000)):
            print(f"{name}, {size:,} MB: {measure(write, size)}", flush=True)
