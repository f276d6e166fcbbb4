"""Where servers that speak OpenAI's protocol depart from its documentation."""

import re
from collections.abc import Mapping

from judge.errors import CallFailed
from judge.jsontext import Json
from judge.types import Reply, Request

_SMALLEST_CONTEXT = 256
"""A lower count is not a context size: some servers report 0, or only what they had not cached."""
_FULL_CONTEXTS = {2**power + off for power in range(11, 18) for off in (-1, 0)}
_HALF_CONTEXTS = {2**power + off for power in range(10, 18) for off in (2, 3)}
"""Ollama cuts to half of its context and the few tokens that it keeps from the start."""
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{2}")
_PIECE = re.compile(r"[A-Za-z]+|\d{1,3}|[^\w\s]+|\n")
"""Each is at least about a token."""
_PATH = re.compile(r"(/|~|[A-Za-z]:[\\/])")
_NEWER_GPT = re.compile(r"(openai/)?gpt-(5\.|[6-9])")
_FEWER_RIVALS = 5
_ROOM_FOR_ONE_TOKEN = 16


def within_logprob_limits(request: Request) -> Json:
    """The parameters to send. The result depends on the request alone, so its key still holds.

    Azure and GPT-5.1 onwards refuse more than five rivals a token. Those models also spend unseen
    tokens before the first, and refuse a limit of one.
    """
    params = dict(request.params)
    if isinstance(rivals := params.get("top_logprobs"), int):
        on_azure = request.provider == "azure"
        newer = _NEWER_GPT.match(request.revision or "" if on_azure else request.model)
        if newer or on_azure:
            params["top_logprobs"] = min(rivals, _FEWER_RIVALS)
        if newer and params.get("max_tokens") == 1:
            params["max_tokens"] = _ROOM_FOR_ONE_TOKEN
    return params


def check_whole_prompt(request: Request, reply: Reply) -> None:
    """Ollama drops what does not fit its context, and answers 200.

    The server's tokenizer is unknown, so its count is held against floors that none goes below:
    a token a word, and, where the count is exactly a context size, five characters a token. A
    prompt that was cut to half a context had twice its count, so code shows there too.
    """
    counted = reply.usage.get("input_tokens", 0)
    texts = [request.prompt or "", *(message.content for message in request.messages)]
    characters = sum(map(len, texts))
    halved = counted in _HALF_CONTEXTS
    if counted < _SMALLEST_CONTEXT or (counted >= characters / 4.5 and not halved):
        return
    words = sum(len(text.split()) + len(_UNSPACED.findall(text)) for text in texts)
    has_more_pieces = halved and sum(len(_PIECE.findall(text)) for text in texts) > 1.35 * counted
    is_context = halved or counted in _FULL_CONTEXTS
    if counted < 0.95 * words or has_more_pieces or (is_context and counted < characters / 5):
        raise CallFailed(
            "too_long",
            f"the server read {counted:,} tokens of a prompt of {characters:,} characters, so it "
            f"cut the prompt. Raise its context size (for Ollama, OLLAMA_CONTEXT_LENGTH)",
        )


def note_deployment(reply: Reply, request: Request, headers: Mapping[str, str]) -> None:
    """A LiteLLM proxy puts the name that was asked for in `model`, and the real one in a header."""
    if deployment := headers.get("x-litellm-model-name"):
        reply.upstream = without_folders(deployment)
        # Azure's deployments of one model have names of their owners' choosing.
        if reply.served_model == request.model and not deployment.startswith("azure"):
            reply.served_model = deployment.rpartition("/")[2]


def without_folders(served_model: str) -> str:
    """llama.cpp and vLLM may name a model by its path, which holds the name of its owner."""
    if not _PATH.match(served_model):
        return served_model
    return re.split(r"[\\/]", served_model.rstrip("/\\"))[-1] or served_model
