"""A causal language model."""

import inspect
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import torch

from judge.backends.hf.language import LanguageModel
from judge.backends.hf.model import Job, check_finite
from judge.backends.hf.prompt_tokens import shared_length
from judge.backends.hf.tree import Line, TreeReader, depth_limit
from judge.types import Request


class CausalModel(LanguageModel):
    def __init__(self, network: Any, tokenizer: Any) -> None:
        super().__init__(network, tokenizer)
        self.tree = TreeReader(network)
        self._tree_depth = depth_limit(network)

    def encode(self, request: Request, thought: str = "") -> Job:
        opening, prompter = request.opening or "", self.prompter
        if request.messages:
            # Unless it is asked to think, a judge goes straight to its verdict.
            judging = request.options or request.params.get("explain")
            thinking = request.params.get("enable_thinking", False if judging else None)
            prompt = prompter.encode(request.messages, opening, thinking=thinking, thought=thought)
            if not (request.options or opening or thinking is False):
                return Job(request, prompt, opened_thought=prompter.opened_thought(thinking))
            context = "\n" + opening
        else:
            context = (request.prompt or "") + opening
            prompt = prompter.document(context)
        if not request.options:
            return Job(request, prompt)
        replaced, options = prompter.continuations(context, request.options)
        if request.messages and replaced >= len(prompter.plain(context)):
            # The line break only stands in for the template's last token, which must stay whole.
            return Job(request, prompt, [prompter.plain(option) for option in request.options])
        return Job(request, prompt[: len(prompt) - replaced] or prompter.document(""), options)

    def choose(self, jobs: Sequence[Job]) -> list[Job]:
        """The oldest job, then in turn whichever shares most with the last, under the budget."""
        if jobs[0].room:
            return super().choose(jobs)
        batch, others = [jobs[0]], [job for job in jobs[1:] if not job.room]
        size = _new_tokens(jobs[0], self.tree.kept)
        while others:
            last = batch[-1].prompt
            job = max(others, key=lambda other: shared_length(other.prompt, last))
            size += _new_tokens(job, last)
            if size > self.budget:
                break
            batch.append(job)
            others.remove(job)
        # The job that shares most with what is kept costs least now, so it must not be put off.
        kept = self.tree.kept
        nearest = max(others, key=lambda other: shared_length(other.prompt, kept), default=None)
        if nearest and shared_length(nearest.prompt, kept) > shared_length(jobs[0].prompt, kept):
            batch.insert(0, nearest)
        return batch

    def token_logprobs(self, jobs: Sequence[Job]) -> list[list[list[float]]]:
        windows = [[list(self._windows(job.prompt, o)) for o in job.options] for job in jobs]
        lines = [line for options in windows for option in options for line in option]
        read = iter(self._read_lines(lines))
        return [
            [list(chain.from_iterable(islice(read, len(option)))) for option in options]
            for options in windows
        ]

    def _windows(self, prompt: list[int], option: list[int]) -> Iterator[Line]:
        """One line, unless the text is beyond the context. Each token is scored once."""
        ids, start = prompt + option, len(prompt)
        while start < len(ids):
            end = min(len(ids), max(self.context, start + self.context // 2))
            first = max(0, end - self.context)
            yield Line(ids[first:end], start - first)
            start = end

    def _read_lines(self, lines: list[Line]) -> list[list[float]]:
        if not lines:
            return []
        if max(len(line.ids) for line in lines) > self._tree_depth:
            return self.read_plainly(lines)
        # Lines that share little, such as a long text's windows, would only widen the mask.
        groups: list[list[Line]] = [[]]
        size, previous = 0, lines[0].ids
        for line in lines:
            size += len(line.ids) - shared_length(line.ids, previous)
            if size > 2 * self.budget and groups[-1]:
                groups.append([])
                size = 0
            groups[-1].append(line)
            previous = line.ids
        read = (self.tree.read(group, self.budget, self.stop_if_unwanted) for group in groups)
        return list(chain.from_iterable(read))

    def read_plainly(self, lines: list[Line], job: Job | None = None) -> list[list[float]]:
        """One pass for each distinct input, for what cannot be read as a tree."""
        network = self.network
        trims = "logits_to_keep" in inspect.signature(network.forward).parameters
        read: list[list[float]] = [[] for _ in lines]
        fed: list[int] = []
        first, logprobs = 0, torch.empty(0)
        for index in sorted(range(len(lines)), key=lambda n: lines[n].ids[:-1], reverse=True):
            ids, start = lines[index]
            if fed[: len(ids) - 1] != ids[:-1] or start - 1 < first:
                self.stop_if_unwanted()
                fed, first = ids[:-1], start - 1
                scored = len(fed) - first
                logits = network(
                    input_ids=torch.tensor([fed], device=network.device),
                    use_cache=False,
                    **(self.other_inputs(job, len(fed)) if job else {}),
                    **({"logits_to_keep": scored} if trims else {}),
                ).logits
                logprobs = logits[0, -scored:].float().log_softmax(-1)
            values = logprobs[range(start - 1 - first, len(ids) - 1 - first), ids[start:]]
            check_finite(values)
            read[index] = values.tolist()
        return read


def _new_tokens(job: Job, known: list[int]) -> int:
    options = sum(max(0, len(option) - 1) for option in job.options)
    return len(job.prompt) - shared_length(job.prompt, known) + options
