"""Models that read a text and write nothing: embeddings, classifiers and reward models."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from judge.backends.hf.model import Job, Model, check_finite, verdict_reply
from judge.backends.hf.prompt_tokens import joined
from judge.errors import RequestRejected, some
from judge.jsontext import Json
from judge.types import Reply, Request

_DECIMALS = 6


class _Encoder(Model):
    def __init__(self, network: Any, tokenizer: Any) -> None:
        super().__init__(network, tokenizer)
        self.context = min(self.context, tokenizer.model_max_length)
        self.budget *= 4

    def tokenise(self, request: Request, text: str, pair: str | None = None) -> Job:
        def encoded(**settings: Any) -> Json:
            settings |= {"split_special_tokens": True, "return_special_tokens_mask": True}
            # In lists, so that an empty second text still makes a pair.
            rows = self.tokenizer(
                [text], None if pair is None else [pair], verbose=False, **settings
            )
            return {name: values[0] for name, values in rows.items()}

        inputs = encoded()
        cut = len(inputs["input_ids"]) > self.context and bool(request.params.get("truncate"))
        if cut:
            inputs = encoded(truncation=True, max_length=self.context)
        self.check_length(len(inputs["input_ids"]))
        ids = inputs["input_ids"] or self.prompter.document("")
        return Job(request, ids, inputs=inputs, truncated=cut)

    def forward(self, jobs: Sequence[Job]) -> Any:
        ids, mask = self.padded([job.prompt for job in jobs])
        more = {}
        if all("token_type_ids" in job.inputs for job in jobs):
            types, _ = self.padded([job.inputs["token_type_ids"] for job in jobs])
            more["token_type_ids"] = types * mask
        return self.network(input_ids=ids, attention_mask=mask, **more)


class Embedder(_Encoder):
    def __init__(self, network: Any, tokenizer: Any, folder: Path) -> None:
        super().__init__(
            network.get_encoder() if network.config.is_encoder_decoder else network, tokenizer
        )
        self._pooling = _pooling_of(folder)

    def prepare(self, request: Request) -> Job:
        return self.tokenise(request, request.prompt or "")

    def run(self, jobs: Sequence[Job]) -> list[Reply]:
        states = self.forward(jobs).last_hidden_state.float().cpu()
        check_finite(states)
        return [self._reply(job, states[n, : len(job.prompt)]) for n, job in enumerate(jobs)]

    def _reply(self, job: Job, states: Any) -> Reply:
        pooled = {"mean": states.mean(0), "cls": states[0], "lasttoken": states[-1]}[self._pooling]
        data: Json = {"embedding": _unit(pooled)}
        if job.request.params.get("tokens"):
            own = [n for n, special in enumerate(job.inputs["special_tokens_mask"]) if not special]
            data["tokens"] = self.tokenizer.convert_ids_to_tokens([job.prompt[n] for n in own])
            if job.request.params["tokens"] == "packed":
                data["packed_tokens"] = _packed(states[own])
            else:
                data["token_embeddings"] = _unit(states[own])
        return _reply(job, data)


class Classifier(_Encoder):
    def __init__(self, network: Any, tokenizer: Any) -> None:
        super().__init__(network, tokenizer)
        config = network.config
        self.labels: list[str] = [config.id2label[n] for n in range(config.num_labels)]
        # A decoder's head finds the last token by the pad token, and BART's counts end tokens.
        self._pads = config.pad_token_id is not None
        self._pads &= config.pad_token_id == tokenizer.pad_token_id

    def choose(self, jobs: Sequence[Job]) -> list[Job]:
        paired = "pair" in jobs[0].request.params
        alike = [job for job in jobs if ("pair" in job.request.params) == paired]
        return super().choose(alike if self._pads else jobs[:1])

    def prepare(self, request: Request) -> Job:
        messages = request.messages
        if request.kind != "classification":
            self._check_options(request)
            # What it was trained on: the rubric's fixed system prompt would only use up context.
            asked = [message for message in messages if message.role != "system"]
            text = joined(asked) or request.prompt or ""
            return self.tokenise(request, text, request.params.get("pair"))
        if not messages:
            return self.tokenise(request, request.prompt or "", request.params.get("pair"))
        if not self.tokenizer.chat_template:
            return self.tokenise(request, joined(messages[:-1]), messages[-1].content)
        ids = self.prompter.encode(messages, None)
        cut = len(ids) > self.context and bool(request.params.get("truncate"))
        ids = ids[-self.context :] if cut else ids
        self.check_length(len(ids))
        return Job(request, ids, truncated=cut)

    def _check_options(self, request: Request) -> None:
        options = [option.strip() for option in request.options]
        if request.kind == "likelihood" or not options or set(options) - set(self.labels):
            raise RequestRejected(
                f"the model is a classifier with the labels {some(self.labels)}, and can give no "
                f"other verdict. Use a rubric with these choices, or --bench reward"
            )

    def run(self, jobs: Sequence[Job]) -> list[Reply]:
        logits = self.forward(jobs).logits.float().cpu()
        check_finite(logits)
        multiple = self.network.config.problem_type == "multi_label_classification"
        chances = logits.sigmoid() if multiple or len(self.labels) == 1 else logits.softmax(-1)
        rows = zip(jobs, logits.tolist(), chances.tolist(), strict=True)
        return [self._reply(*row) for row in rows]

    def _reply(self, job: Job, logits: list[float], chances: list[float]) -> Reply:
        request, by_label = job.request, dict(zip(self.labels, chances, strict=True))
        if request.kind != "classification":
            return verdict_reply(job, [by_label[o.strip()] for o in request.options], "")
        logits = [round(logit, _DECIMALS) for logit in logits]
        data: Json = {"logits": dict(zip(self.labels, logits, strict=True))}
        reply = _reply(job, data | ({"score": logits[0]} if len(logits) == 1 else {}))
        reply.probabilities = by_label
        return reply


def _reply(job: Job, data: Json) -> Reply:
    usage = {"input_tokens": len(job.prompt), "output_tokens": 0}
    return Reply(usage=usage, data=data | ({"truncated": True} if job.truncated else {}))


def _unit(vectors: Any) -> Any:
    return (
        torch.nn.functional.normalize(vectors.double(), dim=-1).round(decimals=_DECIMALS).tolist()
    )


def _packed(vectors: Any) -> str:
    """Each vector's direction in a byte a number: a seventh of the size of its JSON."""
    scaled = 127 * vectors / vectors.abs().amax(-1, keepdim=True).clamp(min=1e-12)
    return base64.b64encode(scaled.round().to(torch.int8).numpy().tobytes()).decode()


def _pooling_of(folder: Path) -> str:
    """As sentence-transformers records it. A model without that record is averaged."""
    if any(folder.glob("*_Dense")):
        raise RequestRejected(
            "the model projects its embeddings with a layer that is not supported"
        )
    for path in folder.glob("*_Pooling/config.json"):
        config = json.loads(path.read_bytes())
        modes = [name for name, on in config.items() if name.startswith("pooling_mode_") and on]
        modes = [name.removeprefix("pooling_mode_").split("_token")[0] for name in modes]
        match modes or [config.get("pooling_mode")]:
            case ["mean" | "cls" | "lasttoken" as mode]:
                return str(mode)
        raise RequestRejected(f"the model's pooling is not supported: {modes}")
    return "mean"
