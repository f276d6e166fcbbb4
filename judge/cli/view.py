"""Browse a folder of runs: trends, comparisons, rows and labels, in a page on this machine."""

import ctypes
import platform
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from judge.cli.status import Exit
from judge.errors import UsageError
from judge.report.pages import served_page
from judge.service.page_routes import Routes
from judge.service.page_server import PageServer
from judge.service.run_sources import FolderOfRuns
from judge.service.sockets import listen
from judge.service.view_routes import ViewRoutes

_M_MMAP_THRESHOLD = -3  # from glibc's malloc.h


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folder",
        metavar="FOLDER",
        type=Path,
        nargs="?",
        default=".",
        help="where to look for runs (default: the working folder)",
    )
    add_port_flag(parser)


def add_port_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port",
        metavar="N",
        type=int,
        default=0,
        help="the port of the page (default: a free one)",
    )


def run(arguments: Namespace) -> Exit:
    folder = arguments.folder.expanduser()
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Name one that holds runs, or a run's own")
    _give_back_freed_arrays()
    serve_page(served_page("view"), ViewRoutes(FolderOfRuns(folder)), arguments.port)
    return Exit.DONE


def _give_back_freed_arrays() -> None:
    """glibc would keep them for the thread that freed them, and each request has its own thread."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1 << 20)


def serve_page(page: bytes, routes: Routes, port: int, remark: str = "") -> None:
    """Until Ctrl-C."""
    listener = listen("127.0.0.1", port, loopback_only=True)
    with PageServer(listener, page, routes) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        print(f"Open it in a browser. {remark}Ctrl-C ends.", file=sys.stderr)
        server.serve_forever()
