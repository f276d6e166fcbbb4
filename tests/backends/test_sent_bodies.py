"""What each backend sends, checked against its maker's own types or service model."""

import base64
import hashlib
import json
from collections.abc import Iterator

import pytest
from pydantic import TypeAdapter

from judge.messages import Image
from judge.types import Message
from tests.support.providers import in_its_format, send

PICTURE = Image(hashlib.sha256(b"png").hexdigest(), "image/png", b"png")
SCHEMA = {"type": "object", "properties": {"verdict": {"type": "integer", "maximum": 9}}}
EVERYTHING = {
    "messages": (
        Message("system", "Grade.\n"),
        Message("user", f"Shared.\nLook: {PICTURE.marker} and say."),
        Message("assistant", "Hm."),
        Message("user", "Again."),
    ),
    "images": (PICTURE,),
    "cache_marks": ((0, 7), (1, 8)),
}
PARAMS = {"max_tokens": 99, "json_schema": SCHEMA, "reasoning_effort": "low"}
SAMPLING = {"temperature": 0.5, "top_p": 0.9, "stop": "END"}


@pytest.fixture
def sent(server, monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "acme")
    server.reply = lambda call: in_its_format(call, "")

    async def call_of(spec, **params):
        await send(spec, server.url, params=PARAMS | params, **EVERYTHING)
        assert PICTURE.base64 in json.dumps(server.calls[-1].body)
        return server.calls[-1]

    return call_of


def check_against(typed_dict, body):
    """pydantic drops a key that the type lacks, so the body must come through it whole."""

    def whole(value):
        if isinstance(value, dict):
            return {name: whole(part) for name, part in value.items()}
        return [whole(part) for part in value] if isinstance(value, list | Iterator) else value

    adapter = TypeAdapter(typed_dict)
    assert whole(adapter.validate_python(body)) == body


async def test_openai_chat(sent):
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    call = await sent("openai:gpt-6-luna", top_logprobs=5, **SAMPLING)
    check_against(CompletionCreateParamsNonStreaming, call.body)
    assert json.dumps(call.body).count("prompt_cache_breakpoint") == 2
    with pytest.raises(AssertionError):
        check_against(CompletionCreateParamsNonStreaming, call.body | {"max_token": 1})


async def test_openai_responses(sent):
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

    call = await sent("openai:gpt-6.2-sol-healthcare", top_logprobs=5, verbosity="low")
    check_against(ResponseCreateParamsNonStreaming, call.body)
    assert call.path == "/v1/responses" and call.body["store"] is False
    assert call.body["reasoning"] == {"effort": "low"} and call.body["max_output_tokens"] == 99


async def test_anthropic_and_claude_on_vertex(sent):
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

    direct = await sent("anthropic:claude-haiku-5-5", stop="END")
    check_against(MessageCreateParamsNonStreaming, direct.body)
    assert json.dumps(direct.body).count("cache_control") == 2
    call = await sent("vertex:claude-sonnet-4-5@20250929", stop="END")
    assert call.path == (
        "/v1/projects/acme/locations/global/publishers/anthropic/models/"
        "claude-sonnet-4-5@20250929:rawPredict"
    )
    del direct.body["model"]
    assert call.body == direct.body | {"anthropic_version": "vertex-2023-10-16"}


@pytest.mark.parametrize(
    ("spec", "path", "header", "thinking"),
    [
        ("gemini:gemini-2.5-flash@r1", "/v1beta/models/gemini-2.5-flash", "x-goog-api-key", 1024),
        (
            "vertex:gemini-3.5-flash@001",
            "/google/models/gemini-3.5-flash@001",
            "authorization",
            "LOW",
        ),
    ],
)
async def test_gemini(sent, spec, path, header, thinking):
    from google.genai import types

    safety = [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_NONE"}]
    call = await sent(spec, top_logprobs=5, seed=1, safety_settings=safety, **SAMPLING)
    assert call.path.endswith(f"{path}:generateContent") and call.headers[header].endswith("k3y")
    body = call.body
    assert body.keys() == {"contents", "systemInstruction", "generationConfig", "safetySettings"}
    parts = [(types.Content, turn) for turn in [*body["contents"], body["systemInstruction"]]]
    parts += [(types.GenerationConfig, body["generationConfig"]), (types.SafetySetting, safety[0])]
    for kind, part in parts:
        parsed = kind.model_validate_json(json.dumps(part))
        assert parsed.model_dump(mode="json", by_alias=True, exclude_none=True) == part
    assert [turn["role"] for turn in body["contents"]] == ["user", "model", "user"]
    assert list(body["generationConfig"]["thinkingConfig"].values()) == [thinking]


async def test_bedrock(sent):
    import botocore.session
    from botocore.validate import validate_parameters

    model = "us.anthropic.claude-sonnet-4-6-v1:0"
    call = await sent(f"bedrock:{model}", top_k=3, **SAMPLING)
    service = botocore.session.get_session().get_service_model("bedrock-runtime")
    validate_parameters(
        {"modelId": model, **call.body}, service.operation_model("Converse").input_shape
    )
    assert call.path.endswith("/model/us.anthropic.claude-sonnet-4-6-v1%3A0/converse")
    assert call.body["system"] == [{"text": "Grade.\n"}, {"cachePoint": {"type": "default"}}]
    (image,) = [block["image"] for block in call.body["messages"][0]["content"] if "image" in block]
    assert base64.b64decode(image["source"]["bytes"]) == PICTURE.data
    assert call.body["additionalModelRequestFields"] == {
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "low"},
        "top_k": 3,
    }
