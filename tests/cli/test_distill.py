"""`judge distill` with tiny models and a made-up teacher, whose rule a student can learn."""

from pathlib import Path

import pytest

from judge.analysis.distill.train import read_lessons
from judge.analysis.distill.training_data import Row, split, targets
from tests.support.files import read_json, read_jsonl, write_jsonl
from tests.support.server import SPEC
from tests.support.tiny_models import rating, tiny_folder

pytestmark = pytest.mark.model

RUBRIC = """
prompt = "{{ input }} {{ output }}"
[verdict]
form = "number"
scale = [1, 10]
[direct]
opening = ""
"""


def student(kind):
    small = {"initializer_range": 0.1, "num_hidden_layers": 1}
    if kind == "encoder":
        return f"hf:{tiny_folder('base', 'bert', 'AutoModel', hidden_dropout_prob=0, **small)}"
    return f"hf:{tiny_folder('base', tie_word_embeddings=False, **small)}"


def answers(count=60):
    words = ["good", "poor", "poor"]
    return [{"input": f"Q{n // 2}", "output": words[n % 3]} for n in range(count)]


@pytest.mark.parametrize("kind", ["encoder", "causal"])
def test_a_student_learns_its_teacher_and_scores_as_reported(cli, server, kind):
    Path("r.toml").write_text(RUBRIC)
    write_jsonl("p.jsonl", [*answers(), {"input": "Q0", "output": "odd"}])
    verdicts = {"good": "[[10]]", "poor": "[[1]]", "odd": "no idea"}
    server.reply = lambda call: verdicts[call.prompt.split()[-1]]
    cli("score", "p.jsonl", "--rubric", "r.toml", "--out", "run", status=3)
    flags = "--student", student(kind), "--epochs", 25, "--learning-rate", 0.03, "--holdout", 0.4
    shown = cli("distill", "run", "--out", "small", *flags).out
    assert f"model-labelled by {SPEC}" in shown

    report = read_json("small/distilled.json")
    assert report["skipped"] == {"the teacher gave no verdict": 1}
    assert report["held_out"] == {"rows": 24, "questions": 12}
    agreement = {name: metric["value"] for name, metric in report["agreement"].items()}
    assert agreement["student"] > 0.9 > agreement["majority"] > agreement["untrained"]

    scoring = "--rubric", "r.toml", "--judge", "hf:small", "--limit", 2, "--out", "again"
    cli("score", "p.jsonl", *scoring)
    good, poor = (result["scores"]["score"] for result in read_jsonl("again/results.jsonl"))
    assert good > 9 and poor < 2


def test_pairs_are_taught_in_both_orders_and_ties_are_left_out(cli, server):
    pairs = [("good and long", "poor"), ("poor", "good and long"), ("poor", "poor")]
    rows = [{"input": f"Q{n}", "output": a, "baseline": b} for n, (a, b) in enumerate(pairs * 8)]
    write_jsonl("p.jsonl", rows)
    server.reply = lambda call: "[[B]]" if "<answer_b>\ngood" in call.prompt else "[[A]]"
    cli("score", "p.jsonl", "--out", "run")
    won, lost, flipped = read_lessons([Path("run")]).rows[:3]
    worths = {"A": 1, "B": 0}
    assert [target for _, target in targets(won, worths)] == [[1, 0], [0, 1]]
    assert [target for _, target in targets(lost, worths)] == [[0, 1], [1, 0]]
    assert flipped.value == 0.5
    flags = "--student", student("encoder"), "--holdout", 0.5, "--epochs", 1, "--json"
    report = cli("distill", "run", "--out", "small", *flags).json
    assert report["agreement"]["longer"]["value"] == 1
    assert 0 < report["teacher_ties"] == 12 - report["agreement"]["longer"]["n"]


def test_a_value_between_two_verdicts_is_shared_between_them():
    row = Row("q", 7.25, 0, [(rating("text"), None)])
    ((_, target),) = targets(row, {str(n): n for n in range(1, 11)})
    assert target == [0, 0, 0, 0, 0, 0, 0.75, 0.25, 0, 0]


def test_no_question_is_on_both_sides_whatever_its_id_or_run(cli, server):
    for name, spelling in (("a", "Why {}?"), ("b", "why  {}? ")):
        rows = [{"id": f"{name}{n}", "input": spelling.format(n), "output": name} for n in range(9)]
        cli("score", write_jsonl(f"{name}.jsonl", rows) or f"{name}.jsonl", "--out", name)
    trained, held = split(read_lessons([Path("a"), Path("b")]).rows, 1 / 3, seed=1)
    assert (len(trained), len(held)) == (12, 6)
    assert not {row.question for row in trained} & {row.question for row in held}


def test_a_file_of_labels_teaches_too_and_long_rows_are_counted(cli):
    rows = [row | {"human": 10 if row["output"] == "good" else 1} for row in answers(12)]
    write_jsonl("p.jsonl", [*rows, *answers(1), rows[0] | {"output": "word " * 600}])
    flags = "--label-column", "human", "--student", student("encoder"), "--json"
    report = cli("distill", "p.jsonl", "--out", "small", *flags).json
    assert report["skipped"] == {"no label": 1, "too long for the student": 1}
    assert "other files" in cli("distill", "p.jsonl", "--out", "small", *flags, status=2).err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ((), "--label-column COLUMN"),
        (("--label-column", "humna"), "Did you mean 'human'"),
        (("--label-column", "note"), "line 1: the label 'fine' is not a number from 1 to 10"),
        (("--label-column", "human"), "too few questions"),
        (("--label-column", "human", "--student", "openai:x"), "a local model"),
        (("--label-column", "human", "--holdout", 1), "--holdout"),
    ],
)
def test_bad_input_is_refused_before_a_model_is_loaded(cli, flags, words):
    write_jsonl("p.jsonl", [{"input": "Q", "output": "A", "human": 3, "note": "fine"}])
    assert words in cli("distill", "p.jsonl", "--out", "small", *flags, status=2).err


def test_runs_with_different_verdicts_are_not_mixed(cli, server):
    write_jsonl("p.jsonl", [row | {"reference": "good"} for row in answers(4)])
    cli("score", "p.jsonl", "--out", "a")
    cli("score", "p.jsonl", "--rubric", "correctness", "--out", "b")
    assert "one kind of verdict" in cli("distill", "a", "b", "--out", "small", status=2).err
