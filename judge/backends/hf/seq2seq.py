"""An encoder-decoder model, such as Flan-T5. The opening and the options go to its decoder."""

from collections.abc import Sequence
from typing import Any

from judge.backends.hf.language import LanguageModel
from judge.backends.hf.model import Job, check_finite
from judge.backends.hf.prompt_tokens import joined
from judge.types import Request


class Seq2SeqModel(LanguageModel):
    def __init__(self, network: Any, tokenizer: Any) -> None:
        own = network.generation_config
        starts = (own.decoder_start_token_id, own.forced_bos_token_id)
        self._start = [token for token in starts if token is not None]
        super().__init__(network, tokenizer)

    def encode(self, request: Request, thought: str = "") -> Job:
        text, opening = joined(request.messages) or request.prompt or "", request.opening or ""
        prompt = self.tokenizer(text, split_special_tokens=True, verbose=False)["input_ids"]
        self.check_length(len(prompt))
        begun, options = self.prompter.plain(opening), list[list[int]]()
        if request.options:
            replaced, options = self.prompter.continuations(opening, request.options)
            begun = begun[: len(begun) - replaced]
        return Job(request, prompt, options, begun=self._start + begun)

    def token_logprobs(self, jobs: Sequence[Job]) -> list[list[list[float]]]:
        ids, mask = self.padded([job.prompt for job in jobs])
        states = self.network.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
        return [
            self._decode(job, states[index : index + 1, : len(job.prompt)])
            for index, job in enumerate(jobs)
        ]

    def _decode(self, job: Job, states: Any) -> list[list[float]]:
        """Options that differ only in their last token share one row."""
        self.stop_if_unwanted()
        begun = job.begun or []
        rows = list(dict.fromkeys((*begun, *option[:-1]) for option in job.options))
        logits = self.network(
            encoder_outputs=(states.expand(len(rows), -1, -1),),
            decoder_input_ids=self.padded(rows)[0],
            use_cache=False,
        ).logits
        logprobs = logits[:, len(begun) - 1 :].float().log_softmax(-1)
        check_finite(logprobs.amax(-1))
        return [
            logprobs[rows.index((*begun, *option[:-1])), range(len(option)), option].tolist()
            for option in job.options
        ]
