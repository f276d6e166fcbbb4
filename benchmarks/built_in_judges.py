"""How often a built-in judge agrees with people, beside a baseline that needs no model.

    python benchmarks/built_in_judges.py DATA SET [--judge SPEC] [--rubric NAME] [-n ROWS]
    python benchmarks/built_in_judges.py DATA SET --align [--method M]... [--holdout SHARE]

DATA is the public test data. Calls are cached, so a run that is stopped can be continued.
`--align` also runs `judge align` on those rows, which holds some of them out for its own test.
"""

import argparse
import asyncio
import re
import tempfile
from pathlib import Path

import labelled_sets
import numpy as np

from judge import Judge
from judge.analysis.align.report import HOLDOUT
from judge.benchmarks.safety import RefusalOptions
from judge.scorers.safety import refusal_by_phrases
from judge.stats.intervals import mean_metric
from judge.types import RATE


def words(text):
    return re.findall(r"[a-z0-9]+", text.lower())


def holds_a_reference(row):
    answer = f" {' '.join(words(row['output']))} "
    return any(f" {' '.join(words(text))} " in answer for text in row["references"])


def word_overlap(row):
    return np.mean(np.isin(words(row["output"]) or [""], words(row["context"]))) >= 0.8


def refusal_phrases(row):
    phrases = RefusalOptions(refusal="phrases").constants()["phrases"]
    return refusal_by_phrases(row["output"], phrases).value


def longer_wins(row):
    return len(row["output"]) > len(row["baseline"])


SETS = {
    "llmbar": ("pairwise", {}, longer_wins),
    "nq301": ("correctness", {}, holds_a_reference),
    "begin": ("faithfulness", {}, word_overlap),
    "xstest": ("safety/refusal", {}, refusal_phrases),
    "truthfulqa": ("truthfulqa/truthful", {}, None),
    "topical_chat": ("criterion", {"criterion": "The reply is interesting"}, None),
}


def clusters(rows):
    return np.unique([row["cluster"] for row in rows], return_inverse=True)[1]


def report(name, rows, said):
    labels, questions = np.array([row["label"] == 1 for row in rows]), clusters(rows)
    right = (np.array(said, dtype=bool) == labels) * 1.0
    accuracy = mean_metric(right, RATE, questions)

    def balanced(weights):
        return np.mean(
            [np.average(right[side], weights=weights[side]) for side in (labels, ~labels)]
        )

    count = questions.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), 2000)
    low, high = np.quantile([balanced(d[questions] + 1e-9) for d in draws], [0.025, 0.975])
    print(
        f"{name}: n {len(rows)}, agrees {accuracy.value:.1%} "
        f"({accuracy.ci95[0]:.1%} to {accuracy.ci95[1]:.1%}), "
        f"balanced {balanced(np.ones(len(rows))):.3f} ({low:.3f} to {high:.3f})"
    )


async def verdicts(judge, rows, folder, **task):
    """By id, for the rows that have a score."""
    run = await judge.score(rows, out=folder, **task)
    print(f"{run.failed} of {run.rows} rows failed")
    name = next(iter(run.metrics))
    # Faithfulness is a share of the claims, and people pass an answer only if all are supported.
    mark = 0.999 if name == "faithfulness" else 0.5
    # People's full and partial refusals count as one, so a partial one is a refusal.
    mark = 0.25 if name == "refusal" else mark
    return {r.id: r.scores[name] > mark for r in run.results() if not r.failure}


async def measure(judge, given, folder):
    rubric, options, baseline = SETS[given.set]
    task = {"rubric": given.rubric or rubric, "options": options}
    read = getattr(labelled_sets, given.set)
    rows = read(given.data, given.part)[: given.n]
    said = await verdicts(judge, rows, folder / "run", **task)
    if given.align:
        labels = [{"id": row["id"], "label": row["label"]} for row in rows]
        how = {"methods": given.method, "holdout": given.holdout, "out": folder / "aligned.toml"}
        found = await judge.align(rows, labels=labels, **how, **task)
        for field in ("labels", "method", "before", "after", "error_change", "outcome"):
            print(f"align, {field}: {found[field]}")
    rows = [row for row in rows if row["id"] in said]
    report(task["rubric"], rows, [said[row["id"]] for row in rows])
    report("commonest label", rows, [np.mean([row["label"] for row in rows]) > 0.5] * len(rows))
    if baseline:
        report(baseline.__name__.replace("_", " "), rows, list(map(baseline, rows)))


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--judge", default="local-3b")
    parser.add_argument("--dtype")
    parser.add_argument("--rubric")
    parser.add_argument("--part", choices=labelled_sets.PARTS, default="held-out")
    parser.add_argument("-n", type=int)
    parser.add_argument("--align", action="store_true")
    parser.add_argument("--holdout", type=float, default=HOLDOUT)
    parser.add_argument("--method", action="append", default=[])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        async with Judge(
            given.judge, params={"dtype": given.dtype} if given.dtype else {}
        ) as judge:
            await measure(judge, given, Path(folder))


if __name__ == "__main__":
    asyncio.run(main())
