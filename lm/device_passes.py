"""A network's passes on a device. They read nothing back, and have few shapes, so they can be replayed.

A graph needs its memory to stay where it is, so all sequence groups share one KV cache. A pass gathers the
slots that any of its tokens can see, and a mask says which token sees which.
"""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from ..utils.transfers import upload
from .attention import MaskedLayout
from .cuda_graphs import Recorder, Work
from .kv_cache import KVCache, Slots

MOST_TOKENS = 256  # in a pass; a longer prompt is read in several
_FEWEST_READ, _FEWEST_SLOTS = 256, 2_048  # in a pass and in the cache; each new size needs new graphs
_IDLE_SLOTS = 16_384  # a larger cache is given back once no group is left in it


class DevicePasses:
    def __init__(self, device: torch.device) -> None:
        self._device, self._lock, self._cache = device, threading.Lock(), KVCache()
        self._cache.size = _FEWEST_SLOTS
        self._places = WeakKeyDictionary[KVCache, np.ndarray]()  # of each group's slots; -1 for none yet
        self._logits = torch.zeros(0)  # [MOST_TOKENS, V], where every pass leaves its own
        self._recorder = Recorder(device)
        self._graphs: dict[tuple[int, ...], tuple[Work, Sequence[torch.Tensor]]] = {}  # with their inputs

    def run(self, network: Any, groups: list[Slots], tokens: list[int], wanted: list[int]) -> torch.Tensor:
        """The logits [wanted, V] after those of the groups' new `tokens`, which lie end to end."""
        with self._lock:
            if not self._places and self._cache.size > _IDLE_SLOTS:
                self._shrink(0)
            size = self._cache.size
            try:
                return self._run(network, groups, tokens, np.array(wanted))
            except Exception:  # if memory ran out, smaller requests must not meet the same growth
                self._shrink(size)
                raise

    def _run(self, network: Any, groups: list[Slots], tokens: list[int], wanted: np.ndarray) -> torch.Tensor:
        tables, logits = zip(groups, map(self._in_cache, groups), strict=True), list[torch.Tensor]()
        seen = [row[: at + 1] for group, table in tables for row in table for at in group.positions]
        for start in range(0, len(tokens), MOST_TOKENS):
            span = slice(start, start + MOST_TOKENS)
            self._replay(network, *self._inputs(tokens[span], seen[span]))
            its = wanted[(wanted >= span.start) & (wanted < span.stop)] - start
            logits.append(self._logits[upload(its, self._device)])
        return torch.cat(logits)

    def _shrink(self, size: int) -> None:
        """The slots from `size` on must hold nothing that is still needed."""
        self._forget_graphs()
        self._cache.size, layers = (size := max(size, _FEWEST_SLOTS)), self._cache.layers
        for places in self._places.values():
            places[places >= size] = -1
        for index in [index for index, layer in layers.items() if layer.shape[1] > size]:
            layers[index] = layers[index][:, :size].clone()

    def _forget_graphs(self) -> None:
        self._graphs.clear()
        self._recorder.start_again()

    def _in_cache(self, group: Slots) -> np.ndarray:
        """Its table, as slots of the shared cache. Those of groups that are gone come back into use."""
        places = self._places.get(group.cache, np.zeros(0, int))
        places = np.append(places, np.full(group.cache.size - len(places), -1))
        self._places[group.cache], size = places, self._cache.size
        if len(new := group.written[places[group.written] < 0]):
            used = np.concatenate([*self._places.values()])
            places[new] = self._cache.free_slots(used[used >= 0], len(new))
        if self._cache.size != size:  # so it will move
            self._forget_graphs()
        return places[group.table]

    def _inputs(self, tokens: list[int], seen: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """[3, N] tokens, positions and slots to write; [S] slots to read; [N, S] which token sees which.

        N and S are padded to powers of two. Repeats of the last token write what it does.
        """
        spare = _rounded_up(len(tokens)) - len(tokens)
        tokens, seen = tokens + tokens[-1:] * spare, seen + seen[-1:] * spare
        lengths, slots = np.array([*map(len, seen)]), np.concatenate(seen)
        is_read = np.zeros(self._cache.size, bool)
        is_read[slots] = True
        read = np.flatnonzero(is_read)
        mask = np.zeros((len(seen), _rounded_up(max(len(read), _FEWEST_READ))), bool)
        mask[np.repeat(np.arange(len(seen)), lengths), read.searchsorted(slots)] = True
        new = np.array([tokens, lengths - 1, slots[lengths.cumsum() - 1]], np.int64)
        return new, np.pad(read, (0, mask.shape[1] - len(read)), "edge"), mask

    def _replay(self, network: Any, *arrays: np.ndarray) -> None:
        inputs, shape = [upload(array, self._device) for array in arrays], arrays[-1].shape
        if shape in self._graphs:
            replay, recorded = self._graphs[shape]
            for old, new in zip(recorded, inputs, strict=True):
                old.copy_(new)
            return replay()
        work = partial(self._forward, network, *inputs)
        work()  # which allocates all that must outlast a graph
        if self._recorder.active and (replay := self._recorder.record(work)):
            self._graphs[shape] = replay, inputs

    def _forward(self, network: Any, new: torch.Tensor, read: torch.Tensor, mask: torch.Tensor) -> None:
        layout = MaskedLayout(self._cache, new[2], read, mask)
        logits = network(input_ids=new[:1], position_ids=new[1:2], use_cache=False, layout=layout).logits[0]
        if not len(self._logits):
            self._logits = torch.empty(MOST_TOKENS, logits.shape[1], device=self._device)
        self._logits[: len(logits)] = logits


def _rounded_up(count: int) -> int:
    return 1 << (count - 1).bit_length()


_passes = WeakKeyDictionary[torch.nn.Module, DevicePasses]()


def passes_of(network: Any) -> DevicePasses:
    return _passes.get(network) or _passes.setdefault(network, DevicePasses(network.device))
