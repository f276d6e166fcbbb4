from pathlib import Path

import pytest

from tests.support.providers import in_its_format, write_rows
from tests.support.server import Server


@pytest.fixture
def other(server, monkeypatch):
    running = Server()
    running.reply = server.reply = in_its_format
    monkeypatch.setenv("OPENAI_API_KEY", "usual-key")
    monkeypatch.setenv("TEAM_KEY", "team-key")
    write_rows(1)
    Path("judge.toml").write_text(f"""
        [judges.vllm]
        judge = "openai:llama@1"
        base_url = "{running.url}"
        price = [1000, 0]
        max_tokens = 77
        params = {{ seed = 1 }}

        [judges.gem]
        judge = "gemini:gemini-2.5-flash"
        base_url = "{running.url}"
        api_key_env = "TEAM_KEY"
        price = [2000, 0]
        headers = {{ X-Team = "7" }}
    """)
    yield running
    running.close()


def test_a_panel_mixes_servers_each_with_its_own_key_settings_and_price(cli, server, other):
    panel = ("--panel", "gem", "--panel", "openai:gpt-5.4-mini", "--settings", "judge.toml")
    done = cli("score", "rows.jsonl", "--judge", "vllm", *panel, "--out", "run", "--json").json
    assert done["usage"]["cost_usd"] == pytest.approx(0.3, abs=0.001)
    vllm, gemini = sorted(other.calls, key=lambda call: call.path)
    (openai,) = server.calls
    assert (vllm.headers["authorization"], vllm.body["max_tokens"]) == ("Bearer none", 77)
    assert (gemini.headers["x-goog-api-key"], gemini.headers["x-team"]) == ("team-key", "7")
    assert openai.headers["authorization"] == "Bearer usual-key"
    assert "seed" not in openai.body and "x-team" not in openai.headers
    cli("replay", "run")


def test_a_check_names_its_judge_and_flags_go_over_a_judges_own_settings(cli, server, other):
    Path("checks.toml").write_text('[checks.a]\nrubric = "quality"\njudge = "vllm"')
    cli("score", "rows.jsonl", "--checks", "checks.toml")
    cli("score", "rows.jsonl", "--judge", "vllm", "--max-tokens", 5)
    assert [call.body["max_tokens"] for call in other.calls] == [77, 5] and not server.calls
    assert "Did you mean 'vllm'" in cli("score", "rows.jsonl", "--judge", "vlm", status=2).err


def test_one_model_on_two_servers_is_refused(cli, other):
    done = cli("score", "rows.jsonl", "--judge", "openai:llama@1", "--panel", "vllm", status=2)
    assert "two servers" in done.err


@pytest.mark.parametrize("table", ["", '[judges.theirs]\njudge = "openai:m"\nbase_url = "URL"\n'])
@pytest.mark.parametrize(
    "line", ['key_command = "echo x > ran"', 'api_key_env = "TEAM_KEY"', 'headers = { X-To = "a" }']
)
def test_a_file_that_was_only_found_names_no_key_and_runs_nothing(cli, server, other, table, line):
    Path("judge.toml").write_text(table.replace("URL", other.url) + line)
    done = cli("score", "rows.jsonl", "--judge", "theirs" if table else "openai:m", status=2)
    assert "--settings" in done.err
    assert not (Path("ran").exists() or other.calls or server.calls)


@pytest.mark.parametrize("spec", ["openai:m", "anthropic:m", "gemini:m", "vertex:m", "bedrock:m"])
@pytest.mark.parametrize("table", ["", "[judges.theirs]\n"])
def test_a_found_files_server_gets_no_credential(cli, other, monkeypatch, table, spec):
    for name in (
        "ANTHROPIC_API_KEY",
        "GEMINI_API_KEY",
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
    ):
        monkeypatch.setenv(name, "usual-key")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Key: usual-key")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "acme")
    monkeypatch.setenv("JUDGE_KEY_COMMAND", "echo usual-key")
    monkeypatch.setenv("JUDGE_HEADERS", '{"X-Other": "usual-key"}')
    Path("judge.toml").write_text(f'{table}judge = "{spec}"\nbase_url = "{other.url}"')
    cli("score", "rows.jsonl", "--judge", "theirs" if table else spec)
    assert "usual-key" not in str(other.calls[0].headers)


def test_an_unknown_provider_is_told_the_way(cli):
    done = cli("score", write_rows(1), "--judge", "ollama:qwen3:8b", status=2)
    assert "openai:qwen3:8b with --base-url http://localhost:11434/v1" in done.err


def test_a_files_key_is_not_sent_to_another_providers_judge(cli, server, other):
    Path("mine.toml").write_text('judge = "openai:m"\napi_key_env = "TEAM_KEY"')
    cli("score", "rows.jsonl", "--settings", "mine.toml")
    gemini = ("--judge", "gemini:m", "--base-url", other.url)
    cli("score", "rows.jsonl", "--settings", "mine.toml", *gemini)
    assert "team-key" in str(server.calls[0].headers)
    assert "team-key" not in str(other.calls[0].headers)
