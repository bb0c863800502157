"""The KV cache. Each token has a slot, and a sequence is the list of its tokens' slots.

So beams share their prompt and any other common prefix, and no keys or values are copied between them.
"""

from dataclasses import dataclass

import numpy as np
import torch

GROWTH = 1.5


class KVCache:
    """One sequence group's keys and values. It grows by half whenever it is nearly full."""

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
            self.size = int(GROWTH * (slots[-1] + count)) + 32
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
class Slots:
    """One sequence group's part of a pass: a whole prompt, or as many `new` tokens for each row."""

    cache: KVCache
    table: np.ndarray  # [rows, length], the new tokens included
    new: int

    @property
    def written(self) -> np.ndarray:
        return self.table[:, -self.new :].ravel()

    @property
    def positions(self) -> range:
        """Of each row's new tokens."""
        return range(self.table.shape[1] - self.new, self.table.shape[1])
