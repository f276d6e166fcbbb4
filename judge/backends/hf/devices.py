"""Chooses the device of a local model, and its settings there."""

import gc
import re
from typing import Any

import torch

from judge.errors import UsageError

SPLIT = "split"

_CPU_BUDGET = 512
_GPU_BUDGET = 4096
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|bad_alloc")


def resolve(device: str) -> str:
    """A device that exists here. `split` spreads one model's layers over every GPU."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    here = ["cpu", *["mps"] * torch.backends.mps.is_available()]
    here += [*(f"cuda:{n}" for n in range(gpus)), SPLIT, "cuda"] if gpus else []
    if device == "auto":
        return here[-1]
    if device not in here:
        raise UsageError(f"there is no device {device!r} here. Choose from auto, {', '.join(here)}")
    return device


def best_dtype(device: str) -> str:
    """Half precision only where the hardware has bfloat16: float16 overflows in many models."""
    on_gpu = resolve(device) not in ("cpu", "mps")
    native = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
    return "bfloat16" if native else "float32"


def token_budget(device: Any) -> int:
    return _GPU_BUDGET if device.type == "cuda" else _CPU_BUDGET


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(
        _OUT_OF_MEMORY.search(str(error))
    )


def release_memory() -> None:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()
