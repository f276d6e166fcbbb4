"""Answers as chat models write them, and the count of rows that give none."""

import pytest

from tests.support.files import write_jsonl


def scored(cli, bench, output, reference, **columns):
    row = {"input": "A question.", "output": output, "reference": reference, **columns}
    return cli("score", write_jsonl("p.jsonl", [row]), "--bench", bench, "--json").json


@pytest.mark.parametrize(
    ("output", "reference", "right"),
    [
        ("42", 42.0, 1),
        ("42.0", 42, 1),
        ("2.50", 2.5, 1),
        ("0.00001", 1e-05, 1),
        ("3.1", "3.10", 0),
        ("7", "007", 0),
        ("-$5", "$5", 0),
    ],
)
def test_a_number_cell_matches_by_value(cli, output, reference, right):
    metrics = scored(cli, "match", output, reference)["metrics"]
    assert [metrics[name]["value"] for name in ("exact_match", "accuracy")] == [right, right]


@pytest.mark.parametrize(("language", "right"), [("de", 1), ("es-ES", 1), ("en", 0)])
def test_a_full_stop_groups_thousands_by_the_rows_language(cli, language, right):
    got = scored(cli, "mgsm", "Die Antwort ist 9.500.", "9500", language=language)
    assert got["metrics"]["accuracy"]["value"] == right


@pytest.mark.parametrize(
    ("output", "reference", "right"),
    [
        ("So the answer is \\boxed{8}.", "8", 1),
        ("**Answer:** 8 objects", "8", 1),
        ("So the answer is \\boxed{\\text{Yes}}.", "Yes", 1),
        ("So the answer is $\\boxed{(B)}$", "(B)", 1),
        ("The answer is: } ]", "} ]", 1),
        ("The answer is (B) or (C).", "(B)", 0),
        ("The answer is B, C", "(B)", 0),
        ("The answer is yes, or no.", "Yes", 0),
        ("The answer is -8", "8", 0),
    ],
)
def test_only_bbhs_flexible_metric_reads_chat_replies(cli, output, reference, right):
    metrics = scored(cli, "bbh", output, reference, task="any")["metrics"]
    assert (metrics["accuracy"]["value"], metrics["accuracy_flexible"]["value"]) == (0, right)


@pytest.mark.parametrize("bench", ["gsm8k", "bbh"])
def test_rows_without_a_flexible_answer_are_counted(cli, bench):
    assert scored(cli, bench, "It is 17 or 18.", "18")["counts"]["no_flexible_answer_found"] == 1


def test_two_boxes_with_or_between_earn_nothing(cli):
    got = scored(cli, "math", "So $\\boxed{2}$ or $\\boxed{3}$.", "3")
    assert got["metrics"]["accuracy"]["value"] == 0


def test_replies_without_code_or_claims_are_counted(cli, server):
    problem = {"prompt": "def f():\n", "entry_point": "f", "test": "def check(f):\n    assert f()"}
    write_jsonl("code.jsonl", [{"task_id": 1, "completion": "```bash\nls\n```", **problem}])
    got = cli("score", "code.jsonl", "--bench", "humaneval", "--json").json
    assert got["counts"]["no_answer_found"] == 1
    write_jsonl("cited.jsonl", [{"input": "When?", "output": "[1]", "context": ["A page."]}])
    got = cli("score", "cited.jsonl", "--bench", "citations", "--json", status=None).json
    assert got["counts"]["no_claims_found"] == 1
