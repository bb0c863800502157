"""Moves arrays to a device without waiting for it, and back from it with one wait for many."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

__all__: list[str] = []

Array = Any  # numpy's on the host, or torch's on a device, where code does the same to either


def upload(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """A copy from ordinary memory would wait until CUDA had finished all earlier work."""
    if device.type == "cuda":
        return torch.tensor(array).pin_memory().to(device, non_blocking=True)
    return torch.tensor(array, device=device)


def beside(other: Array, array: np.ndarray | np.floating) -> Array:
    """`array`, wherever `other` is."""
    return upload(np.asarray(array), other.device) if isinstance(other, torch.Tensor) else array


class Readback:
    """The first array that is needed brings along all that have been asked for."""

    def __init__(self) -> None:
        self._waiting = list[tuple[torch.Tensor, list[np.ndarray]]]()

    def later(self, tensor: torch.Tensor) -> Callable[[], np.ndarray]:
        """It comes as float32, which holds any token id exactly."""
        self._waiting.append((tensor, arrived := []))

        def read() -> np.ndarray:
            if not arrived:
                self._transfer()
            return arrived[0]

        return read

    def _transfer(self) -> None:
        waiting, self._waiting, at = self._waiting, [], 0
        flat = torch.cat([tensor.flatten().float() for tensor, _ in waiting]).cpu().numpy()
        for tensor, arrived in waiting:
            arrived.append(flat[at : (at := at + tensor.numel())].reshape(tuple(tensor.shape)))
