"""Frozen layers that multiply in 8-bit integers: for many rows on a CPU, where arithmetic is the limit."""

import logging
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from ..cpu import int8

log = logging.getLogger("foreword")


def suits(device: torch.device, replaceable: bool = True) -> bool:
    """Warns if not, since the user asked for it. `replaceable` is said of the network's layers."""
    quick = device.type == "cpu" and int8.is_quick()
    if not (quick and replaceable):
        why = "does not apply to this kind of model" if quick else "needs an x86 CPU with AVX2"
        log.warning("int8 %s, so the usual precision is kept", why)
    return quick and replaceable


def weight_of(layer: Any) -> torch.Tensor:
    """[outputs, inputs]"""
    return layer.weight.T if isinstance(layer, Conv1D) else layer.weight


class Int8Linear(nn.Module):
    """With `gradients`, it keeps a second copy of the weights, rounded for the backward pass."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, gradients: bool = False) -> None:
        super().__init__()
        self._forward = int8.Int8Matrix(weight, bias)
        self._backward = int8.Int8Matrix(weight.T) if gradients else None

    def forward(self, inputs: torch.Tensor) -> Any:
        if self._backward is None:
            return self._forward.times(inputs)
        return _Product.apply(inputs, self._forward, self._backward)


class Int8Output(Int8Linear):
    """An output layer, whose `weight` is also read as embeddings."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__(weight, bias)
        self.weight = weight.detach().half()


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: torch.Tensor, matrix: int8.Int8Matrix, transposed: int8.Int8Matrix) -> Any:
        ctx.transposed = transposed
        return matrix.times(inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        return ctx.transposed.times(gradients[0]), None, None
