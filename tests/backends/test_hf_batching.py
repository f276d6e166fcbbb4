"""Batches, shared prefixes and threads, on untrained models of many architectures."""

import asyncio
import random
import threading

import pytest

from judge import Judge
from judge.backends.hf.workers import Workers
from judge.errors import CallFailed, RequestRejected
from judge.types import Message
from tests.support.files import rows
from tests.support.tiny_models import (
    ask,
    rating,
    request,
    small_tokenizer,
    tiny_folder,
    tiny_network,
)

pytestmark = pytest.mark.model


def causal(model_type="llama", **settings):
    from judge.backends.hf.causal import CausalModel

    return CausalModel(tiny_network(model_type, **settings), small_tokenizer())


def plain_logprobs(model, ids, start):
    import torch

    with torch.inference_mode():
        logits = model.network(torch.tensor([ids])).logits[0, start - 1 : -1]
    return logits.log_softmax(-1)[range(len(ids) - start), ids[start:]].tolist()


@pytest.mark.parametrize(
    ("model_type", "settings", "as_tree"),
    [
        ("llama", {}, True),
        ("gpt2", {}, True),
        ("qwen3", {"head_dim": 8}, True),
        ("gemma2", {"head_dim": 8, "sliding_window": 64}, True),
        ("mistral", {"sliding_window": 2}, False),
        ("bloom", {}, False),
        ("mamba", {"initializer_range": 0.1}, False),
    ],
)
def test_any_batch_gives_each_sequence_its_own_logits(model_type, settings, as_tree):
    model, draw = causal(model_type, **settings), random.Random(0)

    def words(least, most):
        return "".join(draw.choices([" a", " b"], k=draw.randint(least, most)))

    for _ in range(12):
        model.budget = draw.choice([3, 16, 512])
        batch = [
            request(kind="likelihood", prompt=words(3, 9), options=(words(1, 3), words(1, 3)))
            for _ in range(draw.randint(1, 4))
        ]
        for asked, reply in zip(batch, ask(model, *batch), strict=True):
            job = model.prepare(asked)
            for option, got in zip(job.options, reply.data["token_logprobs"], strict=True):
                expected = plain_logprobs(model, job.prompt + option, len(job.prompt))
                assert got == pytest.approx(expected, abs=2e-3)
    assert bool(model.tree.tokens_computed) == as_tree


def test_a_long_text_is_read_in_windows_only_if_asked():
    model = causal(max_position_embeddings=8)
    fields = {"kind": "likelihood", "prompt": "", "options": (" a b c" * 7,)}
    with pytest.raises(CallFailed, match="too_long"):
        model.prepare(request(**fields))
    asked = request(**fields, params={"rolling": True})
    (got,) = ask(model, asked)[0].data["token_logprobs"]
    job = model.prepare(asked)
    ids = job.prompt + job.options[0]
    assert len(got) == 21
    assert got[:7] == pytest.approx(plain_logprobs(model, ids[:8], 1), abs=1e-3)
    assert got[7:11] == pytest.approx(plain_logprobs(model, ids[4:12], 4), abs=1e-3)


def test_a_question_is_computed_once_for_both_orders_however_they_arrive():
    model = causal()
    model.budget = 64
    questions = [f"{word} " * 100 for word in ("red", "green", "blue")]
    waiting = [model.prepare(rating(q + order)) for order in "AB" for q in questions]
    while waiting:
        batch = model.choose(waiting)
        list(model.answer(batch))
        waiting = [job for job in waiting if job not in batch]
    assert 300 < model.tree.tokens_computed < 450


def limit_memory(model, tokens):
    import torch

    def refuse(_, __, inputs):
        if inputs["input_ids"].numel() > tokens:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.network.register_forward_pre_hook(refuse, with_kwargs=True)


def test_out_of_memory_halves_the_batch_and_goes_on():
    batch = [rating(f"{n} word" * 20) for n in range(4)]
    model, expected = causal(), ask(causal(), *batch)
    limit_memory(model, 40)
    for got, reply in zip(ask(model, *batch), expected, strict=True):
        assert got.probabilities == pytest.approx(reply.probabilities, rel=1e-3)
    assert model.budget < 64


def test_a_prompt_that_never_fits_fails_alone():
    model = causal("bloom")
    limit_memory(model, 60)
    long, short = ask(model, rating("word " * 99), rating("word"))
    assert long.cause == "too_long" and short.probabilities
    assert model.budget == 512


@pytest.mark.parametrize(
    "template",
    [
        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}"
        "[{{ m.content }}]{% endfor %}",
        "{% for m in messages if m.role != 'system' %}[{{ m.content }}]{% endfor %}",
        "{% for m in messages if m.role == 'user' %}[{{ m.content[0].text }}]{% endfor %}",
    ],
)
def test_a_template_without_a_system_role_still_gets_its_text(template, monkeypatch):
    monkeypatch.setattr(small_tokenizer(), "chat_template", template)
    ids = causal().prompter.encode([Message("system", "Grade."), Message("user", "Hi")], "")
    assert small_tokenizer().decode(ids) == "[Grade.\n\nHi]"


def test_a_template_that_prints_the_date_gives_one_prompt_on_every_day(monkeypatch):
    monkeypatch.setattr(small_tokenizer(), "chat_template", "{{ strftime_now('%F') }}")
    assert small_tokenizer().decode(causal().prepare(request("Hi")).prompt) == "2025-01-01"


async def test_the_event_loop_runs_while_the_model_does_and_cancelled_calls_are_dropped():
    model, started, may_end = causal(), threading.Event(), threading.Event()
    model.network.register_forward_pre_hook(lambda *_: started.set() or (may_end.wait() and None))
    workers = Workers([lambda: model])
    first = asyncio.create_task(workers.answer(rating("first")))
    await asyncio.to_thread(started.wait)
    unwanted = asyncio.create_task(workers.answer(rating("word " * 300)))
    await asyncio.sleep(0)
    unwanted.cancel()
    await asyncio.wait([unwanted])
    may_end.set()
    assert (await first).probabilities and (await workers.answer(rating("last"))).probabilities
    workers.close()
    assert model.tree.tokens_computed < 300


async def test_cancelling_a_run_does_not_wait_for_the_calls_in_the_queue(monkeypatch, caplog):
    model, started, may_end = causal(), threading.Event(), threading.Event()
    model.budget = 16
    model.network.register_forward_pre_hook(lambda *_: started.set() or (may_end.wait() and None))
    monkeypatch.setattr("judge.backends.hf.loader.load_model", lambda *_: model)
    async with Judge(f"hf:{tiny_folder('m')}") as judge:
        run = asyncio.create_task(judge.score(rows(30)))
        await asyncio.to_thread(started.wait)
        run.cancel()
        await asyncio.wait([run])
        may_end.set()
    assert model.tree.tokens_computed < 200 and "paid" not in caplog.text


async def test_a_setting_that_would_be_ignored_is_refused():
    async with Judge(f"hf:{tiny_folder('m')}", params={"top_q": 0.5}) as judge:
        with pytest.raises(RequestRejected, match="Did you mean 'top_"):
            await judge.score(rows(1))
