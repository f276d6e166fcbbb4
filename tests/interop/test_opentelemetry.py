"""Results as OpenTelemetry events, in a file and at a real endpoint."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.inputs.test_logs import export, span, text, write
from tests.support.files import read_jsonl

service = pytest.importorskip("opentelemetry.proto.collector.logs.v1.logs_service_pb2")

TRACE, SPAN = "ab" * 16, "cd" * 8


@pytest.fixture
def run(cli, server):
    server.reply = lambda call: "No idea."
    said = [text("user", "q")], [text("assistant", "Too long.")]
    log = write("spans.json", export(span(TRACE, SPAN, 1, *said, **{"gen_ai.response.id": "r1"})))
    Path("c.toml").write_text('[checks.short]\nmax_chars = 3\n[checks.tone]\ncriterion = "Calm"')
    cli("score", log, "--checks", "c.toml", "--out", "run", status=3)
    return "run"


def test_the_file_has_an_event_for_each_check_on_the_judged_span(cli, run):
    cli("export", run, "--format", "otel", "--out", "events.jsonl")
    (line,) = read_jsonl("events.jsonl")
    records = line["resourceLogs"][0]["scopeLogs"][0]["logRecords"]
    assert {(r["eventName"], r["traceId"], r["spanId"]) for r in records} == {
        ("gen_ai.evaluation.result", TRACE, SPAN)
    }
    short, tone = ({a["key"]: a["value"].popitem()[1] for a in r["attributes"]} for r in records)
    assert short.items() >= {
        ("gen_ai.evaluation.name", "short"),
        ("gen_ai.evaluation.score.value", 0),
        ("gen_ai.evaluation.score.label", "fail"),
        ("gen_ai.evaluation.explanation", "9 characters, over 3"),
        ("gen_ai.response.id", "r1"),
    }
    assert tone["error.type"] == "unreadable" and "gen_ai.evaluation.score.value" not in tone


@pytest.mark.parametrize("status", [200, 401])
def test_an_endpoint_is_sent_them(cli, run, status):
    got = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            got.append((self.path, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(status)
            self.send_header("content-length", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{collector.server_port}"
        done = cli("export", run, "--format", "otel", "--out", address, status=None)
        collector.shutdown()
    assert (done.status == 0) == (status == 200)
    ((path, body),) = got
    records = service.ExportLogsServiceRequest.FromString(body).resource_logs[0].scope_logs[0]
    assert path == "/v1/logs"
    assert [record.trace_id.hex() for record in records.log_records] == [TRACE] * 2
