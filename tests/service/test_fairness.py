"""One client must not harm the others."""

import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from judge.service import connections
from judge.service import server as service_server
from tests.support.processes import wait_until
from tests.support.server import MODEL, any_verdict, error
from tests.support.service import ROW, bearer, tokens

BOTH = tokens(ada=None, bob=None)


def chat(client, token, text, **fields):
    body = {"model": MODEL, "messages": [{"role": "user", "content": text}], **fields}
    return client.post("/chat/completions", json=body, headers=bearer(token), timeout=40)


@pytest.mark.parametrize("answer", [error(400), "A long story."], ids=["refused", "served"])
def test_a_huge_token_limit_stalls_no_other_token(service, server, answer):
    server.reply = lambda call: answer if call.prompt == "huge" else "Hello."
    client = service(BOTH, tpm=100_000)
    chat(client, "ada", "huge", max_tokens=1_000_000)
    assert chat(client, "bob", "small", max_tokens=10).status_code == 200


def test_tokens_take_turns_for_a_slot(service, server):
    answer = threading.Event()
    server.reply = lambda call: answer.wait(60) and "Hello."
    client = service(BOTH, concurrency=1)
    with ThreadPoolExecutor() as pool:
        pool.submit(chat, client, "ada", "many", n=32)
        wait_until(lambda: server.calls)
        server.latency = 0.05
        pool.submit(chat, client, "bob", "one")
        answer.set()
        wait_until(lambda: any(call.prompt == "one" for call in server.calls))
        server.latency = 0
    assert server.calls[-1].prompt == "many"


def test_one_tokens_runs_leave_a_slot_for_anothers(service, server):
    answer = threading.Event()
    server.reply = lambda call: ("slow" not in call.prompt or answer.wait(60)) and any_verdict(call)
    client = service(f"{BOTH}\n[limits]\nrunning_runs = 2\n")
    for number in range(3):
        slow = [ROW | {"output": f"slow {number}"}]
        client.post("/runs", json={"rows": slow}, headers=bearer("ada"))
    run = client.post("/runs", json={"rows": [ROW]}, headers=bearer("bob")).json()["id"]
    state = client.get(f"/runs/{run}?wait=30", headers=bearer("bob")).json()["state"]
    answer.set()
    assert state == "done"


def connect(client):
    return socket.create_connection((client.base_url.host, client.base_url.port), timeout=30)


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /v1/health HTTP/1.1\r\nhost: loc",
        b"GET /v1/health HTTP/1.1\r\nhost: localhost\r\n\r\nGET /",
        b"POST /v1/rate HTTP/1.1\r\nhost: localhost\r\ncontent-length: 99\r\n\r\n{",
    ],
)
def test_an_unfinished_request_is_closed(service, monkeypatch, sent):
    monkeypatch.setattr(connections, "SECONDS_FOR_HEADERS", 0.2)
    monkeypatch.setattr(connections, "SECONDS_OF_SILENCE", 0.2)
    with connect(service()) as connection, suppress(ConnectionResetError):
        connection.sendall(sent)
        while connection.recv(4096):  # it raises if the connection is still open after 30 s
            pass


def test_idle_connections_make_way_for_new_ones(service, monkeypatch):
    monkeypatch.setattr(service_server, "most_connections", lambda: 5)
    monkeypatch.setattr(connections, "SECONDS_FOR_HEADERS", 600)
    client = service()
    with ExitStack() as stack:
        oldest, *_ = [stack.enter_context(connect(client)) for _ in range(10)]
        assert client.get("/health").status_code == 200
        with suppress(ConnectionResetError):
            assert oldest.recv(1) == b""


def test_bad_requests_do_not_fill_the_log(service, caplog):
    client = service()
    with caplog.at_level(logging.WARNING):
        for _ in range(20):
            with connect(client) as connection:
                connection.sendall(b"\x00nonsense\r\n\r\n")
                assert b" 400 " in connection.recv(4096)
    assert len(caplog.records) == 1
