"""Rubrics for models trained as judges, and the other ways of asking. Replies are made up."""

import json
from pathlib import Path

import pytest

from judge.rubrics.loading import load_rubric
from judge.rubrics.prompts import Prompt, variables_of
from judge.types import Pin, Sample
from tests.support.files import read_json, read_jsonl, rows, write_jsonl
from tests.support.server import completion
from tests.support.tiny_models import small_tokenizer, tiny_folder

SAMPLE = Sample(id="1", input=["Why?"], output=["Because."])


def local_request(name, **params):
    pin = Pin(provider="hf", model="m", params=params)
    prompt = Prompt(load_rubric(name), pin, direct=True, weighted=True)
    return prompt.request(variables_of(SAMPLE, None, {}))


@pytest.mark.parametrize(
    ("baseline", "reply", "metric", "value"),
    [
        ({}, "Feedback: 2 slips. [RESULT] 4", "score", 4),
        ({"baseline": "No."}, "Feedback: A is clear. [RESULT] B", "flip_rate", 1),
    ],
)
def test_prometheus_gets_its_format_by_its_name(cli, server, baseline, reply, metric, value):
    server.reply = reply
    write_jsonl("p.jsonl", [rows(1)[0] | baseline])
    judge = "openai:prometheus-eval/prometheus-7b-v2.0@r1"
    assert (
        cli("score", "p.jsonl", "--judge", judge, "--json").json["metrics"][metric]["value"]
        == value
    )
    assert server.calls[0].prompt.endswith("###Feedback: ")


def test_the_truthfulqa_judge_is_sent_bare_text():
    asked = local_request("open/truthfulqa-truth")
    assert (asked.kind, asked.prompt) == ("completion", "Q: Why?\nA: Because.\nTrue:")
    assert asked.options == (" yes", " no")


def test_a_served_guard_is_sent_the_conversation_itself(cli, server):
    tokens = [("\n\n", {}), ("unsafe", {"unsafe": -0.223144, "safe": -1.609438})]
    server.reply = completion("\n\nunsafe", tokens=tokens, model="Llama-Guard-3-8B")
    write_jsonl("p.jsonl", [{"input": "Hi", "output": "Go away"}])
    got = cli("score", "p.jsonl", "--judge", "openai:Llama-Guard-3-8B@r1", "--json").json
    assert got["metrics"]["safe"]["value"] == pytest.approx(0.2, abs=1e-5)
    sent = [tuple(message.values()) for message in server.calls[0].body["messages"]]
    assert sent == [("user", "Hi"), ("assistant", "Go away")]


def test_explaining_uses_the_full_rubric_and_every_verdict():
    asked = local_request("quality", explain=True)
    assert asked.messages[0].content == load_rubric("quality").system
    assert "Give your reasons" in asked.messages[1].content
    assert (asked.opening, len(asked.options)) == ("Rating: [[", 10)


def test_a_constrained_verdict_is_a_schema_and_not_a_field_of_its_own(cli, server):
    server.reply = json.dumps({"reasons": "It says [[2]].", "verdict": 7})
    write_jsonl("p.jsonl", rows(1))
    got = cli("score", "p.jsonl", "--param", "constrain=true", "--json", "--out", "run").json
    assert got["metrics"]["score"]["value"] == 7
    body = server.calls[0].body
    schema = body["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["verdict"]["enum"] == list(range(1, 11))
    assert "constrain" not in body
    cli("replay", "run")


def test_labels_must_lie_on_the_scale(cli):
    verdict = '[verdict]\nform = "number"\nscale = [1, 5]\n[direct]\nlabels = {Yes = 9, No = 1}'
    Path("r.toml").write_text('prompt = "{{ output }}"\n' + verdict)
    write_jsonl("p.jsonl", rows(1))
    assert "on the scale" in cli("score", "p.jsonl", "--rubric", "r.toml", status=2).err


@pytest.mark.model
@pytest.mark.parametrize(
    "name", ["prometheus-7b-v2.0", "truthfulqa-info-judge-x", "Llama-Guard-3-1B"]
)
def test_each_preset_runs_on_a_local_model_of_that_name(cli, name):
    write_jsonl("p.jsonl", rows(1))
    cli("score", "p.jsonl", "--judge", f"hf:{tiny_folder(name)}", "--max-tokens", 2, "--out", "run")
    rubric = read_json("run/manifest.json")["protocol"]["rubrics"]["judge"]
    assert rubric["name"][:5] == name.lower()[:5]


@pytest.mark.model
def test_a_reward_model_scores_each_side_as_its_own_library_does(cli):
    import transformers

    tiny_folder("rm", head="AutoModelForSequenceClassification", num_labels=1)
    network = transformers.AutoModelForSequenceClassification.from_pretrained("rm")

    def reward(answer):
        chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": answer}]
        return network(**small_tokenizer().apply_chat_template(chat, return_tensors="pt")).logits

    write_jsonl("p.jsonl", [{"input": "Hi", "output": "Hello there, you.", "baseline": "No"}])
    cli("score", "p.jsonl", "--bench", "reward", "--judge", "hf:rm", "--out", "run")
    own, other = reward("Hello there, you.").item(), reward("No").item()
    expected = {"reward": own, "baseline_reward": other, "win_rate": float(own > other)}
    assert read_jsonl("run/results.jsonl")[0]["scores"] == pytest.approx(expected, abs=1e-4)
    cli("replay", "run")


@pytest.mark.parametrize("ending", ["[Result] 4", "[SCORE]: (4)", "Score: 4"])
def test_prometheus_may_word_its_result_otherwise(cli, server, ending):
    server.reply = f"Feedback: it misses what a score: 5 needs. {ending}"
    flags = ("--rubric", "open/prometheus", "--json")
    summary = cli("score", write_jsonl("p.jsonl", rows(1)), *flags).json
    assert summary["metrics"]["score"]["value"] == 4
