"""Signals, with the standard streams in every state."""

import os
import signal
import subprocess
import threading
import time

import pytest

from tests.support.files import rows, write_jsonl
from tests.support.processes import judge_command, wait_until
from tests.support.server import any_verdict


@pytest.mark.parametrize(
    ("how", "streams"),
    [(signal.SIGINT, "reader gone"), (signal.SIGHUP, "closed"), (signal.SIGUSR1, "pipe full")],
)
def test_a_signal_keeps_the_calls_in_flight(cli, server, how, streams):
    answer = threading.Event()
    server.reply = lambda call: answer.wait(120) and any_verdict(call)
    command = ("score", write_jsonl("p.jsonl", rows(8)), "--concurrency", 4)
    reader, writer = os.pipe()
    if streams == "pipe full":
        os.write(writer, bytes(1 << 16))
    closing = ">&- 2>&- <&-" if streams == "closed" else ""
    shell = ["env", "--default-signal", "sh", "-c", f'exec "$@" {closing}', "sh"]
    with subprocess.Popen([*shell, *judge_command(*command)], stderr=writer) as process:
        wait_until(lambda: len(server.calls) == 4)
        if streams == "reader gone":
            os.close(reader)
        process.send_signal(how)
        time.sleep(1.5)  # it says that it is waiting after a second
        answer.set()
    os.close(writer)
    assert process.returncode == 130
    cli(*command)
    assert len(server.calls) == 8


def test_a_signal_ends_a_run_that_is_still_reading_its_input(server):
    with subprocess.Popen(judge_command("score", "-"), stdin=subprocess.PIPE) as process:
        process.stdin.write(b"\n" * (1 << 20))  # more than a pipe holds, so it is reading by now
        process.stdin.flush()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 130
