"""Eight-bit linear layers for the CPU.

A few of a language model's activations are far larger than the rest, and rounding to their scale
would erase the others. So inputs and weights are both turned by one orthogonal matrix, which
spreads the outliers and leaves the product as it was. Each token has a scale of its own, so a
result does not depend on the rest of its batch.
"""

import ctypes
import json
import math
import platform
import warnings
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

# Seven bits: without VNNI, x86 adds products in pairs to 16 bits, and eight would overflow.
_STEPS, _ZERO = 63, 64


def quantise(network: Any, folder: Path) -> None:
    """Change every linear layer but the output's, whose errors nothing would average out."""
    kept = network.get_output_embeddings()
    shards = _shards_by_weight(folder)
    for name, layer in network.named_modules():
        is_head = layer is kept or name.startswith(("classifier", "classification_head", "score"))
        if type(layer) is torch.nn.Linear and not is_head:
            weight = layer.weight.detach()
            if shard := shards.get(f"{name}.weight"):
                # The network's own weights map whole files, and every page that is read through
                # them stays in memory until the last is dropped. This mapping is closed at once.
                with safe_open(shard, "pt") as file:
                    weight = file.get_tensor(f"{name}.weight")
            layer.forward = partial(_multiply, _packed(weight.float()), layer)
            layer.weight = torch.nn.Parameter(torch.empty(0), requires_grad=False)
            _return_freed_memory()
    network.float()


def _shards_by_weight(folder: Path) -> dict[str, Path]:
    """Empty for a checkpoint of one file, which is small enough to hold beside its copy."""
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_bytes())["weight_map"] if index.is_file() else {}
    return {weight: folder / shard for weight, shard in shards.items()}


def _return_freed_memory() -> None:
    """glibc would keep the gaps that each layer's working copies leave: 2 GB for a 3B model."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _packed(weight: Any) -> Any:
    weight = _turned(weight)
    scales = weight.abs().amax(1).clamp(min=1e-12).double() / 127
    zeros = torch.zeros(len(scales), dtype=torch.long)
    with warnings.catch_warnings(action="ignore"):  # torch announces a successor to these tensors
        rounded = torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8)
        return torch.ops.quantized.linear_prepack(rounded, None)


def _multiply(packed: Any, layer: Any, inputs: Any) -> Any:
    turned = _turned(inputs)
    scales = turned.abs().amax(-1, keepdim=True).clamp_(min=1e-12)
    outputs = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
        turned.div_(scales), 1 / _STEPS, _ZERO, packed
    ).mul_(scales)
    return outputs if layer.bias is None else outputs.add_(layer.bias)


def _turned(rows: Any) -> Any:
    """The Kronecker product of two small cosine transforms costs little beside the layer."""
    width = rows.shape[-1]
    tall = max(n for n in range(1, math.isqrt(width) + 1) if width % n == 0)
    blocks = rows.reshape(-1, tall, width // tall)
    return (_cosines(tall) @ (blocks @ _cosines(width // tall))).reshape(rows.shape)


@cache
def _cosines(size: int) -> Any:
    halves = torch.arange(size, dtype=torch.float64) + 0.5
    return (torch.cos(math.pi / size * halves[:, None] * halves) * math.sqrt(2 / size)).float()
