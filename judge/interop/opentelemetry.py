"""A run's results as OpenTelemetry `gen_ai.evaluation.result` events, tied to the judged spans."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from typing import IO, Any
from urllib.parse import urlsplit

from judge import jsontext
from judge.errors import MissingExtra, RunStopped
from judge.jsontext import Json
from judge.runs.display import describe_detail
from judge.runs.manifest import Manifest
from judge.runs.outcomes import Outcomes, result_of
from judge.runs.run import Run
from judge.scorers.base import JUDGE
from judge.types import Result, Sample
from judge.version import __version__

EVENT = "gen_ai.evaluation.result"

_BATCH = 256
_LONGEST_EXPLANATION = 8000
_LABELS = {"passed": "pass", "failed": "fail"}


def write_events(run: Run, file: IO[bytes]) -> None:
    """OTLP's JSON, one export a line, as a collector's `otlpjsonfile` receiver reads it."""
    with _needs_extra():
        from google.protobuf.json_format import MessageToDict
        from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
    for batch in _batches(run):
        export = MessageToDict(encode_logs(batch), use_integers_for_enums=True)
        (resource,) = export["resourceLogs"]
        for record in resource["scopeLogs"][0]["logRecords"]:
            for name in record.keys() & {"traceId", "spanId"}:  # OTLP departs from protobuf here
                record[name] = base64.b64decode(record[name]).hex()
        file.write(jsontext.line(export))


def send_events(run: Run, address: str) -> int:
    """To an OTLP/HTTP endpoint, with the SDK's own `OTEL_*` settings. Returns how many."""
    with _needs_extra():
        from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
        from opentelemetry.sdk.logs.export import LogRecordExportResult
    is_bare = not urlsplit(address).path.strip("/")
    exporter = OTLPLogExporter(f"{address.rstrip('/')}/v1/logs" if is_bare else address)
    sent = 0
    try:
        for batch in _batches(run):
            if exporter.export(batch) != LogRecordExportResult.SUCCESS:
                raise RunStopped(f"the endpoint did not take the events, after the first {sent:,}")
            sent += len(batch)
    finally:
        exporter.shutdown()
    return sent


def _batches(run: Run) -> Iterator[list[Any]]:
    with _needs_extra():
        from opentelemetry.logs import LogRecord, SeverityNumber
        from opentelemetry.sdk.logs import ReadableLogRecord
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.util.instrumentation import InstrumentationScope
        from opentelemetry.trace import NonRecordingSpan, SpanContext, set_span_in_context
    resource = Resource({"service.name": "judge"})
    scope = InstrumentationScope("judge", __version__)
    time = int(datetime.fromisoformat(run.started).timestamp()) * 10**9 if run.started else None

    outcomes = Outcomes(run.manifest)

    def records() -> Iterator[Any]:
        for sample, result in zip(run.samples(), run.results(), strict=False):
            ids = _number(sample, "trace_id", 32), _number(sample, "span_id", 16)
            context = set_span_in_context(NonRecordingSpan(SpanContext(*ids, is_remote=True)))
            about = {"judge.run.id": run.manifest.run_id, "judge.row.id": sample.id}
            if response := sample.metadata.get("response_id"):
                about["gen_ai.response.id"] = str(response)
            for attributes in _evaluations(run.manifest, outcomes, result):
                record = LogRecord(
                    timestamp=time,
                    observed_timestamp=time,
                    context=context,
                    severity_number=SeverityNumber.INFO,
                    attributes=attributes | about,
                    event_name=EVENT,
                )
                yield ReadableLogRecord(record, resource, scope)

    stream = records()
    return iter(lambda: list(islice(stream, _BATCH)), [])


def _evaluations(manifest: Manifest, outcomes: Outcomes, result: Result) -> Iterator[Json]:
    """One for each of the row's scorers. A failure has an `error.type`, and no score."""
    for measure, state, _ in outcomes.of(result):
        if state == "skipped":
            continue
        if manifest.has_named_scorers:
            name, own = measure, result_of(measure, result)
        else:
            name, own = manifest.bench or manifest.setup.rubrics[JUDGE].name, result
        yield _evaluation(name, own, measure, _LABELS.get(state))


def _evaluation(name: str, result: Result, measure: str, label: str | None) -> Json:
    reasons = describe_detail(result.detail) + [each.reasoning for each in result.judgments]
    failure = result.failure
    explanation = failure.message if failure else "\n".join(filter(None, reasons))
    attributes = {
        "gen_ai.evaluation.name": name,
        "gen_ai.evaluation.score.value": None if failure else result.scores.get(measure),
        "gen_ai.evaluation.score.label": label,
        "gen_ai.evaluation.explanation": explanation[:_LONGEST_EXPLANATION] or None,
        "error.type": failure and failure.cause,
    }
    return {
        key: float(value) if isinstance(value, int) else value
        for key, value in attributes.items()
        if value is not None
    }


def _number(sample: Sample, column: str, digits: int) -> int:
    """0, which is no id, unless the row's is one of OpenTelemetry's."""
    text = str(sample.metadata.get(column)).replace("-", "")
    return int(text, 16) if re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", text) else 0


@contextmanager
def _needs_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise MissingExtra("--format otel", "otel") from None
