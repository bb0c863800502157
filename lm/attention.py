"""Attention over the KV cache, for the new tokens of many sequences laid end to end in one pass."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from ..cpu.attention import attend_in_place
from .kv_cache import KVCache, Slots

NAME = "foreword"
_LONG_PROMPT = 64  # tokens; past this, torch's kernel is the quicker


class MaskedLayout(NamedTuple):
    """A pass on a device: N tokens of any groups, over one cache."""

    cache: KVCache
    written: torch.Tensor  # [N] slots
    read: torch.Tensor  # [S] slots
    mask: torch.Tensor  # [N, S]: whether a token sees a slot


class Layout:
    """Where each group's tokens lie in a pass on a CPU. It is worked out once, for all layers."""

    def __init__(self, groups: list[Slots]) -> None:
        ends = accumulate(len(group.written) for group in groups)
        self.by_torch: list[tuple[Slots, slice]] = []
        self.caches: list[KVCache] = []  # this and the arrays are for `attend_in_place`
        spans, sequences, slots, taken = [], [], [np.zeros(0, np.int64)], 0
        for group, end in zip(groups, ends, strict=True):
            (rows, length), start = group.table.shape, end - len(group.written)
            sequences += [(taken + row * length, at + 1) for row in range(rows) for at in group.positions]
            if group.new > _LONG_PROMPT:
                self.by_torch.append((group, slice(start, end)))
            else:
                self.caches.append(group.cache)
                spans.append((start, end, group.cache.size))
                slots.append(group.table.ravel())
                taken += rows * length
        self.arrays = np.array(spans, np.int64), np.array(sequences, np.int64), np.concatenate(slots)


def attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    scaling: float,
    layout: Layout | MaskedLayout,
    **unused: object,
) -> tuple[torch.Tensor, None]:
    """From [1, heads, tokens, head size] to [1, tokens, heads, head size], as `transformers` expects."""
    if isinstance(layout, MaskedLayout):
        return _attend_masked(query[0], key[0], value[0], module.layer_idx, layout, scaling)[None], None
    query, key, value = (tensor[0].transpose(0, 1).contiguous() for tensor in (query, key, value))
    result, layer = torch.empty_like(query), module.layer_idx
    if layout.caches:
        caches = np.array([cache.layer(layer, key).data_ptr() for cache in layout.caches])
        attend_in_place(
            query.numpy(), key.numpy(), value.numpy(), result.numpy(), caches, *layout.arrays, scaling
        )
    for group, span in layout.by_torch:
        cache = group.cache.layer(layer, key)
        result[span] = _attend_by_torch(query[span], key[span], value[span], cache, group, scaling)
    return result[None], None


def _attend_masked(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    layer: int,
    layout: MaskedLayout,
    scale: float,
) -> torch.Tensor:
    """From [heads, N, head size] to [N, heads, head size]."""
    cache = layout.cache.layer(layer, key.transpose(0, 1))
    # A mask does not stop NaN, so one text's overflow would spoil all the others in the pass.
    cache[:, layout.written] = torch.stack([key, value], 2).nan_to_num_()
    keys, values = cache[None, :, layout.read].unbind(3)
    # Heads that share keys go as more queries, since the fused kernels that take a mask know no such groups.
    queries = query.reshape(1, len(key), -1, query.shape[2])
    mask = layout.mask.repeat(len(query) // len(key), 1)
    result = scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
    return result.reshape(query.shape).transpose(0, 1).contiguous()


def _attend_by_torch(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    cache: torch.Tensor,
    group: Slots,
    scale: float,
) -> torch.Tensor:
    cache[:, torch.from_numpy(group.written)] = torch.stack([key, value], 2).transpose(0, 1)
    keys, values = cache[:, torch.from_numpy(group.table)].permute(3, 1, 0, 2, 4)
    rows, length = group.table.shape
    queries = query.unflatten(0, (rows, group.new)).transpose(1, 2)  # [rows, heads, new, size]
    mask = None  # torch's own causal mask starts at the first key, so it suits only a whole prompt
    if 1 < group.new < length:
        mask = query.new_ones(group.new, length, dtype=torch.bool).tril(length - group.new)
    result = scaled_dot_product_attention(
        queries, keys, values, mask, is_causal=group.new == length, scale=scale, enable_gqa=True
    )
    return result.transpose(1, 2).flatten(0, 1)


AttentionInterface.register(NAME, attend)
