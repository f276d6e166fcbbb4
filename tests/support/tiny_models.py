"""Untrained models of many architectures, small enough to build in a test."""

from functools import cache

from judge.backends.hf import source
from judge.backends.registry import parse_spec
from judge.types import Message, Request
from tests.support.files import SMALL_MODEL

RATINGS = tuple(str(n) for n in range(1, 11))


@cache
def small_folder():
    spec = parse_spec(SMALL_MODEL)
    return source.download(spec.model, spec.revision, weights=True)


@cache
def small_tokenizer():
    from judge.backends.hf.loader import load_tokenizer

    return load_tokenizer(small_folder())


def tiny_network(model_type, head="AutoModelForCausalLM", **settings):
    import torch
    import transformers

    sizes = {"vocab_size": 49152, "hidden_size": 16, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2, "intermediate_size": 32}
    # Large weights, so that a token that sees the wrong neighbours gives other logits.
    sizes |= {"initializer_range": 0.5, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **sizes | settings)
    return getattr(transformers, head).from_config(config).eval()


def tiny_folder(path, model_type="llama", head="AutoModelForCausalLM", **settings):
    tiny_network(model_type, head, **settings).save_pretrained(path)
    small_tokenizer().save_pretrained(path)
    return path


def request(text=None, **fields):
    if text is not None:
        fields["messages"] = (Message("system", "Grade."), Message("user", text))
    return Request(provider="hf", model="m", **fields)


def rating(text, **fields):
    return request(text, opening="Rating: [[", options=RATINGS, **fields)


def ask(model, *requests):
    """The replies of one batch."""
    return [reply for _, reply in model.answer([model.prepare(asked) for asked in requests])]
