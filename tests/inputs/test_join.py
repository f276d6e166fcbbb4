"""Predictions meet their questions by the same rules, whichever benchmark reads them."""

import unicodedata

import pytest

from judge.benchmarks.base import Job
from judge.benchmarks.job import load_job
from judge.errors import InputError
from tests.support.files import write_jsonl

QUESTIONS = {"a": "Is the café open?", "b": "What is 2 + 2?"}
READERS = pytest.mark.parametrize("bench", [None, "match", "arena-hard"])


def categories(bench, predictions):
    """The category of the question that each prediction was joined to."""
    data = [{"id": i, "input": q, "reference": "x", "category": i} for i, q in QUESTIONS.items()]
    rivals = [{"id": id_, "output": "other"} for id_ in QUESTIONS]
    job = Job(
        predictions=[row | {"output": "x"} for row in predictions],
        bench=bench,
        data=write_jsonl("data.jsonl", data),
        baseline=write_jsonl("rivals.jsonl", rivals) if bench == "arena-hard" else None,
    )
    samples = []
    load_job(job, samples.append)
    return [sample.metadata["category"] for sample in samples]


@READERS
@pytest.mark.parametrize(
    "predictions",
    [
        [{"id": "a"}, {"id": "b"}],
        [{"input": unicodedata.normalize("NFD", f" {text} ")} for text in QUESTIONS.values()],
        [{"id": id_, "input": f"Be brief. {text}"} for id_, text in QUESTIONS.items()],
        [{"id": n, "input": text} for n, text in enumerate(QUESTIONS.values())],
        [{}, {}],
    ],
    ids=["ids", "text", "whole prompts", "other ids", "position"],
)
def test_the_same_files_are_accepted(bench, predictions):
    assert categories(bench, predictions) == ["a", "b"]


@READERS
@pytest.mark.parametrize(
    ("predictions", "words"),
    [([{"id": "a", "input": "Other?"}], "another question"), ([{}], "by position")],
)
def test_the_same_files_are_refused(bench, predictions, words):
    with pytest.raises(InputError, match=words):
        categories(bench, predictions)
