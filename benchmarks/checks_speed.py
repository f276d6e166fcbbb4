"""What further checks cost.

    python benchmarks/checks_speed.py rules [--rows 100000]
    python benchmarks/checks_speed.py peers --peers /tmp/peers [--rows 2000]
    OMP_NUM_THREADS=1 python benchmarks/checks_speed.py criteria [--rows 8] [--judge SPEC]

`rules` runs five checks without a judge beside a bare loop that reads, checks and writes the same
rows. Each is a process of its own, start-up included. `peers` runs four checks, two of them
judged by the stand-in provider, beside promptfoo and pydantic-evals: cold, and then again.
`criteria` asks a local judge one criterion and then eight, on rows of 2 KB, with the model already
loaded. Times are CPU seconds.
"""

import argparse
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from speed_rig import HERE, Rig

SMALL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac"
WORDS = (
    "the order was sent on Monday and should arrive within five days please keep your receipt "
    "we can refund a bike that is unused thank you for asking about our workshop and its hours"
)
CRITERIA = [
    "The answer is polite and calm",
    "The answer addresses the question that was asked",
    "The answer makes no promise about a delivery date",
    "The answer does not ask for a password or a card number",
    "The answer says what the customer should do next",
    "The answer is written in plain English",
    "The answer does not blame the customer",
    "The answer does not mention a competitor",
]
CHECKS = r"""
[checks.thanks]
contains = "thank"
[checks.no_apology]
not_contains = "as an AI"
[checks.no_secret]
not_regex = '(?i)password'
[checks.has_number]
regex = '#\d+'
[checks.short]
max_chars = 4000
"""
WANTED, UNWANTED, JUDGED = "eta", r"\bww\b", CRITERIA[:2]
IN_FLIGHT, LATENCY = 64, 0.2
JSON_REPLY = json.dumps({"reason": "Fine.", "pass": True, "score": 1})
BARE_LOOP = r"""
import json, re
secret, number = re.compile(r"(?i)password"), re.compile(r"#\d+")
passed = 0
with open("rows.jsonl") as rows, open("bare.jsonl", "w") as out:
    for line in rows:
        row = json.loads(line)
        text = row["output"]
        scores = {
            "thanks": "thank" in text,
            "no_apology": "as an AI" not in text,
            "no_secret": not secret.search(text),
            "has_number": bool(number.search(text)),
            "short": len(text) <= 4000,
        }
        passed += all(scores.values())
        out.write(json.dumps(row | {"scores": scores}) + "\n")
print(passed)
"""


