"""One rating or comparison, and what the operator configures."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from judge import BlockingJudge, ProviderError, UsageError
from judge.service import recent, served
from tests.support.files import ROOT, read_jsonl, write_jsonl
from tests.support.processes import wait_until
from tests.support.server import MODEL, Server, completion, error
from tests.support.service import ROW, bearer, refusal, tokens


@pytest.mark.parametrize(
    ("route", "metric", "row"),
    [
        ("rate", "score", ROW | {"reference": "gold", "context": ["a", "b"]}),
        ("rate", "score", {"input": ["one", "two"], "output": ["1", "2"], "reference": ["x", "y"]}),
        ("compare", "win_rate", ROW | {"baseline": "half an emoji \ud83d"}),
    ],
)
def test_one_answer_is_judged_as_the_command_line_judges_it(
    service, cli, server, route, metric, row
):
    cli("score", write_jsonl("p.jsonl", [row]), "--cache", "cache", "--out", "run")
    (result,), paid = read_jsonl("run/results.jsonl"), len(server.calls)
    headers = {"content-type": "application/json"}
    reply = (
        service().post(f"/{route}", content=Path("p.jsonl").read_bytes(), headers=headers).json()
    )
    assert (reply[metric], reply["judgments"]) == (result["scores"][metric], result["judgments"])
    assert len(server.calls) == paid


def test_a_request_that_clients_share_is_paid_once_and_counted(service, server):
    server.latency = 0.2
    client = service()
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda _: client.post("/rate", json=ROW), range(20)))
    assert {(reply.status_code, reply.text) for reply in replies} == {(200, replies[0].text)}
    assert len(server.calls) == 1
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert found["judge_calls_total", MODEL, "made"] == 1
    assert found["judge_calls_total", MODEL, "cached"] == 19
    assert found["judge_http_requests_total", "/v1/rate", "200"] == 20


def test_replies_in_memory_are_bounded_and_never_pass_the_guard(service, server, monkeypatch):
    monkeypatch.setattr(recent, "_MOST_BYTES", 1000)
    client = service(tokens(ada=None))

    def from_memory(row):
        response = client.post("/rate", json=row, headers=bearer("ada"))
        return response.raise_for_status().headers.get("x-judge-cache") == "hit"

    other = ROW | {"input": "another"}
    assert [from_memory(row) for row in (ROW, ROW, other, ROW)] == [False, True, False, False]
    refusal(client.post("/rate", json=ROW), 401)
    assert len(server.calls) == 2


def test_no_verdict_is_an_error_and_never_a_score(service, server):
    client = service()
    server.reply = "I cannot say."
    response = client.post("/rate", json=ROW)
    assert (response.status_code, response.json()["error"]["code"]) == (424, "unreadable")
    server.reply = error(401, message="bad key sk-abcdefghijklmnopqrstuvwxyz")
    assert "sk-abc" not in refusal(client.post("/rate", json=ROW | {"input": "2"}), 502)
    server.reply = completion("Rating: [[5]]", model="another-snapshot")
    assert "changed" in refusal(client.post("/rate", json=ROW | {"input": "3"}), 409)


def test_a_refusal_ends_no_other_clients_call(service, server):
    client, go_on = service(concurrency=1), threading.Event()
    server.reply = lambda call: go_on.wait() and (error(400) if call.prompt == "bad" else "[[5]]")
    chat = {"model": MODEL, "messages": [{"role": "user", "content": "bad"}]}
    with ThreadPoolExecutor(2) as pool:
        bad = pool.submit(client.post, "/chat/completions", json=chat)
        wait_until(lambda: server.calls)
        good = pool.submit(client.post, "/rate", json=ROW)
        threading.Timer(0.3, go_on.set).start()
    assert (bad.result().status_code, good.result().status_code) == (400, 200)


def test_a_request_can_name_only_what_is_offered(service, server):
    client = service()
    for extra, words in [
        ({"judge": "hf:some/model"}, "unknown judge"),
        ({"judge": "openai:another"}, "unknown judge"),
        ({"rubric": str(ROOT / "rubrics/quality.toml")}, "unknown rubric"),
        ({"base_url": server.url}, "base_url: this field is not served"),
        ({"options": {"model": "local"}}, "unknown option"),
    ]:
        assert words in refusal(client.post("/rate", json=ROW | extra), 422)
        assert words in refusal(client.post("/runs", json={"rows": [ROW]} | extra), 422)
    assert server.calls == [] and list(Path("state").glob("runs/*")) == []


def test_each_row_must_fit_its_rubric(service):
    client = service()
    graded = ROW | {"rubric": "correctness"}
    assert client.post("/rate", json=graded | {"reference": "x"}).status_code == 200
    assert "needs a reference" in refusal(client.post("/rate", json=graded), 422)
    assert "/v1/compare" in refusal(client.post("/rate", json=ROW | {"rubric": "pairwise"}), 422)
    assert "output: Field required" in refusal(client.post("/rate", json={"input": "q"}), 422)
    assert client.post("/rate", json=ROW | {"output": 5}).json()["error"]["param"] == "output"


def test_the_operator_names_judges_and_rubrics(service, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-usual-key")
    monkeypatch.setenv("OWN_KEY", "its-own-key")
    Path("tone.toml").write_text(
        'prompt = "Polite? {{ output }}"\n[verdict]\nform = "number"\nscale = [1, 10]\n'
    )
    other = Server()
    client = service(f"""
        rubrics = ["tone.toml"]
        judges.main = {{judge = "openai:big@1", temperature = 0.5}}
        judges.own = {{judge = "openai:b@1", base_url = "{other.url}", api_key_env = "OWN_KEY"}}
        judges.open = {{judge = "openai:c@1", base_url = "{other.url}"}}
    """)
    for name in (None, "own", "open"):
        assert client.post("/rate", json=ROW | {"rubric": "tone", "judge": name}).is_success
    other.close()
    assert [(c.body["model"], c.body["temperature"]) for c in server.calls] == [("big", 0.5)]
    assert [c.headers["authorization"] for c in other.calls] == [
        "Bearer its-own-key",
        "Bearer none",
    ]
    assert "unknown rubric 'quality'" in refusal(client.post("/rate", json=ROW), 422)
    assert [rubric["name"] for rubric in client.get("/catalog").json()["rubrics"]] == ["tone"]


def test_a_flag_that_would_reach_no_judge_is_refused(service, server):
    with pytest.raises(UsageError, match="base_url is for the judge that --judge names"):
        service('judges.a = {judge = "openai:m"}', base_url=server.url)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("format = 2", "newer judge"),
        ("limit = 2", "limit: unknown key"),
        ('rubrics = ["nowhere.toml"]', "there is nothing at"),
        ('judges.a = {judge = "openai:m", temprature = 1}', "Did you mean 'temperature'"),
        ('judges.a = {judge = "openai:m", api_key_env = "NOT_SET"}', "NOT_SET is not set"),
        ("benchmarks.nothing = {}", "unknown benchmark"),
        (f'tokens.a = {{sha256 = "{"0" * 64}", budget = 1}}', "no price is known"),
    ],
)
def test_a_wrong_set_up_is_found_at_the_start(service, config, words):
    with pytest.raises(UsageError, match=words):
        service(config)


@pytest.mark.model
def test_a_local_judge_that_cannot_load_stops_the_start(service, monkeypatch):
    monkeypatch.setattr(served, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match="`local` extra"):
        service(judge="local")
    assert service(judge="local", offline=True, cache=ROOT / "cache").get("/health").is_success
    monkeypatch.setattr(served, "find_spec", lambda name: name)
    with pytest.raises(ProviderError, match="no-such-model"):
        service(judge="hf:./no-such-model")


def test_a_trained_judge_is_asked_in_its_own_format_as_in_the_api(service, server):
    server.reply = "Feedback: fine. [RESULT] 4"
    row, spec = {"input": "q", "output": "a"}, "openai:prometheus-7b-v2.0@r1"
    with BlockingJudge(spec) as judge:
        direct = judge.rate(**row)
    served = service(judge=spec).post("/rate", json=row).json()
    assert served["score"] == direct.score == 4
    assert served["judgments"][0]["key"] == direct.judgments[0].key
