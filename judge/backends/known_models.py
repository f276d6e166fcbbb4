"""What is known of a model by its name. An unknown name is accepted, with no facts."""

import re
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from judge.jsontext import Json
from judge.settings import ModelFacts

CLAUDE_IN_A_CLOUD = ModelFacts(thinks=True, temperature="unset", refuses=("top_logprobs", "seed"))
"""On Bedrock and Vertex. Older models there take a temperature, but not while they think."""

_REFUSED_WHILE_REASONING = ("temperature", "top_p", "top_logprobs")
# A router's `vendor/`, a fine-tune's `ft:`, or Bedrock's `region.vendor.`.
_PREFIX = re.compile(r".*/|ft:|(?:[a-z-]+\.)+(?=[a-z])")
_DATE = re.compile(r"-\d{4}-\d\d-\d\d$")
_SWITCHES = (
    "reasoning_effort",
    "enable_thinking",
    "think",
    "thinking",
    "reasoning",
    "thinkingConfig",
    "reasoningConfig",
)
_INNER_SWITCHES = ("effort", "enabled", "type", "thinkingBudget", "thinkingLevel", "max_tokens")


@cache
def _built_in() -> dict[str, Json]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def bare_name(model: str) -> str:
    """The maker's own name of a model, in lower case: `gpt-5.5` for `openai/gpt-5.5:nitro`."""
    name = model.rstrip("/").lower()
    while prefix := _PREFIX.match(name):
        name = name[prefix.end() :]
    return name.partition(":")[0]


def facts_of(
    model: str, overrides: Mapping[str, ModelFacts], alias_of: str | None = None
) -> ModelFacts:
    names = [model, alias_of or model]
    names += [_DATE.sub("", name) for name in names]
    bare = _DATE.sub("", bare_name(alias_of or model))
    own = {pattern: facts.model_dump(exclude_none=True) for pattern, facts in overrides.items()}
    # A user's price for a model does not hold for the same model from another seller.
    return ModelFacts(**_matching(_built_in(), [*names, bare]) | _matching(own, names))


def _matching(table: Mapping[str, Json], names: list[str]) -> Json:
    merged: Json = {}
    for pattern, facts in table.items():
        if any(name == pattern or fnmatchcase(name, pattern) for name in names):
            merged |= facts
    return merged


def with_defaults(facts: ModelFacts, usual: ModelFacts) -> ModelFacts:
    """What holds for all of a provider's models, under what is known of one."""
    return usual.model_copy(update={name: fact for name, fact in facts if fact is not None})


def is_reasoning(facts: ModelFacts, params: Json) -> bool:
    effort = params.get("reasoning_effort")
    if facts.reasons == "always":
        return True
    if facts.reasons in ("by_default", "on_request") and effort is not None:
        return bool(effort != "none")
    return facts.reasons == "by_default"


def thinking_asked(params: Json) -> bool | None:
    """Whether the parameters turn thinking on or off, in any server's words. `None` if neither."""
    template = params.get("chat_template_kwargs")
    fields = params | template if isinstance(template, dict) else params
    for value in (fields[name] for name in _SWITCHES if name in fields):
        if isinstance(value, dict):
            value = next((value[name] for name in _INNER_SWITCHES if name in value), None)
        if value is not None:
            return value not in (False, "none", "disabled")
    return None


def refused_settings(facts: ModelFacts, params: Json) -> set[str]:
    while_reasoning = _REFUSED_WHILE_REASONING if is_reasoning(facts, params) else ()
    return {*(facts.refuses or ()), *while_reasoning}
