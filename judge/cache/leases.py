"""Leases between the processes that share a folder. They take no lock, so they work on any mount.

A lease is a file that names its holder. The holder touches a file of its own as a sign of life.
"""

import asyncio
import hashlib
import os
import re
import secrets
import socket
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path

LIFETIME = 15.0
"""A holder that has been silent this long is taken for dead, and its leases are free."""

_ALIVE = ".alive"
_HOLDER = re.compile(r"([0-9a-f]{12})-(\d{1,9})-[0-9a-f]{8}")
_UNKNOWN = "unknown"
_POLL, _LONG_POLL = 0.002, 0.1


class Leases:
    """One holder's leases in `folder`, which exists only while it has holders.

    Its methods raise OSError if the folder cannot be written.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._prefix = f"{self._folder}{os.sep}"  # every call takes a lease, and pathlib is slow
        self._holder = f"{_this_machine()}-{os.getpid()}-{secrets.token_hex(4)}"
        self._last_seen: dict[str, tuple[int, float]] = {}
        self._unreleased: set[str] = set()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._heart: threading.Thread | None = None

    def take(self, name: str) -> bool:
        """Whether the lease is now ours. It does not wait."""
        with self._lock:
            self._unreleased.discard(name)
            self._start()
        if self._create(name):
            return True
        holder = self._holder_of(name)
        if holder == self._holder:
            return True
        if holder is not None and not self._break_if_dead(name, holder):
            return False
        return self._create(name)

    def release(self, name: str) -> None:
        """If it fails it is tried at each beat, or others would wait while this process lives."""
        try:
            if self._holder_of(name) == self._holder:
                os.unlink(self._prefix + name)
        except OSError:
            self._unreleased.add(name)

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """Waits for the lease, blocking the thread."""
        while not self.take(name):
            time.sleep(_POLL)
        try:
            yield
        finally:
            self.release(name)

    def close(self) -> None:
        """Give up every lease, and clear away what dead holders left."""
        with suppress(OSError):
            for name in os.listdir(self._folder):
                if name.endswith(_ALIVE):
                    if _has_ended(name.removesuffix(_ALIVE)):
                        (self._folder / name).unlink(missing_ok=True)
                elif (holder := self._holder_of(name)) == self._holder:
                    self.release(name)
                elif holder:
                    self._break_if_dead(name, holder)
        self._closed.set()
        if self._heart:
            self._heart.join()
        with suppress(OSError):  # others still use it
            self._sign_of_life.unlink(missing_ok=True)
            self._folder.rmdir()

    @property
    def _sign_of_life(self) -> Path:
        return self._folder / (self._holder + _ALIVE)

    def _start(self) -> None:
        if self._heart is None:
            self._beat()
            self._heart = threading.Thread(target=self._live, name="judge-lease", daemon=True)
            self._heart.start()

    def _beat(self) -> None:
        while True:
            self._folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # the last holder has just removed the folder
                return self._sign_of_life.touch()

    def _live(self) -> None:
        while not self._closed.wait(LIFETIME / 5):
            with suppress(OSError):
                self._beat()
            with self._lock:
                for name in self._unreleased.copy():
                    self._unreleased.discard(name)
                    self.release(name)

    def _create(self, name: str) -> bool:
        path = self._prefix + name
        try:
            file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        except FileExistsError:
            return False
        except FileNotFoundError:
            self._beat()
            return False
        try:
            try:
                os.write(file, self._holder.encode())
            finally:
                os.close(file)
        except OSError:
            Path(path).unlink(missing_ok=True)
            raise
        return True

    def _holder_of(self, name: str) -> str | None:
        try:
            file = os.open(self._prefix + name, os.O_RDONLY)
        except FileNotFoundError:
            return None
        try:
            holder = os.read(file, 64).decode(errors="replace")
        finally:
            os.close(file)
        return holder if _HOLDER.fullmatch(holder) else _UNKNOWN

    def _break_if_dead(self, name: str, holder: str) -> bool:
        # A lease that names nobody is being written, or its writer was killed just then.
        sign = name if holder == _UNKNOWN else holder + _ALIVE
        if not (_has_ended(holder) or self._is_silent(sign)):
            return False
        # Under a lease of its own, or two could each remove the lease that the other then took.
        breaking = hashlib.sha256(f"{name} {holder}".encode()).hexdigest()[:32]
        if not self.take(breaking):
            return False
        try:
            if self._holder_of(name) == holder:
                (self._folder / name).unlink(missing_ok=True)
        finally:
            self.release(breaking)
        return True

    def _is_silent(self, name: str) -> bool:
        """By our own clock, since another machine's may be anywhere."""
        try:
            with (self._folder / name).open("rb") as file:  # opening passes NFS's attribute cache
                touched = os.fstat(file.fileno()).st_mtime_ns
        except FileNotFoundError:
            return name.endswith(_ALIVE)
        if self._last_seen.get(name, (None,))[0] != touched:
            self._last_seen[name] = touched, time.monotonic()
        return time.monotonic() - self._last_seen[name][1] > LIFETIME


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """Waits until no other process or thread is inside this block for the same `folder`."""
    leases = Leases(folder)
    try:
        with leases.holding("writer"):
            yield
    finally:
        leases.close()


@asynccontextmanager
async def only_long_writer(folder: Path) -> AsyncIterator[None]:
    """`only_writer` for the event loop, and for a wait that may be as long as a run."""
    leases = Leases(folder)
    try:
        while not leases.take("writer"):  # noqa: ASYNC110
            await asyncio.sleep(_LONG_POLL)
        yield
    finally:
        leases.close()


def _has_ended(holder: str) -> bool:
    """A process of this machine is known to be dead at once, so that a rerun does not wait."""
    found = _HOLDER.fullmatch(holder)
    if not found or found[1] != _this_machine() or os.name != "posix":
        return False
    try:
        os.kill(int(found[2]), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


@cache
def _this_machine() -> str:
    """Equal only where process ids mean the same: containers can share a host name."""
    parts = [socket.gethostname()]
    with suppress(OSError):
        parts.append(os.readlink("/proc/self/ns/pid"))
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:12]
