"""What causal and encoder-decoder models share: verdicts, likelihoods and free text."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from judge.backends.hf.generation import Writer, check_settings
from judge.backends.hf.model import Job, Model, verdict_reply
from judge.backends.hf.prompt_tokens import shared_length
from judge.errors import RequestRejected
from judge.types import Reply, Request

_DEFAULT_ROOM = 1024
_SEAM = 8
"""Spare tokens: the reasons may not encode again exactly as they were written."""


class LanguageModel(Model):
    def __init__(self, network: Any, tokenizer: Any) -> None:
        super().__init__(network, tokenizer)
        self._writer = Writer(self)

    @abstractmethod
    def encode(self, request: Request, thought: str = "") -> Job:
        """The prompt's tokens, with any `thought` so far, and those of each option after it."""

    @abstractmethod
    def token_logprobs(self, jobs: Sequence[Job]) -> list[list[list[float]]]:
        """For each job and each of its options, the log-probability of each token."""

    def prepare(self, request: Request) -> Job:
        if request.kind == "likelihood":
            if not request.options:
                raise RequestRejected("a likelihood needs at least one continuation")
            job = self.encode(request)
            if not request.params.get("rolling"):
                self.check_length(len(job.prompt) + max(map(len, job.options)))
            return job
        if "pair" in request.params:
            raise RequestRejected("a pair of texts is for a classifier, such as local-nli")
        check_settings(request.params)
        job = self.encode(request)
        needed = len(job.prompt) + max(map(len, job.options), default=1)
        self.check_length(needed)
        explains, thinks = request.params.get("explain"), request.params.get("enable_thinking")
        if request.options and not (explains or thinks):
            return job
        if request.options:
            # The reasons come first. The verdict is read where they end, or where they begin it.
            marker = (request.opening or "").rstrip(" [")
            params = request.params | {"stop": [marker] if marker.strip() else []}
            job = self.encode(replace(request, params=params, opening=None, options=()))
            job.then, job.until_answer = request, not explains
            needed += _SEAM
            self.check_length(needed)
        wanted = request.params.get("max_tokens", _DEFAULT_ROOM)
        job.room = min(wanted, self.context - needed + 1)
        return job

    def run(self, jobs: Sequence[Job]) -> list[Reply]:
        if not jobs[0].room:
            return self._read(jobs)
        written = self._writer.write(jobs)
        return [
            self._verdict_after(reply, job, job.then) if job.then else reply
            for job, reply in zip(jobs, written, strict=True)
        ]

    def _read(self, jobs: Sequence[Job]) -> list[Reply]:
        return [
            _likelihood_reply(job, logprobs)
            if job.request.kind == "likelihood"
            else verdict_reply(job, _chances(job.options, logprobs), job.request.opening or "")
            for job, logprobs in zip(jobs, self.token_logprobs(jobs), strict=True)
        ]

    def _verdict_after(self, reasons: Reply, written: Job, request: Request) -> Reply:
        if reasons.thinking and not written.thought:  # a verdict would follow half a thought
            return replace(reasons, finish="length")
        said = "" if written.until_answer else reasons.text.strip()
        lead = f"{said}\n{request.opening or ''}".lstrip()
        job = self.encode(replace(request, opening=lead), written.thought)
        (logprobs,) = self.token_logprobs([job])
        reply = verdict_reply(job, _chances(job.options, logprobs), lead)
        reply.thinking = reasons.thinking
        reply.usage = reasons.usage | {"output_tokens": reasons.usage["output_tokens"] + 1}
        return reply


def _chances(options: Sequence[list[int]], logprobs: Sequence[list[float]]) -> list[float]:
    chances = [math.exp(math.fsum(tokens)) for tokens in logprobs]
    # "10" begins with "1": what goes on to a longer option is not the shorter one's.
    for short in sorted(range(len(options)), key=lambda n: -len(options[n])):
        for long, option in enumerate(options):
            if len(option) > len(options[short]) == shared_length(option, options[short]):
                chances[short] = max(0.0, chances[short] - chances[long])
    return chances


def _likelihood_reply(job: Job, logprobs: Sequence[list[float]]) -> Reply:
    counts = [len(tokens) for tokens in logprobs]
    return Reply(
        usage={"input_tokens": len(job.prompt) + sum(counts), "output_tokens": 0},
        data={
            "logprobs": [round(math.fsum(tokens), 6) for tokens in logprobs],
            "token_logprobs": [[round(value, 6) for value in tokens] for tokens in logprobs],
            "token_counts": counts,
        },
    )
