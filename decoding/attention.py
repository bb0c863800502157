"""Attention for many texts in one pass, whose keys and values are not copied between beams.

The new tokens of all texts go through the network as one sequence. Each token has a slot in its run's pool,
and a text is the list of its tokens' slots, so beams share their prompt and any other common start.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numba import njit
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

NAME = "foreword"
# Their attention is plain: no window, no cap on scores, no bias by distance. A test holds each to that.
ARCHITECTURES = ("gpt2", "gpt_neox", "llama", "qwen2", "qwen3")


def supports(config: Any) -> bool:
    # Some rotary schemes change with the longest text in a pass, so one request would alter another.
    rotary = (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default")
    plain = not getattr(config, "use_sliding_window", False) and rotary not in ("dynamic", "longrope")
    return config.model_type in ARCHITECTURES and plain


class Pool:
    """One run's keys and values."""

    def __init__(self) -> None:
        self.layers: dict[int, torch.Tensor] = {}  # each [slots, 2, key heads, head size]
        self.size = 0

    def free_slots(self, used: np.ndarray, count: int) -> np.ndarray:
        """The lowest that are not `used`. Those of beams that have died come back into use."""
        self.size = max(self.size, count)
        taken = np.zeros(self.size + count, bool)
        taken[used] = True
        slots = np.flatnonzero(~taken)[:count]
        if slots[-1] + count >= self.size:
            self.size = int(1.5 * (slots[-1] + count)) + 32
        return slots

    def layer(self, index: int, like: torch.Tensor) -> torch.Tensor:
        old = self.layers.get(index)
        if old is None or len(old) < self.size:
            self.layers[index] = like.new_empty(self.size, 2, *like.shape[1:])
            if old is not None:
                self.layers[index][: len(old)] = old
        return self.layers[index]


@dataclass(frozen=True)
class Segment:
    """One run's part of a pass: a whole prompt, or one more token for each row."""

    pool: Pool
    slots: np.ndarray  # [rows, length], the new tokens included
    is_prompt: bool

    @property
    def written(self) -> np.ndarray:
        return self.slots[0] if self.is_prompt else self.slots[:, -1]


def attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    scaling: float,
    segments: list[Segment],
    **unused: Any,
) -> tuple[torch.Tensor, None]:
    """From [1, heads, tokens, head size] to [1, tokens, heads, head size], as `transformers` expects."""
    query, key, value = (tensor[0].transpose(0, 1).contiguous() for tensor in (query, key, value))
    result, start = torch.empty_like(query), 0
    for segment in segments:
        span = slice(start, start := start + len(segment.written))
        pool = segment.pool.layer(module.layer_idx, key)
        if query.device.type == "cpu" and query.dtype == torch.float32 and not segment.is_prompt:
            new = query.numpy()[span], key.numpy()[span], value.numpy()[span]
            _attend_in_place(*new, result.numpy()[span], pool.numpy(), segment.slots, scaling)
        else:
            result[span] = _attend_by_torch(query[span], key[span], value[span], pool, segment, scaling)
    return result[None], None


def _attend_by_torch(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    pool: torch.Tensor,
    segment: Segment,
    scale: float,
) -> torch.Tensor:
    pool[torch.from_numpy(segment.written).to(pool.device)] = torch.stack([key, value], 1)
    keys, values = pool[torch.from_numpy(segment.slots).to(pool.device)].permute(2, 0, 3, 1, 4)
    queries = (
        query.transpose(0, 1)[None] if segment.is_prompt else query[:, :, None]
    )  # [rows, heads, new, size]
    result = scaled_dot_product_attention(
        queries, keys, values, is_causal=segment.is_prompt, scale=scale, enable_gqa=True
    )
    return result.transpose(1, 2).flatten(0, 1)


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _attend_in_place(
    query: np.ndarray,
    key: np.ndarray,
    value: np.ndarray,
    result: np.ndarray,
    pool: np.ndarray,
    slots: np.ndarray,
    scale: float,
) -> None:
    """Positions are the outer loop, so a slot that rows share is read from memory once."""
    (rows, heads, size), length = query.shape, slots.shape[1]
    sharing, weights = heads // key.shape[1], np.empty((rows, heads, length), np.float32)
    for row in range(rows):
        for head in range(key.shape[1]):
            for d in range(size):
                pool[slots[row, -1], 0, head, d] = key[row, head, d]
                pool[slots[row, -1], 1, head, d] = value[row, head, d]
    for at in range(length):
        for row in range(rows):
            slot = slots[row, at]
            for head in range(heads):
                total, source = np.float32(0), head // sharing
                for d in range(size):
                    total += query[row, head, d] * pool[slot, 0, source, d]
                weights[row, head, at] = total * scale
    for line in weights.reshape(-1, length):
        top, total = line.max(), np.float32(0)
        for at in range(length):
            line[at] = math.exp(line[at] - top)
            total += line[at]
        for at in range(length):
            line[at] /= total
    result[:] = 0
    for at in range(length):
        for row in range(rows):
            slot = slots[row, at]
            for head in range(heads):
                weight, source = weights[row, head, at], head // sharing
                for d in range(size):
                    result[row, head, d] += weight * pool[slot, 1, source, d]


AttentionInterface.register(NAME, attend)
