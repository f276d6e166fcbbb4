"""From a folder of weights to a model on a device. Code in the folder is never run."""

import inspect
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from judge.backends.hf import devices
from judge.backends.hf.causal import CausalModel
from judge.backends.hf.encoders import Classifier, Embedder
from judge.backends.hf.model import Model
from judge.backends.hf.quantised import quantise
from judge.backends.hf.seq2seq import Seq2SeqModel
from judge.backends.hf.vision import VisionModel
from judge.errors import RequestRejected, UsageError, some
from judge.types import Kind

# Loading changes torch's default dtype and transformers' logging for the whole process.
_LOADING = threading.RLock()


def load_model(folder: Path, kind: Kind, dtype: str, device: str = "auto") -> Model:
    config = load_config(folder)
    if kind == "embedding":
        network = load_network(folder, "AutoModel", dtype, device)
        return Embedder(network, load_tokenizer(folder), folder)
    wrapper: type[Model] = CausalModel
    head = "AutoModelForCausalLM"
    if kind == "classification" or has_head(config, "ForSequenceClassification"):
        wrapper, head = Classifier, "AutoModelForSequenceClassification"
    elif config.is_encoder_decoder:
        wrapper, head = Seq2SeqModel, "AutoModelForSeq2SeqLM"
    elif is_vision_only(config):
        head = "AutoModelForImageTextToText"
    elif is_encoder(config):
        raise RequestRejected(
            f"this {config.model_type} model is an encoder: it can neither write nor give a verdict"
        )
    network, tokenizer = load_network(folder, head, dtype, device), load_tokenizer(folder)
    if wrapper is CausalModel and "pixel_values" in inspect.signature(network.forward).parameters:
        return VisionModel(network, tokenizer, partial(load_processor, folder))
    return wrapper(network, tokenizer)


def has_head(config: Any, suffix: str) -> bool:
    return any(name.endswith(suffix) for name in config.architectures or ())


def is_vision_only(config: Any) -> bool:
    """Mistral 3 and Qwen-VL read plain text too, but are listed only as models of images."""
    return (
        type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    )


def is_encoder(config: Any) -> bool:
    masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    return masked and not (config.is_encoder_decoder or getattr(config, "is_decoder", False))


def load_config(folder: Path) -> Any:
    if not (folder / "config.json").is_file():
        raise RequestRejected(
            "the model has no config.json. A GGUF file is run by a server: "
            "docs/guides/local-models.md#served-models"
        )
    with quietly():
        return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def load_tokenizer(folder: Path) -> Any:
    with quietly():
        return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def load_processor(folder: Path) -> Any:
    with quietly():
        return transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)


def load_network(folder: Path, head: str, dtype: str, device: str, **new_head: Any) -> Any:
    """`new_head` holds the settings of a head that is to be trained, so its weights may lack."""
    quantised = dtype == "int8"
    device = devices.resolve("cpu" if quantised and device == "auto" else device)
    if quantised and device != "cpu":
        raise UsageError(
            "int8 runs on the CPU. On a GPU, give --param dtype=bfloat16, or name a checkpoint "
            "that is quantised"
        )
    with quietly():
        network, report = getattr(transformers, head).from_pretrained(
            folder,
            dtype="auto" if quantised else getattr(torch, dtype),
            # The FP8 and GPTQ loaders must know the device, and the CPU needs no copy.
            device_map={devices.SPLIT: "auto", "cpu": None}.get(device, device),
            trust_remote_code=False,
            output_loading_info=True,
            **new_head,
        )
        missing = sorted(n for n in report["missing_keys"] if not n.startswith("pooler."))
        if missing and not new_head:
            # transformers fills them with random numbers, which would give plausible scores.
            raise RequestRejected(
                f"the model cannot serve as {type(network).__name__}: "
                f"it has no weights for {some(missing, 3)}"
            )
        if quantised:
            quantise(network, folder)
        keep_indices_on_cpu(network)
        return network.eval()


def keep_indices_on_cpu(network: Any) -> None:
    """A split model's inputs are moved to its first GPU, but this one indexes states on its last.

    torch takes an index from the CPU for any device, and none from another GPU.
    """
    for module in network.modules():
        if hook := getattr(module, "_hf_hook", None):
            skipped = getattr(hook, "skip_keys", None) or []
            hook.skip_keys = [
                *([skipped] if isinstance(skipped, str) else skipped),
                "logits_to_keep",
            ]


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' bars and reports, and with its errors as ours."""
    logging = transformers.utils.logging
    with _LOADING:
        level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield
        except (RequestRejected, UsageError):
            raise
        except Exception as error:  # the file formats' errors share no base class
            raise RequestRejected(f"cannot load the model: {_cause(error)}") from None
        finally:
            logging.set_verbosity(level)
            if bars:
                logging.enable_progress_bar()


def _cause(error: Exception) -> str:
    if "trust_remote_code" in str(error):
        return "it needs code from its own repository, which judge never runs. Serve it instead"
    if devices.is_out_of_memory(error):
        return (
            "it does not fit in memory. Try --device split, --param dtype=float16 on a GPU "
            "without bfloat16 or on MPS, or --param dtype=int8 on a CPU"
        )
    return str(error).strip().partition("\n")[0]
