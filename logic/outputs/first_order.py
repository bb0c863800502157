"""For gradients that are worked out by hand, and so have no derivative of their own."""

from typing import NoReturn

import torch
from torch import Tensor

from ...errors import InvalidRequest


def final(slope: Tensor, *sources: Tensor) -> Tensor:
    """`slope`, which refuses to be differentiated. `once_differentiable` would be wrong in silence."""
    return _Final.apply(slope, *sources) if torch.is_grad_enabled() else slope


class _Final(torch.autograd.Function):
    @staticmethod
    def forward(ctx: object, slope: Tensor, *sources: Tensor) -> Tensor:
        return slope.clone()

    @staticmethod
    def backward(ctx: object, *gradients: Tensor) -> NoReturn:
        raise InvalidRequest("a constraint's probability has first derivatives only")
