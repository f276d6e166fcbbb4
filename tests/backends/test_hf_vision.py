"""A real vision model, on pictures that the test draws."""

from pathlib import Path

import pytest

from judge.runs.run import Run
from tests.support.files import write_jsonl
from tests.support.pictures import picture

pytestmark = pytest.mark.model

JUDGE = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
RUBRIC = """
prompt = "{{ input }}Does the picture show {{ output }}? Answer Yes or No."
[verdict]
form = "token"
choices = { Yes = 1, No = 0 }
"""


@pytest.mark.timeout(600)
def test_it_tells_a_right_caption_from_a_wrong_one(cli):
    Path("caption.toml").write_text(RUBRIC)
    Path("red.png").write_bytes(picture("red", "circle"))
    Path("blue.png").write_bytes(picture("blue", "square"))
    rows = [
        {"image": image, "input": "", "output": caption}
        for image in ("red.png", "blue.png")
        for caption in ("a red circle", "a blue square")
    ]
    preds = write_jsonl("rows.jsonl", rows)
    cli("score", preds, "--rubric", "caption.toml", "--judge", JUDGE, "--out", "run")
    scores = [row.scores["score"] for row in Run("run").results()]
    assert [score > 0.5 for score in scores] == [True, False, False, True], scores
