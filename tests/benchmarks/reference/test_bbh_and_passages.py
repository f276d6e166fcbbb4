from pathlib import Path

import pytest

from judge.runs.generation.recipe import QuestionSet, Recipe
from tests.support.files import read_json, shared


@pytest.mark.parametrize(("mode", "mean"), [("direct", 0.540466), ("cot", 0.775029)])
def test_bbh_gives_each_published_figure(score, mode, mean):
    folder = shared(f"data/bbh/code-davinci-002/{mode}")
    run = score("bbh", folder, data=shared("data/bbh"))
    assert (run.summary["mode"], run.summary["tasks"]) == (mode, 18)
    assert run.metrics["accuracy"].value == pytest.approx(mean, abs=1e-6)
    for task, metrics in run.groups["task"].items():
        published = read_json(folder / f"{task}_eval_metrics.jsonl")["accuracy"]
        assert 100 * metrics["accuracy"].value == pytest.approx(published, abs=1e-9)
    assert not any("not in the data" in note for note in run.summary["notes"])


@pytest.mark.parametrize("mode", ["direct", "cot"])
def test_bbh_prompts_are_those_that_were_recorded(mode):
    recipe = Recipe(
        bench="bbh", data=shared("data/bbh/tasks/navigate.json"), options={"mode": mode}
    )
    asked = QuestionSet(recipe, chat=False)
    recorded = read_json(shared(f"data/bbh/code-davinci-002/{mode}/navigate.json.gz"))["outputs"]
    assert [asked.text(question) for question in asked.questions] == [r["input"] for r in recorded]


def test_bbh_states_a_subsample_and_reads_chat_replies_flexibly(score):
    outputs = ["So the answer is (B).", "**Answer:** (A) 12/25/1937", "So the answer is (b)."]
    rows = [{"id": f"date_understanding/{n}", "output": o} for n, o in enumerate(outputs)]
    run = score("bbh", rows, data=shared("data/bbh"))
    assert run.metrics["accuracy"].value == pytest.approx(1 / 3)
    assert run.metrics["accuracy_flexible"].value == 1
    assert "subsampled: 3 of the questions in each of 1 task" in run.summary["notes"]


@pytest.mark.parametrize("model", ["bert-ensemble", "logistic-regression", "r-net-plus-ensemble"])
def test_squad_gives_the_official_scores(score, model):
    name = f"predictions/{model}.json.gz"
    run = score("squad", shared(f"data/squad/{name}"), data=shared("data/squad"))
    expected = read_json(shared("data/squad/expected.json"))["predictions"][name]
    for metric in ("exact_match", "f1"):
        assert 100 * run.metrics[metric].value == pytest.approx(expected[metric], abs=1e-8)


def test_tydiqa_first_answers_against_the_others(score):
    data, rows = [], []
    for file in shared("data/tydiqa/goldp-dev").iterdir():
        for article in read_json(file)["data"]:
            for asked in (q for p in article["paragraphs"] for q in p["qas"] if q["answers"][1:]):
                data.append(asked | {"answers": asked["answers"][1:]})
                rows.append({"id": asked["id"], "output": asked["answers"][0]["text"]})
    run = score("tydiqa", rows, data=data)
    found = [100 * metric.value for metric in run.metrics.values()]
    assert found == pytest.approx([79.6007, 89.2721, 78.7056, 88.9591], abs=1e-4)


def test_tydiqa_from_folders(score):
    mock = shared("data/tydiqa/xtreme-mock")
    metrics = score("tydiqa", mock, data=mock).metrics
    assert metrics["exact_match_with_english"].value == pytest.approx(0.888889, abs=1e-6)
    assert metrics["f1_with_english"].value == pytest.approx(0.972222, abs=1e-6)
    korean = mock / "predictions-ko.json"
    assert score("tydiqa", korean, data=shared("data/tydiqa")).rows == 276
    assert score("tydiqa", korean, "--option", "missing=skip", data=shared("data/tydiqa")).rows == 1


def test_adversarial_squad_takes_each_questions_worst_variant(score):
    one, two = "a" * 24, "b" * 24
    answers = {one: "x", f"{one}-high-conf-turk0": "x", f"{one}-high-conf-turk1": "no", two: "x"}
    data = [{"id": id_, "question": "?", "answers": [{"text": "x"}]} for id_ in answers]
    Path("answers.json").write_text(str(answers).replace("'", '"'))
    metrics = score("squad", "answers.json", data=data).metrics
    assert [metrics[f"f1{k}"].value for k in ("", "_adversarial", "_original")] == [0.75, 0.5, 1]
