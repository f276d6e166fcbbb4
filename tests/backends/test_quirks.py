import pytest

from judge.backends.base import Quota
from judge.backends.http_errors import quotas_in
from judge.backends.openai.wire import to_body
from judge.backends.registry import DEFAULT_HOSTED
from judge.types import Request
from tests.support.files import read_json, rows, write_jsonl
from tests.support.server import Raw, completion, error

PROSE = "The committee reviewed a number of ways to pay for the new bridge. " * 400


def counting(tokens, **fields):
    reply = completion("Rating: [[5]]", **fields)
    reply.body["usage"]["prompt_tokens"] = tokens
    return reply


@pytest.mark.parametrize(
    ("text", "tokens", "cut"),
    [
        (PROSE, 2048, True),
        (PROSE, 3000, True),
        ("international cooperation " * 1000, 4096, True),
        ("委员会审查了新桥的几种付款方式。" * 2000, 4000, True),
        (PROSE, 5800, False),
        (PROSE, 0, False),
        (" " * 50_000 + "=" * 50_000, 1900, False),
    ],
    ids=range(7),
)
def test_a_prompt_cut_in_silence_fails_its_row_and_is_not_cached(cli, server, text, tokens, cut):
    server.reply = counting(tokens)
    write_jsonl("p.jsonl", rows(1, output=text))
    summary = cli("score", "p.jsonl", "--json", status=3 * cut).json
    assert list(summary["failures"]) == ["too_long"] * cut
    server.reply = counting(50_000)
    assert cli("score", "p.jsonl", "--json").json["usage"]["calls_made"] == cut


@pytest.mark.parametrize(
    ("inside", "status", "calls"),
    [
        ({"code": 502, "message": "The host went away"}, 0, 2),
        ("The host went away", 0, 2),
        ({"code": 402, "message": "No credit"}, 3, 1),
        ({"message": "This model's maximum context length is 8 tokens"}, 3, 1),
    ],
)
def test_an_error_inside_a_200(cli, server, inside, status, calls):
    server.reply = lambda call: "[[5]]" if call.seen else Raw(200, {"error": inside})
    write_jsonl("p.jsonl", rows(1))
    cli("score", "p.jsonl", status=status)
    assert len(server.calls) == calls


def test_ignored_log_probabilities_stop_the_run(cli, server):
    server.reply = completion("Rating: [[5]]")
    write_jsonl("p.jsonl", rows(1))
    assert "ignored the request" in cli("score", "p.jsonl", "--weighted", status=2).err


def test_a_refused_temperature_is_named_with_the_way_out(cli, server):
    server.reply = error(400, message="'temperature' does not support 0 with this model")
    write_jsonl("p.jsonl", rows(1))
    assert "--temperature unset" in cli("score", "p.jsonl", status=2).err


@pytest.mark.parametrize(
    "reply",
    [
        completion("<think>Rating: [[1]]</think>Rating: [[9]]"),
        completion("Rating: [[1]]</think>Rating: [[9]]"),
        completion("Rating: [[9]]", reasoning_content="Rating: [[1]]"),
    ],
)
def test_thinking_is_not_the_verdict(cli, server, reply):
    server.reply = reply
    write_jsonl("p.jsonl", rows(1))
    assert cli("score", "p.jsonl", "--json").json["metrics"]["score"]["value"] == 9


def test_a_served_path_loses_its_folders_and_hidden_thinking_is_billed(cli, server):
    server.reply = counting(100, model="/home/ada/models/judge-q8.gguf")
    server.reply.body["usage"]["total_tokens"] = 500
    write_jsonl("p.jsonl", rows(1))
    assert cli("score", "p.jsonl", "--json", "--out", "run").json["usage"]["output_tokens"] == 400
    assert [*read_json("run/manifest.json")["served_models"].values()] == ["judge-q8.gguf"]


def test_limit_headers_and_nonsense_in_them():
    headers = {
        "x-ratelimit-limit-requests": "-1",
        "x-ratelimit-remaining-requests": "0",
        "anthropic-ratelimit-input-tokens-limit": "80000",
        "anthropic-ratelimit-input-tokens-remaining": "nan",
    }
    assert quotas_in(headers) == (None, Quota(80_000, None))


def test_the_default_judge_is_asked_for_no_more_rivals_than_it_gives(cli, server):
    too_many = error(400, message="'top_logprobs': must be less than or equal to 5.")
    server.reply = lambda call: too_many if call.body["top_logprobs"] > 5 else "Rating: [[5]]"
    write_jsonl("p.jsonl", rows(1))
    assert cli("score", "p.jsonl", "--weighted", "--judge", DEFAULT_HOSTED, "--json").json["scored"]
    assert "--param top_logprobs=5" in cli("score", "p.jsonl", "--weighted", status=2).err
    cli("score", "p.jsonl", "--weighted", "--param", "top_logprobs=5")


@pytest.mark.parametrize(
    ("provider", "model", "revision", "sent"),
    [
        ("openai", "gpt-6-luna", None, (5, 16)),
        ("openai", "gpt-4o", "gpt-6", (20, 1)),
        ("azure", "prod", "gpt-5.4-mini", (5, 16)),
        ("azure", "gpt-6", None, (5, 1)),
    ],
)
def test_a_one_token_verdict_fits_the_models_limits(provider, model, revision, sent):
    params = {"top_logprobs": 20, "max_tokens": 1}
    request = Request(provider=provider, model=model, revision=revision, params=params)
    body = to_body(request, "max_tokens")
    assert (body["top_logprobs"], body["max_tokens"]) == sent
    assert request.params == {"top_logprobs": 20, "max_tokens": 1}


@pytest.mark.parametrize("reason", ["abort", "server_interrupted", "error"])
def test_a_reply_that_the_server_broke_off_is_asked_for_again(cli, server, quick_retries, reason):
    server.reply = lambda call: "[[5]]" if call.seen else completion("[[9]] or", finish=reason)
    write_jsonl("p.jsonl", rows(1))
    assert cli("score", "p.jsonl", "--json").json["metrics"]["score"]["value"] == 5


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (completion("[[9]]", finish="repetition"), "cut_off"),
        (completion("[[9]]", finish="model_length"), "cut_off"),
        (error(400, message="because max_tokens or model output limit was reached"), "cut_off"),
        (Raw(200, {"choices": [{"finish_reason": "content_filter: RECITATION"}]}), "filtered"),
        (error(400, "bio_policy"), "filtered"),
        (error(403, message="m requires moderation. Your input was flagged"), "filtered"),
        (error(400, message="Input length (9) exceeds the maximum allowed length"), "too_long"),
        (error(400, message="The input token count (9) exceeds the maximum"), "too_long"),
        (error(400, message="This model's maximum prompt length is 8"), "too_long"),
    ],
)
def test_a_fault_of_one_row_fails_that_row_alone(cli, server, reply, cause):
    server.reply = lambda call: reply if "answer 0" in str(call.body) else "[[5]]"
    write_jsonl("p.jsonl", rows(3))
    summary = cli("score", "p.jsonl", "--json", status=3).json
    assert (list(summary["failures"]), summary["scored"]) == ([cause], 2)


@pytest.mark.parametrize(("lines", "cut"), [(330, True), (150, False)])
def test_code_that_is_cut_to_half_a_context_fails_its_row(cli, server, lines, cut):
    server.reply = counting(2050)
    write_jsonl("p.jsonl", rows(1, output="x[i]=f(a,b)+1\n" * lines))
    summary = cli("score", "p.jsonl", "--json", status=3 * cut).json
    assert ("too_long" in summary["failures"]) == cut
