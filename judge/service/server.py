"""Running the service in this process."""

import asyncio
import logging
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from judge.jsontext import Json
from judge.service.app import running_service
from judge.service.config import Config
from judge.service.connections import OncePerInterval, limited_protocol, most_connections
from judge.service.sockets import exclusive
from judge.signals import stop_signals

_SECONDS_FOR_OPEN_REQUESTS = 10


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="off",
                http=limited_protocol(most_connections()),
                ws="none",
                proxy_headers=False,
                server_header=False,
                access_log=False,
                log_level="warning",
                log_config=None,  # its own would close every logging handler in the process
                # Longer than clients keep idle connections, so that it is they who close them.
                timeout_keep_alive=75,
                timeout_graceful_shutdown=_SECONDS_FOR_OPEN_REQUESTS,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn raises a signal again when it stops, before the paid calls could be saved."""
        with ExitStack() as restore:
            with suppress(ValueError):  # not the main thread
                for number in stop_signals():
                    restore.callback(signal.signal, number, signal.signal(number, self.handle_exit))
            yield


def serve(
    listener: socket.socket,
    config: Config,
    flags: Json,
    state: Path,
    on_ready: Callable[[Server], None],
) -> None:
    """Until Ctrl-C, SIGTERM, or the server's `should_exit`."""

    async def main(stack: ExitStack) -> None:
        async with running_service(config, flags, state) as app:
            server = Server(app)
            # Beyond the server's own use of them: the calls in flight are saved after it stops.
            stack.enter_context(server.capture_signals())
            on_ready(server)
            await server.serve([listener])
            with suppress(ValueError):  # a further Ctrl-C does not wait for them
                signal.signal(signal.SIGINT, signal.default_int_handler)

    # Two services on one folder would each resume its runs, and each spend its budgets.
    busy = f"another service is using {state}. --state names another"
    with listener:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        with exclusive(state / "lock", busy), ExitStack() as stack:
            for logger in map(logging.getLogger, ("asyncio", "uvicorn.error")):
                logger.addFilter(limit := OncePerInterval())
                stack.callback(logger.removeFilter, limit)
            asyncio.run(main(stack))
