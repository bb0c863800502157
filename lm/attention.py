"""Attention for many texts in one pass, whose keys and values are not copied between beams.

The new tokens of all texts go through the network as one sequence. Each token has a slot in its run's pool,
and a text is the list of its tokens' slots, so beams share their prompt and any other common start.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from ..cpu.attention import attend_in_place

NAME = "foreword"
_LONG_PROMPT = 64  # tokens; past this, torch's kernel is the quicker


class Pool:
    """One run's keys and values."""

    def __init__(self) -> None:
        self.layers: dict[int, torch.Tensor] = {}  # each [key heads, slots, 2, head size]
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
        """`like` is [·, key heads, head size]."""
        old = self.layers.get(index)
        if old is None or old.shape[1] < self.size:
            self.layers[index] = like.new_empty(like.shape[1], self.size, 2, like.shape[2])
            if old is not None:
                self.layers[index][:, : old.shape[1]] = old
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


class Layout:
    """Where each segment's tokens lie in a pass. It is worked out once, for all layers."""

    def __init__(self, segments: list[Segment], on_cpu: bool) -> None:
        ends = accumulate(len(segment.written) for segment in segments)
        self.by_torch: list[tuple[Segment, slice]] = []
        self.pools: list[Pool] = []  # this and the arrays are for `attend_in_place`
        spans, texts, slots, taken = [], [], [np.zeros(0, np.int64)], 0
        for segment, end in zip(segments, ends, strict=True):
            (rows, length), start = segment.slots.shape, end - len(segment.written)
            if segment.is_prompt:
                texts += [(taken, at + 1) for at in range(length)]
            else:
                texts += [(taken + row * length, length) for row in range(rows)]
            if not on_cpu or (segment.is_prompt and length > _LONG_PROMPT):
                self.by_torch.append((segment, slice(start, end)))
            else:
                self.pools.append(segment.pool)
                spans.append((start, end, segment.pool.size))
                slots.append(segment.slots.ravel())
                taken += rows * length
        self.arrays = np.array(spans, np.int64), np.array(texts, np.int64), np.concatenate(slots)


def attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    scaling: float,
    layout: Layout,
    **unused: Any,
) -> tuple[torch.Tensor, None]:
    """From [1, heads, tokens, head size] to [1, tokens, heads, head size], as `transformers` expects."""
    query, key, value = (tensor[0].transpose(0, 1).contiguous() for tensor in (query, key, value))
    result, layer = torch.empty_like(query), module.layer_idx
    if layout.pools:
        pools = np.array([pool.layer(layer, key).data_ptr() for pool in layout.pools])
        attend_in_place(
            query.numpy(), key.numpy(), value.numpy(), result.numpy(), pools, *layout.arrays, scaling
        )
    for segment, span in layout.by_torch:
        pool = segment.pool.layer(layer, key)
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
    pool[:, torch.from_numpy(segment.written).to(pool.device)] = torch.stack([key, value], 2).transpose(0, 1)
    keys, values = pool[:, torch.from_numpy(segment.slots).to(pool.device)].permute(3, 1, 0, 2, 4)
    # [rows, heads, new, size]
    queries = query.transpose(0, 1)[None] if segment.is_prompt else query[:, :, None]
    result = scaled_dot_product_attention(
        queries, keys, values, is_causal=segment.is_prompt, scale=scale, enable_gqa=True
    )
    return result.transpose(1, 2).flatten(0, 1)


AttentionInterface.register(NAME, attend)
