"""Batched text generation, with settings and a random seed for each row."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers

from judge.backends.hf.model import Job, Model, check_finite
from judge.errors import RequestRejected
from judge.jsontext import Json
from judge.thinking import Split, split_thinking
from judge.types import Reply


class Writer:
    def __init__(self, model: Model) -> None:
        self._model = model
        own = model.network.generation_config
        ends = own.eos_token_id if isinstance(own.eos_token_id, list) else [own.eos_token_id]
        self._ends = {*ends, model.tokenizer.eos_token_id} - {None}
        # A checkpoint's own penalties and beams would shape the text without being in its key.
        model.network.generation_config = transformers.GenerationConfig(
            do_sample=False,
            eos_token_id=sorted(self._ends) or None,
            pad_token_id=min(self._ends, default=0),
            bos_token_id=own.bos_token_id,
            decoder_start_token_id=own.decoder_start_token_id,
        )

    def write(self, jobs: Sequence[Job]) -> list[Reply]:
        model = self._model
        causal = not model.network.config.is_encoder_decoder
        room = max(job.room for job in jobs)
        overflows = max(len(job.prompt) for job in jobs) + room > model.context
        if len(jobs) > 1 and (overflows or len({len(job.begun or ()) for job in jobs}) > 1):
            return [self.write([job])[0] for job in jobs]
        drafts = [_Draft(job, model, self._ends) for job in jobs]

        def pick(_: Any, scores: Any) -> Any:
            check_finite(scores.amax(-1))
            chosen = torch.full_like(scores, -torch.inf)
            for index, draft in enumerate(drafts):
                chosen[index, draft.extend(scores[index])] = 0
            return chosen

        def finished(ids: Any, *_: Any, **__: Any) -> Any:
            model.stop_if_unwanted()
            return torch.tensor([draft.finished for draft in drafts], device=ids.device)

        ids, mask = model.padded([job.prompt for job in jobs], left=causal)
        begun = model.other_inputs(jobs[0], ids.shape[1])
        if not causal:
            begun["decoder_input_ids"] = model.padded([job.begun or () for job in jobs])[0]
        model.network.generate(
            input_ids=ids,
            attention_mask=mask,
            max_new_tokens=room,
            logits_processor=transformers.LogitsProcessorList([pick]),
            stopping_criteria=transformers.StoppingCriteriaList([finished]),
            **begun,
        )
        return [draft.reply() for draft in drafts]


class _Draft:
    """One row's text so far."""

    def __init__(self, job: Job, model: Model, ends: set[int]) -> None:
        self._job, self._tokenizer, self._ends = job, model.tokenizer, ends
        self._header = "" if job.opened_thought is None else model.prompter.answer_header
        self._random = torch.Generator().manual_seed(int(job.request.key[:15], 16))
        stop = job.request.params.get("stop") or []
        self._stops = [stop] if isinstance(stop, str) else stop
        self._tokens: list[int] = []
        self._stopped = False

    @property
    def finished(self) -> bool:
        return self._stopped or len(self._tokens) >= self._job.room

    def extend(self, logits: Any) -> int:
        if self.finished:
            return 0
        token = self._draw(logits)
        self._tokens.append(token)
        self._stopped = token in self._ends
        if self._stops and not self._stopped:
            # A token is at least one byte, so a stop that ends here lies in these.
            recent = self._text(-max(len(stop.encode()) for stop in self._stops))
            if any(stop in recent for stop in self._stops):  # in its thinking, it ends nothing
                self._stopped = any(stop in self._split().answer for stop in self._stops)
        if self._job.until_answer and not self._stopped:
            near_a_tag = any(mark in self._text(-4, tags=True) for mark in ">]")
            if near_a_tag and (split := self._split()).end:
                self._stopped = bool(split.answer)
        return token

    def reply(self) -> Reply:
        split = self._split()
        text = split.answer
        if split.end and not split.unfinished:
            whole = self._tagged()
            answer_at = len(whole) - len(whole[split.end :].lstrip())
            self._job.thought = whole[len(self._job.opened_thought or "") : answer_at]
        end = min((text.find(stop) for stop in self._stops if stop in text), default=None)
        return Reply(
            text=(self._job.request.opening or "") + text[:end],
            finish="stop" if self._stopped else "length",
            thinking=self._without_tags(split.thinking) or None,
            usage={"input_tokens": len(self._job.prompt), "output_tokens": len(self._tokens)},
        )

    def _draw(self, logits: Any) -> int:
        params = self._job.request.params
        if not params.get("temperature"):
            return int(logits.argmax())
        chances = torch.softmax(logits.cpu().double() / params["temperature"], -1)
        if params.get("top_k") or params.get("top_p", 1) < 1:
            ranked, order = chances.sort(descending=True)
            ranked[params.get("top_k") or len(ranked) :] = 0
            ranked[ranked.cumsum(0) - ranked >= params.get("top_p", 1) * ranked.sum()] = 0
            chances[order] = ranked
        return int(torch.multinomial(chances, 1, generator=self._random))

    def _split(self) -> Split:
        """The tags around thinking may be special tokens, so it is parted before they go."""
        if self._job.opened_thought is not None:
            text = self._tagged()
            split = split_thinking(text)
            if not split.end and self._header and self._header in text:
                thinking, _, answer = text.partition(self._header)
                split = Split(answer, thinking, len(text) - len(answer))
            if split.end:
                return split._replace(answer=self._without_tags(split.answer))
        return Split(self._text(0))

    def _tagged(self) -> str:
        return (self._job.opened_thought or "") + self._text(0, tags=True)

    def _without_tags(self, text: str) -> str:
        return text and self._decode(self._tokenizer.encode(text, add_special_tokens=False))

    def _text(self, start: int, *, tags: bool = False) -> str:
        # Decoded alone, a first token would lose its leading space with some tokenizers.
        lead = (self._job.begun or self._job.prompt)[-4:]
        tokens = [token for token in self._tokens[start:] if token not in self._ends]
        return self._decode(lead + tokens, tags).removeprefix(self._decode(lead, tags))

    def _decode(self, tokens: list[int], tags: bool = False) -> str:
        return str(
            self._tokenizer.decode(
                tokens, skip_special_tokens=not tags, clean_up_tokenization_spaces=False
            )
        )


def check_settings(params: Json) -> None:
    stop, top_p, top_k = params.get("stop") or [], params.get("top_p", 1), params.get("top_k", 0)
    stops = stop if isinstance(stop, list | tuple) else [stop]
    if not all(isinstance(text, str) and text for text in stops):
        raise RequestRejected("`stop` is a text or a list of texts, none of them empty")
    if not (isinstance(top_p, int | float) and 0 < top_p <= 1):
        raise RequestRejected("`top_p` is a number above 0 and at most 1")
    if not (isinstance(top_k, int) and top_k >= 0):
        raise RequestRejected("`top_k` is a whole number, or 0 for no limit")
    for switch in ("explain", "enable_thinking"):
        if not isinstance(params.get(switch, False), bool):
            raise RequestRejected(f"`{switch}` is true or false")
