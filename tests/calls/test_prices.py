import pytest

from judge.backends.base import Connection
from judge.backends.registry import create_backend, parse_spec
from judge.calls.prices import PriceList
from tests.support.providers import in_its_format, write_rows
from tests.support.server import Raw, completion, error


async def price_of(spec, url=None):
    return await PriceList().find(create_backend(parse_spec(spec), Connection(base_url=url)), {})


@pytest.mark.parametrize(
    ("spec", "url", "dollars"),
    [
        ("gemini:gemini-3.5-flash", None, 1.5),
        ("vertex:claude-sonnet-4-5@20250929", None, 3),
        ("bedrock:us.amazon.nova-2-lite-v1:0", None, 0.33),
        ("bedrock:arn:aws:bedrock:us-east-1:1:profile/a@us.amazon.nova-2-lite-v1:0", None, 0.33),
        ("openai:gpt-5.4-mini", "https://eu.api.openai.com/v1", 0.825),
        ("openai:gpt-oss-20b", "http://localhost:8000/v1", None),
    ],
)
async def test_the_price_of_a_million_input_tokens(spec, url, dollars):
    price = await price_of(spec, url)
    assert (price and price.to_json()["input"]) == dollars


async def test_a_write_for_an_hour_costs_twice_the_input():
    price = await price_of("anthropic:claude-sonnet-5-5")
    usage = dict.fromkeys(("input_tokens", "cache_write_tokens", "cache_write_1h_tokens"), 10**6)
    assert price.of(usage) == 4


def test_the_reply_can_say_what_it_cost(cli, server):
    def cost(rows, **fields):
        server.reply = Raw(200, completion("[[7]]").body | fields)
        done = cli("score", write_rows(rows), "--judge", "openai:gpt-6-luna", "--json")
        return done.json["usage"]["cost_usd"]

    assert cost(1) * 2 == pytest.approx(cost(2, service_tier="priority"))
    assert cost(3, usage={"prompt_tokens": 9, "cost": 0.25, "is_byok": False}) == 0.25


def test_a_model_that_turns_out_to_need_the_responses_route_gets_it(cli, server):
    only = error(404, message="This model is only supported in v1/responses and not in v1/chat")
    server.reply = lambda call: only if "messages" in call.body else in_its_format(call)
    cli("score", write_rows(2), "--concurrency", 1)
    assert [call.path.rpartition("/")[2] for call in server.calls] == [
        "completions",
        *["responses"] * 2,
    ]
