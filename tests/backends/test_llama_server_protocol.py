"""What the `openai:` backend assumes of a compatible server, against a real llama.cpp."""

import math
import shutil

import pytest

from judge.backends.base import Connection, Spec
from judge.backends.openai.backend import OpenAIBackend
from judge.errors import CallFailed, RequestRejected
from judge.types import Message, Request
from tests.support.files import need
from tests.support.tiny_models import small_folder

pytestmark = pytest.mark.model


def asking(text, **params):
    messages = (Message("user", text),)
    params = {"max_tokens": 3, "temperature": 0, **params}
    return Request(provider="openai", model="any", messages=messages, params=params)


async def test_probabilities_token_counts_and_refusals(tmp_path):
    need(shutil.which("llama-server"), "needs llama.cpp")
    from benchmarks.llama_cpp import llama_server, write_gguf

    model = write_gguf(small_folder(), tmp_path / "small.gguf")
    with llama_server(model, "-t", 1, "-np", 1, "-c", 512, "--api-key", "secret-key") as (url, _):
        backend, stranger = (
            OpenAIBackend(Spec("openai", "any"), Connection(base_url=f"{url}/v1", api_key=key))
            for key in ("secret-key", "another-key")
        )
        reply = await backend.send(asking("Count from one to ten.", top_logprobs=5))
        assert (reply.finish, reply.usage["output_tokens"]) == ("length", 3)
        assert reply.served_model == "small.gguf"
        assert "".join(token["text"] for token in reply.tokens) == reply.text
        assert 0 < sum(map(math.exp, reply.tokens[0]["top"].values())) <= 1.001

        with pytest.raises(CallFailed, match="too_long"):
            await backend.send(asking("international " * 600))
        with pytest.raises(RequestRejected, match="refused the API key"):
            await stranger.send(asking("Hello."))
        await backend.aclose()
        await stranger.aclose()
    model.unlink()
