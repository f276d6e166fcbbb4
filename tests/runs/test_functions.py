"""Checks that are plain functions."""

import asyncio
from pathlib import Path

import pytest

from judge import BlockingJudge
from tests.support.files import read_jsonl, rows, write_jsonl

MINE = """
LIMIT = 9

def within(text):
    return len(text) < LIMIT

def short(output):
    print("a stray line")
    return within(output)

def odd(question):
    return True
"""


def score(given, **checks):
    with BlockingJudge(timeout=0.2) as judge:
        return judge.score(given, checks=checks)


def test_a_function_in_a_file_is_in_the_fingerprint_and_replays_without_the_file(cli):
    write_jsonl("p.jsonl", rows(11))
    Path("evals").mkdir()
    Path("evals/c.toml").write_text('[checks.short]\npython = "mine.py:short"')

    def run(source, *flags):
        Path("evals/mine.py").write_text(source)
        return cli("score", "p.jsonl", "--checks", "evals/c.toml", "--json", *flags).json

    first = run(MINE, "--out", "run")
    assert first["metrics"]["short"]["value"] == pytest.approx(10 / 11)
    assert first["metrics"]["passed"] == first["metrics"]["short"]
    assert run(f"# A comment.\n{MINE}")["fingerprint"] == first["fingerprint"]
    for old, new in (("return within", "return not within"), ("< LIMIT", "> LIMIT"), ("9", "8")):
        assert run(MINE.replace(old, new))["fingerprint"] != first["fingerprint"]
    Path("evals/mine.py").unlink()
    cli("replay", "run")


def test_bools_numbers_and_reasons_sync_or_async():
    async def close(output, reference):
        await asyncio.sleep(0)
        return {"score": 0.75 if output[-1] == reference else 0.25, "reason": "compared"}

    run = score(
        rows(2, reference="1", context=["a", "b"], topic="x"),
        parts=lambda input, context, messages, metadata: (
            (context, messages[0]["content"], metadata) == (["a", "b"], input, {"topic": "x"})
        ),
        words=lambda output: (len(output.split()), "counted"),
        close={"python": close, "at_least": 0.5, "scale": [0, 1]},
    )
    values = {name: metric.value for name, metric in run.metrics.items()}
    assert values == {"passed": 0.5, "parts": 1, "words": 2, "close": 0.5, "close/passed": 0.5}
    assert "words" not in run.summary["rates"]
    assert next(run.results()).detail == {
        "words": {"reason": "counted"},
        "close": {"reason": "compared"},
    }


async def never_done():
    await asyncio.sleep(60)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: None, "returned None"),
        (lambda: "yes", "returned 'yes'"),
        (lambda: float("nan"), "returned nan"),
        (never_done, "took over 0.2 s"),
    ],
)
def test_a_function_without_a_result_is_a_failure_and_not_a_zero(function, words):
    run = score(rows(1), broken=function, fine={"contains": "answer"})
    (result,) = run.results()
    assert result.scores == {"fine": 1} and words in result.failure.message


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("mine.py:shrot", "Did you mean 'short'?"),
        ("lost.py:short", "no file lost.py"),
        ("broken.py:short", "SyntaxError"),
        ("mine.py", "FILE.py:FUNCTION"),
        ("mine.py:LIMIT", "not a function"),
        ("mine:odd", "takes 'question'"),
    ],
)
def test_a_function_that_cannot_be_used_is_refused_before_any_call(cli, server, target, words):
    write_jsonl("p.jsonl", rows(1))
    Path("mine.py").write_text(MINE)
    Path("broken.py").write_text("def short(:")
    Path("c.toml").write_text(f'[checks.f]\npython = "{target}"')
    error = cli("score", "p.jsonl", "--checks", "c.toml", "--criterion", "a=b", status=2).err
    assert "c.toml: check 'f'" in error and words in error and not server.calls


@pytest.mark.parametrize(
    ("matcher", "reference", "right", "wrong"),
    [
        ("exact", "Paris", "Paris\n", "paris"),
        ("words", "New York", "new york!", "York"),
        ("squad", "the Louvre", "Louvre", "a museum"),
        ("contains", "cat", "A cat.", "A category."),
        ("f1", "a b", "b a", "c"),
        ("rouge_l", "a b", "a b", "c"),
        ("number", "1000", "So it is $1,000.00.", "No idea."),
        ("math", "0.5", r"So \boxed{\frac{1}{2}}", r"\boxed{2}"),
        ("choice", "B", "The answer is (B).", "Answer: C"),
        ("tool_calls", '{"name": "f", "arguments": {"x": 1}}', "[f(x=1)]", "[f(x=2)]"),
    ],
)
def test_reference_matchers(cli, matcher, reference, right, wrong):
    write_jsonl("p.jsonl", [{"input": "q", "output": o, "gold": reference} for o in (right, wrong)])
    Path("c.toml").write_text(f'[checks.m]\nmatch = "{matcher}"')
    cli("score", "p.jsonl", "--checks", "c.toml", "--out", "run")
    assert [row["scores"]["m"] for row in read_jsonl("run/results.jsonl")] == [1, 0]
