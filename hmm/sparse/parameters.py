"""A sparse HMM's parameters: each token has K states, and transitions are sparse plus low rank."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array

from ...utils.transfers import upload

Width = tuple[int, ...]  # its length is part of its numba type, so kernels compile with that a constant


@dataclass(eq=False)
class SparseParameters:
    """G groups of K states. State g·K + k emits only the tokens of group g. All floats are float32."""

    initial: np.ndarray  # [H]
    groups: np.ndarray  # [V] int32
    emissions: np.ndarray  # [V, K]: p(token | state k of its group)
    direct: csr_array  # [H, H]; transitions are direct + backoff_from @ backoff_to
    backoff_from: np.ndarray  # [H, R]
    backoff_to: np.ndarray  # [R, H]

    def __post_init__(self) -> None:
        for name in ("emissions", "backoff_from", "backoff_to"):  # the kernels read them as flat memory
            setattr(self, name, np.ascontiguousarray(getattr(self, name), np.float32))
        self._on_device: dict[torch.device, tuple[torch.Tensor, torch.Tensor]] = {}

    def tokens_on(self, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
        """`groups` and `emissions`, which are all that scoring needs there."""
        if device not in self._on_device:
            self._on_device[device] = upload(self.groups, device), upload(self.emissions, device)
        return self._on_device[device]

    @property
    def width(self) -> Width:
        """Of length K."""
        return (0,) * self.emissions.shape[1]

    def transitions(self) -> np.ndarray:
        """[H, H]"""
        matrix = self.backoff_from @ self.backoff_to
        entries = self.direct.tocoo()
        matrix[entries.row, entries.col] += entries.data
        return matrix

    @cached_property
    def blocks(self) -> np.ndarray:
        """[to group, from group, to k, from k]: the transitions, in the order that the kernels read them."""
        groups, size = len(self.initial) // len(self.width), len(self.width)
        into = self.backoff_to.T @ self.backoff_from.T  # [to, from]
        entries = self.direct.tocoo()
        into[entries.col, entries.row] += entries.data
        runs = into.view(f"V{into.itemsize * size}").reshape(groups, size, groups)  # K numbers move as one
        return np.ascontiguousarray(runs.swapaxes(1, 2)).view(into.dtype).reshape(groups, groups, size, size)
