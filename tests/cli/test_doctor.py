import pytest

from tests.support.server import completion, error


def works(report):
    return {name: check["works"] for name, check in report["checks"].items()}


def able(call):
    if "temperature" in call.body:
        return error(400, message="temperature is not supported")
    if call.body.get("top_logprobs", 0) > 5:
        return error(400, message="top_logprobs must be at most 5")
    text = "Green" if "image_url" in str(call.body) else "7"
    text = '{"sum": 7}' if "response_format" in call.body else text
    return completion(text, tokens=[("7", {"7": -0.1, "8": -3})], reasoning="Hm")


def test_it_finds_what_works_and_the_settings_to_use(cli, server):
    server.reply = able
    report = cli("doctor", "--json").json
    assert all(works(report).values()) and len(works(report)) == 4
    assert report["served_model"] == "test-judge-2026-01-01"
    for setting in ("--temperature unset", "--max-tokens 17408", "top_logprobs=5", "constrain"):
        assert setting in " ".join(report["advice"])
    assert "images: yes" in cli("doctor").out and len(server.calls) == 12  # none is cached


def test_flags_of_a_run_are_refused(cli, server):
    assert "unknown flag --repeats" in cli("doctor", "--repeats", 2, status=2).err
    assert "--ray" not in cli("doctor", "--help").out and not server.calls


def test_a_server_that_ignores_what_it_is_sent_is_not_believed(cli, server):
    server.reply = completion("Seven")
    found = works(cli("doctor", "--json").json)
    assert found == {"call": True, "log_probabilities": False, "schema": False, "images": False}


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_the_report_holds_no_secret(cli, server, monkeypatch, form):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2-in-key")
    server.reply = lambda call: error(401, message=f"{call.path} {call.headers}"[-250:])
    url = f"{server.url}?token=hunter2-in-url"
    done = cli("doctor", "--base-url", url, "--header", "X-Key=hunter2-in-header", *form, status=2)
    assert "OPENAI_API_KEY" in done.out and "refused the API key" in done.out
    assert "hunter2" not in done.out + done.err
