"""Opening a port, and telling a local client from a web page that only pretends to be one."""

import ipaddress
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from judge.errors import UsageError

_BACKLOG = 2048


@contextmanager
def exclusive(lock: Path, busy: str) -> Iterator[None]:
    """Raises UsageError if another process holds the lock. A killed one holds none."""
    try:
        held = FileLock(lock, timeout=0).acquire()
    except Timeout:
        raise UsageError(busy) from None
    with held:
        yield


def listen(host: str, port: int, *, loopback_only: bool) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UsageError(f"--port {port}: expected a number from 0 to 65535")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--host {host}: {error}") from None
    family, kind, protocol, _, address = min(found, key=lambda info: info[0] != socket.AF_INET)
    if loopback_only and not ipaddress.ip_address(address[0]).is_loopback:
        raise UsageError(
            f"--host {host} can be reached from other machines, so it needs tokens in --config. "
            f"`judge serve --new-token NAME` makes one"
        )
    listener = socket.socket(family, kind, protocol)
    try:
        if os.name == "posix":  # on Windows, this would let two programs take one port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen(_BACKLOG)
    except OSError as error:
        listener.close()
        raise UsageError(
            f"cannot listen on {host}:{port}: {error.strerror}. --port names another"
        ) from None
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@lru_cache(maxsize=64)
def names_loopback(host_header: str) -> bool:
    """A page whose own name was pointed at this machine (DNS rebinding) still sends that name."""
    try:
        name = urlsplit(f"//{host_header}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def from_another_site(origin: str | None, fetch_site: str | None, host_header: str) -> bool:
    """Browsers say where a request comes from, and a page cannot change what they say."""
    if fetch_site is not None:
        return fetch_site not in ("same-origin", "none")
    return origin is not None and origin.partition("://")[2].lower() != host_header.lower()
