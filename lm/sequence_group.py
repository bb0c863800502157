"""Sequence groups: the sequences that grow from one prompt, with their next-token logits."""

import inspect
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import torch
from transformers import PreTrainedModel

from .attention import Layout
from .kv_cache import KVCache, Slots


class SequenceGroup(Protocol):
    """It begins with one row, the prompt."""

    @property
    def logits(self) -> np.ndarray:
        """[rows, V]"""
        ...

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """The new row i is the old row `parents[i]` followed by `tokens[i]`."""


class BatchedGroup:
    """Its new tokens wait until its logits are asked for, or until `forward` takes them with others'."""

    def __init__(self, network: PreTrainedModel, prompt: Sequence[int]) -> None:
        self.network, self.waiting, cache = network, list(prompt), KVCache()
        self.slots = Slots(cache, cache.free_slots(np.zeros(0, int), len(prompt))[None], is_prompt=True)
        self._logits = np.zeros((0, 0), np.float32)

    @property
    def logits(self) -> np.ndarray:
        forward([self])
        return self._logits

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        forward([self])
        cache, kept = self.slots.cache, self.slots.table[list(parents)]
        self.slots = Slots(cache, np.column_stack([kept, cache.free_slots(kept, len(kept))]), is_prompt=False)
        self.waiting = list(tokens)

    def receive(self, logits: np.ndarray) -> None:
        self._logits, self.waiting = logits, []


class PlainGroup:
    """For any other architecture: the network's own KV cache, and a pass to itself."""

    def __init__(self, network: PreTrainedModel, prompt: Sequence[int]) -> None:
        self._network, self._cache = network, None
        trims = "logits_to_keep" in inspect.signature(network.forward).parameters
        self._options = {"logits_to_keep": 1} if trims else {}
        self.logits = self._forward([list(prompt)])

    @torch.inference_mode()
    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        if self._cache is not None and list(parents) != list(range(len(self.logits))):
            self._cache.reorder_cache(torch.tensor(parents, device=self._network.device))
        self.logits = self._forward([[token] for token in tokens])

    @torch.inference_mode()
    def _forward(self, rows: list[list[int]]) -> np.ndarray:
        tokens = torch.tensor(rows, device=self._network.device)
        output = self._network(input_ids=tokens, cache=self._cache, use_cache=True, **self._options)
        self._cache = output.cache
        return output.logits[:, -1].float().cpu().numpy()


def forward(groups: Iterable[SequenceGroup]) -> None:
    """One pass of each network, over all the tokens that wait for it."""
    by_network: dict[PreTrainedModel, list[BatchedGroup]] = {}
    for group in groups:
        if isinstance(group, BatchedGroup) and group.waiting:
            by_network.setdefault(group.network, []).append(group)
    for network, its_groups in by_network.items():
        _forward(network, its_groups)


@torch.inference_mode()
def _forward(network: PreTrainedModel, groups: list[BatchedGroup]) -> None:
    tokens, positions, lasts = list[int](), list[int](), list[int]()
    for group in groups:
        rows, length = group.slots.table.shape
        tokens += group.waiting
        positions += range(length) if group.slots.is_prompt else [length - 1] * rows
        lasts += range(len(tokens) - rows, len(tokens))
    device = network.device
    on_cpu = device.type == "cpu" and network.dtype == torch.float32
    output = network(
        input_ids=torch.tensor([tokens], device=device),
        position_ids=torch.tensor([positions], device=device),
        logits_to_keep=torch.tensor(lasts, device=device),
        use_cache=False,
        layout=Layout([group.slots for group in groups], on_cpu),
    )
    rows = [len(group.slots.table) for group in groups]
    for group, logits in zip(groups, output.logits[0].float().cpu().split(rows), strict=True):
        group.receive(logits.numpy())
