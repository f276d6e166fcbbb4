"""A provider that misbehaves on schedule and keeps the true bill. Its replies are made up.

It has no thread, so that its process can fork. What befalls a request depends on the seed and on
how often that request has come, and not on the order in which processes send theirs.
"""

import hashlib
import heapq
import json
import random
import re
import selectors
import socket
import time
from collections import Counter
from contextlib import suppress
from itertools import count

from tests.simulation.workloads import DOLLARS_A_TOKEN, UNREADABLE
from tests.support.batch_server import NEVER_RAN, BatchServer, message
from tests.support.server import Raw, completion, error

_WRONG = "Rating: [[1]]\nVerdict: fail"
"""In replies that are failures. No true reply is so low, so a score from one shows."""
_MOST_FAULTS = 2
_INPUT_TOKENS = 100
"""As the batch routes report, so that a batch gives the bytes of an ordinary run."""
_LOST_AFTER_THE_WORK = ("dropped", "cut short", "error in a 200", "broken off")
_ABSURD_HEADERS = {
    "x-ratelimit-limit-tokens": "1",
    "x-ratelimit-remaining-tokens": "1e308",
    "x-ratelimit-limit-requests": "5e-324",
}


def true_reply(body):
    prompt = json.dumps(body["messages"])
    if body["model"] == "writer":
        return f"Because of {hashlib.sha256(prompt.encode()).hexdigest()[:6]}."
    if UNREADABLE in prompt:
        return "I would rather not say."
    if labels := re.search(r"single word (\w+) or (\w+)", prompt):
        return f"Reasons.\nVerdict: {labels[1]}"
    return f"Reasons.\nRating: [[{2 + hashlib.sha256(prompt.encode()).digest()[0] % 9}]]"


def call_of(body):
    return json.dumps([body["model"], body.get("system"), body["messages"]])


class Provider:
    def __init__(self, seed=0, faults=(), rate=0.0):
        self.faults, self.rate = faults, rate
        self.answered = Counter()
        """By call: the sound replies that were sent."""
        self.billed = Counter()
        """Dollars, by the API key that each process has."""
        self.on_request = lambda key: None
        self._seed = seed
        self._seen, self._faulted = Counter(), Counter()
        self._batches = BatchServer()
        self._batches.close()  # only its routes are used
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/v1"
        self._selector = selectors.PollSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._due, self._order = [], count()

    def close(self):
        for watched in list(self._selector.get_map().values()):
            watched.fileobj.close()

    def serve(self, seconds):
        wait = min([seconds, *(due - time.monotonic() for due, *_ in self._due[:1])])
        for watched, _ in self._selector.select(max(0, wait)):
            if watched.fileobj is self._listener:
                connection = self._listener.accept()[0]
                self._selector.register(connection, selectors.EVENT_READ, bytearray())
            else:
                self._read(watched.fileobj, watched.data)
        while self._due and self._due[0][0] <= time.monotonic():
            self._send(*heapq.heappop(self._due)[2:])

    def _read(self, connection, pending):
        data = b""
        with suppress(OSError):
            data = connection.recv(1 << 20)
        if not data:
            return self._hang_up(connection)
        pending += data
        head, found, body = bytes(pending).partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if found and len(body) >= int(length[1] if length else 0):
            pending.clear()
            method, target = head.decode().split()[:2]
            key = re.search(rb"process-\d+", head)[0].decode()
            path = target.partition("?")[0]
            if "/batches" in path or "/files" in path:
                reply = self._batch_route(key, method, path, body)
            else:
                reply = self._call(key, "/messages" in path, json.loads(body))
            delay = random.Random(f"{self._seed} {body}").choice([0, 0, 0.005, 0.03])
            due = time.monotonic() + delay
            heapq.heappush(self._due, (due, next(self._order), connection, reply))
            self.on_request(key)
        return None

    def _send(self, connection, reply):
        if reply.status is None:
            return self._hang_up(connection)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        headers = {"content-type": "application/json", "content-length": len(body), **reply.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        with suppress(OSError):
            connection.sendall(f"HTTP/1.1 {reply.status} X\r\n{lines}\r\n".encode() + body)
        return None

    def _hang_up(self, connection):
        if connection.fileno() >= 0:
            self._selector.unregister(connection)
            connection.close()

    def _fault_for(self, what):
        self._seen[what] += 1
        dice = random.Random(f"{self._seed} {what} {self._seen[what]}")
        if dice.random() >= self.rate or self._faulted[what] >= _MOST_FAULTS:
            return None
        self._faulted[what] += 1
        return dice.choice(self.faults)

    def _bill(self, key, body):
        """Every reply runs to the limit that was sent."""
        limit = body.get("max_tokens") or body["max_completion_tokens"]
        tokens = {"input": _INPUT_TOKENS, "output": limit}
        self.billed[key] += sum(DOLLARS_A_TOKEN[side] * tokens[side] for side in tokens)
        return tokens

    def _call(self, key, is_anthropic, body):
        fault = self._fault_for(call_of(body))
        if fault in ("429", "500", "final 500"):
            return _refusal(fault)
        tokens = self._bill(key, body)
        lost = fault in _LOST_AFTER_THE_WORK
        reply = _answer(is_anthropic, _WRONG if lost else true_reply(body), body, tokens)
        self.answered[call_of(body)] += not lost
        usage = reply.body["usage"]
        match fault:
            case "dropped":
                return Raw(None)
            case "cut short":
                return Raw(200, json.dumps(reply.body).encode()[:-9])
            case "error in a 200":
                reply.body["error"] = {"message": "The upstream failed.", "code": 502}
            case "broken off" if is_anthropic:
                reply.body["stop_reason"] = None
            case "broken off":
                reply.body["choices"][0]["finish_reason"] = "error"
            case "no usage":
                del reply.body["usage"]
            case "no output count":
                usage.popitem()
            case "absurd usage":
                usage.update(zip(usage, (-5, 10**400), strict=True))
            case "absurd headers":
                reply.headers = _ABSURD_HEADERS
        return reply

    def _batch_route(self, key, method, path, body):
        fault = self._fault_for(f"{method} {path}")
        if fault in ("429", "500", "403"):
            return _refusal(fault)
        before = len(self._batches.batches)
        reply = self._batches.answer(method, path, body)
        for batch in self._batches.batches[before:]:
            batch.outcomes = {name: self._row(key, row) for name, row in batch.calls.items()}
        if fault == "answer lost":
            return Raw(200, reply.body[:-50]) if isinstance(reply.body, bytes) else Raw(None)
        return error(502) if fault == "502 after it passed" else reply

    def _row(self, key, body):
        if self._fault_for(call_of(body)) == "row never ran":
            return NEVER_RAN
        self._bill(key, body)
        self.answered[call_of(body)] += 1
        return true_reply(body)


def _answer(is_anthropic, text, body, tokens):
    if is_anthropic:
        return message(text, model=body["model"], **{f"{k}_tokens": n for k, n in tokens.items()})
    reply = completion(text, model=body["model"])
    reply.body["usage"] = {"prompt_tokens": tokens["input"], "completion_tokens": tokens["output"]}
    return reply


def _refusal(fault):
    if fault == "final 500":
        return error(500, message=_WRONG, x_should_retry="false")
    return error(int(fault), message=_WRONG, retry_after_ms=1)
