"""Judgments a second of the local backend, beside plainer ways to run the same model.

    OMP_NUM_THREADS=1 python benchmarks/local_speed.py DATA [--pairs N] [--long N] [--device NAME]

DATA is the public test data. Each pair is judged in both orders with the `pairwise` rubric. On a
CPU, times are CPU seconds; on a GPU, wall seconds. llama.cpp is run if `llama-server` is on PATH
(Linux only). The last column is the largest difference from one plain pass in P(A).
"""

import argparse
import asyncio
import gzip
import json
import math
import os
import random
import shutil
import tempfile
import time
from pathlib import Path

import httpx
import torch

from judge.backends.hf import source
from judge.backends.hf.loader import load_model
from judge.backends.hf.workers import Workers
from judge.backends.registry import parse_spec
from judge.cli.output import table
from judge.rubrics.loading import load_rubric
from judge.scorers.base import JUDGE, Method
from judge.scorers.llm_judge import BOTH_ORDERS, RubricJudge
from judge.types import Pin, Sample

SMALL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac"
PADDED_BATCH = 8


def llmbar(data):
    rows = json.loads((data / "llmbar/Natural/dataset.json").read_bytes())
    return [(row["input"], row["output_1"], row["output_2"]) for row in rows]


def mt_bench(data):
    def answers(name):
        with gzip.open(data / f"mt_bench/model_answer/{name}.jsonl.gz") as file:
            return {r["question_id"]: r["choices"][0]["turns"][0] for r in map(json.loads, file)}

    first, second = answers("phi-3"), answers("phi-3-dpo")
    questions = map(json.loads, (data / "mt_bench/question.jsonl").read_bytes().splitlines())
    return [(q["turns"][0], first[q["question_id"]], second[q["question_id"]]) for q in questions]


def requests_of(pairs):
    method = Method(pins={JUDGE: Pin(provider="hf", model="m")}, direct=True, weighted=True)
    judge = RubricJudge(load_rubric("pairwise"), method)
    samples = [Sample(id="", input=[q], output=[a], baseline=[b]) for q, a, b in pairs]
    return [judge.request(sample, order) for sample in samples for order in BOTH_ORDERS]


def share_of_a(logits, job):
    return logits[[option[0] for option in job.options]].float().softmax(-1)[0].item()


def generate_loop(model, jobs):
    for job in jobs:
        ids, mask = model.padded([job.prompt])
        model.network.generate(ids, attention_mask=mask, min_new_tokens=8, max_new_tokens=8)


def padded_batches(model, jobs, size=PADDED_BATCH):
    shares = []
    for start in range(0, len(jobs), size):
        batch = jobs[start : start + size]
        ids, mask = model.padded([job.prompt for job in batch], left=True)
        positions = (mask.cumsum(-1) - 1).clamp(min=0)
        inputs = {"attention_mask": mask, "position_ids": positions, "use_cache": False}
        logits = model.network(ids, logits_to_keep=1, **inputs).logits[:, -1]
        shares += map(share_of_a, logits, batch)
    return shares


def backend(model, jobs):
    """From requests to replies: unlike the others, it pays for its own tokenising."""

    async def ask():
        return await asyncio.gather(*(workers.answer(job.request) for job in jobs))

    model.tree.kept, model.tree.tokens_computed = [], 0
    workers = Workers([lambda: model])
    replies = asyncio.run(ask())
    workers.close()
    return [r.probabilities[" A"] / sum(r.probabilities.values()) for r in replies]


def llama_cpp(folder, jobs, precision="F32"):
    """The same token ids, in the order that suits its prompt cache."""
    from llama_cpp import llama_server, write_gguf

    def cpu_seconds():
        fields = Path(f"/proc/{process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    flags = "-t", torch.get_num_threads(), "-c", 8192, "-np", 1, "--cache-ram", 0
    with (
        tempfile.TemporaryDirectory() as scratch,
        llama_server(write_gguf(folder, f"{scratch}/m.gguf", precision), *flags) as (url, process),
    ):
        start, shares = cpu_seconds(), []
        for job in jobs:
            body = {"prompt": job.prompt, "n_predict": 1, "n_probs": 20, "temperature": 0}
            reply = httpx.post(f"{url}/completion", json=body, timeout=None, trust_env=False)
            top = reply.json()["completion_probabilities"][0]["top_logprobs"]
            chances = {token["id"]: math.exp(token["logprob"]) for token in top}
            a, b = (chances[option[0]] for option in job.options)
            shares.append(a / (a + b))
        return cpu_seconds() - start, shares


def compare(name, pairs, folder, models):
    model = models["judge"]
    jobs = [model.prepare(request) for request in requests_of(pairs)]
    on_cpu = model.network.device.type == "cpu"
    clock = time.process_time if on_cpu else time.perf_counter

    def timed(way, *arguments):
        start = clock()
        with torch.inference_mode():
            shares = way(*arguments)
        return clock() - start, shares

    timed(padded_batches, model, jobs[:1])
    ways = {label: timed(backend, each, jobs) for label, each in models.items()}
    ways["one pass each"] = timed(padded_batches, model, jobs, 1)
    ways[f"padded batches of {PADDED_BATCH}"] = timed(padded_batches, model, jobs)
    ways["generate, 8 tokens"] = timed(generate_loop, model, jobs)
    if on_cpu and shutil.which("llama-server"):
        ways["llama.cpp, float32"] = llama_cpp(folder, jobs)

    tokens, exact = sum(len(job.prompt) for job in jobs), ways["one pass each"][1]
    print(
        f"\n{name}: {len(jobs)} prompts, {tokens:,} tokens, {model.tree.tokens_computed:,} computed"
    )
    rows = [
        [
            way,
            f"{len(jobs) / seconds:.2f}",
            f"{seconds / ways['judge'][0]:.2f}x",
            f"{max(abs(a - b) for a, b in zip(shares, exact, strict=True)):.1e}" if shares else "",
        ]
        for way, (seconds, shares) in ways.items()
    ]
    print(table(["way", "judgments/s", "time over judge's", "P(A) moves by"], rows), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=100, help="a seeded sample of LLMBar Natural")
    parser.add_argument("--long", type=int, default=16, help="a seeded sample of MT-Bench")
    parser.add_argument("--judge", default=SMALL, help="a SmolLM2 model, if llama.cpp is to run")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    spec, on_cpu = parse_spec(arguments.judge), arguments.device == "cpu"
    folder = source.download(spec.model, spec.revision, weights=True)
    models = {
        "judge": load_model(folder, "chat", "float32" if on_cpu else "bfloat16", arguments.device)
    }
    if on_cpu:
        models["judge, int8"] = load_model(folder, "chat", "int8", "cpu")
    for name, pairs, count in (
        ("LLMBar Natural", llmbar(arguments.data), arguments.pairs),
        ("MT-Bench", mt_bench(arguments.data), arguments.long),
    ):
        if count:
            compare(name, random.Random(0).sample(pairs, count), folder, models)


if __name__ == "__main__":
    main()
