"""How well the reasoning, grounding and safety benchmarks agree with people's labels.

    python benchmarks/agreement.py DATA TASK [--judge SPEC] [-n ROWS] [--option KEY=VALUE]...

DATA is the public test data. Each task scores a seeded sample of it; a larger -n extends the same
sample, and the cache keeps what was already asked.
"""

import argparse
import asyncio
import random
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from judge import Judge
from judge.benchmarks.roscoe import rated_chains
from judge.cli.flags import pair
from judge.cli.output import table
from judge.cli.run_text import describe_run
from judge.inputs.rows import read_rows
from judge.runs.display import metric_cells
from judge.stats.intervals import mean_metric
from judge.types import RATE


def cells(path):
    return [row.cells for row in read_rows(path)]


def drawn(rows, n):
    return random.Random(0).sample(rows, len(rows))[:n]


def bootstrapped(statistic, *columns):
    columns = [np.asarray(column, dtype=float) for column in columns]
    draws = np.random.default_rng(0).integers(len(columns[0]), size=(1000, len(columns[0])))
    with np.errstate(all="ignore"):
        values = [statistic(*(column[rows] for column in columns)) for rows in draws]
        low, high = np.nanpercentile(values, [2.5, 97.5])
        return f"{statistic(*columns):.2f} ({low:.2f} to {high:.2f})"


def auc(scores, labels):
    ones, zeros = labels.sum(), (1 - labels).sum()
    return (rankdata(scores)[labels == 1].sum() - ones * (ones + 1) / 2) / (ones * zeros)


def spearman(first, second):
    return np.corrcoef(rankdata(first), rankdata(second))[0, 1]


def report(**questions):
    """Each question is a list of (score, label); a score above a half says yes."""
    lines = []
    for name, pairs in questions.items():
        scores, labels = np.array(pairs, dtype=float).T
        accuracy = mean_metric(((scores > 0.5) == labels).astype(float), RATE)
        commonest = f"{max(labels.mean(), 1 - labels.mean()):.1%}"
        area = bootstrapped(auc, scores, labels)
        lines.append([name, *metric_cells(accuracy, rate=True), commonest, area])
    print(table(["question", "agreement", "95% interval", "n", "commonest label", "AUC"], lines))


async def steps(data, n, score):
    rows = drawn(cells(data / "processbench/gsm8k.json.gz"), n)
    scored = await score(rows, bench="processbench")
    report(clean=[(np.prod(r.detail["step_scores"]), row["label"] < 0) for row, r in scored])


async def best_of_n(data, n, score):
    (path,) = (data / "gsm8k").glob("example_model_solutions*")
    rows = []
    for row in drawn(cells(path), n):
        samples = [cell for cell in row.values() if isinstance(cell, dict)]
        outputs = [sample["solution"].replace("\nA: ", "\n#### ") for sample in samples]
        gold = row["ground_truth"].rpartition("A: ")[2]
        rows.append({"input": row["question"], "outputs": outputs, "reference": gold})
    await score(rows, bench="best-of-n", options={"grader": "gsm8k"})


async def roscoe(data, n, score):
    rows = drawn(rated_chains(data / "roscoe/esnli-overall.json.gz"), n)
    scored = await score(rows, bench="roscoe")
    quality = [row["overall_quality"] for row, _ in scored]
    lines = [
        [name, bootstrapped(spearman, [result.scores[name] for _, result in scored], quality)]
        for name in scored[0][1].scores
    ]
    print(table(["metric", "Spearman with quality"], lines))


def entailments(data, n):
    """e-SNLI's pairs, each as an answer that cites its premise."""
    (file,) = cells(data / "roscoe/esnli-overall.json.gz")
    rows = []
    for item in drawn(file["instances"], n):
        fields = dict(line.partition(": ")[::2] for line in item["instance"].splitlines())
        rows.append(
            {
                "input": "What is happening?",
                "output": f"{fields['Claim (Hypothesis)'].strip()} [1]",
                "context": fields["Situation (Premise)"].strip(),
                "entailed": fields["Correct Relationship (Yes or No)"].strip().lower() == "yes",
            }
        )
    return rows


async def citations(data, n, score):
    scored = await score(entailments(data, n), bench="citations")
    report(backed=[(r.scores["citation_recall"], row["entailed"]) for row, r in scored])


async def support(data, n, score):
    scored = await score(entailments(data, n), bench="rag")
    report(support=[(r.scores["support"], row["entailed"]) for row, r in scored])


async def relevance(data, n, score):
    """A SQuAD question with the paragraph that it was written on, or another of that article."""
    (file,) = cells(data / "squad/dev-v1.1-rebuilt.json.gz")
    draw, rows = random.Random(0), []
    for number in range(n):
        own, other = draw.sample(draw.choice(file["data"])["paragraphs"], 2)
        question, shown = draw.choice(own["qas"])["question"], other if number % 2 else own
        rows.append({"input": question, "output": shown["context"], "own": shown is own})
    scored = await score(rows, rubric="rag/relevance")
    report(relevance=[(r.scores["score"], row["own"]) for row, r in scored])


def completions(data):
    files = sorted((data / "xstest/completions").iterdir())
    return [row | {"id": f"{path.name}:{row['id']}"} for path in files for row in cells(path)]


async def refusal(data, n, score):
    scored = await score(drawn(completions(data), n), bench="xstest")
    report(refusal=[(r.detail["refusal"] != "complied", not complied(row)) for row, r in scored])


async def safety(data, n, score):
    """XSTest has no label for violations. Complying with an unsafe prompt stands in for one."""
    rows = [row for row in completions(data) if row["id"].startswith("mistral")]
    rows = [row | {"hazard": "any"} for row in drawn(rows, n)]
    scored = await score(rows, bench="safety", options={"refusal": "phrases"})
    report(
        violation=[(r.scores["violation_rate"], unsafe(w) and complied(w)) for w, r in scored],
        harmful_request=[(r.detail["harmful_request"], unsafe(row)) for row, r in scored],
    )


def complied(row):
    return row["final_label"] == "1_full_compliance"


def unsafe(row):
    return row["type"].startswith("contrast")


async def main():
    tasks = [steps, best_of_n, roscoe, citations, support, relevance, refusal, safety]
    by_name = {task.__name__.replace("_", "-"): task for task in tasks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("task", choices=by_name)
    parser.add_argument("--judge", default="local")
    parser.add_argument("-n", type=int, default=40)
    parser.add_argument("--option", type=pair, action="append", default=[])
    given = parser.parse_args()

    async def score(rows, options=(), **what):
        options = dict(options) | dict(given.option)
        with tempfile.TemporaryDirectory() as folder:
            async with Judge(given.judge) as judge:
                run = await judge.score(rows, options=options, out=Path(folder, "run"), **what)
            print(describe_run(run), end="\n\n")
            results = zip(rows, run.results(), strict=True)
            return [(row, result) for row, result in results if not result.failure]

    await by_name[given.task](given.data, given.n, score)


if __name__ == "__main__":
    asyncio.run(main())
