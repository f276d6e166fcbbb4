"""The server of `judge view` and `judge label`: for one person on this machine, with no extra."""

import secrets
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from judge.service.page_routes import HEADERS, PageReply, PageRequest, Routes, answer, error_reply
from judge.service.sockets import from_another_site, names_loopback, url_of

_LARGEST_BODY = 1 << 20


class PageServer(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket, page: bytes, routes: Routes) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.page = page
        self.routes = routes
        self.secret = secrets.token_urlsafe(16)
        """In every path, so that the machine's other users can neither read nor label."""
        self.url = f"{url_of(listener)}/{self.secret}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that hangs up is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: PageServer

    def do_GET(self) -> None:
        reply = self._reply()
        self.send_response(reply.status)
        self.send_header("content-type", reply.media_type)
        self.send_header("content-length", str(len(reply.body)))
        for name, value in HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    do_PUT = do_GET

    def _reply(self) -> PageReply:
        if (target := self._target()) is None:
            return error_reply(404, "open the whole address that the command printed")
        route, _, query = target.partition("?")
        if not route:
            return PageReply(200, self.server.page, "text/html; charset=utf-8")
        length = self.headers.get("content-length", "0")
        if not length.isdecimal() or int(length) > _LARGEST_BODY:
            return error_reply(413, "the request is too large")
        body = self.rfile.read(int(length))
        return answer(self.server.routes, PageRequest(self.command, route, query, body))

    def _target(self) -> str | None:
        """What follows the secret, or `None` if this is not our own page asking."""
        host = self.headers.get("host", "")
        if from_another_site(self.headers.get("origin"), None, host) or not names_loopback(host):
            return None
        secret, slash, target = self.path[1:].partition("/")
        known = secrets.compare_digest(secret.encode(), self.server.secret.encode())
        return target if known and slash else None

    def log_message(self, format: str, *args: Any) -> None:
        pass
