"""The processes that share a training run: one, or those that `accelerate launch` or `torchrun` started."""

import os
from typing import Any, Self, TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from ..lm.pretrained import choose_device

T = TypeVar("T")


class Cluster:
    """Process 0 makes every decision and writes the model, so machines need share no disk."""

    def __init__(self, device: str | None = None) -> None:
        self.device: torch.device = choose_device(device)
        self.rank, self.size = 0, 1
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            state: Any = PartialState(cpu=self.device.type == "cpu")
            self.device, self.rank, self.size = state.device, state.process_index, state.num_processes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type | None, *details: object) -> None:
        """A process that left while its threads still talk would abort, and take the leader with it."""
        if self.size > 1 and failure is None:
            torch.distributed.barrier()
            torch.distributed.destroy_process_group()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def add_up(self, *tensors: torch.Tensor) -> None:
        """Replaces each tensor by its sum over the processes."""
        for tensor in tensors if self.size > 1 else ():
            there = tensor.to(self.device)
            torch.distributed.all_reduce(there)
            tensor.copy_(there)

    def agree(self, value: T) -> T:
        """The leader's `value`."""
        return broadcast_object_list([value])[0] if self.size > 1 else value

    def gather(self, value: T) -> list[T]:
        """Every process's `value`, by rank."""
        gathered: Any = gather_object([value]) if self.size > 1 else [value]
        return gathered
