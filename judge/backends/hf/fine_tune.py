"""Fine-tuning a model to give verdicts, on the very tokens that the backend will send it.

A causal model learns the probabilities of the verdicts' own tokens. An encoder gets a new head.
"""

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from judge.backends.hf import devices, loader
from judge.backends.hf.causal import CausalModel
from judge.backends.hf.encoders import Classifier
from judge.backends.hf.model import Job, Model, check_finite
from judge.errors import CallFailed, RunStopped, UsageError
from judge.types import Request

_BATCH = 16
_BATCHES_SORTED_TOGETHER = 16
_WARM_UP = 0.06
_HEAD_SPEED = 10


class Student:
    def __init__(self, folder: Path, options: Sequence[str], device: str, seed: int) -> None:
        torch.manual_seed(seed)
        self._random = random.Random(seed)
        config = loader.load_config(folder)
        self._model: Model
        if loader.is_encoder(config) or loader.has_head(config, "ForSequenceClassification"):
            network = loader.load_network(
                folder,
                "AutoModelForSequenceClassification",
                "float32",
                device,
                id2label=dict(enumerate(options)),
                label2id={option: n for n, option in enumerate(options)},
                problem_type="single_label_classification",
                ignore_mismatched_sizes=True,
            )
            self._model = Classifier(network, loader.load_tokenizer(folder))
        elif config.is_encoder_decoder:
            raise UsageError("the student is a causal model or an encoder, not an encoder-decoder")
        else:
            self._model = loader.load_model(folder, "chat", "float32", device)
        self.context = self._model.context
        self._jobs: dict[str, Job] = {}

    def fits(self, request: Request) -> bool:
        try:
            self._jobs[request.key] = self._model.prepare(request)
        except CallFailed:
            return False
        return True

    def chances(self, requests: Sequence[Request]) -> list[list[float]]:
        """Each request's options' probabilities, summing to one, by the path that scoring takes."""
        model, found = self._model, dict[str, list[float]]()
        jobs = [self._jobs[key] for key in dict.fromkeys(request.key for request in requests)]
        for start in range(0, len(jobs), _BATCH * _BATCHES_SORTED_TOGETHER):
            waiting = jobs[start : start + _BATCH * _BATCHES_SORTED_TOGETHER]
            while waiting:
                for job, reply in model.answer(model.choose(waiting)):
                    if isinstance(reply, CallFailed):
                        raise RunStopped(reply.message)
                    shares = list(reply.probabilities.values())
                    found[job.request.key] = [share / sum(shares) for share in shares]
                    waiting.remove(job)
        return [found[request.key] for request in requests]

    def train(
        self,
        examples: Sequence[tuple[Request, list[float]]],
        epochs: int,
        learning_rate: float,
        on_step: Callable[[int, int], None],
    ) -> None:
        network = self._model.network
        # Most words never occur in the examples, and a small model is mostly this table.
        network.get_input_embeddings().requires_grad_(False)
        body = {id(weight) for weight in network.base_model.parameters()}
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        speed = _HEAD_SPEED if isinstance(self._model, Classifier) else 1
        groups = [
            {"params": [w for w in weights if id(w) in body]},
            {"params": [w for w in weights if id(w) not in body], "lr": learning_rate * speed},
        ]
        optimiser = torch.optim.AdamW(groups, lr=learning_rate, fused=True)
        pairs = [(self._jobs[request.key], target) for request, target in examples]
        batches = [batch for _ in range(epochs) for batch in self._batches(pairs)]
        steps = len(batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (_WARM_UP * steps + 1), 1 - step / steps)
        )
        network.train()
        for step, batch in enumerate(batches, 1):
            while not self._accumulate(batch):
                optimiser.zero_grad()
                devices.release_memory()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            on_step(step, steps)
        network.eval()
        if isinstance(self._model, CausalModel):
            self._model.tree.kept = []  # they are the untrained weights' keys and values

    def save(self, folder: Path) -> None:
        with loader.quietly():
            self._model.network.save_pretrained(folder)
            self._model.tokenizer.save_pretrained(folder)

    def _batches(self, pairs: Sequence[tuple[Job, list[float]]]) -> list[list[Any]]:
        """Shuffled, with rows of like length together, so that little is padded."""
        shuffled, size = self._random.sample(pairs, len(pairs)), _BATCH * _BATCHES_SORTED_TOGETHER
        batches = []
        for start in range(0, len(shuffled), size):
            near = sorted(shuffled[start : start + size], key=lambda pair: len(pair[0].prompt))
            batches += [near[first : first + _BATCH] for first in range(0, len(near), _BATCH)]
        return self._random.sample(batches, len(batches))

    def _accumulate(self, batch: list[tuple[Job, list[float]]]) -> bool:
        """Add up a batch's gradient in parts that fit. False if memory ran out."""
        model, waiting = self._model, dict(batch)
        while waiting:
            jobs = list(waiting)
            part = (
                model.choose(jobs) if isinstance(model, Classifier) else Model.choose(model, jobs)
            )
            try:
                logprobs = self._logprobs(part)
                wanted = torch.tensor([waiting.pop(job) for job in part], device=logprobs.device)
                loss = -(wanted * logprobs).sum() / len(batch)
                check_finite(loss)
                loss.backward()
            except (RuntimeError, MemoryError) as error:
                if not devices.is_out_of_memory(error):
                    raise
                if len(part) == 1:
                    raise RunStopped(
                        "one row does not fit in memory: try a smaller student"
                    ) from None
                model.budget //= 2
                return False
        return True

    def _logprobs(self, jobs: Sequence[Job]) -> Any:
        model = self._model
        if isinstance(model, Classifier):
            return model.forward(jobs).logits.log_softmax(-1)
        # One row for each way in which the options begin: one, unless a verdict has several tokens.
        rows = [(n, stem) for n, job in enumerate(jobs) for stem in _stems(job.options)]
        ids, mask = model.padded([[*jobs[n].prompt, *stem] for n, stem in rows])
        first = min(len(job.prompt) for job in jobs) - 1
        logits = model.network(
            input_ids=ids, attention_mask=mask, use_cache=False, logits_to_keep=ids.shape[1] - first
        ).logits[:, first - ids.shape[1] :]

        def after(n: int, begun: Sequence[int]) -> Any:
            row = next(r for r, (m, s) in enumerate(rows) if m == n and s[: len(begun)] == begun)
            return logits[row, len(jobs[n].prompt) - 1 - first + len(begun)].log_softmax(-1)

        def chance(n: int, option: list[int]) -> Any:
            total = sum(after(n, option[:k])[token] for k, token in enumerate(option))
            # "1" is "1" that does not go on to "10".
            longer = (
                o for o in jobs[n].options if len(o) > len(option) and o[: len(option)] == option
            )
            if onward := list({other[len(option)] for other in longer}):
                total = total + torch.log1p(
                    -after(n, option)[onward].exp().sum().clamp(max=1 - 1e-6)
                )
            return total

        return torch.stack(
            [torch.stack([chance(n, o) for o in job.options]) for n, job in enumerate(jobs)]
        )


def _stems(options: Sequence[list[int]]) -> list[list[int]]:
    """The options without their last tokens, less those that begin another."""
    stems: list[list[int]] = []
    for stem in sorted((option[:-1] for option in options), key=len, reverse=True):
        if not any(other[: len(stem)] == stem for other in stems):
            stems.append(stem)
    return stems
