"""Sequence groups: the sequences that grow from one prompt, with their next-token logits."""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, Self

import numpy as np
import torch
from transformers import PreTrainedModel

from ..errors import InvalidRequest
from ..utils.transfers import Array, beside, upload
from .attention import Layout
from .device_passes import passes_of
from .kv_cache import KVCache, Slots

Rows = Sequence[Sequence[int]]


class SequenceGroup(Protocol):
    """It begins with one row, the prompt."""

    @property
    def logits(self) -> np.ndarray:
        """[rows, V]"""
        ...

    def advance(self, parents: Sequence[int], tokens: Sequence[int], ahead: Rows = ()) -> None:
        """The new row i is the old row `parents[i]` followed by `tokens[i]`.

        `ahead[i]` guesses the tokens after that. It changes no result, and a right guess saves a pass.
        """

    def rewind(self) -> None:
        """Back to the prompt's one row. It has no logits until it advances."""


class SharingGroup:
    """One whose passes can be shared with other groups on the same `network`."""

    network: Any

    @classmethod
    def forward(cls, groups: Sequence[Any]) -> None:
        """One pass over the tokens that wait in any of them."""
        raise NotImplementedError


class TorchGroup:
    """One whose logits stay on the network's device, unless the host asks for them."""

    @property
    def logits_in_place(self) -> Array:
        """[rows, V]"""
        raise NotImplementedError

    @property
    def logits(self) -> np.ndarray:
        logits = self.logits_in_place
        return np.ascontiguousarray(logits) if isinstance(logits, np.ndarray) else logits.cpu().numpy()


def logits_in_place(group: SequenceGroup) -> Array:
    """[rows, V]: a tensor if they lie on a device."""
    logits = group.logits_in_place if isinstance(group, TorchGroup) else None
    return logits if isinstance(logits, torch.Tensor) else group.logits


class BatchedGroup(SharingGroup, TorchGroup):
    """Its new tokens wait until its logits are asked for, or until `forward` takes them with others'."""

    def __init__(self, network: PreTrainedModel, prompt: Sequence[int]) -> None:
        self.network, self.waiting, cache = network, list(prompt), KVCache()
        self._prompt = cache.free_slots(np.zeros(0, int), len(prompt))[None]
        self.slots = Slots(cache, self._prompt, len(prompt))
        self.ahead = np.zeros((1, 0), int)  # [rows, guesses], whose slots end each row's table
        self._logits: Array = np.zeros((0, 1, 0), np.float32)  # [rows, 1 + guesses, V]

    @property
    def logits_in_place(self) -> Array:
        forward([self])
        return self._logits[:, 0]

    def advance(self, parents: Sequence[int], tokens: Sequence[int], ahead: Rows = ()) -> None:
        forward([self])
        cache, rows, guessed = self.slots.cache, list(parents), self.ahead.shape[1]
        table = self.slots.table[rows]
        if guessed and self.ahead[rows, 0].tolist() == list(tokens):
            self.slots = Slots(cache, table, 0)
            self.ahead = self.ahead[rows, 1:]
            self._logits = self._logits[beside(self._logits, np.array(rows)), 1:]
            return
        count, kept = min(map(len, ahead), default=0), table[:, : table.shape[1] - guessed]
        self.ahead = np.array([each[:count] for each in ahead], int).reshape(len(rows), count)
        slots = cache.free_slots(kept, len(rows) * (1 + count)).reshape(len(rows), -1)
        self.slots = Slots(cache, np.column_stack([kept, slots]), 1 + count)
        self.waiting = np.column_stack([tokens, self.ahead]).ravel().tolist()

    def rewind(self) -> None:
        forward([self])
        self.slots, self.ahead = Slots(self.slots.cache, self._prompt, 0), np.zeros((1, 0), int)

    @classmethod
    def forward(cls, groups: Sequence[Self]) -> None:
        if waiting := [group for group in groups if group.waiting]:
            _forward(waiting[0].network, waiting)

    def receive(self, logits: Array) -> None:
        self._logits, self.waiting = logits.reshape(len(self.ahead), -1, logits.shape[1]), []


class PlainGroup(TorchGroup):
    """For any other architecture: the network's own KV cache, and a pass to itself."""

    def __init__(self, network: PreTrainedModel, prompt: Sequence[int]) -> None:
        self._network, self._prompt, self._cache = network, list(prompt), None
        trims = "logits_to_keep" in inspect.signature(network.forward).parameters
        self._cache_name = cache_argument(network)
        self._options = {"logits_to_keep": 1} if trims else {}
        self.rewind()

    @property
    def logits_in_place(self) -> Array:
        return self._logits

    def rewind(self) -> None:
        self._cache = None
        self._logits = self._forward([self._prompt])

    @torch.inference_mode()
    def advance(self, parents: Sequence[int], tokens: Sequence[int], ahead: Rows = ()) -> None:
        if self._cache is not None and list(parents) != list(range(len(self._logits))):
            self._cache.reorder_cache(upload(np.array(parents), self._network.device))
        self._logits = self._forward([[token] for token in tokens])

    @torch.inference_mode()
    def _forward(self, rows: list[list[int]]) -> Array:
        tokens = upload(np.array(rows), self._network.device)
        options = {self._cache_name: self._cache, **self._options}
        output = self._network(input_ids=tokens, use_cache=True, **options)
        self._cache = output[self._cache_name]
        return _as_array(output.logits[:, -1].float())


def cache_argument(network: PreTrainedModel) -> str:
    """Its name differs between architectures, and between releases of `transformers`."""
    names = inspect.signature(network.forward).parameters
    for name in ("cache", "past_key_values", "cache_params"):
        if name in names:
            return name
    kind = network.config.model_type
    raise InvalidRequest(f"{kind} keeps no KV cache; choose a later architecture, such as a Llama", "model")


def takes_cpu_kernels(network: PreTrainedModel) -> bool:
    """Otherwise its shared passes are a device's."""
    return network.device.type == "cpu" and network.dtype == torch.float32


def forward(groups: Iterable[SequenceGroup]) -> None:
    """One pass of each network, over all the tokens that wait for it."""
    by_network: dict[object, list[SharingGroup]] = {}
    for group in groups:
        if isinstance(group, SharingGroup):
            by_network.setdefault(group.network, []).append(group)
    for its_groups in by_network.values():
        its_groups[0].forward(its_groups)


@torch.inference_mode()
def _forward(network: PreTrainedModel, groups: Sequence[BatchedGroup]) -> None:
    tokens, positions, lasts, counts = list[int](), list[int](), list[int](), list[int]()
    for group in groups:
        tokens += group.waiting
        positions += [*group.slots.positions] * len(group.ahead)
        counts.append(len(group.ahead) + group.ahead.size)  # all its tokens, or a prompt's last
        lasts += range(len(tokens) - counts[-1], len(tokens))
    slots = [group.slots for group in groups]
    if takes_cpu_kernels(network):
        logits = network(
            input_ids=torch.tensor([tokens]),
            position_ids=torch.tensor([positions]),
            logits_to_keep=torch.tensor(lasts),
            use_cache=False,
            layout=Layout(slots),
        ).logits[0]
    else:
        logits = passes_of(network).run(network, slots, tokens, lasts)
    for group, its in zip(groups, logits.split(counts), strict=True):
        group.receive(_as_array(its))


def _as_array(tensor: torch.Tensor) -> Array:
    return tensor.numpy() if tensor.device.type == "cpu" else tensor
