"""The `hf:` backend. It imports torch only when a call misses the cache.

What each kind of request holds, and what comes back:

`chat` (`messages`) or `completion` (`prompt`), without `options`
    Writes freely, after `opening` if there is one. Params: `max_tokens`, `temperature`, `top_p`,
    `top_k`, `stop` (a text or a list; it is left out of the reply) and `seed`. Sampling is seeded
    by the request's key, so `repeat` gives another draw. `enable_thinking` is the chat
    template's switch. Reply: `text`, `thinking`, `finish`.
`chat` or `completion`, with `options`
    Reply: `probabilities` of the options after `opening`, and the chosen one in `text`. With the
    param `explain`, the model first writes its reasons, and with `enable_thinking` its thoughts
    before those. A classifier answers too, if its labels are the options, and takes a second
    text in the param `pair`.
`likelihood`
    `options` are continuations of `prompt` (or of `messages`), with their own leading space. An
    empty context means the start of a text. With the param `rolling`, a text beyond the model's
    context is read in half-overlapping windows. Reply: `data` holds one item an option under
    `logprobs` (summed, in nats), `token_logprobs` and `token_counts`.
`embedding`
    `prompt` is the text. Reply: `data["embedding"]`, pooled as the model prescribes. With the param
    `tokens`, also `data["tokens"]` (texts) and `data["token_embeddings"]`, special tokens left out.
    All vectors have length one. `tokens="packed"` gives `data["packed_tokens"]` in place of the
    latter: their directions as signed bytes, in base64.
`classification`
    `prompt` is the text and the param `pair` a second one (premise, then hypothesis); or `messages`
    are a conversation for a reward model. Reply: `probabilities` and `data["logits"]` by the
    model's own labels. A model with one output also gives it as `data["score"]`.

A text beyond the context fails as `too_long`. For the last two kinds, the param `truncate` cuts it
instead, and `data["truncated"]` is then true.
"""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from judge.backends.base import Backend, Connection, Spec
from judge.backends.hf import source
from judge.backends.hf.workers import Workers
from judge.errors import RequestRejected, UsageError, unknown
from judge.jsontext import Json
from judge.types import Reply, Request

if TYPE_CHECKING:
    from judge.backends.hf.model import Model

_DTYPES = ("float32", "bfloat16", "float16", "int8")
_ALWAYS = {"temperature", "max_tokens", "seed"}
_WRITING = _ALWAYS | {"top_p", "top_k", "stop", "explain", "enable_thinking"}
_PARAMS = {
    "chat": _WRITING | {"pair"},
    "completion": _WRITING,
    "likelihood": _ALWAYS | {"rolling", "enable_thinking"},
    "embedding": _ALWAYS | {"tokens", "truncate"},
    "classification": _ALWAYS | {"pair", "truncate"},
}
_WAITING_CALLS = 256


class HuggingFaceBackend(Backend):
    reads_options = True
    reads_images = True
    identity_params = frozenset({"dtype"})
    local = True

    def __init__(self, spec: Spec, connection: Connection) -> None:
        super().__init__(spec, connection)
        self._workers: dict[tuple[object, ...], Workers] = {}

    @property
    def concurrency(self) -> int:
        """Calls wait here and not in the scheduler, so that batches can be chosen among them."""
        return max(_WAITING_CALLS, self.connection.concurrency)

    @property
    def record_name(self) -> str:
        return source.name_without_path(self.spec)

    def identify(self, params: Mapping[str, object], recorded: Json | None) -> Json:
        if "dtype" in params and params["dtype"] not in _DTYPES:
            raise UsageError(unknown("dtype", str(params["dtype"]), _DTYPES))
        folder = source.folder_of(self.spec)
        revision = source.content_hash(folder) if folder else None
        if recorded and revision in (None, recorded["revision"]):
            return recorded
        with source.needs_extra():
            from judge.backends.hf.devices import best_dtype
        files = folder or source.download(self.spec.model, self.spec.revision, weights=False)
        return {
            # A folder goes by its content alone, so that moving it keeps its cache.
            "model": "folder" if folder else self.spec.model,
            "revision": revision or files.name,
            "dtype": params.get("dtype") or best_dtype(self._devices[0]),
            "chat_template": source.chat_template_hash(files),
        }

    async def send(self, request: Request) -> Reply:
        known = _PARAMS[request.kind]
        if strays := sorted(request.params.keys() - known):
            raise RequestRejected(f"for a local model: {unknown('setting', strays[0], known)}")
        head = request.kind if request.kind in ("embedding", "classification") else "text"
        wanted = (request.revision, request.identity["dtype"], head)
        if wanted not in self._workers:
            loaders = [partial(self._load, request, device) for device in self._devices]
            self._workers[wanted] = Workers(loaders)
        return await self._workers[wanted].answer(request)

    @property
    def _devices(self) -> list[str]:
        return [name.strip() for name in self.connection.device.split(",")]

    def _load(self, request: Request, device: str) -> "Model":
        with source.needs_extra():
            from judge.backends.hf.devices import resolve
            from judge.backends.hf.loader import load_model
        for name in self._devices:  # or the copies that do load would hide a misspelt one
            resolve(name)
        folder = source.folder_of(self.spec)
        if folder is None and request.model == "folder":
            raise RequestRejected(f"there is no model folder at {self.spec.model}")
        folder = folder or source.download(request.model, request.revision, weights=True)
        return load_model(folder, request.kind, request.identity["dtype"], device)

    async def aclose(self) -> None:
        while self._workers:
            await asyncio.to_thread(self._workers.popitem()[1].close)
