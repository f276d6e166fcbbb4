"""A scriptable OpenAI-compatible server on a real socket. Its replies are made up."""

import hashlib
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "test-judge-2026-01-01"
SPEC = f"openai:{MODEL}@r1"


@dataclass
class Call:
    path: str
    headers: dict
    body: dict
    seen: int
    """How many times this body came before."""
    time: float = field(default_factory=time.monotonic)

    @property
    def prompt(self):
        if "messages" not in self.body:
            return self.body["prompt"]
        content = self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


@dataclass
class Raw:
    """An HTTP response as it stands. A status of None drops the connection."""

    status: int | None
    body: object = b""
    headers: dict = field(default_factory=dict)


def error(status, code="error", message="no", **headers):
    body = {"error": {"message": message, "type": code, "code": code, "param": None}}
    return Raw(status, body, {name.replace("_", "-"): str(v) for name, v in headers.items()})


def completion(text, *, model=MODEL, finish="stop", tokens=None, **message):
    """`tokens` are (text, {rival: logprob}) pairs."""
    choice = {"index": 0, "finish_reason": finish, "text": text, "logprobs": None}
    choice["message"] = {"role": "assistant", "content": text, **message}
    if tokens:
        content = [
            {
                "token": token,
                "logprob": top.get(token, 0.0),
                "top_logprobs": [{"token": t, "logprob": p} for t, p in top.items()],
            }
            for token, top in tokens
        ]
        choice["logprobs"] = {"content": content}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return Raw(200, {"model": model, "choices": [choice], "usage": usage})


def any_verdict(call):
    """A verdict in the form that the prompt asks for, drawn from a hash of the prompt."""
    draw = hashlib.sha256(call.prompt.encode()).digest()[0]
    if "Verdict: [[" in call.prompt:
        return f"Reasons.\nVerdict: [[{'ABC'[draw % 3]}]]"
    if labels := re.search(r"single word (\w+) or (\w+)", call.prompt):
        return f"Reasons.\nVerdict: {labels[1 + draw % 2]}"
    return f"Reasons.\nRating: [[{draw % 10 + 1}]]"


class Server:
    """Set `reply` to a text, a Raw, or a function from a Call to either."""

    def __init__(self, tls=None):
        self.reply = any_verdict
        self.latency = 0.0
        self.calls = []
        self.peak = 0
        self._in_flight = 0
        self._seen = {}
        self._lock = threading.Lock()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, path, headers, raw):
        with self._lock:
            self._seen[raw] = self._seen.get(raw, -1) + 1
            call = Call(path, headers, json.loads(raw), self._seen[raw])
            self.calls.append(call)
            self._in_flight += 1
            self.peak = max(self.peak, self._in_flight)
        try:
            time.sleep(self.latency)
            reply = self.reply(call) if callable(self.reply) else self.reply
        finally:
            with self._lock:
                self._in_flight -= 1
        if isinstance(reply, Raw):
            return reply
        words = re.findall(r"\w+|\W", reply) if call.body.get("logprobs") else ()
        return completion(reply, model=call.body["model"], tokens=[(w, {w: -0.1}) for w in words])


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """Clients are killed mid-call on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.owner.answer(self.path, headers, raw)
        if reply.status is None:
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"content-type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
