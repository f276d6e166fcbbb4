"""`pytest` replays judge-calls.jsonl, and `pytest --judge-record` adds what it lacks."""

from pathlib import Path

from bot import answer

HERE = Path(__file__).parent


def test_the_bot_passes_its_checks(llm_judge, tmp_path):
    llm_judge.score(HERE / "questions.jsonl", app=answer, checks=HERE / "checks.toml", out=tmp_path)
