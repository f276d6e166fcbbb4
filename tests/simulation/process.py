"""`judge` commands in forks of this process, each used until a fault ends it.

Starting Python for every command would take twenty times as long as the command.
"""

import errno
import json
import os
import resource
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from contextlib import ExitStack
from itertools import count
from multiprocessing import Pipe
from types import SimpleNamespace
from unittest.mock import patch

from judge.backends import http
from judge.cache import store, valkey_link
from judge.calls import batch_runner, scheduler
from judge.cli.main import main
from tests.simulation.workloads import DOLLARS_A_TOKEN

_CRASHED = 99


def prepare():
    """Settings for every process: a price for each model, and no long waits."""
    for name in list(os.environ):
        if name.startswith(("JUDGE_", "OPENAI_", "ANTHROPIC_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    price = {side: dollars * 1e6 for side, dollars in DOLLARS_A_TOKEN.items()}
    os.environ["JUDGE_MODELS"] = json.dumps({"*": {"price": price}})
    scheduler.FIRST_BACKOFF, scheduler.LONGEST_BACKOFF = 0.002, 0.01
    batch_runner.FIRST_POLL = 0.002
    store.LONGEST_POLL = 0.05
    tls = http.tls_context()
    http.tls_context = lambda: tls


class Worker:
    _idle = []

    def __init__(self):
        self._pipe, theirs = Pipe()
        self.id = os.fork()
        if not self.id:
            try:
                os.closerange(3, theirs.fileno())
                os.closerange(theirs.fileno() + 1, 1024)
                while True:
                    status = _run(*theirs.recv())
                    if not _threads_have_ended():  # as judge itself leaves them
                        os._exit(status)
                    theirs.send(status)
            finally:
                os._exit(_CRASHED)
        theirs.close()

    @classmethod
    def start(cls, name, arguments, url, folder, home, process):
        """The command works in `folder`, and its output goes to NAME.log there."""
        worker = cls._idle.pop() if cls._idle else cls()
        worker._pipe.send((name, arguments, url, folder, home, process))
        return worker

    @classmethod
    def end_all(cls):
        for worker in cls._idle:
            worker._pipe.close()
            os.waitpid(worker.id, 0)

    def status(self):
        """`None` while the command runs."""
        if not self._pipe.poll():
            return None
        try:
            status = self._pipe.recv()
        except (EOFError, OSError):
            self._pipe.close()
            return os.waitstatus_to_exitcode(os.waitpid(self.id, 0)[1])
        self._idle.append(self)
        return status


def _threads_have_ended():
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join(1)
    return threading.active_count() == 1


def _run(name, arguments, url, folder, home, process):
    limit_files_to(None)
    os.chdir(folder)
    with open(f"{name}.log", "w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    if process and process.stderr_closed:
        reader, writer = os.pipe()
        os.dup2(writer, 2)
        os.close(reader)
        os.close(writer)
    sys.stdout, sys.stderr = (os.fdopen(n, "w", buffering=1, closefd=False) for n in (1, 2))
    os.mkdir(scratch := os.path.abspath(f"{name}.tmp"))
    tempfile.tempdir = scratch
    os.environ["XDG_CACHE_HOME"] = str(home)
    for provider in ("OPENAI", "ANTHROPIC"):
        os.environ.update({f"{provider}_API_KEY": name, f"{provider}_BASE_URL": url})
    valkey_link.secrets = SimpleNamespace(token_hex=lambda _: name)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        with ExitStack() as patches:
            if process:
                _break_the_disk(process, patches)
            return int(main(arguments))
    except BaseException:
        traceback.print_exc()
        return _CRASHED
    finally:
        sys.stdout.flush()


def limit_files_to(size, process_id=0):
    most = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    resource.prlimit(process_id, resource.RLIMIT_FSIZE, (size or most, most))


def _break_the_disk(process, patches):
    writes = count(1)

    def failing(operation):
        def attempt(*arguments, **options):
            if next(writes) == 2 * process.moment:
                if process.fault == "crash at a write":
                    os.kill(os.getpid(), signal.SIGKILL)
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            return operation(*arguments, **options)

        return attempt

    if process.fault in ("a write fails", "crash at a write"):
        for name in ("link", "replace", "unlink"):
            patches.enter_context(patch.object(os, name, failing(getattr(os, name))))
    elif process.fault == "no room":
        usage = shutil.disk_usage(".")
        full = usage._replace(free=0)
        patches.enter_context(
            patch.object(
                shutil, "disk_usage", lambda _: full if next(writes) >= process.moment else usage
            )
        )
