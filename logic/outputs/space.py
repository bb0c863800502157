"""The outputs that a constraint is about, and the checks on tensors that stand for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, Self

import torch
from torch import Tensor

from ...errors import InvalidRequest
from ..rules.neurons import Labels
from .pseudo_semantic import PAD

Activation = Literal["sigmoid", "softmax"]


@dataclass(frozen=True)
class Space:
    """N outputs of K values each. A sigmoid's output is 0 or 1, and a softmax is over the last axis.

    A *table* [B, N, K] holds each value's log-probability. An *entry* is a flat index into the logits.
    """

    shape: tuple[int, ...]  # of one example's logits
    activation: Activation
    labels: Labels  # of the last axis

    @classmethod
    def of(cls, shape: int | Sequence[int], activation: Activation, labels: Labels) -> Self:
        sizes = sizes_of(shape)
        if activation not in ("sigmoid", "softmax"):
            raise InvalidRequest(f"must be 'sigmoid' or 'softmax', not {activation!r}", "activation")
        names = list(labels.values() if isinstance(labels, dict) else labels)
        if names and not len(names) == len(set(names)) == sizes[-1]:
            raise InvalidRequest(f"must be {sizes[-1]} different names, for the last axis", "labels")
        return cls(sizes, activation, labels)

    @property
    def categorical(self) -> bool:
        return self.activation == "softmax"

    @property
    def outputs(self) -> tuple[int, ...]:
        """The shape of one example's outputs."""
        return self.shape[:-1] if self.categorical else self.shape

    @property
    def count(self) -> int:
        return math.prod(self.outputs)

    @property
    def values(self) -> int:
        return self.shape[-1] if self.categorical else 2

    def batch_of(self, logits: Tensor) -> torch.Size:
        if not isinstance(logits, Tensor) or not logits.is_floating_point():
            raise InvalidRequest("must be a tensor of floats", "logits")
        return _leading(logits, self.shape, "logits")

    def table(self, logits: Tensor, given: Tensor | None) -> Tensor:
        """Any leading axes become B. An output that is `given` has that value for certain."""
        batch = self.batch_of(logits)
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        if self.categorical:
            table = logits.reshape(-1, self.count, self.values).log_softmax(2)
        else:
            both = torch.stack([-logits, logits], -1)
            table = torch.nn.functional.logsigmoid(both).reshape(-1, self.count, 2)
        if given is not None:
            given = self.spread(self.read(given, "given", free=True), batch, "given").to(table.device)
            table = torch.where(given[..., None] == PAD, table, self.certain(given))
        if table.isnan().any():
            raise InvalidRequest("hold NaN, or a softmax with no finite largest entry", "logits")
        return table

    def certain(self, outputs: Tensor) -> Tensor:
        """[B, N] → the table that gives them probability 1."""
        values = torch.arange(self.values, device=outputs.device)
        return torch.where(outputs[..., None] == values, 0, -torch.inf)

    def read(self, outputs: Tensor, name: str, free: bool = False) -> Tensor:
        """[…, *outputs] of any type → […, N] of integers."""
        try:
            outputs = torch.as_tensor(outputs)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InvalidRequest(f"must be a tensor: {error}", name) from error
        batch, whole = _leading(outputs, self.outputs, name), outputs.long()
        if ((whole != outputs) | (whole < (PAD if free else 0)) | (whole >= self.values)).any():
            free_ones = f", or {PAD} where an output is free" if free else ""
            raise InvalidRequest(f"must hold whole numbers from 0 to {self.values - 1}{free_ones}", name)
        return whole.reshape(*batch, self.count)

    def spread(self, outputs: Tensor, batch: Sequence[int], name: str) -> Tensor:
        """[…, N] → [B, N], broadcast over `batch`."""
        try:
            return outputs.expand(*batch, self.count).reshape(-1, self.count)
        except RuntimeError:
            shapes = f"{list(outputs.shape[:-1])}, and the logits {list(batch)}"
            raise InvalidRequest(f"has the batch shape {shapes}", name) from None


def sizes_of(shape: int | Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    if not sizes or not all(isinstance(size, Integral) and size > 0 for size in sizes):
        raise InvalidRequest(f"must be a positive whole number, or several, not {shape!r:.40}", "shape")
    return tuple(map(int, sizes))


def _leading(tensor: Tensor, shape: tuple[int, ...], name: str) -> torch.Size:
    cut = tensor.ndim - len(shape)
    if cut < 0 or tensor.shape[cut:] != shape:
        wanted = ", ".join(["…", *map(str, shape)])
        raise InvalidRequest(f"must have the shape [{wanted}], not {list(tensor.shape)}", name)
    return tensor.shape[:cut]
