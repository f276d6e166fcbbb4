"""What every loaded model does: requests become jobs, and jobs are run in batches."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from judge.backends.hf import devices
from judge.backends.hf.prompt_tokens import Prompter
from judge.errors import CallFailed, ProviderError, RunStopped
from judge.jsontext import Json
from judge.types import Reply, Request

_LEAST_BUDGET = 16
_NO_LIMIT = 10**9
_LONGEST_TO_SHORTEST = 1.5


@dataclass(eq=False, slots=True)
class Job:
    """A request in tokens."""

    request: Request
    prompt: list[int]
    options: list[list[int]] = field(default_factory=list)
    room: int = 0
    """How many tokens it may write."""
    begun: list[int] | None = None
    """For an encoder-decoder: the decoder's tokens up to the end of the opening."""
    then: Request | None = None
    """The verdict to read once the reasons are written."""
    opened_thought: str | None = None
    """Set if the model may think first: the opening tag, where the prompt ends with it."""
    until_answer: bool = False
    """It writes only its thinking."""
    thought: str = ""
    """Its thinking once it is written, with the tags."""
    inputs: Json = field(default_factory=dict)
    """For an encoder: all that the tokenizer gave. For a vision model: the images' tensors."""
    truncated: bool = False


class Model(ABC):
    sees_images = False

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.network = network
        self.tokenizer = tokenizer
        self.prompter = Prompter(tokenizer)
        self.context = context_of(network.config)
        self.budget = devices.token_budget(network.device)
        """Tokens in one forward pass. It is halved whenever memory runs out."""
        self._unwanted: Callable[[], bool] = lambda: False

    @abstractmethod
    def prepare(self, request: Request) -> Job:
        """Raises CallFailed if the request does not fit."""

    @abstractmethod
    def run(self, jobs: Sequence[Job]) -> list[Reply]: ...

    def choose(self, jobs: Sequence[Job]) -> list[Job]:
        """The oldest job, and those nearest to it in length while the padded batch fits."""
        oldest, *others = jobs
        batch = [oldest]
        shortest = longest = len(oldest.prompt) + _LEAST_BUDGET
        for job in sorted(others, key=lambda job: abs(len(job.prompt) - len(oldest.prompt))):
            if bool(job.room) != bool(oldest.room):
                continue
            size = len(job.prompt) + _LEAST_BUDGET
            shortest, longest = min(shortest, size), max(longest, size)
            # Writing reads all the weights for each token, so wide batches pay on any device.
            allowed = self.budget * (8 if oldest.room else 1)
            if longest * (len(batch) + 1) > allowed or longest > _LONGEST_TO_SHORTEST * shortest:
                break
            batch.append(job)
        return batch

    def answer(
        self, jobs: Sequence[Job], unwanted: Callable[[], bool] = lambda: False
    ) -> Iterator[tuple[Job, Reply | CallFailed]]:
        """Run a batch. If memory runs out, run its halves, and keep later batches smaller."""
        self._unwanted = unwanted
        try:
            with torch.inference_mode():
                replies = self.run(jobs)
        except (RuntimeError, MemoryError) as error:
            if not devices.is_out_of_memory(error):
                raise ProviderError(f"the local model failed: {error}") from error
        else:
            yield from zip(jobs, replies, strict=True)
            return
        devices.release_memory()
        before, half = self.budget, len(jobs) // 2
        if not half and before <= _LEAST_BUDGET:
            size = len(jobs[0].prompt)
            yield (
                jobs[0],
                CallFailed("too_long", f"a prompt of {size} tokens does not fit in memory"),
            )
            return
        self.budget = max(_LEAST_BUDGET, before // 2)
        for part in filter(None, (jobs[:half], jobs[half:])):
            for job, outcome in self.answer(part, unwanted):
                if isinstance(outcome, CallFailed):
                    self.budget = before  # the prompt was at fault, not the size of the batch
                yield job, outcome

    def other_inputs(self, job: Job, length: int) -> Json:
        """What the network is given beside the job's first `length` tokens."""
        return {}

    def stop_if_unwanted(self) -> None:
        if self._unwanted():
            raise RunStopped("the call was cancelled")

    def check_images(self, request: Request) -> None:
        if request.images and not self.sees_images:
            raise CallFailed("text_only", "the row has an image, and this model reads only text")

    def check_length(self, needed: int) -> None:
        if needed > self.context:
            raise CallFailed(
                "too_long", f"the prompt has {needed} tokens, and the model reads {self.context}"
            )

    def padded(self, rows: Sequence[Sequence[int]], *, left: bool = False) -> tuple[Any, Any]:
        """The rows as one tensor, and the mask of their own tokens."""
        width = max(map(len, rows))
        ids = torch.full((len(rows), width), self.tokenizer.pad_token_id or 0)
        mask = torch.zeros_like(ids)
        for index, row in enumerate(rows):
            own = slice(width - len(row), None) if left else slice(len(row))
            ids[index, own], mask[index, own] = torch.tensor(row), 1
        return ids.to(self.network.device), mask.to(self.network.device)


def context_of(config: Any) -> int:
    config = config.get_text_config()
    names = ("max_position_embeddings", "max_seq_len")
    limits = (getattr(config, name, None) for name in names)
    return next((limit for limit in limits if limit and limit > 0), _NO_LIMIT)


def check_finite(values: Any) -> None:
    if not torch.isfinite(values).all():
        raise ProviderError("the model gave numbers that are not finite: try --param dtype=float32")


def verdict_reply(job: Job, chances: Sequence[float], lead: str) -> Reply:
    """The likeliest option, or with a temperature one drawn as the request's key decides."""
    request, best = job.request, max(chances)
    verdict = request.options[chances.index(best)]
    if best and (temperature := request.params.get("temperature")):
        weights = [math.pow(chance / best, 1 / temperature) for chance in chances]
        verdict = random.Random(request.key).choices(request.options, weights)[0]
    return Reply(
        text=lead + verdict,
        usage={"input_tokens": len(job.prompt), "output_tokens": 1},
        probabilities=dict(zip(request.options, chances, strict=True)),
    )
