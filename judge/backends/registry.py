"""From a spec to a backend. A new provider is one file and one line here."""

import os
import re
from dataclasses import replace
from pkgutil import resolve_name

from judge import entry_points
from judge.backends.base import Backend, Connection, Spec
from judge.errors import UsageError, unknown

PROVIDERS = {
    "openai": "judge.backends.openai.backend:OpenAIBackend",
    "azure": "judge.backends.openai.azure:AzureBackend",
    "anthropic": "judge.backends.anthropic.backend:AnthropicBackend",
    "gemini": "judge.backends.gemini.backend:GeminiBackend",
    "vertex": "judge.backends.gemini.vertex:VertexBackend",
    "bedrock": "judge.backends.bedrock.backend:BedrockBackend",
    "sandbox": "judge.backends.sandbox.backend:SandboxBackend",
    "hf": "judge.backends.hf.backend:HuggingFaceBackend",
}

_COMPATIBLE_SERVERS = {
    "deepseek": "https://api.deepseek.com",
    "fireworks": "https://api.fireworks.ai/inference/v1",
    "groq": "https://api.groq.com/openai/v1",
    "litellm": "http://localhost:4000",
    "llamacpp": "http://localhost:8080/v1",
    "mistral": "https://api.mistral.ai/v1",
    "ollama": "http://localhost:11434/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "sglang": "http://localhost:30000/v1",
    "together": "https://api.together.xyz/v1",
    "vllm": "http://localhost:8000/v1",
    "xai": "https://api.x.ai/v1",
}
_OTHER_NAMES = {"google": "gemini", "vertex_ai": "vertex", "aws": "bedrock", "claude": "anthropic"}

DEFAULT_HOSTED = "openai:gpt-5.4-mini-2026-03-17"
EMBEDDED = Spec(
    "hf", "HuggingFaceTB/SmolLM2-1.7B-Instruct", "31b70e2e869a7173562077fd711b654946d38674"
)
LOCAL_JUDGES = {
    "local": EMBEDDED,
    "local-3b": Spec(
        "hf",
        "HuggingFaceTB/SmolLM3-3B",
        "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
        {"dtype": "int8"},
    ),
    "local-nli": Spec(
        "hf", "cross-encoder/nli-deberta-v3-base", "6c749ce3425cd33b46d187e45b92bbf96ee12ec7"
    ),
}
EMBEDDED_CAVEAT = (
    "the embedded judge is a 1.7B model. It is better than chance and far below a hosted judge "
    "(docs/measurements.md has the figures): use it to try things out, not to publish or "
    "decide. For real use on this machine, give --judge local-3b"
)


def default_spec(*, has_key: bool = False) -> str:
    return DEFAULT_HOSTED if has_key or os.environ.get("OPENAI_API_KEY") else "local"


def parse_spec(text: str) -> Spec:
    text = text.strip()
    if text in LOCAL_JUDGES:
        return LOCAL_JUDGES[text]
    provider, colon, name = text.partition(":")
    if not colon or not name:
        raise UsageError(
            f"{text!r} does not name a provider and a model. Write openai:MODEL, hf:REPO or "
            f"{' or '.join(LOCAL_JUDGES)}"
        )
    if provider not in PROVIDERS and provider not in entry_points.registered(entry_points.BACKENDS):
        known = [*PROVIDERS, *entry_points.registered(entry_points.BACKENDS)]
        raise UsageError(f"{unknown('provider', provider, known)}. {_way_to(provider, name)}")
    # An @ at the start, or before a slash, belongs to the name: @cf/meta/llama, ./a@b/model.
    if pinned := re.fullmatch(r"(.+)@([^/\\@]+)", name):
        return Spec(provider, pinned[1], pinned[2])
    if name.endswith("@"):
        raise UsageError(f"{text!r} has no revision after its @")
    return Spec(provider, name)


def _way_to(provider: str, model: str) -> str:
    if provider in _OTHER_NAMES:
        return f"Write {_OTHER_NAMES[provider]}:{model}"
    return (
        f"A server that speaks OpenAI's protocol is reached as openai:{model} with --base-url "
        f"{_COMPATIBLE_SERVERS.get(provider, 'URL')}, and its key, if any, in OPENAI_API_KEY"
    )


def owner_of_url(judge: str | None) -> str | None:
    """The provider that `--base-url` and `api_key` are for, if the named judge settles that."""
    provider = judge and parse_spec(judge).provider
    return None if provider == "hf" else provider


def create_backend(spec: Spec, connection: Connection) -> Backend:
    if connection.provider not in (None, spec.provider):
        connection = replace(
            connection, base_url=None, api_key=None, headers={}, untrusted=False, unusable=None
        )
    backend: type[Backend] = (
        resolve_name(PROVIDERS[spec.provider])
        if spec.provider in PROVIDERS
        else entry_points.load(entry_points.BACKENDS, spec.provider, Backend)
    )
    return backend(spec, connection)
