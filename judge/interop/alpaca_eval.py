"""alpaca_eval's `annotations.json`."""

from functools import cache
from typing import Any

from judge.backends.base import Transient
from judge.backends.openai.wire import to_reply
from judge.benchmarks.alpaca_eval import AlpacaEval, AlpacaEval2, Preference
from judge.benchmarks.alpaca_eval_prompts import order_of, read_prompt
from judge.errors import RequestRejected
from judge.inputs.rows import Row
from judge.interop.recorded import Context, Recording, Recordings, Rows, cell
from judge.scorers.base import JUDGE
from judge.types import Order, Reply, Request, Sample

_VERSIONS = {version.annotator.name: version for version in (AlpacaEval, AlpacaEval2)}


def recordings(rows: Rows, context: Context) -> Recordings:
    @cache
    def scorer(version: type[AlpacaEval]) -> Preference:
        bench, annotator = str(version.name), version.annotator
        path = context.prompt_file(bench, annotator.files)
        rubric = read_prompt(path, annotator)
        return Preference(rubric, context.method(bench, annotator.model, {JUDGE: rubric}, path))

    version = None
    for row in rows:
        version = _version(row, context, version)
        instruction, baseline, output = (
            cell(row, name, str) for name in ("instruction", "output_1", "output_2")
        )
        if output != baseline:  # a draw, for which no judge is asked
            sample = Sample(id="", input=[instruction], output=[output], baseline=[baseline])
            order = order_of(instruction)
            request = scorer(version).request(sample, order)
            reply = _reply(row, request) if row.cells.get("raw_completion") else _stored(row, order)
            yield Recording(row.origin, request, reply)


def _version(row: Row, context: Context, before: type[AlpacaEval] | None) -> type[AlpacaEval]:
    annotator, raw = str(row.cells.get("annotator")), row.cells.get("raw_completion")
    if annotator in _VERSIONS:
        return _VERSIONS[annotator]
    if not (context.judge and context.prompts):
        raise row.error(
            f"the annotator is {annotator}, not {' or '.join(_VERSIONS)}. If it differs from one "
            f"of them only in its model or its prompt's words, give --judge and --prompts"
        )
    if raw is None and before:
        return before
    return AlpacaEval if isinstance(raw, str) else AlpacaEval2


def _reply(row: Row, request: Request) -> Reply | None:
    raw: Any = row.cells["raw_completion"]
    if "top_logprobs" not in request.params:
        return Reply(text=cell(row, "raw_completion", str))
    try:
        return to_reply({"choices": [raw]}, request)
    except (Transient, RequestRejected):
        return None


def _stored(row: Row, order: Order) -> Reply | None:
    """`preference` runs from 1 (the baseline wins) to 2. Old files write a draw as 0."""
    preference = row.cells.get("preference")
    if preference is None:
        return None
    if not isinstance(preference, int | float) or not (preference == 0 or 1 <= preference <= 2):
        raise row.error("expected a number from 1 to 2 under 'preference'")
    share = preference - 1 if preference else 0.5
    shown_first = share if order == "output_first" else 1 - share
    return Reply.verdict_only(f"preference {preference:g}", shown_first)
