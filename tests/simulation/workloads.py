"""The commands that the simulation runs, and their input files."""

import json
from pathlib import Path

from tests.support.files import write_jsonl

ROWS = 6
TOKEN_LIMIT = 10
DOLLARS_A_TOKEN = {"input": 1e-6, "output": 1e-3}
"""A call costs about a cent."""
UNREADABLE = "gibberish"
"""The judge never gives a verdict on an answer with this word."""

SCORE = "score {inputs}/rows.jsonl --judge {provider}:strong@1"
CRITERION = "--rubric criterion --option criterion=ok"
CASCADE = f"{CRITERION} --cascade {{provider}}:cheap@1 --calibration {{inputs}}/{{provider}}"

COMMANDS = {
    "plain": SCORE,
    "checks": f"{SCORE} --criterion tone=polite --criterion brief=short",
    "panel": f"{SCORE} --panel {{provider}}:cheap@1",
    "cascade": f"{SCORE} {CASCADE}",
    "until": "score {inputs}/many.jsonl --judge {provider}:strong@1 "
    f"{CRITERION} --until width=60%",
    "batch": f"{SCORE} --batch",
    "batch cascade": f"{SCORE} {CASCADE} --batch",
    "generate": "generate --model {provider}:writer@1 --data {inputs}/questions.jsonl",
    "suite": "suite {inputs}/{provider}.json --judge {provider}:strong@1",
}
CALIBRATION = (
    "score {inputs}/practice.jsonl --judge {provider}:strong@1 --panel {provider}:cheap@1 "
    f"{CRITERION} --out {{inputs}}/{{provider}}"
)
PROVIDERS = ("openai", "anthropic")


def arguments(command, provider, inputs):
    words = [word.format(provider=provider, inputs=inputs) for word in command.split()]
    return [*words, "--max-tokens", str(TOKEN_LIMIT)]


def write_inputs(folder: Path):
    def rows(count, tag):
        return [{"id": n, "input": f"{tag} {n}?", "output": f"Answer {n}."} for n in range(count)]

    scored = rows(ROWS, "Question")
    scored[2]["output"] = UNREADABLE
    scored[4]["input"] += " It is a longer one." * 200
    write_jsonl(folder / "rows.jsonl", scored)
    write_jsonl(folder / "many.jsonl", rows(40, "One of many"))
    write_jsonl(folder / "practice.jsonl", rows(60, "Practice"))
    write_jsonl(folder / "questions.jsonl", [{"id": n, "input": f"Why {n}?"} for n in range(4)])
    for provider in PROVIDERS:
        suite = {
            "name": "simulated",
            "models": [{"model": f"{provider}:writer@1", "max_tokens": TOKEN_LIMIT}],
            "benchmarks": [{"rubric": "quality", "data": "questions.jsonl", "name": "why"}],
        }
        (folder / f"{provider}.json").write_text(json.dumps(suite))
