import json
from pathlib import Path

import pytest

from tests.support.providers import in_its_format, write_rows
from tests.support.server import error

GUIDE = "".join(f"Rule {n}: an answer is judged by what it says.\n" for n in range(200))


def blocks_of(body):
    for content in [body.get("system", ""), *(turn["content"] for turn in body["messages"])]:
        yield from [{"text": content}] if isinstance(content, str) else content


def caching_server():
    """It bills as Anthropic does, at four characters a token."""
    held = set()

    def reply(call):
        text, marked = "", [""]
        for block in blocks_of(call.body):
            text += block["text"]
            marked += [text] if "cache_control" in block else []
        read = max((len(prefix) for prefix in marked if prefix in held), default=0)
        held.update(marked)
        return in_its_format(
            call,
            input_tokens=(len(text) - len(marked[-1])) // 4,
            cache_read_input_tokens=read // 4,
            cache_creation_input_tokens=(len(marked[-1]) - read) // 4,
        )

    return reply


@pytest.fixture
def claude(cli, server):
    server.reply = caching_server()
    judge = ("--judge", "anthropic:claude-haiku-5-5", "--base-url", server.url)
    return lambda *flags: cli("score", "rows.jsonl", *judge, *flags)


def test_a_shared_prefix_is_written_once_and_the_saving_is_shown(claude, server):
    write_rows(40)
    planned = claude("--system-prompt", GUIDE, "--dry-run", "--json").json["estimate"]
    usage = claude("--system-prompt", GUIDE, "--json").json["usage"]
    assert usage["cached_tokens"] >= 39 * len(GUIDE) // 4
    assert usage["prompt_cache_saved_usd"] > 3 * usage["cost_usd"]
    assert planned["prompt_cache_saved_usd"] == pytest.approx(usage["prompt_cache_saved_usd"], 0.25)
    assert GUIDE in "".join(block["text"] for block in blocks_of(server.calls[0].body))

    Path("judge.toml").write_text('[models."claude-*"]\ncache_minimum = 0')
    assert claude("--system-prompt", GUIDE, "--json").json["usage"]["calls_made"] == 0
    write_rows(44)
    assert "prompt cache" not in claude("--system-prompt", GUIDE).out


def test_long_prompts_that_share_little_are_not_marked(claude, server):
    rows = [{"input": f"{n}\n{GUIDE}", "output": "Yes"} for n in range(6)]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    claude()
    assert not any("cache_control" in json.dumps(call.body) for call in server.calls)
    assert "saved" in claude("--repeats", 3).out


def test_a_server_that_refuses_the_marks_is_sent_none(cli, server):
    unknown = error(400, message="Unknown parameter: prompt_cache_options")
    server.reply = lambda call: unknown if "prompt_cache" in json.dumps(call.body) else "[[7]]"
    cli("score", write_rows(4), "--judge", "openai:gpt-6-luna", "--system-prompt", GUIDE)
    assert "prompt_cache_breakpoint" in json.dumps(server.calls[0].body) and len(server.calls) == 5
