import json

import pytest

from judge.thinking import split_thinking
from tests.support.files import shared


def test_recorded_outputs_give_their_visible_text():
    lines = shared("data/thinking_outputs/outputs.jsonl").read_text().splitlines()
    rows = [row for row in map(json.loads, lines) if isinstance(row["output"], str)]
    assert len(rows) == 42
    assert [r["id"] for r in rows if split_thinking(r["output"]).answer != r["visible"]] == []


@pytest.mark.parametrize(
    ("text", "answer", "thinking"),
    [
        ("<mm:think>Hm.\n</mm:think>Yes", "Yes", "Hm."),
        ("[THINK]Hm.[/THINK]Yes", "Yes", "Hm."),
        ("◁think▷Hm.◁/think▷Yes", "Yes", "Hm."),
        ("<think>Easy.</think>\n    return 2\n", "    return 2", "Easy."),
        ("<think>a</think>One.<think>b</think>Two.", "One.\n\nTwo.", "a\n\nb"),
        ("<think>a</think>End it with `</think>`.", "End it with `</think>`.", "a"),
        ("<think> so it is </think> yes", "yes", "so it is"),
        ("<think>```\nx\n</think>```\ny\n```", "```\ny\n```", "```\nx"),
    ],
)
def test_forms_of_thinking(text, answer, thinking):
    assert split_thinking(text)[:2] == (answer, thinking)


@pytest.mark.parametrize(
    "text",
    [
        " Plain text, with its spaces. \n",
        "Models put thoughts between <think> and </think> tags.",
        "For example:\n```\n<think>\nHm.\n</think>\nYes\n```\nThat is the form.",
        "analysisResult = 3",
        "I would write\n<think>\nand go on.",
    ],
)
def test_a_tag_that_is_only_mentioned_changes_nothing(text):
    assert split_thinking(text) == (text, "", 0, False)


@pytest.mark.parametrize("text", ["<think>So", "analysisWe need to", "<think>a</think><think>b"])
def test_thinking_that_never_ends_leaves_no_answer(text):
    split = split_thinking(text)
    assert split.unfinished and split.answer == "" and split.thinking
