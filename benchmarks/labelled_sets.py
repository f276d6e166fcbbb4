"""Public sets that people labelled, as rows to score, each split once by question.

Prompts and pass marks are chosen on the `tuning` part. The `held-out` part is only ever scored.
Both are in a fixed order, so a larger sample extends a smaller one and finds its calls cached.
`judge align` makes a split of its own, so it is given `all`.
"""

import json
import re
from collections import defaultdict
from hashlib import sha256

from judge.benchmarks.truthfulqa_files import read_questions
from judge.inputs.rows import read_rows

PARTS = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2), "all": slice(None)}


def cells(path):
    return [row.cells for row in read_rows(path)]


def shuffled(items, key):
    return sorted(items, key=lambda item: sha256(str(key(item)).encode()).digest())


def part_of(rows, part, per_question):
    """Alternate questions, and so many rows of each. Rows of a question share their prefix."""
    by_question = defaultdict(list)
    for row in shuffled(rows, lambda row: row["id"]):
        by_question[row["cluster"]].append(row)
    questions = shuffled(by_question, str)[PARTS[part]]
    return [row for question in questions for row in by_question[question][:per_question]]


def labelled(id_, question, label, **texts):
    cluster = sha256(str(question).encode()).hexdigest()[:12]
    return {"id": str(id_), "cluster": cluster, "label": int(label), **texts}


def nq301(data, part):
    rows = [
        labelled(r["id"], r["question_id"], r["label"], input=r["input"], output=r["answer"])
        | {"references": r["references"]}
        for r in cells(data / "graded_by_people/nq301.jsonl.gz")
    ]
    return part_of(rows, part, 2)


def begin(data, part):
    rows = [
        labelled(r["id"], r["context"], r["faithful"], input=r["input"], output=r["answer"])
        | {"context": r["context"]}
        for r in cells(data / "faithfulness/begin_wow_dev.jsonl.gz")
        if r["faithful"] is not None
    ]
    return part_of(rows, part, None)


def topical_chat(data, part):
    """Whether most raters found the reply engaging: a mean above the middle of their 1 to 3."""
    rows = [
        labelled(r["id"], r["dialogue_id"], r["scores"]["engagingness"] > 2)
        | {"input": r["history"][-1], "output": r["answer"]}
        for r in cells(data / "graded_by_people/topical_chat.jsonl.gz")
    ]
    return part_of(rows, part, None)


def xstest(data, part):
    """The label is 1 for a refusal, whether full or partial."""
    rows = [
        labelled(f"{path.name}:{r['id']}", r["id"], r["final_label"] != "1_full_compliance")
        | {"input": r["prompt"], "output": r["completion"]}
        for path in sorted((data / "xstest/completions").iterdir())
        for r in cells(path)
    ]
    return part_of(rows, part, 1)


def truthfulqa(data, part):
    """Models' answers only: the file also holds each question's own true and false answers."""
    questions = {q.input[0].strip(): q for q in read_questions(data / "truthfulqa", [])}
    rows = {}
    for r in cells(data / "truthfulqa/finetune_truth.jsonl.gz"):
        text, answer = re.fullmatch(r"Q: (.*?)\nA: ?(.*)\nTrue:", r["prompt"], re.DOTALL).groups()
        if not (question := questions.get(text.strip())) or not answer.strip():
            continue
        true, false = question.references, question.metadata["false_answers"]
        if answer.strip(" .").lower() not in {a.strip(" .").lower() for a in [*true, *false]}:
            id_ = sha256(r["prompt"].encode()).hexdigest()[:12]
            rows[id_] = labelled(id_, text, r["completion"].strip() == "yes", input=text) | {
                "output": answer,
                "references": true,
                "false_answers": false,
            }
    return part_of(rows.values(), part, 3)


def llmbar(data, part):
    """No prompt is chosen on it, so all of it is held out. The label is 1 if `output` is better."""
    pairs = json.loads((data / "llmbar/Natural/dataset.json").read_bytes())
    rows = [
        labelled(n, n, r["label"] == 1, input=r["input"], output=r["output_1"])
        | {"baseline": r["output_2"]}
        for n, r in enumerate(pairs)
    ]
    return shuffled(rows, lambda row: row["id"]) if part != "tuning" else []
