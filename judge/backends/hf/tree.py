"""Many sequences as one tree of tokens, so that what they share is computed once.

The tree's nodes are laid out in one row with no padding. Each is given its depth as its position,
and a mask lets it see only its ancestors, so it gets the logits that it would get alone.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import transformers

from judge.backends.hf.model import check_finite
from judge.backends.hf.prompt_tokens import shared_length


class Line(NamedTuple):
    """Tokens, of which those from `start` on are to be scored."""

    ids: list[int]
    start: int


class _Branch(NamedTuple):
    """The nodes from `first` up to `end`, which hang from the path `trunk`."""

    trunk: list[int]
    first: int
    end: int


def depth_limit(network: Any) -> float:
    """The longest sequence that this architecture reads in a tree as it does alone."""
    config = network.config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    takes = inspect.signature(network.forward).parameters.keys()
    if (
        not getattr(network, "_supports_attention_backend", False)
        or getattr(network, "_is_stateful", False)
        or layers - {"full_attention", "sliding_attention"}
        or {"position_ids", "logits_to_keep", "cache"} - takes
    ):
        return 0
    rope = getattr(config, "rope_parameters", None) or {}
    limits = [getattr(config, "sliding_window", None)]
    if rope.get("rope_type") == "longrope":  # its frequencies change with the longest position
        limits.append(rope.get("original_max_position_embeddings") or 1)
    return min(filter(None, limits), default=float("inf"))


class TreeReader:
    """Keeps the keys and values of one sequence between batches: in practice, the rubric's."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._cache: Any = None
        self.kept: list[int] = []
        self.tokens_computed = 0

    def read(
        self, lines: Sequence[Line], budget: int, between: Callable[[], None]
    ) -> list[list[float]]:
        """The log-probability of each scored token. A forward pass takes about `budget` nodes."""
        cache, kept = self._cache, self.kept
        self._cache, self.kept = None, []  # a pass that fails leaves the cache half written
        # A kept node has no logits, so one that must predict is computed again.
        reused = max(shared_length(kept, line.ids) for line in lines)
        for line in lines:
            if shared_length(kept, line.ids) >= line.start:
                reused = min(reused, line.start - 1)
        if reused:
            cache.crop(reused - len(kept))
        else:
            cache = transformers.DynamicCache()
        ids, depths, branches, paths = _grow(kept[:reused], [line.ids[:-1] for line in lines])

        asked: dict[int, set[int]] = defaultdict(set)
        for line, path in zip(lines, paths, strict=True):
            for depth in range(line.start, len(line.ids)):
                asked[path[depth - 1]].add(line.ids[depth])
        found: dict[tuple[int, int], float] = {}
        fresh = len(ids) - reused
        step = -(-fresh // max(1, round(fresh / budget)))
        for first in range(reused, len(ids), step):
            between()
            nodes = range(first, min(first + step, len(ids)))
            found |= self._forward(nodes, ids, depths, branches, asked, cache)
        self.tokens_computed += fresh

        last = torch.tensor(paths[-1])
        for layer in cache.layers:
            on_path = last.to(layer.keys.device)
            layer.keys, layer.values = layer.keys[:, :, on_path], layer.values[:, :, on_path]
        self._cache, self.kept = cache, lines[-1].ids[:-1]
        return [
            [found[path[depth - 1], line.ids[depth]] for depth in range(line.start, len(line.ids))]
            for line, path in zip(lines, paths, strict=True)
        ]

    def _forward(
        self,
        nodes: range,
        ids: list[int],
        depths: list[int],
        branches: list[_Branch],
        asked: dict[int, set[int]],
        cache: Any,
    ) -> dict[tuple[int, int], float]:
        network, own = self._network, slice(nodes.start, nodes.stop)
        predicting = [node for node in nodes if node in asked]
        rows = [node - nodes.start for node in predicting]
        logits = network(
            input_ids=torch.tensor([ids[own]], device=network.device),
            position_ids=torch.tensor([depths[own]], device=network.device),
            attention_mask=_mask(nodes, branches, network.dtype).to(network.device),
            cache=cache,
            use_cache=True,
            logits_to_keep=torch.tensor(rows or [0]),
        ).logits[0]
        wanted = [(row, token) for row, node in enumerate(predicting) for token in asked[node]]
        if not wanted:
            return {}
        values = logits.float().log_softmax(-1)[tuple(map(list, zip(*wanted, strict=True)))]
        check_finite(values)
        keys = ((predicting[row], token) for row, token in wanted)
        return dict(zip(keys, values.tolist(), strict=True))


def _grow(
    kept: list[int], sequences: Sequence[list[int]]
) -> tuple[list[int], list[int], list[_Branch], list[list[int]]]:
    """Each node's token and depth, the branches, and each sequence's path of nodes."""
    ids, depths = list(kept), list(range(len(kept)))
    branches: list[_Branch] = []
    paths: list[list[int]] = [[] for _ in sequences]
    previous: list[int] = []
    path: list[int] = []
    # In sorted order, no earlier sequence shares more with one than its neighbour does.
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        sequence = sequences[index]
        near, old = shared_length(previous, sequence), shared_length(kept, sequence)
        trunk = path[:near] if near >= old else list(range(old))
        first = len(ids)
        ids += sequence[len(trunk) :]
        depths += range(len(trunk), len(sequence))
        branches.append(_Branch(trunk, first, len(ids)))
        previous, path = sequence, [*trunk, *range(first, len(ids))]
        paths[index] = path
    return ids, depths, branches, paths


def _mask(nodes: range, branches: list[_Branch], dtype: Any) -> Any:
    sees = torch.zeros(len(nodes), nodes.stop, dtype=torch.bool)
    for trunk, first, end in branches:
        rows = slice(max(first, nodes.start) - nodes.start, min(end, nodes.stop) - nodes.start)
        if rows.start < rows.stop:
            sees[rows, trunk] = True
            sees[rows, first:end] = True
    hidden = ~sees.tril(nodes.start)
    return torch.zeros(1, 1, *sees.shape, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)