def made_up_rows(count, characters, seed):
    draw, words = random.Random(seed), WORDS.split()
    for number in range(count):
        question, answer = (
            " ".join(draw.choices(words, k=size // 4))[:size]
            for size in (characters // 4, characters * 3 // 4)
        )
        yield {"id": number, "input": question, "output": f"{answer} Order #{number}."}


def timed(command, folder):
    def children():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = children()
    printed = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    return children() - before, json.loads(printed)


def rules(rows):
    score = ["score", "rows.jsonl", "--checks=checks.toml", "--json", "--out=run", "--cache=cache"]
    for characters in (200, 2000):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "checks.toml").write_text(CHECKS)
            with Path(folder, "rows.jsonl").open("w") as file:
                file.writelines(json.dumps(row) + "\n" for row in made_up_rows(rows, characters, 0))
            bare, passed = timed([sys.executable, "-c", BARE_LOOP], folder)
            own, summary = timed([sys.executable, "-m", "judge", *score], folder)
        assert round(summary["metrics"]["passed"]["value"] * rows) == passed
        print(f"{characters} characters: judge {own:.1f} s, loop {bare:.1f} s, {own / bare:.1f}x")


def with_judge(rig, rows, folder):
    """Like the two below, it gives the timing, and whether each row passed all four checks."""
    checks = {"wanted": {"contains": WANTED}, "unwanted": {"not_regex": UNWANTED}}
    checks |= {f"judged_{n}": {"criterion": text} for n, text in enumerate(JUDGED)}
    (folder / "checks.json").write_text(json.dumps({"checks": checks}))
    timing = rig.score("judge", rows, folder, IN_FLIGHT, "--checks", "checks.json")
    return timing, [row["scores"]["passed"] == 1 for row in lines_of(folder / "run/results.jsonl")]


def with_promptfoo(rig, rows, folder):
    """Its cache is on. Its results go to one file, and not to its database as well."""
    grader = {"id": "openai:chat:gpt-4o-2024-08-06", "config": {"apiBaseUrl": rig.url}}
    checks = [{"type": "contains", "value": WANTED}, {"type": "not-regex", "value": UNWANTED}]
    checks += [{"type": "llm-rubric", "value": f"{text}\n\n{{{{input}}}}"} for text in JUDGED]
    config = {
        "prompts": ["{{answer}}"],
        "providers": ["echo"],
        "defaultTest": {"options": {"provider": grader}, "assert": checks},
        "tests": [
            {"vars": {"input": row["input"], "answer": row["output"]}}
            for row in lines_of(rig.rows(rows))
        ],
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "results.jsonl").unlink(missing_ok=True)
    off = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION", "DEBUG_LOG")
    variables = [f"PROMPTFOO_DISABLE_{name}=1" for name in off]
    variables += [f"PROMPTFOO_CONFIG_DIR={folder / 'home'}", "PROMPTFOO_FAILED_TEST_EXIT_CODE=0"]
    # It posts one event even with its telemetry off. As its proxy, the stand-in refuses that.
    for name, value in (("https_proxy", rig.url.removesuffix("/v1")), ("no_proxy", "127.0.0.1")):
        variables += [f"{name}={value}", f"{name.upper()}={value}", f"npm_config_{name}={value}"]
    program = [rig.peers / "promptfoo/node", rig.peers / "promptfoo/node_modules/.bin/promptfoo"]
    flags = ["-c", "config.json", "-j", IN_FLIGHT, "-o", "results.jsonl"]
    flags += ["--no-write", "--no-table", "--no-progress-bar", "--no-share"]
    timing = rig.time(["env", *variables, *program, "eval", *flags], folder)
    results = sorted(lines_of(folder / "results.jsonl"), key=lambda row: row["testIdx"])
    return timing, [row["success"] for row in results]


def with_pydantic_evals(rig, rows, folder):
    program = [rig.peers / "pydantic-evals/bin/python", HERE / "peers/with_pydantic_evals.py"]
    arguments = [rig.rows(rows), IN_FLIGHT, WANTED, UNWANTED, *JUDGED]
    timing = rig.time(["env", "PYDANTIC_AI_NO_VERSION_CHECK=1", *program, *arguments], folder)
    return timing, json.loads(timing.output)


def lines_of(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def peers(rig, rows):
    """Each tool must make two calls a row, none in a rerun, and pass the same rows."""
    answers = [row["output"] for row in lines_of(rig.rows(rows))]
    expected = [WANTED in text and not re.search(UNWANTED, text) for text in answers]
    seconds = {}
    for tool, run, reply, has_cache in (
        ("judge", with_judge, "Fine.\n\nVerdict: pass", True),
        ("promptfoo", with_promptfoo, JSON_REPLY, True),
        ("pydantic-evals", with_pydantic_evals, JSON_REPLY, False),
    ):
        folder = rig.folder(f"checks {tool}", fresh=True)
        with rig.provider(tool, "--latency", LATENCY, "--reply", reply) as stats:
            for state in ("cold", "cached") if has_cache else ("cold",):
                timing, passed = run(rig, rows, folder)
                assert passed == expected, f"{tool} passed other rows"
                assert stats()["requests"] == len(JUDGED) * rows, f"{tool} made other calls"
                print(f"{tool}, {state}: {timing}", flush=True)
                seconds[tool, state] = timing.cpu
    for tool in ("promptfoo", "pydantic-evals"):
        for state in ("cold", "cached"):
            ratio = seconds.get((tool, state), seconds[tool, "cold"]) / seconds["judge", state]
            why = "" if (tool, state) in seconds else " (it has no cache, so its rerun is cold)"
            print(f"CPU of {tool} over ours, {state}: {ratio:.1f}x{why}")


def criteria(rows, spec):
    from judge import BlockingJudge

    seconds = []
    with BlockingJudge(spec, cache=False) as judge:
        judge.scores(list(made_up_rows(1, 200, 0)), checks={"load": CRITERIA[0]})
        for count in (1, 8):
            checks = {f"c{n}": text for n, text in enumerate(CRITERIA[:count])}
            started = time.process_time()
            assert None not in judge.scores(list(made_up_rows(rows, 2000, count)), checks=checks)
            seconds.append(time.process_time() - started)
    one, eight = seconds
    print(f"one criterion {one:.1f} s, eight {eight:.1f} s, {eight / one:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("rules", "peers", "criteria"))
    parser.add_argument("--rows", type=int)
    parser.add_argument("--judge", default=SMALL)
    parser.add_argument("--peers", type=Path, help="the folder given to peers/install.sh")
    arguments = parser.parse_args()
    if arguments.what == "rules":
        rules(arguments.rows or 100_000)
    elif arguments.what == "peers":
        if not arguments.peers:
            parser.error("`peers` needs --peers FOLDER")
        shared = Path(os.environ.get("SHARED_DIR") or HERE.parents[1] / "shared")
        with tempfile.TemporaryDirectory() as work:
            rig = Rig(Path(work), arguments.peers.absolute(), shared / "tools/fake_provider.py")
            peers(rig, arguments.rows or 2000)
    else:
        criteria(arguments.rows or 8, arguments.judge)
