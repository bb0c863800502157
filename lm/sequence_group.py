"""Runs: texts that grow from one prompt, with their next-token logits."""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import torch

from .attention import Layout, Pool, Segment


class Run(Protocol):
    """It begins with one row."""

    @property
    def logits(self) -> np.ndarray:
        """[rows, V]"""
        ...

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """The new row i is the old row `parents[i]` followed by `tokens[i]`."""


class SharedRun:
    """Waits with its tokens until its logits are asked for, or `read_together` takes it with others."""

    def __init__(self, network: Any, prompt: Sequence[int]) -> None:
        self.network, self.waiting, pool = network, list(prompt), Pool()
        self.segment = Segment(pool, pool.free_slots(np.zeros(0, int), len(prompt))[None], is_prompt=True)
        self._logits = np.zeros((0, 0), np.float32)

    @property
    def logits(self) -> np.ndarray:
        read_together([self])
        return self._logits

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        read_together([self])
        pool, kept = self.segment.pool, self.segment.slots[list(parents)]
        self.segment = Segment(
            pool, np.column_stack([kept, pool.free_slots(kept, len(kept))]), is_prompt=False
        )
        self.waiting = list(tokens)

    def receive(self, logits: np.ndarray) -> None:
        self._logits, self.waiting = logits, []


class PlainRun:
    """For any other architecture: the network's own cache, and a pass to itself."""

    def __init__(self, network: Any, prompt: Sequence[int]) -> None:
        self._network, self._cache = network, None
        trims = "logits_to_keep" in inspect.signature(network.forward).parameters
        self._options = {"logits_to_keep": 1} if trims else {}
        self.logits = self._read([list(prompt)])

    @torch.inference_mode()
    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        if self._cache is not None and list(parents) != list(range(len(self.logits))):
            self._cache.reorder_cache(torch.tensor(parents, device=self._network.device))
        self.logits = self._read([[token] for token in tokens])

    @torch.inference_mode()
    def _read(self, rows: list[list[int]]) -> np.ndarray:
        tokens = torch.tensor(rows, device=self._network.device)
        output = self._network(input_ids=tokens, cache=self._cache, use_cache=True, **self._options)
        self._cache = output.cache
        return output.logits[:, -1].float().cpu().numpy()


def read_together(runs: Iterable[Run]) -> None:
    """One pass of each network, over all the tokens that wait for it."""
    by_network: dict[Any, list[SharedRun]] = {}
    for run in runs:
        if isinstance(run, SharedRun) and run.waiting:
            by_network.setdefault(run.network, []).append(run)
    for network, its_runs in by_network.items():
        _read(network, its_runs)


@torch.inference_mode()
def _read(network: Any, runs: list[SharedRun]) -> None:
    tokens, positions, lasts = list[int](), list[int](), list[int]()
    for run in runs:
        rows, length = run.segment.slots.shape
        tokens += run.waiting
        positions += range(length) if run.segment.is_prompt else [length - 1] * rows
        lasts += range(len(tokens) - rows, len(tokens))
    device = network.device
    on_cpu = device.type == "cpu" and network.dtype == torch.float32
    output = network(
        input_ids=torch.tensor([tokens], device=device),
        position_ids=torch.tensor([positions], device=device),
        logits_to_keep=torch.tensor(lasts, device=device),
        use_cache=False,
        layout=Layout([run.segment for run in runs], on_cpu),
    )
    rows = [len(run.segment.slots) for run in runs]
    for run, logits in zip(runs, output.logits[0].float().cpu().split(rows), strict=True):
        run.receive(logits.numpy())
