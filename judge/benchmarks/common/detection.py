"""Detects a benchmark's answer file by its columns, to suggest `--bench`."""

import logging

from judge.inputs.records import Record

log = logging.getLogger(__name__)

_ALPACA_SOURCES = {"helpful_base", "koala", "oasst", "selfinstruct", "vicuna"}


def suggest_benchmark(record: Record) -> None:
    if name := _likely_benchmark(record):
        log.warning("this looks like answers to %s. For its own score, add --bench %s", name, name)


def _likely_benchmark(record: Record) -> str | None:
    columns, id_ = record.metadata, record.id or ""
    if columns.keys() >= {"answer_id", "model_id"} or columns.keys() >= {"ans_id", "model"}:
        if len(id_) == 32:
            return "arena-hard"
        return "mt-bench" if len(record.output) > 1 else None if record.output else "vicuna"
    if "generator" in columns and str(columns.get("dataset")) in _ALPACA_SOURCES:
        return "alpaca-eval-2"
    doc = columns.get("doc")
    if "Incorrect Answers" in columns or (isinstance(doc, dict) and "incorrect_answers" in doc):
        return "truthfulqa"
    return None
