"""OpenAI's and Anthropic's batch routes on a real socket. Its replies are made up."""

import json
import random
import re
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.server import Call, Raw, any_verdict, completion, error

NEVER_RAN = object()


def message(text, *, model="claude-haiku-5-5", stop="end_turn", **usage):
    """An answer of Anthropic's Messages API."""
    content = [{"type": "thinking", "thinking": "Rating: [[1]]?"}, {"type": "text", "text": text}]
    usage = {"input_tokens": 100, "output_tokens": 10, **usage}
    return Raw(200, {"model": model, "content": content, "stop_reason": stop, "usage": usage})


@dataclass
class Batch:
    id: str
    calls: dict
    metadata: dict = field(default_factory=dict)
    created: float = field(default_factory=time.time)
    outcomes: dict | None = None
    refusal: str | None = None


class BatchServer:
    """`reply` takes a Call, and gives a text, a Raw error or NEVER_RAN."""

    def __init__(self):
        self.reply = any_verdict
        self.batches = []
        self.calls = []
        """Those made one by one."""
        self.holding = False
        """No batch ends."""
        self.cancelling = False
        self.queue_limit = float("inf")
        self.intercept = lambda method, path, response: response
        """Replaces a response, after the request has taken effect."""
        self._files, self._seen = {}, {}
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner, self._http.handle_error = self, lambda *_: None
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    @property
    def sizes(self):
        return [len(batch.calls) for batch in self.batches]

    def answer(self, method, path, body):
        anthropic = "/messages/" in path
        describe = self._as_anthropic if anthropic else self._as_openai
        if path.endswith(("/chat/completions", "/messages")):
            self.calls.append(call := Call(path, {}, json.loads(body), 0))
            whole = message if path.endswith("/messages") else completion
            return whole(self.reply(call), model=call.body["model"])
        if (method, path) == ("POST", "/v1/files"):
            name = f"file-{len(self._files)}"
            self._files[name] = re.findall(rb'^\{"custom_id".*', body, re.MULTILINE)
            return Raw(200, {"id": name})
        if method == "POST" and path.endswith("/batches"):
            return Raw(200, describe(self._create(json.loads(body))))
        if path.endswith("/batches"):
            return Raw(200, {"data": [describe(b) for b in self.batches[::-1]], "has_more": False})
        if not (found := re.search(r"/batch_(\d+)(\w*)(/\w+)?$", path)):
            return error(404)
        batch = self.batches[int(found[1])]
        if not found[3]:
            self._run(batch)
            return Raw(200, describe(batch))
        lines = _anthropic_lines(batch) if anthropic else _openai_lines(batch, found[2])
        random.Random(0).shuffle(lines)
        return Raw(200, "".join(json.dumps(n, ensure_ascii=False) + "\n" for n in lines).encode())

    def _create(self, order):
        lines = order.get("requests") or [*map(json.loads, self._files[order["input_file_id"]])]
        calls = {line["custom_id"]: line.get("params") or line["body"] for line in lines}
        assert len(calls) == len(lines)
        batch = Batch(f"batch_{len(self.batches)}", calls, order.get("metadata", {}))
        batch.refusal = "token_limit_exceeded" if len(calls) > self.queue_limit else None
        self.batches.append(batch)
        return batch

    def _run(self, batch):
        if batch.outcomes is None and not (self.holding or batch.refusal):
            for key in batch.calls:
                self._seen[key] = self._seen.get(key, -1) + 1
            batch.outcomes = {
                key: self.reply(Call("", {}, body, self._seen[key]))
                for key, body in batch.calls.items()
            }

    def _as_openai(self, batch):
        status = "failed" if batch.refusal else "in_progress"
        described = {"id": batch.id, "created_at": int(batch.created), "metadata": batch.metadata}
        if batch.refusal:
            described["errors"] = {"data": [{"code": batch.refusal, "message": "Too many."}]}
        if batch.outcomes is not None:
            whole = NEVER_RAN not in batch.outcomes.values()
            status = "cancelled" if self.cancelling else "completed" if whole else "expired"
            for name in ("output", "error"):
                if _openai_lines(batch, f"_{name}"):
                    described[f"{name}_file_id"] = f"{batch.id}_{name}"
        return described | {"status": status}

    def _as_anthropic(self, batch):
        ended = batch.outcomes is not None
        return {
            "id": batch.id,
            "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": {"succeeded" if ended else "processing": len(batch.calls)},
            "cancel_initiated_at": "2026-01-01T00:00:00Z" if self.cancelling else None,
            "results_url": f"{self.url}/messages/batches/{batch.id}/results" if ended else None,
        }


def _openai_lines(batch, which):
    lines = []
    for key, outcome in batch.outcomes.items():
        if isinstance(outcome, str) != (which == "_output"):
            continue
        if outcome is NEVER_RAN:
            lines.append({"custom_id": key, "response": None, "error": {"code": "batch_expired"}})
            continue
        model = batch.calls[key]["model"]
        raw = completion(outcome, model=model) if isinstance(outcome, str) else outcome
        response = {"status_code": raw.status, "body": raw.body}
        lines.append({"custom_id": key, "response": response, "error": None})
    return lines


def _anthropic_lines(batch):
    def result(key, outcome):
        if isinstance(outcome, str):
            answer = message(outcome, model=batch.calls[key]["model"])
            return {"type": "succeeded", "message": answer.body}
        if outcome is NEVER_RAN:
            return {"type": "expired"}
        return {"type": "errored", "error": {"type": "error", **outcome.body}}

    return [{"custom_id": key, "result": result(key, o)} for key, o in batch.outcomes.items()]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        owner, path = self.server.owner, self.path.partition("?")[0]
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        reply = owner.intercept(self.command, path, owner.answer(self.command, path, sent))
        if reply.status is None:
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
