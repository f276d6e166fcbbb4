"""Judge-based assertions. `pytest examples/ci` replays them; see docs/reference/api.md#pytest."""

import pytest

ANSWERS = {
    "What is the capital of Australia?": "The capital of Australia is Canberra.",
    "How many minutes are there in two hours?": "Two hours are 120 minutes.",
}


def my_assistant(question):
    return ANSWERS[question]


@pytest.fixture(scope="session")
def llm_judge_settings():
    return {"judge": "local"}


@pytest.mark.parametrize(
    ("question", "reference", "last_release"),
    [
        ("What is the capital of Australia?", "Canberra", "Sydney is the capital of Australia."),
        ("How many minutes are there in two hours?", "120", "There are 200 minutes in two hours."),
    ],
)
def test_it_is_no_worse_than_the_last_release(llm_judge, question, reference, last_release):
    llm_judge.assert_not_worse(
        input=question, output=my_assistant(question), baseline=last_release, reference=reference
    )
