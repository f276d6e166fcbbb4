"""A local judge in eight bits, beside itself in float32 and beside llama.cpp at Q8_0.

    OMP_NUM_THREADS=1 python benchmarks/local_precision.py DATA [--pairs N] [--judge SPEC]

DATA is the public test data. One copy of the model is loaded at a time, and `local-3b` takes 20 GB
to load in float32. Times are CPU seconds, without loading. It needs Linux and `llama-server`.
"""

import argparse
import gc
import random
import resource
import time
from pathlib import Path

from local_speed import backend, llama_cpp, llmbar, requests_of

from judge.backends.hf import source
from judge.backends.hf.loader import load_model
from judge.backends.registry import parse_spec
from judge.cli.output import table


def in_judge(folder, dtype, requests):
    """The jobs, and the seconds and the values of P(A) that they take."""
    model = load_model(folder, "chat", dtype, "cpu")
    jobs = [model.prepare(request) for request in requests]
    start = time.process_time()
    shares = backend(model, jobs)
    return jobs, (time.process_time() - start, shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=3, help="a seeded sample of LLMBar Natural")
    parser.add_argument("--judge", default="local-3b", help="a SmolLM2 or SmolLM3 model")
    given = parser.parse_args()
    spec = parse_spec(given.judge)
    folder = source.download(spec.model, spec.revision, weights=True)
    requests = requests_of(random.Random(0).sample(llmbar(given.data), given.pairs))

    ways = {}
    for dtype in ("int8", "float32"):
        jobs, ways[dtype] = in_judge(folder, dtype, requests)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"{dtype}: at most {peak:.1f} GB", flush=True)
        gc.collect()
    ways["llama.cpp, Q8_0"] = llama_cpp(folder, jobs, "Q8_0")

    tokens, exact = sum(len(job.prompt) for job in jobs), ways["float32"][1]
    rows = [
        [
            way,
            f"{tokens / seconds:.1f}",
            f"{seconds / ways['int8'][0]:.2f}x",
            f"{max(abs(a - b) for a, b in zip(shares, exact, strict=True)):.3f}",
        ]
        for way, (seconds, shares) in ways.items()
    ]
    print(f"{len(jobs)} prompts, {tokens:,} tokens")
    print(table(["way", "prompt tokens/s", "time over int8's", "P(A) moves by"], rows))


if __name__ == "__main__":
    main()
