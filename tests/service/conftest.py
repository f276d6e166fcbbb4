import queue
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from judge.service.config import Config, read_config
from judge.service.server import serve
from judge.service.sockets import listen, url_of


@contextmanager
def service_in_a_thread(config, flags):
    listener, ready = listen("127.0.0.1", 0, loopback_only=True), queue.Queue()
    url = f"{url_of(listener)}/v1"

    def main():
        try:
            serve(listener, config, flags, Path("state"), ready.put)
        except BaseException as error:
            ready.put(error)

    thread = threading.Thread(target=main)
    thread.start()
    if isinstance(running := ready.get(), BaseException):
        raise running
    try:
        with httpx.Client(base_url=url, timeout=120) as client:
            yield client
    finally:
        running.should_exit = True
        thread.join()


@pytest.fixture
def service(server):
    """Start the service on a real port, in place of the one before, and give a client of it."""
    with ExitStack() as stack:

        def start(config=None, **flags):
            stack.close()
            if config:
                Path("service.toml").write_text(config, encoding="utf-8")
            parsed = read_config(Path("service.toml")) if config else Config()
            return stack.enter_context(service_in_a_thread(parsed, {"cache": "cache"} | flags))

        yield start
