"""Thinking under the real chat templates of open models, which the `trl` package ships."""

import copy
import importlib.util
from pathlib import Path

import pytest

from judge.types import Message
from tests.support.files import need
from tests.support.tiny_models import ask, rating, request, small_tokenizer, tiny_network

pytestmark = pytest.mark.model

HARMONY = ["<|start|>", "<|channel|>", "<|message|>", "<|end|>"]
FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"


@pytest.fixture(scope="module")
def tokenizer():
    own = copy.deepcopy(small_tokenizer())
    own.add_tokens(HARMONY, special_tokens=True)
    return own


@pytest.fixture(scope="module")
def templates():
    found = importlib.util.find_spec("trl")
    need(found, "needs trl's chat templates: see .ci/setup.d/chat-templates.sh")
    files = (Path(found.origin).parent / "chat_templates").glob("*.jinja")
    return {file.stem: file.read_text() for file in files if "training" not in file.stem}


def prompt_of(tokenizer, template):
    from judge.backends.hf.prompt_tokens import Prompter

    tokenizer.chat_template = template
    ids = Prompter(tokenizer).encode([Message("user", "Grade it")], "Rating: [[", thinking=False)
    return tokenizer.decode(ids).partition("Grade it")[2]


def test_no_template_leaves_the_verdict_in_a_thought_or_a_header(tokenizer, templates):
    ends = {name: prompt_of(tokenizer, template) for name, template in templates.items()}
    assert len(ends) > 100
    assert [
        name for name, end in ends.items() if end.rfind("<think>") > end.rfind("</think>")
    ] == []
    assert ends["gptoss"] == FINAL + "Rating: [["
    assert ends["muse_spark"].endswith("assistant to=user<|message|>Rating: [[")
    assert ends["deepseekv3"].endswith("<think>\n\n</think>\n\nRating: [[")
    assert ends["qwen3_instruct_2507_v2"].endswith("assistant\nRating: [[")
    assert ends["smollm2"].endswith("assistant\nRating: [[")


@pytest.fixture
def scripted(tokenizer, templates, monkeypatch):
    """A tiny model that writes the given text. `model.read` has the prompts of its verdicts."""
    from judge.backends.hf import generation
    from judge.backends.hf.causal import CausalModel

    def make(template, text):
        tokenizer.chat_template = templates[template]
        script = iter([*tokenizer.encode(text), tokenizer.eos_token_id])
        monkeypatch.setattr(generation._Draft, "_draw", lambda *_: next(script))
        model = CausalModel(tiny_network("llama", vocab_size=len(tokenizer)), tokenizer)
        model.read, score = [], model.token_logprobs
        model.token_logprobs = lambda jobs: (
            model.read.append(tokenizer.decode(jobs[0].prompt)) or score(jobs)
        )
        return model

    return make


THOUGHTS = {
    "gptoss": f"<|channel|>analysis<|message|>Rating: maybe 5.{FINAL}",
    "qwen3": "<think>\nRating: maybe 5.\n</think>\n\n",
    "deepseekv3": "Rating: maybe 5.\n</think>\n\n",
}


@pytest.mark.parametrize("template", THOUGHTS)
def test_thinking_is_parted_from_the_answer_and_no_stop_ends_it(scripted, template):
    model = scripted(template, THOUGHTS[template] + "Paris. Rating: 3")
    (reply,) = ask(model, request("Where?", params={"stop": "Rating"}))
    assert (reply.text, reply.thinking, reply.finish) == ("Paris. ", "Rating: maybe 5.", "stop")


@pytest.mark.parametrize("template", THOUGHTS)
@pytest.mark.parametrize("explain", [False, True])
def test_a_judge_that_thinks_gives_its_verdict_after_the_thought(scripted, template, explain):
    model = scripted(template, THOUGHTS[template] + "Good.\nRating: [[9]]")
    (reply,) = ask(model, rating("Fine?", params={"enable_thinking": True, "explain": explain}))
    lead = "Good.\nRating: [[" if explain else "Rating: [["
    assert model.read[0].endswith(THOUGHTS[template] + lead)
    assert reply.thinking == "Rating: maybe 5." and len(reply.probabilities) == 10


def test_a_thought_that_is_cut_off_gives_no_verdict(scripted):
    model = scripted("deepseekv3", THOUGHTS["deepseekv3"])
    (reply,) = ask(model, rating("Fine?", params={"enable_thinking": True, "max_tokens": 3}))
    assert (reply.finish, reply.text, reply.probabilities) == ("length", "", {})


def test_a_model_of_images_and_text_judges_text(tmp_path):
    import transformers

    from judge.backends.hf.loader import load_model

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "intermediate_size": 16}
    sizes |= {"num_attention_heads": 2, "head_dim": 8}
    text = {"model_type": "mistral", "vocab_size": 49152, "num_key_value_heads": 2}
    config = transformers.Mistral3Config(
        text_config=sizes | text, vision_config=sizes | {"model_type": "pixtral"}
    )
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path)
    small_tokenizer().save_pretrained(tmp_path)
    (reply,) = ask(load_model(tmp_path, "chat", "float32", "cpu"), rating("Fine?"))
    assert len(reply.probabilities) == 10


def test_a_split_model_keeps_its_index_on_the_cpu():
    import torch
    from accelerate.hooks import AlignDevicesHook, add_hook_to_module

    from judge.backends.hf.loader import keep_indices_on_cpu

    layer = add_hook_to_module(torch.nn.Identity(), AlignDevicesHook("meta", skip_keys="cache"))
    keep_indices_on_cpu(layer)
    ones = torch.ones(1)
    _, moved = layer._hf_hook.pre_forward(layer, input_ids=ones, logits_to_keep=ones)
    assert [tensor.device.type for tensor in moved.values()] == ["meta", "cpu"]
