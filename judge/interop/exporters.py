"""A run as the files that FastChat and alpaca_eval read."""

import json
import logging
from collections.abc import Iterator
from typing import IO, Any

from judge import jsontext
from judge.benchmarks import mt_bench_prompts
from judge.benchmarks.alpaca_eval import AlpacaEval
from judge.benchmarks.common.official import UPSTREAM, is_upstream
from judge.benchmarks.registry import benchmark_for
from judge.cache.bundle_store import BundleStore
from judge.cache.entry import Entry
from judge.errors import InputError, UsageError, counted, some
from judge.jsontext import Json
from judge.runs.run import CALLS, Run
from judge.runs.task import scorer_task
from judge.scorers.base import JUDGE
from judge.scorers.llm_judge import BOTH_ORDERS, output_share
from judge.types import Judgment, Reply, Result, Sample

log = logging.getLogger(__name__)


def rows_of(run: Run) -> Iterator[tuple[Sample, Result]]:
    for sample, result in zip(run.samples(), run.results(), strict=False):
        if sample.id != result.id:
            raise InputError(f"{run.folder}: its samples and results do not match at {sample.id}")
        yield sample, result


def write_fastchat(run: Run, file: IO[bytes]) -> None:
    """Lines of `model_judgment/JUDGE_single.jsonl` or `JUDGE_pair.jsonl`."""
    manifest = run.manifest
    manifest.only_scorer("--format fastchat")
    if manifest.bench not in (None, "mt-bench") or JUDGE not in manifest.method.pins:
        raise UsageError("--format fastchat takes a run of mt-bench, or of one rubric")
    if manifest.method.repeats > 1 or manifest.setup.options.get("orders") == "one":
        raise UsageError("FastChat's files hold one judgment an answer, or one in each order")
    both_sides = manifest.setup.options.get("mode") == "pairwise-all"
    failed = []
    with BundleStore(run.folder / CALLS) as calls:
        for sample, result in rows_of(run):
            model, rival = _models(run, sample)
            if result.failure:
                failed.append(result.id)
            elif not (both_sides and model > rival):
                file.write(jsontext.line(_fastchat_row(run, calls, sample, result)))
    if failed:
        log.warning("left out %s: %s", counted(len(failed), "failed row"), some(failed))


def _fastchat_row(run: Run, calls: BundleStore, sample: Sample, result: Result) -> Json:
    rubrics, (model, rival) = run.manifest.setup.rubrics, _models(run, sample)
    prompt = (rubrics.get(JUDGE) or rubrics[mt_bench_prompts.name_for(sample)]).name
    is_turn = sample.cluster and "turn" in sample.metadata
    question = (sample.id.rpartition(":")[0] if is_turn else "") or sample.id
    row: Json = {
        "question_id": int(question) if _is_whole_number(question) else question,
        "judge": [run.manifest.method.pins[JUDGE].model, prompt.removeprefix(UPSTREAM)],
        "turn": len(sample.input),
    }

    def texts(judgment: Judgment, game: str = "") -> Json:
        messages = _entry(calls, judgment).request["messages"]
        asked = next(message["content"] for message in messages if message["role"] == "user")
        return {f"{game}user_prompt": asked, f"{game}judgment": judgment.reasoning}

    by_order = {judgment.order: judgment for judgment in result.judgments}
    if None in by_order:
        return row | {"model": model, "score": by_order[None].value} | texts(by_order[None])
    row |= {"model_1": model, "model_2": rival}
    for game, order in zip(("g1_", "g2_"), BOTH_ORDERS, strict=True):
        share = output_share(by_order[order])
        row[f"{game}winner"] = "tie" if share == 0.5 else "model_1" if share > 0.5 else "model_2"
        row |= texts(by_order[order], game)
    return row


def _is_whole_number(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 16 and str(int(text)) == text


def write_alpaca_eval(run: Run, file: IO[bytes]) -> None:
    """`annotations.json`. As upstream, a row without a verdict has a null preference."""
    manifest = run.manifest
    kind, task = (
        benchmark_for(manifest.bench),
        scorer_task(manifest.only_scorer("--format alpaca-eval")),
    )
    if "win_rate" not in task.measures or JUDGE not in manifest.method.pins:
        raise UsageError("--format alpaca-eval takes a run against a baseline")
    pin, rubric = manifest.method.pins[JUDGE], manifest.setup.rubrics.get(JUDGE)
    annotator, replays = pin.spec, False
    if kind and issubclass(kind, AlpacaEval) and rubric and is_upstream(rubric):
        replays = not manifest.method.direct and manifest.method.repeats == 1
        if not kind.official.differences(manifest.setup, manifest.method):
            annotator = kind.annotator.name
    with BundleStore(run.folder / CALLS) as calls:
        for number, (sample, result) in enumerate(rows_of(run)):
            model, rival = _models(run, sample)
            row: Json = {
                "instruction": sample.input[-1],
                "dataset": sample.metadata.get("dataset"),
                "output_1": (sample.baseline or [""])[-1],
                "generator_1": rival,
                "output_2": sample.output[-1],
                "generator_2": model,
                "annotator": annotator,
                "preference": None if result.failure else 1 + result.scores["win_rate"],
            }
            if replays and result.judgments and not result.failure:
                row["raw_completion"] = _raw_completion(_entry(calls, result.judgments[0]).reply)
            file.write((",\n" if number else "[\n").encode() + json.dumps(row).encode())
    file.write(b"\n]\n")


def _raw_completion(reply: Reply) -> Any:
    if not reply.tokens:
        return reply.text
    content = [
        {
            "token": token["text"],
            "logprob": token["logprob"],
            "top_logprobs": [
                {"token": text, "logprob": logprob}
                for text, logprob in sorted(token["top"].items(), key=lambda rival: -rival[1])
            ],
        }
        for token in reply.tokens
    ]
    return {
        "finish_reason": reply.finish,
        "logprobs": {"content": content},
        "message": {"role": "assistant", "content": reply.text},
        "text": reply.text,
    }


def _models(run: Run, sample: Sample) -> tuple[str, str]:
    names = sample.metadata
    return str(names.get("model", run.manifest.name)), str(names.get("baseline_model", "baseline"))


def _entry(calls: BundleStore, judgment: Judgment) -> Entry:
    if (entry := calls.get(judgment.key)) is None:
        raise InputError(f"{calls.location} lacks the call {judgment.key}")
    return entry
