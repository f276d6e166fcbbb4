import os
from pathlib import Path

import pytest

from judge import Judge
from judge.calls.tokens import counter_for, rough_count
from tests.support.files import need, read_jsonl, rows, shared, write_jsonl

DRY = ("score", "p.jsonl", "--dry-run", "--json", "--judge", "openai:gpt-4o-2024-08-06")


@pytest.fixture
def no_tables(monkeypatch, tmp_path):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("tiktoken.load.read_file", lambda url: pytest.fail(f"fetched {url}"))


def test_a_dry_run_counts_what_the_run_then_makes(cli, server, no_tables):
    write_jsonl("p.jsonl", [*rows(10, baseline="b"), rows(1, baseline="b")[0] | {"id": "twin"}])
    first = cli(*DRY, "--repeats", 2).json["estimate"]
    assert (first["calls"], first["calls_cached"], server.calls) == (40, 0, [])
    assert not Path("judge-runs").exists()
    assert any("tokens are estimated" in note for note in first["notes"])
    dollars = (first["input_tokens"] * 2.5 + first["output_tokens"] * 10) / 1e6
    assert first["cost_usd"] == pytest.approx(dollars)
    assert first["most_cost_usd"] > first["cost_usd"]
    half = cli(*DRY, "--repeats", 2, "--batch").json["estimate"]["cost_usd"]
    assert half == pytest.approx(dollars / 2)

    live = [word for word in DRY if word != "--dry-run"]
    cli(*live)
    second = cli(*DRY, "--repeats", 2).json["estimate"]
    assert (second["calls"], second["calls_cached"]) == (20, 22)
    assert second["output_tokens"] == 20 * 10  # as long as the cached replies
    assert cli(*live, "--repeats", 2).json["usage"]["calls_made"] == 20


def test_an_unknown_price_is_not_zero_and_bad_input_is_still_refused(cli, server, no_tables):
    write_jsonl("p.jsonl", rows(2))
    assert "cost: unknown" in cli("score", "p.jsonl", "--dry-run").out
    assert "cost: about $" in cli("score", "p.jsonl", "--dry-run", "--price", "1,2").out
    cli("score", "p.jsonl", "--dry-run", "--require", "scor>1", status=2)


async def test_a_long_prompt_is_priced_at_its_own_tier(server, no_tables):
    async with Judge("anthropic:claude-haiku-5-5", base_url=server.url) as judge:
        estimate = await judge.estimate(rows(1, output="word " * 150_000))
    assert estimate.cost_usd > estimate.input_tokens * 0.5 / 1e6


def test_a_changed_table_is_not_fetched_again(tmp_path, no_tables):
    (tmp_path / "fb374d419588a4632f3f557e76b4b70aebbca790").write_text("cut short")
    assert counter_for("gpt-4o").in_text is rough_count


def test_tiktoken_counts_and_the_estimate_is_near_it_on_real_answers():
    need(os.environ.get("TIKTOKEN_CACHE_DIR"), "needs tiktoken's tables in TIKTOKEN_CACHE_DIR")
    counter = counter_for("gpt-6-luna")
    assert counter.caveat is None
    assert counter.in_text("hello world") == 2
    assert counter.in_text("<|endoftext|>") > 1
    for name in ("phi-3", "Meta-Llama-3-8B-Instruct-Normal"):
        path = shared(f"data/mt_bench/model_answer/{name}.jsonl.gz")
        text = "\n".join(turn for row in read_jsonl(path) for turn in row["choices"][0]["turns"])
        assert rough_count(text) == pytest.approx(counter.in_text(text), rel=0.1)
