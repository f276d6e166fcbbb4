"""A causal language model that is also shown images."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch

from judge.backends.hf.causal import CausalModel
from judge.backends.hf.model import Job
from judge.backends.hf.tree import Line
from judge.errors import CallFailed
from judge.jsontext import Json
from judge.messages import Image
from judge.types import Request


class VisionModel(CausalModel):
    """A request without images is read as by any causal model. One with them is run alone."""

    sees_images = True

    def __init__(self, network: Any, tokenizer: Any, load_processor: Callable[[], Any]) -> None:
        super().__init__(network, tokenizer)
        self._load_processor = load_processor

    @cached_property
    def _processor(self) -> Any:
        return self._load_processor()

    def encode(self, request: Request, thought: str = "") -> Job:
        job = super().encode(request, thought)
        if not request.images:
            return job
        chat, pictures = [], []
        for role, text in request.messages:
            parts = request.parts(text)
            chat.append({"role": role, "content": list(map(self._content, parts))})
            pictures += [_opened(part) for part in parts if isinstance(part, Image)]
        has_switch = "enable_thinking" in str(self._processor.chat_template)
        thinks = request.params.get("enable_thinking", not request.options)
        switch = {"enable_thinking": thinks} if has_switch else {}
        text = self._processor.apply_chat_template(chat, add_generation_prompt=True, **switch)
        inputs = self._processor(
            text=text + thought,
            images=[pictures],
            add_special_tokens=False,
            return_tensors="pt",
            **self._without_enlarging(pictures),
        )
        prompt = inputs.pop("input_ids")[0].tolist()
        inputs.pop("attention_mask", None)
        opening = request.opening or ""
        # After a template's "Assistant:", the model's first word has a space before it.
        lead = " " if (opening or request.options) and text.endswith(":") else ""
        replaced, options = self.prompter.continuations(lead + opening, request.options or [""])
        opened = self.prompter.plain(lead + opening)
        prompt += opened[: len(opened) - replaced]
        return replace(
            job, prompt=prompt, options=options if request.options else [], inputs=dict(inputs)
        )

    def choose(self, jobs: Sequence[Job]) -> list[Job]:
        if jobs[0].inputs:
            return [jobs[0]]
        return super().choose([job for job in jobs if not job.inputs])

    def token_logprobs(self, jobs: Sequence[Job]) -> list[list[list[float]]]:
        job = jobs[0]
        if not job.inputs:
            return super().token_logprobs(jobs)
        lines = [Line(job.prompt + option, len(job.prompt)) for option in job.options]
        return [self.read_plainly(lines, job)]

    def other_inputs(self, job: Job, length: int) -> Json:
        inputs = {}
        for name, tensor in job.inputs.items():
            if name.endswith("type_ids"):  # one a token, and those added since are text
                tensor = torch.nn.functional.pad(tensor, (0, length - tensor.shape[-1]))
            dtype = self.network.dtype if tensor.is_floating_point() else tensor.dtype
            inputs[name] = tensor.to(self.network.device, dtype)
        return inputs

    def _content(self, part: str | Image) -> Json:
        if isinstance(part, Image):
            return {"type": "image"}
        return {"type": "text", "text": self.prompter.without_special_tokens(part)}

    def _without_enlarging(self, pictures: Sequence[Any]) -> Json:
        """SmolVLM's default blows any picture up to 17 tiles, which adds time and no detail."""
        settings = self._processor.image_processor
        if not getattr(settings, "do_image_splitting", False):
            return {}
        try:
            tile, most = settings.max_image_size["longest_edge"], settings.size["longest_edge"]
        except (AttributeError, KeyError, TypeError):
            return {}
        edge = math.ceil(max(max(picture.size) for picture in pictures) / tile) * tile
        return {"size": {"longest_edge": min(most, edge)}}


def _opened(image: Image) -> Any:
    import PIL.Image
    import PIL.ImageOps

    try:
        picture = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(image.data)))
        white = PIL.Image.new("RGBA", picture.size, "white")
        return PIL.Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise CallFailed("bad_image", f"{image.marker} cannot be opened: {error}") from None
