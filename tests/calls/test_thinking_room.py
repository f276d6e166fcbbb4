import pytest

from judge.backends.base import Connection
from judge.cache.memory import MemoryStore
from judge.calls.caller import Caller
from judge.calls.gateway import Gateway
from judge.calls.pins import Defaults, pin_model
from judge.errors import CallFailed
from judge.rubrics.verdicts import Reading
from judge.scorers.parse_retry import ask
from judge.settings import Settings
from judge.types import Message
from tests.support.providers import write_rows
from tests.support.server import MODEL, completion, error


def needs_1500_tokens(call):
    if call.body.get("max_tokens", 4096) < 1500:
        return completion("", model=call.body["model"], finish="length", reasoning="Let me see")
    return "Rating: [[7]]"


def limits(server):
    return [call.body.get("max_tokens") for call in server.calls]


@pytest.mark.parametrize(
    ("model", "temperature"),
    [
        *(
            (name, 0)
            for name in ("gemini-2.5-pro", "deepseek-reasoner", "gpt-oss:20b", "Qwen/Qwen3-8B")
        ),
        *((name, None) for name in ("openai/gpt-5.5", "openai.gpt-5.5", "ft:gpt-5.5:acme::a1")),
    ],
)
def test_a_model_that_thinks_has_room_at_its_first_call(cli, server, model, temperature):
    server.reply = needs_1500_tokens
    cli("score", write_rows(1), "--judge", f"openai:{model}")
    assert limits(server) == [17_408]
    assert server.calls[0].body.get("temperature") == temperature


@pytest.mark.parametrize(
    "flags",
    [
        ["openai:Qwen/Qwen3-4B-Instruct-2507"],
        ["openai:qwen3:8b", "--param", 'chat_template_kwargs={"enable_thinking": false}'],
        ["openai:gemini-2.5-flash", "--param", "reasoning_effort=none"],
    ],
)
def test_a_model_that_does_not_think_keeps_its_limit(cli, server, flags):
    cli("score", write_rows(1), "--judge", *flags)
    assert limits(server) == [1024]


def test_an_unknown_model_that_is_cut_off_while_thinking_gets_room(cli, server):
    server.reply = needs_1500_tokens
    cli("score", write_rows(1), "--out", "run")
    cli("score", "rows.jsonl", "--out", "again")
    cli("replay", "run")
    assert limits(server) == [1024, 17_408]


def test_the_users_own_limit_stands_and_is_paid_for_once(cli, server):
    server.reply = needs_1500_tokens
    for again in ([], ["--retry-failed"]):
        done = cli("score", write_rows(1), "--max-tokens", 500, *again, status=3)
    assert limits(server) == [500] and "--max-tokens" in done.out


@pytest.mark.parametrize("model", ["qwen3:8b", "openai/gpt-5.5"])
def test_what_was_answered_under_the_earlier_defaults_still_hits(cli, server, model):
    judge = ("score", write_rows(2), "--judge", f"openai:{model}")
    server.reply = lambda call: needs_1500_tokens(call) if "<1>" in call.prompt else "[[3]]"
    cli(*judge, "--max-tokens", 1024, "--temperature", 0, status=3)
    server.calls.clear()
    assert cli(*judge, "--out", "run", "--json").json["metrics"]["score"]["value"] == 5
    assert limits(server) == [17_408]
    cli("replay", "run")


def test_room_that_a_server_lacks_is_left_to_it(cli, server):
    full = error(
        400, message="'max_tokens' is too large: 17408. The maximum context length is 8192"
    )
    server.reply = lambda call: full if "max_tokens" in call.body else "Rating: [[7]]"
    cli("score", write_rows(1), "--judge", "openai:qwen3")
    cli("score", "rows.jsonl", "--judge", "openai:qwen3", "--max-tokens", 20_000, status=3)
    assert limits(server) == [17_408, None, 20_000]


def test_the_cure_for_a_refused_setting_is_named(cli, server):
    done = cli("score", write_rows(1), "--judge", "openai:gpt-6-luna", "--weighted", status=2)
    assert "--param reasoning_effort=none" in done.err


async def test_a_follow_up_still_asks_a_cut_off_judge_to_go_on(server):
    server.reply = lambda call: "7" if call.prompt == "Go on" else completion("So", finish="length")

    def read(reply):
        if reply.finish == "length":
            raise CallFailed("cut_off", "")
        return Reading(reply.text, 7)

    gateway = Gateway(MemoryStore(), Connection())
    caller = Caller(gateway)
    pin = await pin_model(f"openai:{MODEL}", Settings(), Defaults(), caller)
    request = pin.request(messages=(Message("user", "Grade"),))
    answer = await ask(caller, request, read, follow_up="Go on")
    await gateway.aclose(0)
    assert answer.judgment.value == 7 and limits(server) == [1024, 1024]
